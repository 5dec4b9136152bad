//! `move-port`: servers come back on the next port up that they have no other use for. The evidence
//! is where each listens.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::restart::{self, StopSignal};
use super::{FaultError, Holding, Injection, Kind};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MovePort {
    signal: StopSignal,
}

#[async_trait]
impl Kind for MovePort {
    fn about(&self) -> String {
        "restart on new ports".to_owned()
    }

    fn moves(&self) -> bool {
        true
    }

    fn holding(&self) -> Holding {
        Holding::Briefly
    }

    async fn run(&self, injection: &Injection<'_>) -> Result<(), FaultError> {
        let next_ports = async {
            for node in injection.targets {
                let is_free =
                    |port: &u16| node.first_ports.get().is_none_or(|own| !own.contains(port));
                let higher = (node.endpoint().port()..=u16::MAX).skip(1);
                let port = higher.chain(1024..u16::MAX).find(is_free);
                node.change_place(|place| place.endpoint.set_port(port.expect("one is free")));
            }
            Ok(())
        };
        restart::elsewhere(injection, self.signal, next_ports).await
    }
}
