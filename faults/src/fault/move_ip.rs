//! `move-ip`: servers come back on unused addresses. The evidence is where each listens.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::restart::{self, StopSignal};
use super::{FaultError, Holding, Kind, Turn};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MoveIp {
    signal: StopSignal,
}

#[async_trait]
impl Kind for MoveIp {
    fn about(&self) -> String {
        "restart on unused addresses".to_owned()
    }

    fn holding(&self) -> Holding {
        Holding::Briefly
    }

    async fn run(&self, turn: &Turn<'_>) -> Result<(), FaultError> {
        let relocate = (turn.lab).readdress(turn.targets, |old| vec![None; old.len()]);
        restart::elsewhere(turn, self.signal, relocate).await
    }
}
