//! `power-loss`: kills servers, and puts each file of their data back to how it was at its last
//! sync. The evidence is how each process ended, and which files lost something.

use std::path::Path;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::files::list;
use super::restart::{self, StopSignal};
use super::{FaultError, Harm, Holding, Injection, Kind, fsync};
use crate::Node;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PowerLoss {}

#[async_trait]
impl Kind for PowerLoss {
    fn about(&self) -> String {
        "kill, drop what was not synced, and restart".to_owned()
    }

    fn harm(&self) -> Harm {
        Harm::Unsynced
    }

    fn holding(&self) -> Holding {
        Holding::Briefly
    }

    fn obstacle(&self, _: Option<&Path>) -> Option<String> {
        fsync::obstacle()
    }

    fn prepare(&self, node: &Node) -> Result<(), FaultError> {
        fsync::synced(node);
        Ok(())
    }

    async fn run(&self, injection: &Injection<'_>) -> Result<(), FaultError> {
        let stopped = restart::stop(injection, injection.targets, StopSignal::Kill).await;
        for (node, ending) in injection.targets.iter().zip(&stopped.endings) {
            let lost = fsync::synced(node).drop_the_rest();
            let lost = lost.map_err(FaultError::on(node, "drop the unsynced writes"))?;
            injection.control.evidence(match lost.is_empty() {
                true => format!("{ending}, and had synced all that it wrote"),
                false => format!("{ending}, and lost unsynced writes to {}", list(&lost)),
            });
        }
        injection.control.injected();
        injection.control.hold().await;
        Ok(stopped.restart().await?)
    }
}
