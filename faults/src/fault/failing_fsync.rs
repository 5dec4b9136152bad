//! `failing-fsync`: fails each `fsync` and `fdatasync` of any binary. The evidence is how many failed.
//!
//! Many servers rightly give up at that, so healing restarts those that did.

use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use nix::errno::Errno;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FaultError, Injection, Kind, fsync, restart};
use crate::Node;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FailingFsync {}

#[async_trait]
impl Kind for FailingFsync {
    fn about(&self) -> String {
        "fail each fsync with EIO".to_owned()
    }

    fn obstacle(&self, _: Option<&Path>) -> Option<String> {
        fsync::obstacle()
    }

    fn prepare(&self, node: &Node) -> Result<(), FaultError> {
        fsync::prepare(node);
        Ok(())
    }

    async fn run(&self, injection: &Injection<'_>) -> Result<(), FaultError> {
        fsync::hold(injection, Duration::ZERO, Some(Errno::EIO), "failed").await?;
        let mut well = injection.targets.to_vec();
        well.retain(|node| !fsync::is_failing(node));
        restart::revive(injection, &well).await
    }
}
