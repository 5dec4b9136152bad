//! The faults, one to a file. Each reads top to bottom: inject, show evidence, hold, heal.

mod byteman;
mod cut;
mod kill;
mod move_ip;
mod move_port;
mod partition;
mod pause;
mod restart;
mod rolling_restart;
mod slow_apply;
mod swap_ip;

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

pub use byteman::{AGENT_PORT, Method};

use crate::{Lab, LabError, Node};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fault {
    Kill(kill::Kill),
    Pause(pause::Pause),
    SwapIp(swap_ip::SwapIp),
    MoveIp(move_ip::MoveIp),
    MovePort(move_port::MovePort),
    RollingRestart(rolling_restart::RollingRestart),
    SlowApply(slow_apply::SlowApply),
    Cut(cut::Cut),
    Partition(partition::Partition),
}

impl Fault {
    /// Each kind's name, and what it does.
    pub const KINDS: [(&str, &str); 9] = [
        (
            "kill",
            "end servers with SIGKILL or SIGTERM, and restart them or not",
        ),
        ("pause", "freeze servers with SIGSTOP"),
        ("swap-ip", "restart servers on each other's addresses"),
        ("move-ip", "restart servers on unused addresses"),
        ("move-port", "restart servers on new ports"),
        (
            "rolling-restart",
            "restart servers one at a time, on the same, new or reused addresses",
        ),
        ("slow-apply", "delay a method inside a JVM"),
        ("cut", "abort live connections"),
        ("partition", "drop or reset traffic, one way or both"),
    ];

    pub fn about(&self) -> String {
        match self {
            Self::Kill(fault) => fault.about(),
            Self::Pause(_) => "freeze with SIGSTOP".to_owned(),
            Self::SwapIp(_) => "restart on each other's addresses".to_owned(),
            Self::MoveIp(_) => "restart on unused addresses".to_owned(),
            Self::MovePort(_) => "restart on new ports".to_owned(),
            Self::RollingRestart(fault) => fault.about(),
            Self::SlowApply(fault) => fault.about(),
            Self::Cut(_) => "abort live connections".to_owned(),
            Self::Partition(fault) => fault.about(),
        }
    }

    /// Whether a step may say how long the fault is held.
    pub fn can_be_held(&self) -> bool {
        !matches!(self, Self::Cut(_) | Self::RollingRestart(_)) && self.heals()
    }

    /// Whether it stays until the end of the run when its step gives no length. The others heal at once.
    pub fn lingers(&self) -> bool {
        matches!(
            self,
            Self::Pause(_) | Self::SlowApply(_) | Self::Partition(_)
        )
    }

    pub fn heals(&self) -> bool {
        !matches!(self, Self::Kill(kill) if !kill.restart)
    }

    /// Whether it acts on the traffic between its targets and their peers.
    pub fn has_peers(&self) -> bool {
        matches!(self, Self::Cut(_) | Self::Partition(_))
    }

    /// The version or folder that it restarts servers onto.
    pub fn other_build(&self) -> Option<&str> {
        match self {
            Self::RollingRestart(fault) => fault.onto.as_deref(),
            _ => None,
        }
    }

    /// Returns once the fault is healed. An error means that it is not confirmed.
    pub async fn run(&self, turn: &Turn<'_>) -> Result<(), FaultError> {
        match self {
            Self::Kill(fault) => fault.run(turn).await,
            Self::Pause(fault) => fault.run(turn).await,
            Self::SwapIp(fault) => fault.run(turn).await,
            Self::MoveIp(fault) => fault.run(turn).await,
            Self::MovePort(fault) => fault.run(turn).await,
            Self::RollingRestart(fault) => fault.run(turn).await,
            Self::SlowApply(fault) => fault.run(turn).await,
            Self::Cut(fault) => fault.run(turn).await,
            Self::Partition(fault) => fault.run(turn).await,
        }
    }
}

/// One use of a fault.
pub struct Turn<'a> {
    /// The step's name, which keeps this fault's rules apart from any other's.
    pub step: &'a str,
    pub lab: &'a Lab,
    pub targets: &'a [Arc<Node>],
    pub peers: Peers,
    pub stage: &'a dyn Stage,
}

/// The other side of a network fault.
#[derive(Default)]
pub struct Peers {
    pub nodes: Vec<Arc<Node>>,
    /// Whoever talks to a target's client port from outside the cluster.
    pub clients: bool,
}

/// What a fault needs of the run around it.
#[async_trait]
pub trait Stage: Send + Sync {
    fn evidence(&self, text: String);

    /// Marks the fault as injected.
    fn injected(&self);

    /// Waits for as long as the step holds the fault, and marks it as healing.
    async fn hold(&self);

    /// Waits until the cluster has settled, or says why it has not.
    async fn settle(&self) -> Result<(), String>;
}

#[derive(Debug, thiserror::Error)]
pub enum FaultError {
    #[error(transparent)]
    Lab(#[from] LabError),
    #[error("cannot reach the Byteman agent of {node}: {cause}")]
    Agent { node: String, cause: std::io::Error },
    /// It could not be applied, or nothing shows that it took effect.
    #[error("{0}")]
    NoEffect(String),
}
