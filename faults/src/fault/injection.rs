//! What a fault is given when its step comes, and how it can fail.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use faultgauge_record::{Event, Span};
use futures_util::future::BoxFuture;
use tokio::time::{Instant, sleep};

use crate::lab::CommandError;
use crate::lab::active_faults::name_steps;
use crate::{Lab, LabError, Node};

/// How long a step waits for what another step's fault holds up. That step may be waiting for this one.
pub(super) const PATIENCE: Duration = Duration::from_secs(120);
/// How long a fault that other steps got in the way of is given, once they are out of it.
const OWN_CHANCE: Duration = Duration::from_secs(10);
const LOOK_EVERY: Duration = Duration::from_millis(100);

/// One use of a fault.
pub struct Injection<'a> {
    /// The step's name, which keeps this fault's rules apart from any other's.
    pub step: &'a str,
    pub lab: &'a Lab,
    pub targets: &'a [Arc<Node>],
    pub peers: Peers,
    /// For whatever the fault leaves to chance.
    pub seed: u64,
    pub control: &'a dyn StepControl,
}

impl Injection<'_> {
    /// From now on the fault may be why a server cannot start, or why another fault meets nothing.
    pub(crate) fn begin(&self) {
        (self.lab.active_faults).send_modify(|active_faults| active_faults.begin(self.step));
    }

    pub(crate) fn lift(&self) {
        (self.lab.active_faults).send_modify(|active_faults| active_faults.lift(self.step));
    }

    /// Ends the step for all others to see, although it still has evidence to wait for.
    pub(super) fn healed(&self) {
        (self.lab.active_faults).send_modify(|active_faults| active_faults.end(self.step));
        self.control.healed();
    }

    /// Holds the fault as its step says, and longer if that is what it takes to get its chance.
    pub(super) async fn hold<F: Future<Output = bool> + Send>(
        &self,
        has_struck: impl Fn() -> F + Send + Sync,
    ) {
        let overtime = Box::pin(self.until_struck(has_struck));
        (self
            .control
            .hold_with_overtime(Box::pin(std::future::pending()), overtime))
        .await;
    }

    /// The same, for evidence that has to be caught as it happens. `look` says whether there is some.
    pub(super) async fn hold_looking(&self, look: impl Fn() -> bool + Send + Sync) {
        let keep_looking = async {
            loop {
                look();
                sleep(LOOK_EVERY).await;
            }
        };
        tokio::select! {
            () = self.hold(|| std::future::ready(look())) => {}
            _ = keep_looking => {}
        }
    }

    /// Gives a fault that other steps got in the way of time to strike. Any other gets none.
    pub(super) async fn until_struck<F: Future<Output = bool>>(&self, has_struck: impl Fn() -> F) {
        let began = Instant::now();
        let mut free_since = began;
        while !self.lab.active_faults.borrow().beside(self.step).is_empty()
            && !self.targets.iter().all(|node| node.is_gone())
            && began.elapsed() < PATIENCE
            && free_since.elapsed() < OWN_CHANCE
            && !has_struck().await
        {
            if self.lab.is_disturbed_but_by(self.step) {
                free_since = Instant::now();
            }
            sleep(LOOK_EVERY).await;
        }
    }

    /// Waits until the cluster has settled. That is an error only if it had its time with no fault in force.
    pub(super) async fn settle(&self) -> Result<(), Unsettled> {
        loop {
            let began = self.lab.active_faults.borrow().now();
            let Err(why) = self.control.settle().await else {
                return Ok(());
            };
            // It may never settle while that lasts, and that may last until this step has ended.
            if self.lab.is_disturbed() || self.lab.nodes().iter().any(|node| node.is_gone()) {
                let text = format!("{} goes on during another step's fault: {why}", self.step);
                self.lab.record(Event::Note { text });
                return Ok(());
            }
            if !self.lab.active_faults.borrow().any_lifted_since(began) {
                return Err(why);
            }
        }
    }

    /// Records these lines as evidence. With none, the fault had no effect, for the reason given.
    pub(super) fn record_evidence(
        &self,
        lines: impl IntoIterator<Item = String>,
        otherwise: &str,
    ) -> Result<(), FaultError> {
        let mut outcome = Err(self.no_effect(otherwise));
        for line in lines {
            self.control.evidence(line);
            outcome = Ok(());
        }
        outcome
    }

    pub(crate) fn no_effect(&self, why: &str) -> FaultError {
        let others = self.lab.active_faults.borrow().beside(self.step);
        let gone = self.targets.iter().find(|node| node.is_gone());
        match gone {
            Some(node) => FaultError::NoChance(format!("{why}; {} was ended for good", node.name)),
            None if others.is_empty() => FaultError::NoEffect(why.to_owned()),
            None => FaultError::NoChance(format!(
                "{why}; {} may have been in its way",
                name_steps(others.iter().map(String::as_str))
            )),
        }
    }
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
pub trait StepControl: Send + Sync {
    fn evidence(&self, text: String);

    /// Marks the fault as injected.
    fn injected(&self);

    /// Waits for as long as the step holds the fault, and marks it as healing.
    async fn hold(&self) {
        self.hold_unless(Box::pin(std::future::pending())).await;
    }

    /// The same, but no longer than until the fault is spent.
    async fn hold_unless(&self, spent: BoxFuture<'_, ()>);

    /// The same, and it waits for `overtime` before the mark, if the run lasts that long.
    async fn hold_with_overtime(&self, spent: BoxFuture<'_, ()>, _overtime: BoxFuture<'_, ()>) {
        self.hold_unless(spent).await;
    }

    /// Marks the fault as healed, when there is still evidence to wait for.
    fn healed(&self) {}

    /// Waits for this, but no longer than the run lasts.
    async fn while_running(&self, wait: BoxFuture<'_, ()>) {
        wait.await;
    }

    /// Waits until the cluster has settled, or says why it has not.
    async fn settle(&self) -> Result<(), Unsettled>;
}

#[derive(Debug, thiserror::Error)]
#[error("after {within}, {why}")]
pub struct Unsettled {
    pub within: Span,
    pub why: String,
}

#[derive(Debug, thiserror::Error)]
pub enum FaultError {
    #[error(transparent)]
    Command(#[from] CommandError),
    #[error(transparent)]
    Lab(#[from] LabError),
    #[error("cannot reach the Byteman agent of {node}: {cause}")]
    Agent { node: String, cause: std::io::Error },
    #[error("cannot {what} of {node}: {cause}")]
    Io {
        what: &'static str,
        node: String,
        cause: std::io::Error,
    },
    /// It could not be applied, or nothing shows that it took effect.
    #[error("{0}")]
    NoEffect(String),
    /// Nothing shows that it took effect, and another step may be the cause. It has been healed.
    #[error("{0}")]
    NoChance(String),
}

impl FaultError {
    pub(super) fn on<E: Into<std::io::Error>>(
        node: &Node,
        what: &'static str,
    ) -> impl FnOnce(E) -> Self {
        move |cause| Self::Io {
            what,
            node: node.name.clone(),
            cause: cause.into(),
        }
    }
}
