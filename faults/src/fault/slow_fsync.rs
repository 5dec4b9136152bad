//! `slow-fsync`: delays each `fsync` and `fdatasync` of any binary. The evidence is how many waited.

use std::path::Path;

use async_trait::async_trait;
use faultgauge_record::Span;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FaultError, Injection, Kind, Mistake, fsync};
use crate::Node;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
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

    fn prepare(&self, node: &Node) -> Result<(), FaultError> {
        fsync::prepare(node);
        Ok(())
    }

    async fn run(&self, injection: &Injection<'_>) -> Result<(), FaultError> {
        fsync::hold(injection, self.delay.0, None, "were delayed").await
    }
}
