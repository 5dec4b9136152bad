//! `lost-reply`: skips one call of the method with which a JVM server sends an answer. The request
//! has been applied by then, the connection stays open, and later answers arrive on it. The
//! evidence is the line that the skipped call printed.

use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::byteman::{Method, Point, name_of};
use super::trap::{self, Since, Trap};
use super::{FaultError, Holding, Injection, Kind};
use crate::Node;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LostReply {
    point: Point,
    /// What the point stands for. The planner fills it in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(skip)]
    methods: Vec<Method>,
    when: Option<String>,
}

#[async_trait]
impl Kind for LostReply {
    fn about(&self) -> String {
        format!("lose one answer at {}", name_of(&self.point))
    }

    fn holding(&self) -> Holding {
        Holding::UntilSpent
    }

    fn point(&mut self) -> Option<(&Point, &mut Vec<Method>)> {
        Some((&self.point, &mut self.methods))
    }

    fn needs_agent(&self) -> bool {
        true
    }

    fn prepare(&self, node: &Node) -> Result<(), FaultError> {
        trap::prepare(node)
    }

    async fn run(&self, injection: &Injection<'_>) -> Result<(), FaultError> {
        let trap = Trap {
            methods: &self.methods,
            when: self.when.as_deref(),
            once: true,
            since: Since::Now,
            delay: Duration::ZERO,
            leave: Some("return".to_owned()),
        };
        for (node, count) in injection.targets.iter().zip(trap.run(injection).await?) {
            injection.control.evidence(format!(
                "answers that {} had ready and never sent: {count}",
                node.name
            ));
        }
        Ok(())
    }
}
