//! `cut`: aborts the live TCP connections between the targets and their peers, who see a reset.
//! The evidence is how many sockets the kernel destroyed.

use std::sync::OnceLock;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FaultError, Holding, Injection, Kind};
use crate::LabError;
use crate::lab::network;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cut {}

#[async_trait]
impl Kind for Cut {
    fn about(&self) -> String {
        "abort live connections".to_owned()
    }

    fn holding(&self) -> Holding {
        Holding::Never
    }

    fn has_peers(&self) -> bool {
        true
    }

    async fn run(&self, injection: &Injection<'_>) -> Result<(), FaultError> {
        // Another step may have ended the connections, and they may be made again.
        let found = OnceLock::new();
        let attempt = async || {
            if found.get().is_none() {
                let counts = abort(injection).await;
                if !matches!(&counts, Ok(counts) if counts.iter().all(|(_, count)| *count == 0)) {
                    found.get_or_init(|| counts);
                }
            }
            found.get().is_some()
        };
        if !attempt().await {
            (injection
                .control
                .while_running(Box::pin(injection.until_struck(&attempt))))
            .await;
        }
        let counts = found.into_inner().transpose()?.unwrap_or_default();
        let lines = (counts.into_iter())
            .map(|(node, count)| format!("connections aborted on {node}: {count}"));
        let outcome = injection.record_evidence(
            lines,
            "no connection was cut: there was none, or this kernel lacks CONFIG_INET_DIAG_DESTROY",
        );
        if !matches!(outcome, Err(FaultError::NoEffect(_))) {
            injection.control.injected();
            injection.control.hold().await;
        }
        outcome
    }
}

/// Returns how many connections it aborted on each target.
async fn abort(injection: &Injection<'_>) -> Result<Vec<(String, usize)>, LabError> {
    let mut counts = Vec::new();
    for node in injection.targets {
        let others = (injection.peers.nodes.iter()).filter(|peer| peer.name != node.name);
        let mut filters: Vec<String> = others
            .map(|peer| format!("dst {}", peer.endpoint().ip()))
            .collect();
        if injection.peers.clients {
            let (clients, port) = (network::address(network::BRIDGE), node.endpoint().port());
            filters.push(format!("( dst {clients} and sport = :{port} )"));
        }
        if filters.is_empty() {
            continue;
        }
        // With --kill, ss lists just the sockets that it destroyed.
        let filter = filters.join(" or ");
        let words = ["--kill", "-Htn", "state", "established", &filter];
        let destroyed = node.host.run("ss", &words, "").await?;
        counts.push((node.name.clone(), destroyed.lines().count()));
    }
    Ok(counts)
}
