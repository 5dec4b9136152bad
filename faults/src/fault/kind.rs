//! What every kind of fault tells the planner and the run. Most need only `about` and `run`.

use std::path::Path;

use async_trait::async_trait;

use super::{FaultError, Turn};
use crate::Node;

#[async_trait]
pub trait Kind: Send + Sync {
    /// What it does with these settings, as in "freeze with SIGSTOP".
    fn about(&self) -> String;

    fn holding(&self) -> Holding {
        Holding::ToTheEnd
    }

    /// Whether it acts on the traffic between its targets and their peers.
    fn has_peers(&self) -> bool {
        false
    }

    /// With 0, its step may leave out `nodes`.
    fn fewest_targets(&self) -> usize {
        1
    }

    /// Whether servers have to start with the Byteman agent.
    fn needs_agent(&self) -> bool {
        false
    }

    /// The version or folder that it restarts servers onto.
    fn other_build(&self) -> Option<&str> {
        None
    }

    /// Finds settings that make no sense, alone or together.
    fn check(&self) -> Result<(), Mistake> {
        Ok(())
    }

    /// Says why it cannot work on this machine, or on a server that runs this program.
    fn obstacle(&self, _program: Option<&Path>) -> Option<String> {
        None
    }

    /// Fits a server that may become a target with what it must have from its first start. A
    /// skipped step does so too, so that a control run differs only by the fault.
    fn equip(&self, _node: &Node) -> Result<(), FaultError> {
        Ok(())
    }

    /// Whether it is in force before the servers first start.
    fn precedes_launch(&self) -> bool {
        false
    }

    /// Puts a fault that precedes the launch in force on one target.
    fn plant(&self, _step: &str, _node: &Node) {}

    /// Returns once the fault is healed. An error means that it is not confirmed.
    async fn run(&self, turn: &Turn<'_>) -> Result<(), FaultError>;
}

/// How long a fault stays when its step has neither `for` nor `until`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Holding {
    ToTheEnd,
    /// It heals at once.
    Briefly,
    /// It ends by itself once it has struck, and waits a minute for that.
    UntilSpent,
    /// It takes as long as it takes, and its step may not say otherwise.
    Never,
    /// It does not heal, and its step may not say otherwise.
    ForGood,
}

/// What is wrong with one of a fault's keys.
#[derive(Debug, PartialEq)]
pub struct Mistake {
    pub key: &'static str,
    pub message: String,
}

impl Mistake {
    pub(crate) fn unless(fine: bool, key: &'static str, message: &str) -> Result<(), Self> {
        let message = message.to_owned();
        fine.then_some(()).ok_or(Self { key, message })
    }
}
