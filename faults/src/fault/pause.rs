//! `pause`: freezes servers. The evidence is that the kernel shows each process as stopped.

use std::time::Duration;

use async_trait::async_trait;
use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

use super::{FaultError, Kind, Turn};

const STOPS_WITHIN: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pause {}

#[async_trait]
impl Kind for Pause {
    fn about(&self) -> String {
        "freeze with SIGSTOP".to_owned()
    }

    async fn run(&self, turn: &Turn<'_>) -> Result<(), FaultError> {
        let freeze_and_hold = async {
            for node in turn.targets {
                let pid = node.signal(Signal::SIGSTOP)?;
                timeout(STOPS_WITHIN, until_stopped(pid))
                    .await
                    .map_err(|_| FaultError::NoEffect(format!("{} did not stop", node.name)))?;
                turn.stage.evidence(format!(
                    "{} (process {pid}) is in state T, stopped",
                    node.name
                ));
            }
            turn.stage.injected();
            turn.stage.hold().await;
            Ok(())
        };
        let result = freeze_and_hold.await;
        for node in turn.targets {
            // One that was killed meanwhile needs no waking.
            let _ = node.signal(Signal::SIGCONT);
        }
        result
    }
}

async fn until_stopped(pid: u32) {
    let state = || {
        procfs::process::Process::new(pid as i32)?
            .stat()
            .map(|stat| stat.state)
    };
    while !matches!(state(), Ok('T')) {
        sleep(Duration::from_millis(1)).await;
    }
}
