//! Why a part of a run could not be done. The record keeps it as the reason.

use std::io;

use faultgauge_faults::{FaultError, KubernetesError, LabError, Unsettled};
use faultgauge_plan::spec::selector::Selector;
use faultgauge_record::{Event, Span};
use faultgauge_workloads::Failure;
use faultgauge_workloads::external::ProbeError;

#[derive(Debug, thiserror::Error)]
pub(super) enum RunError {
    #[error(transparent)]
    Lab(#[from] LabError),
    #[error(transparent)]
    Kubernetes(#[from] KubernetesError),
    #[error(transparent)]
    Fault(#[from] FaultError),
    #[error(transparent)]
    Client(#[from] Failure),
    #[error(transparent)]
    Probe(#[from] ProbeError),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Unsettled(#[from] Unsettled),
    #[error("no server answers")]
    NoAnswer,
    #[error("no server that clients connect to is running")]
    NoServer,
    #[error("it needs {needed} servers, and found {found}")]
    TooFewServers { needed: usize, found: usize },
    #[error("there are not enough running servers for {0}")]
    NothingSelected(Selector),
    #[error("{0} has no running leader")]
    NoLeader(String),
    #[error("before any fault, the scanner of {0} stalls")]
    ScannerStalls(String),
    #[error("the trigger did not fire within {0}")]
    NoTrigger(Span),
    #[error("after {0}, the load {1} has not recovered")]
    Unrecovered(Span, String),
    #[error("{0} has failed")]
    ServerFailed(String),
    #[error("the run ended before {0}")]
    EndedBefore(&'static str),
    #[error("before any fault, {0}")]
    BeforeAnyFault(Box<Self>),
    #[error("{0}: {1}")]
    Context(String, Box<Self>),
}

impl RunError {
    /// Whether a step found nothing to act on, and has left nothing behind.
    pub fn is_a_miss(&self) -> bool {
        match self {
            Self::Context(_, cause) => cause.is_a_miss(),
            Self::Fault(error) => {
                matches!(error, FaultError::NoEffect(_) | FaultError::NoChance(_))
            }
            Self::Lab(_)
            | Self::Kubernetes(_)
            | Self::Io(_)
            | Self::Probe(_)
            | Self::EndedBefore(_) => false,
            _ => true,
        }
    }

    pub fn into_harness_failure(self) -> Event {
        let reason = self.to_string();
        Event::HarnessFailed { reason }
    }
}

pub(super) trait Context<T> {
    /// Puts what could not be done before the cause.
    fn context(self, what: impl ToString) -> Result<T, RunError>;
}

impl<T, E: Into<RunError>> Context<T> for Result<T, E> {
    fn context(self, what: impl ToString) -> Result<T, RunError> {
        self.map_err(|cause| RunError::Context(what.to_string(), Box::new(cause.into())))
    }
}
