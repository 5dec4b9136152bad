//! The operations of a load, each with its timing and its outcome.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Micros;

/// The error of an operation that had no answer by its deadline.
pub const TIMEOUT: &str = "timeout";
/// The error of an operation that was never sent, because too many were waiting.
pub const SHED: &str = "shed";
/// The error of a create of a never-used name that answered "already exists": a hidden retry.
pub const APPLIED_TWICE: &str = "applied-twice";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Ok,
    /// Known not to have been applied.
    Failed,
    /// It may or may not have been applied.
    #[default]
    Unknown,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Operation {
    pub planned: Micros,
    /// Microseconds from the planned time until the harness handed it to the client.
    pub lag: u32,
    /// Microseconds from the planned time until it ended, whatever the outcome.
    pub latency: u32,
    /// An index into [`crate::LoadSpec::ops`].
    pub op: u8,
    /// An index into [`crate::LoadSpec::buckets`], or `None` when no one bucket serves it.
    pub bucket: Option<u16>,
    pub outcome: Outcome,
    /// An index into [`Operations::errors`]. It is `None` just when the outcome is ok.
    pub error: Option<u16>,
}

impl Operation {
    pub fn ended(&self) -> Micros {
        self.planned + Micros::from(self.latency)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ErrorKind {
    /// A short name from a small set, such as `NotLeaderOrFollower`.
    pub name: String,
    /// One full message of this kind.
    pub example: String,
}

/// Ended operations of one load.
///
/// A load records its operations in planned order, within a batch and across batches. One that
/// is still waiting therefore holds back those after it, for at most the load's time-out.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Operations {
    /// An index into [`crate::Header::loads`].
    pub load: usize,
    pub errors: Vec<ErrorKind>,
    pub items: Vec<Operation>,
}
