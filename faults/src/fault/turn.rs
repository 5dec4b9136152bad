//! What a fault is given when its step comes, and how it can fail.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::BoxFuture;

use crate::{Lab, LabError, Node};

/// One use of a fault.
pub struct Turn<'a> {
    /// The step's name, which keeps this fault's rules apart from any other's.
    pub step: &'a str,
    pub lab: &'a Lab,
    pub targets: &'a [Arc<Node>],
    pub peers: Peers,
    /// For whatever the fault leaves to chance.
    pub seed: u64,
    pub stage: &'a dyn Stage,
}

impl Turn<'_> {
    /// Records these lines as evidence. With none, the fault had no effect, for the reason given.
    pub(super) fn testify(
        &self,
        lines: impl IntoIterator<Item = String>,
        otherwise: &str,
    ) -> Result<(), FaultError> {
        let mut outcome = Err(FaultError::NoEffect(otherwise.to_owned()));
        for line in lines {
            self.stage.evidence(line);
            outcome = Ok(());
        }
        outcome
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
pub trait Stage: Send + Sync {
    fn evidence(&self, text: String);

    /// Marks the fault as injected.
    fn injected(&self);

    /// Waits for as long as the step holds the fault, and marks it as healing.
    async fn hold(&self) {
        self.hold_unless(Box::pin(std::future::pending())).await;
    }

    /// The same, but no longer than until the fault is spent.
    async fn hold_unless(&self, spent: BoxFuture<'_, ()>);

    /// Waits until the cluster has settled, or says why it has not.
    async fn settle(&self) -> Result<(), String>;
}

#[derive(Debug, thiserror::Error)]
pub enum FaultError {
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
