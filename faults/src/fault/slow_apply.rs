//! `slow-apply`: delays each call of a method inside a JVM. The evidence is how many calls slept,
//! counted from lines that the rule itself prints.
//!
//! It is injected once armed. Unloading a rule wakes nobody, so it is healed only when its last
//! sleeper is awake.

use std::time::Duration;

use async_trait::async_trait;
use faultgauge_record::Span;
use futures_util::future::try_join_all;
use regex::Regex;
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

use super::byteman::{Method, Rule, RuleState};
use super::{FaultError, Kind, Turn};
use crate::{LineWatch, Node};

/// Long enough for a line that a server has just printed to reach the harness.
const LINE_IN_FLIGHT: Duration = Duration::from_millis(50);
const OVERSLEEP: Duration = Duration::from_secs(20);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SlowApply {
    point: String,
    /// What the point stands for. Builds differ, so the first method that a server has is used.
    methods: Vec<Method>,
    delay: Span,
}

/// The rules in one process.
struct Armed<'a> {
    node: &'a Node,
    pid: Option<u32>,
    rules: Vec<Rule>,
    asleep: LineWatch,
    awake: LineWatch,
}

#[async_trait]
impl Kind for SlowApply {
    fn about(&self) -> String {
        format!("delay {} by {}", self.point, self.delay)
    }

    async fn run(&self, turn: &Turn<'_>) -> Result<(), FaultError> {
        let armed = try_join_all(turn.targets.iter().map(|node| self.arm(turn.step, node))).await?;
        turn.stage.injected();
        turn.stage.hold().await;
        let states = try_join_all(armed.iter().map(|armed| self.disarm(armed))).await?;

        if armed.iter().all(|armed| armed.asleep.count() == 0) {
            let names: Vec<String> = self
                .methods
                .iter()
                .map(|m| format!("{}.{}", m.class, m.method))
                .collect();
            let why = if states
                .iter()
                .flatten()
                .any(|state| *state == RuleState::Broken)
            {
                "has a condition that does not compile"
            } else if states
                .iter()
                .flatten()
                .any(|state| *state == RuleState::Injected)
            {
                "was not called while the rule was loaded"
            } else {
                "is no method of any loaded class"
            };
            return Err(FaultError::NoEffect(format!(
                "nothing was delayed: {} {why}",
                names.join(" or ")
            )));
        }
        for Armed { node, asleep, .. } in &armed {
            turn.stage.evidence(format!(
                "calls that slept {} on {}: {}",
                self.delay,
                node.name,
                asleep.count()
            ));
        }
        Ok(())
    }
}

impl SlowApply {
    async fn arm<'a>(&self, step: &str, node: &'a Node) -> Result<Armed<'a>, FaultError> {
        let line = |state: &str| format!("faultgauge: step {step} is {state}");
        let watch = |state: &str| {
            node.watch_lines(
                Regex::new(&format!("{}$", regex::escape(&line(state)))).expect("it is escaped"),
            )
        };
        let mut armed = Armed {
            node,
            pid: node.pid(),
            rules: Vec::new(),
            asleep: watch("asleep"),
            awake: watch("awake"),
        };
        let millis = self.delay.0.as_millis();
        let action = format!(
            "traceln(\"{}\"); delay({millis}); traceln(\"{}\")",
            line("asleep"),
            line("awake")
        );
        for (index, method) in self.methods.iter().enumerate() {
            let rule = Rule::at_entry(format!("{step}.{index}"), method, &action);
            rule.load(node).await?;
            // An unmatched rule stays loaded, because its class may just not be in use yet.
            let is_enough =
                index + 1 == self.methods.len() || rule.state(node).await? != RuleState::Unmatched;
            armed.rules.push(rule);
            if is_enough {
                break;
            }
        }
        Ok(armed)
    }

    /// Returns the state that each rule was in.
    async fn disarm(&self, armed: &Armed<'_>) -> Result<Vec<RuleState>, FaultError> {
        let Armed {
            node,
            pid,
            rules,
            asleep,
            awake,
        } = armed;
        // A process that has ended took its rules and its sleepers with it.
        let alive = || node.pid() == *pid;
        let mut states = Vec::new();
        for rule in rules {
            let unload = async {
                states.push(rule.state(node).await?);
                rule.unload(node).await
            };
            if alive()
                && let Err(error) = unload.await
                && alive()
            {
                return Err(error);
            }
        }
        let all_awake = async {
            sleep(LINE_IN_FLIGHT).await;
            while alive() && awake.count() < asleep.count() {
                sleep(Duration::from_millis(10)).await;
            }
        };
        timeout(self.delay.0 + OVERSLEEP, all_awake)
            .await
            .map_err(|_| {
                FaultError::NoEffect(format!("a delayed call on {} never woke", node.name))
            })?;
        Ok(states)
    }
}
