//! `move-port`: servers come back on the next port up. The evidence is where each listens.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::restart::{self, StopSignal};
use super::{FaultError, Holding, Kind, Turn};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MovePort {
    signal: StopSignal,
}

#[async_trait]
impl Kind for MovePort {
    fn about(&self) -> String {
        "restart on new ports".to_owned()
    }

    fn holding(&self) -> Holding {
        Holding::Briefly
    }

    async fn run(&self, turn: &Turn<'_>) -> Result<(), FaultError> {
        let next_ports = async {
            for node in turn.targets {
                node.change_place(|place| {
                    place
                        .endpoint
                        .set_port(place.endpoint.port().wrapping_add(1))
                });
            }
            Ok(())
        };
        restart::elsewhere(turn, self.signal, next_ports).await
    }
}
