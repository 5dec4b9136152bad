//! `cut`: aborts the live TCP connections between the targets and their peers, who see a reset.
//! The evidence is how many sockets the kernel destroyed.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{FaultError, Holding, Kind, Turn};
use crate::lab::network;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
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

    async fn run(&self, turn: &Turn<'_>) -> Result<(), FaultError> {
        let mut counts = Vec::new();
        for node in turn.targets {
            let others = turn
                .peers
                .nodes
                .iter()
                .filter(|peer| peer.name != node.name);
            let mut filters: Vec<String> = others
                .map(|peer| format!("dst {}", peer.endpoint().ip()))
                .collect();
            if turn.peers.clients {
                let clients = network::address(network::BRIDGE);
                filters.push(format!(
                    "( dst {clients} and sport = :{} )",
                    node.endpoint().port()
                ));
            }
            if filters.is_empty() {
                continue;
            }
            // With --kill, ss lists just the sockets that it destroyed.
            let filter = filters.join(" or ");
            let destroyed = node
                .host
                .run(
                    "ss",
                    &["--kill", "-Htn", "state", "established", &filter],
                    "",
                )
                .await?;
            counts.push((node, destroyed.lines().count()));
        }
        if counts.iter().all(|(_, count)| *count == 0) {
            return Err(FaultError::NoEffect(
                "no connection was cut: there was none, or this kernel lacks CONFIG_INET_DIAG_DESTROY".to_owned(),
            ));
        }
        for (node, count) in counts {
            turn.stage
                .evidence(format!("connections aborted on {}: {count}", node.name));
        }
        turn.stage.injected();
        turn.stage.hold().await;
        Ok(())
    }
}
