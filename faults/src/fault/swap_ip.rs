//! `swap-ip`: each server comes back on the address of the next. The evidence is where each listens.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::restart::{self, StopSignal};
use super::{FaultError, Holding, Kind, Turn};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SwapIp {
    signal: StopSignal,
}

#[async_trait]
impl Kind for SwapIp {
    fn about(&self) -> String {
        "restart on each other's addresses".to_owned()
    }

    fn holding(&self) -> Holding {
        Holding::Briefly
    }

    fn fewest_targets(&self) -> usize {
        2
    }

    async fn run(&self, turn: &Turn<'_>) -> Result<(), FaultError> {
        let relocate = turn.lab.readdress(turn.targets, |old| {
            old[1..]
                .iter()
                .chain(&old[..1])
                .copied()
                .map(Some)
                .collect()
        });
        restart::elsewhere(turn, self.signal, relocate).await
    }
}
