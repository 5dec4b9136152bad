//! `slow-apply`: delays calls of a method inside a JVM, makes them throw, or both. The evidence is
//! how many calls it caught.
//!
//! It is injected once armed, and healed once its last sleeper is awake.

use async_trait::async_trait;
use faultgauge_record::Span;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::byteman::{Method, Point, name_of};
use super::trap::{self, Since, Trap};
use super::{FaultError, Holding, Injection, Kind, Mistake};
use crate::Node;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SlowApply {
    point: Point,
    /// What the point stands for. The planner fills it in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(skip)]
    methods: Vec<Method>,
    delay: Option<Span>,
    /// The class of an exception.
    throw: Option<String>,
    when: Option<String>,
    #[serde(default)]
    once: bool,
    #[serde(default)]
    from: Since,
}

#[async_trait]
impl Kind for SlowApply {
    fn about(&self) -> String {
        let point = name_of(&self.point);
        let what = match (self.delay, &self.throw) {
            (Some(delay), Some(class)) => format!("delay {point} by {delay}, then throw {class}"),
            (None, Some(class)) => format!("throw {class} from {point}"),
            (delay, None) => format!("delay {point} by {}", delay.unwrap_or_default()),
        };
        let once = if self.once { ", once" } else { "" };
        let since = match self.from {
            Since::Now => "",
            Since::NextStart => ", from the next start",
            Since::FirstStart => ", from the first start",
        };
        format!("{what}{once}{since}")
    }

    fn holding(&self) -> Holding {
        if self.once {
            Holding::UntilSpent
        } else {
            Holding::ToTheEnd
        }
    }

    fn point(&mut self) -> Option<(&Point, &mut Vec<Method>)> {
        Some((&self.point, &mut self.methods))
    }

    fn needs_agent(&self) -> bool {
        true
    }

    fn check(&self) -> Result<(), Mistake> {
        let acts = self.delay.is_some() || self.throw.is_some();
        Mistake::unless(acts, "fault", "give a `delay`, a class to `throw`, or both")?;
        let is_name = |part: &str| {
            !part.is_empty()
                && part
                    .chars()
                    .all(|c| c.is_alphanumeric() || "_$".contains(c))
        };
        Mistake::unless(
            self.throw.iter().all(|class| class.split('.').all(is_name)),
            "throw",
            "write the name of a class, such as \"java.io.IOException\"",
        )
    }

    fn prepare(&self, node: &Node) -> Result<(), FaultError> {
        trap::prepare(node)
    }

    fn precedes_launch(&self) -> bool {
        self.from == Since::FirstStart
    }

    fn arm_before_launch(&self, step: &str, node: &Node) {
        self.trap(step).arm_before_launch(step, node);
    }

    async fn run(&self, injection: &Injection<'_>) -> Result<(), FaultError> {
        let counts = self.trap(injection.step).run(injection).await?;
        let slept = self.delay.map(|delay| format!("slept {delay}"));
        let threw = self.throw.as_ref().map(|class| format!("threw {class}"));
        let did = slept
            .into_iter()
            .chain(threw)
            .collect::<Vec<String>>()
            .join(" and ");
        for (node, count) in injection.targets.iter().zip(counts) {
            injection
                .control
                .evidence(format!("calls that {did} on {}: {count}", node.name));
        }
        Ok(())
    }
}

impl SlowApply {
    fn trap(&self, step: &str) -> Trap<'_> {
        let throw = |class| format!("throw new {class}(\"thrown by faultgauge's step {step}\")");
        Trap {
            methods: &self.methods,
            when: self.when.as_deref(),
            once: self.once,
            since: self.from,
            delay: self.delay.unwrap_or_default().0,
            leave: self.throw.as_ref().map(throw),
        }
    }
}
