//! `swap-ip`: each server comes back on the address of the next. The evidence is where each listens.

use serde::{Deserialize, Serialize};

use super::restart::{self, StopSignal};
use super::{FaultError, Turn};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SwapIp {
    signal: StopSignal,
}

impl SwapIp {
    pub(super) async fn run(&self, turn: &Turn<'_>) -> Result<(), FaultError> {
        if turn.targets.len() < 2 {
            return Err(FaultError::NoEffect(
                "a swap needs at least two servers".to_owned(),
            ));
        }
        let next_addresses = turn
            .targets
            .iter()
            .cycle()
            .skip(1)
            .map(|node| *node.endpoint().ip());
        let moves: Vec<_> = turn.targets.iter().zip(next_addresses).collect();
        restart::elsewhere(turn, self.signal, turn.lab.readdress(&moves)).await
    }
}
