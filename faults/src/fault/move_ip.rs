//! `move-ip`: servers come back on unused addresses. The evidence is where each listens.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::restart::{self, StopSignal};
use super::{FaultError, Holding, Injection, Kind};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MoveIp {
    signal: StopSignal,
}

#[async_trait]
impl Kind for MoveIp {
    fn about(&self) -> String {
        "restart on unused addresses".to_owned()
    }

    fn moves(&self) -> bool {
        true
    }

    fn holding(&self) -> Holding {
        Holding::Briefly
    }

    async fn run(&self, injection: &Injection<'_>) -> Result<(), FaultError> {
        let relocate = (injection.lab).readdress(injection.targets, |old| vec![None; old.len()]);
        restart::elsewhere(injection, self.signal, relocate).await
    }
}
