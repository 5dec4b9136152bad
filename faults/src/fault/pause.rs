//! `pause`: freezes servers. The evidence is that the kernel shows each process as stopped.

use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;
use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

use super::{FaultError, Kind, Turn};
use crate::Node;
use crate::lab::node::Fitting;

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
        let mut frozen = Vec::new();
        let freeze_and_hold = async {
            for node in turn.targets {
                let pid = node.signal(Signal::SIGSTOP)?;
                frozen.push(Frozen::new(node, pid));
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
        freeze_and_hold.await
    }
}

/// The process that each present pause of a server froze.
#[derive(Default)]
struct Pauses(Mutex<Vec<u32>>);

impl Fitting for Pauses {}

/// One pause of one process. The last to be dropped wakes it.
struct Frozen<'a> {
    node: &'a Node,
    pid: u32,
}

impl<'a> Frozen<'a> {
    fn new(node: &'a Node, pid: u32) -> Self {
        node.fitting::<Pauses>()
            .0
            .lock()
            .expect("no holder panics")
            .push(pid);
        Self { node, pid }
    }
}

impl Drop for Frozen<'_> {
    fn drop(&mut self) {
        let pauses = self.node.fitting::<Pauses>();
        let mut pids = pauses.0.lock().expect("no holder panics");
        let own = pids.iter().position(|pid| *pid == self.pid);
        pids.remove(own.expect("it was entered"));
        if !pids.contains(&self.pid) && self.node.pid() == Some(self.pid) {
            // One that has ended just now needs no waking.
            let _ = self.node.signal(Signal::SIGCONT);
        }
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
