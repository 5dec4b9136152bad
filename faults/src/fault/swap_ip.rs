//! `swap-ip`: each server comes back on the address of the next. The evidence is where each listens.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::restart::{self, StopSignal};
use super::{FaultError, Holding, Injection, Kind};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SwapIp {
    signal: StopSignal,
}

#[async_trait]
impl Kind for SwapIp {
    fn about(&self) -> String {
        "restart on each other's addresses".to_owned()
    }

    fn moves(&self) -> bool {
        true
    }

    fn holding(&self) -> Holding {
        Holding::Briefly
    }

    fn fewest_targets(&self) -> usize {
        2
    }

    async fn run(&self, injection: &Injection<'_>) -> Result<(), FaultError> {
        let relocate = injection.lab.readdress(injection.targets, |old| {
            old[1..]
                .iter()
                .chain(&old[..1])
                .copied()
                .map(Some)
                .collect()
        });
        restart::elsewhere(injection, self.signal, relocate).await
    }
}
