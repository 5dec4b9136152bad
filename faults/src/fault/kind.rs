//! What every kind of fault tells the planner and the run. Most need only `about` and `run`.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;

use super::{FaultError, Injection, Method, Point};
use crate::{Disruption, Node};

#[async_trait]
pub trait Kind: Send + Sync {
    /// What it does with these settings, as in "freeze with SIGSTOP".
    fn about(&self) -> String;

    fn holding(&self) -> Holding {
        Holding::ToTheEnd
    }

    /// The worst that it does to its targets.
    fn harm(&self) -> Harm {
        Harm::Down
    }

    /// Whether its targets come back on other addresses or ports.
    fn moves(&self) -> bool {
        false
    }

    /// Whether it acts on the traffic between its targets and their peers.
    fn has_peers(&self) -> bool {
        false
    }

    /// What to tell a step that gives it peers all the same, if more than that it has none.
    fn why_no_peers(&self) -> Option<&'static str> {
        None
    }

    /// With 0, its step may leave out `nodes`.
    fn fewest_targets(&self) -> usize {
        1
    }

    /// Whether servers have to start with the Byteman agent.
    fn needs_agent(&self) -> bool {
        false
    }

    /// The place in a server's code that it acts on, and where the planner is to put its methods.
    fn point(&mut self) -> Option<(&Point, &mut Vec<Method>)> {
        None
    }

    /// Whether the cluster has to be addressed by name.
    fn needs_names(&self) -> bool {
        false
    }

    /// For a fault that acts outside the lab: the longest that its healing may take. Only such a
    /// fault works on an attached cluster.
    fn heals_outside_within(&self) -> Option<Duration> {
        None
    }

    /// What it comes to on a cluster in Kubernetes.
    fn on_kubernetes(&self) -> Result<Disruption, Mistake> {
        let why = "this fault needs the lab. In Kubernetes, use `kill`, `wipe`, `evict`, `rolling-restart`, \
            `scale`, `partition`, `delay`, `loss`, `bandwidth` or `exec`";
        Err(Mistake::new("fault", why))
    }

    /// Finds what only Kubernetes can do.
    fn without_kubernetes(&self) -> Result<(), Mistake> {
        Ok(())
    }

    /// Finds the files that it names. A relative path starts at `base`.
    fn locate(&mut self, _base: &Path) -> Result<(), Mistake> {
        Ok(())
    }

    /// The version or folder that it restarts servers onto.
    fn other_build(&self) -> Option<&str> {
        None
    }

    /// The settings that it restarts servers with.
    fn new_config(&self) -> Option<&BTreeMap<String, String>> {
        None
    }

    /// Whether it needs the servers' data to be in memory.
    fn needs_memory_disk(&self) -> bool {
        false
    }

    /// Finds settings that make no sense, alone or together.
    fn check(&self) -> Result<(), Mistake> {
        Ok(())
    }

    /// Says why it cannot work on this machine, or on a server that runs this program.
    fn obstacle(&self, _program: Option<&Path>) -> Option<String> {
        None
    }

    /// Gives a server that may become a target what it must have from its first start. A
    /// skipped step does so too, so that a control run differs only by the fault.
    fn prepare(&self, _node: &Node) -> Result<(), FaultError> {
        Ok(())
    }

    /// Whether it is in force before the servers first start.
    fn precedes_launch(&self) -> bool {
        false
    }

    /// Puts a fault that precedes the launch in force on one target.
    fn arm_before_launch(&self, _step: &str, _node: &Node) {}

    /// Returns once the fault is healed. An error means that it is not confirmed.
    async fn run(&self, injection: &Injection<'_>) -> Result<(), FaultError>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Harm {
    /// It is out of action, or hindered, until the fault heals.
    Down,
    /// It loses what it has not synced.
    Unsynced,
    /// It loses any of its data.
    Wiped,
    /// It does not come back.
    Gone,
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
    pub(crate) fn new(key: &'static str, message: impl ToString) -> Self {
        let message = message.to_string();
        Self { key, message }
    }

    pub(crate) fn unless(fine: bool, key: &'static str, message: &str) -> Result<(), Self> {
        fine.then_some(()).ok_or_else(|| Self::new(key, message))
    }
}
