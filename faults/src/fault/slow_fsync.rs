//! `slow-fsync`: delays each `fsync` and `fdatasync` of any binary. The evidence is how many waited.

use std::path::Path;

use async_trait::async_trait;
use faultgauge_record::Span;
use serde::{Deserialize, Serialize};

use super::{FaultError, Kind, Mistake, Turn, fsync};
use crate::Node;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SlowFsync {
    delay: Span,
}

#[async_trait]
impl Kind for SlowFsync {
    fn about(&self) -> String {
        format!("delay each fsync by {}", self.delay)
    }

    fn check(&self) -> Result<(), Mistake> {
        Mistake::unless(!self.delay.0.is_zero(), "delay", "give more than no time")
    }

    fn obstacle(&self, _: Option<&Path>) -> Option<String> {
        fsync::obstacle()
    }

    fn equip(&self, node: &Node) -> Result<(), FaultError> {
        fsync::equip(node);
        Ok(())
    }

    async fn run(&self, turn: &Turn<'_>) -> Result<(), FaultError> {
        fsync::hold(turn, self.delay.0, None, "were delayed").await
    }
}
