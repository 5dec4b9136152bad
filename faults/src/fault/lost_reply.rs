//! `lost-reply`: skips one call of the method with which a JVM server sends an answer. The request
//! has been applied by then, the connection stays open, and later answers arrive on it. The
//! evidence is the line that the skipped call printed.

use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::byteman::Method;
use super::trap::{self, Since, Trap};
use super::{FaultError, Holding, Kind, Turn};
use crate::Node;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LostReply {
    point: String,
    /// What the point stands for.
    methods: Vec<Method>,
    when: Option<String>,
}

#[async_trait]
impl Kind for LostReply {
    fn about(&self) -> String {
        format!("lose one answer at {}", self.point)
    }

    fn holding(&self) -> Holding {
        Holding::UntilSpent
    }

    fn needs_agent(&self) -> bool {
        true
    }

    fn equip(&self, node: &Node) -> Result<(), FaultError> {
        trap::equip(node)
    }

    async fn run(&self, turn: &Turn<'_>) -> Result<(), FaultError> {
        let trap = Trap {
            methods: &self.methods,
            when: self.when.as_deref(),
            once: true,
            since: Since::Now,
            delay: Duration::ZERO,
            leave: Some("return".to_owned()),
        };
        for (node, count) in turn.targets.iter().zip(trap.run(turn).await?) {
            turn.stage.evidence(format!(
                "answers that {} had ready and never sent: {count}",
                node.name
            ));
        }
        Ok(())
    }
}
