//! A Byteman rule's life in a server: armed in the running process and in each later one, until
//! it is disarmed. Calls that it catches are counted from lines that the rule itself prints.

use std::collections::BTreeMap;
use std::future::ready;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures_util::future::{select_all, try_join_all};
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::process::Command;
use tokio::time::{sleep, timeout};

use super::byteman::{Method, Rule, RuleState, within_waking};
use super::{FaultError, Injection};
use crate::lab::node::Extension;
use crate::{LineWatch, Node, Place};

/// Long enough for a line that a server has just printed to reach the harness.
const LINE_IN_FLIGHT: Duration = Duration::from_millis(50);
const OVERSLEEP: Duration = Duration::from_secs(20);

/// The first process of a server in which a trap is armed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Since {
    #[default]
    Now,
    NextStart,
    FirstStart,
}

pub(super) struct Trap<'a> {
    /// Builds differ, so the first method that a server has is used.
    pub methods: &'a [Method],
    pub when: Option<&'a str>,
    pub once: bool,
    pub since: Since,
    pub delay: Duration,
    /// A Byteman `throw` or `return`, which follows the delay.
    pub leave: Option<String>,
}

/// One step's trap in one server.
struct Armed {
    rules: Mutex<Vec<Rule>>,
    once: bool,
    caught: LineWatch,
    released: LineWatch,
    /// Calls that were still asleep when their process ended.
    orphans: AtomicU64,
    is_disarmed: AtomicBool,
}

impl Armed {
    fn rules(&self) -> MutexGuard<'_, Vec<Rule>> {
        self.rules.lock().expect("no holder panics")
    }

    fn unreleased(&self) -> u64 {
        self.caught.count().saturating_sub(self.released.count())
    }
}

/// A server's traps, by step. Each new process starts with those that are still armed.
#[derive(Default)]
struct Traps(Mutex<BTreeMap<String, Arc<Armed>>>);

impl Traps {
    fn all(&self) -> MutexGuard<'_, BTreeMap<String, Arc<Armed>>> {
        self.0.lock().expect("no holder panics")
    }
}

impl Extension for Traps {
    fn before_start(self: Arc<Self>, node: &Node, _: &mut Command) -> io::Result<()> {
        let mut script = String::new();
        for armed in self.all().values() {
            armed.orphans.store(armed.unreleased(), Ordering::Relaxed);
            let is_spent = armed.once && armed.caught.count() > 0;
            if !is_spent && !armed.is_disarmed.load(Ordering::Relaxed) {
                script.extend(armed.rules().iter().map(|rule| format!("{}\n", rule.text)));
            }
        }
        Place::write_scratch(&node.place().agent_script(), &script)
    }
}

impl Node {
    /// Whether this step's rule has caught a call on it.
    pub fn was_caught_by(&self, step: &str) -> bool {
        let traps = self.extension::<Traps>();
        (traps.all().get(step)).is_some_and(|armed| armed.caught.count() > 0)
    }
}

pub(super) fn prepare(node: &Node) -> Result<(), FaultError> {
    Place::write_scratch(&node.place().agent_script(), "")
        .map_err(FaultError::on(node, "write the agent's script"))
}

impl Trap<'_> {
    /// Arms it for the server's later starts.
    pub fn arm_before_launch(&self, step: &str, node: &Node) {
        let line = |what: &str| format!("faultgauge: step {step} {what} a call");
        let watch = |what: &str| {
            let pattern = format!("{}$", regex::escape(&line(what)));
            node.watch_lines(Regex::new(&pattern).expect("it is escaped"))
        };
        let mut action = format!("traceln(\"{}\"); ", line("caught"));
        if let millis @ 1.. = self.delay.as_millis() {
            action += &format!("delay({millis}); ");
        }
        action += &format!("traceln(\"{}\")", line("released"));
        action.extend(self.leave.iter().map(|leave| format!("; {leave}")));
        // Only the call that raises a flag is told that it did.
        let once = self.once.then(|| format!("flag(\"{step}\")"));
        let conditions: Vec<String> = self
            .when
            .map(str::to_owned)
            .into_iter()
            .chain(once)
            .collect();
        let rules = self.methods.iter().enumerate().map(|(index, method)| {
            Rule::new(format!("{step}.{index}"), method, &conditions, &action)
        });
        let armed = Armed {
            rules: Mutex::new(rules.collect()),
            once: self.once,
            caught: watch("caught"),
            released: watch("released"),
            orphans: AtomicU64::new(0),
            is_disarmed: AtomicBool::new(false),
        };
        node.extension::<Traps>()
            .all()
            .insert(step.to_owned(), Arc::new(armed));
    }

    /// Arms, holds and disarms. Returns how many calls were caught on each target.
    pub async fn run(&self, injection: &Injection<'_>) -> Result<Vec<u64>, FaultError> {
        let armed = try_join_all(
            injection
                .targets
                .iter()
                .map(|node| self.arm(injection.step, node)),
        )
        .await?;
        injection.control.injected();
        let spent = async {
            let catches = armed.iter().map(|armed| Box::pin(armed.caught.until_any()));
            match self.once {
                true => drop(select_all(catches).await),
                false => std::future::pending().await,
            }
        };
        let has_struck = || ready(armed.iter().any(|armed| armed.caught.count() > 0));
        let overtime = injection.until_struck(has_struck);
        (injection
            .control
            .hold_with_overtime(Box::pin(spent), Box::pin(overtime)))
        .await;
        let pairs = injection.targets.iter().zip(&armed);
        let states = try_join_all(pairs.map(|(node, armed)| self.disarm(node, armed))).await?;
        let counts: Vec<u64> = armed.iter().map(|armed| armed.caught.count()).collect();
        if counts.iter().all(|count| *count == 0) {
            return Err(injection.no_effect(&self.explain_miss(&states.concat())));
        }
        Ok(counts)
    }

    async fn arm(&self, step: &str, node: &Node) -> Result<Arc<Armed>, FaultError> {
        if self.since != Since::FirstStart {
            self.arm_before_launch(step, node);
        }
        let armed = Arc::clone(&node.extension::<Traps>().all()[step]);
        if self.since == Since::Now {
            let load = async {
                let rules = armed.rules().clone();
                for (count, rule) in (1..).zip(&rules) {
                    rule.load(node).await?;
                    // An unmatched rule stays loaded, because its class may just not be in use yet.
                    if count < rules.len() && rule.state(node).await? != RuleState::Unmatched {
                        armed.rules().truncate(count);
                        break;
                    }
                }
                Ok(())
            };
            in_present_process(node, load).await?;
        }
        Ok(armed)
    }

    /// Unloading a rule wakes nobody, so this waits for the last sleeper. Returns the state that
    /// each rule was in.
    async fn disarm(&self, node: &Node, armed: &Armed) -> Result<Vec<RuleState>, FaultError> {
        armed.is_disarmed.store(true, Ordering::Relaxed);
        let (pid, mut states) = (node.pid(), Vec::new());
        let unload = async {
            let rules = armed.rules().clone();
            for rule in rules {
                states.push(rule.state(node).await?);
                rule.unload(node).await?;
            }
            let all_awake = async {
                sleep(LINE_IN_FLIGHT).await;
                while node.pid() == pid
                    && armed.unreleased() > armed.orphans.load(Ordering::Relaxed)
                {
                    sleep(Duration::from_millis(10)).await;
                }
            };
            within_waking(node, self.delay + OVERSLEEP, all_awake)
                .await
                .ok_or_else(|| {
                    FaultError::NoEffect(format!("a delayed call on {} never woke", node.name))
                })
        };
        in_present_process(node, unload).await?;
        Ok(states)
    }

    fn explain_miss(&self, states: &[RuleState]) -> String {
        let names: Vec<String> = self
            .methods
            .iter()
            .map(|own| format!("{}.{}", own.class, own.method))
            .collect();
        let why = if states.contains(&RuleState::Broken) {
            "got a rule that does not compile: see the server's log"
        } else if states.contains(&RuleState::Injected) {
            "was not called, or not under its condition, while the rule was loaded"
        } else if states.iter().all(|state| *state == RuleState::Absent) {
            "was not called, and no server that started with the rule is running"
        } else {
            "is no method of any loaded class"
        };
        format!("no call was caught: {} {why}", names.join(" or "))
    }
}

/// Does nothing if there is no process. One that ends takes its rules and its sleepers with it,
/// so that is no error.
async fn in_present_process(
    node: &Node,
    work: impl Future<Output = Result<(), FaultError>>,
) -> Result<(), FaultError> {
    let Some(pid) = node.pid() else {
        return Ok(());
    };
    tokio::select! {
        () = node.outlive(pid) => Ok(()),
        done = work => match done {
            // Its agent goes before it does.
            Err(_) if !node.is_alive() => Ok(()),
            // The connection breaks a moment before the end is known.
            Err(_) if timeout(Duration::from_secs(1), node.outlive(pid)).await.is_ok() => Ok(()),
            done => done,
        },
    }
}
