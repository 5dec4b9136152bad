//! `move-port`: servers come back on the next port up. The evidence is where each listens.

use serde::{Deserialize, Serialize};

use super::restart::{self, StopSignal};
use super::{FaultError, Turn};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MovePort {
    signal: StopSignal,
}

impl MovePort {
    pub(super) async fn run(&self, turn: &Turn<'_>) -> Result<(), FaultError> {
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
