//! What a run must show in order to pass.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Window;

/// The names under which comparisons follow a load. Their other metrics are signals.
pub const LOAD_METRICS: [&str; 5] = [
    "recovery_seconds",
    "latency_p50_seconds",
    "latency_p99_seconds",
    "throughput_per_second",
    "sustained_per_second",
];

/// A statistic of a measure over a window, with its bounds. Both bounds are inclusive and in base
/// units: seconds, bytes, a share of 1, a count, or a count per second.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckSpec {
    pub name: String,
    pub measure: Measure,
    /// A load, or for a signal a node or a role. `None` means all of them.
    pub of: Option<String>,
    pub over: Window,
    pub stat: Stat,
    pub min: Option<f64>,
    pub max: Option<f64>,
    /// What it counts, in words, if its signal was made just for it.
    #[serde(default)]
    pub subject: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Measure {
    /// A counter has `Total`, `Rate`, `Peak` and `PerOp`. A gauge has `Max`, `Min`, `Mean` and
    /// `Last`.
    Signal(String),
    /// Of all operations. Against a `max`, a bad one counts as at least its time-out: `P50`, `P90`,
    /// `P99`, `P999`, `Mean` or `Max`.
    Latency,
    /// Operations that were not good: `Share` or `Total`.
    Errors,
    /// Operations that ended with the error of this name: `Total` or `Share`.
    Error(String),
    /// Good operations: `Rate` or `Total`.
    Throughput,
    /// `Max`: the worst stream's time from the window's start. When the window has no start, the
    /// worst time from the healing of any episode of faults.
    Recovery,
    /// `Max`: the longest time without a good operation of any stream.
    Outage,
    /// `Max`: the longest time for which a bucket with a running in-sync replica had no running
    /// leader, although no fault was held.
    Leaderless,
}

/// As a scenario spells it.
impl fmt::Display for Measure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Signal(name) => f.write_str(name),
            Self::Latency => f.write_str("latency"),
            Self::Errors => f.write_str("errors"),
            Self::Error(name) => write!(f, "errors:{name}"),
            Self::Throughput => f.write_str("throughput"),
            Self::Recovery => f.write_str("recovery"),
            Self::Outage => f.write_str("outage"),
            Self::Leaderless => f.write_str("leaderless"),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Stat {
    Total,
    /// The total over the window's length in seconds.
    Rate,
    /// The highest count in one second.
    Peak,
    /// The total over the operations that all loads planned in the window.
    PerOp,
    Share,
    Max,
    Min,
    Mean,
    Last,
    P50,
    P90,
    P99,
    P999,
}

impl Stat {
    /// As a scenario spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Total => "total",
            Self::Rate => "rate",
            Self::Peak => "peak",
            Self::PerOp => "per-op",
            Self::Share => "share",
            Self::Max => "max",
            Self::Min => "min",
            Self::Mean => "mean",
            Self::Last => "last",
            Self::P50 => "p50",
            Self::P90 => "p90",
            Self::P99 => "p99",
            Self::P999 => "p999",
        }
    }
}

/// The checks that apply unless a scenario turns them off.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DefaultCheck {
    NoLostWrites,
    NoWrongReads,
    NoWriteAppliedTwice,
    ScansAreExact,
    NoServerFails,
    FreshClientWorks,
    FullyReplicated,
    ReplicasAgree,
    LeaderInIsr,
    /// It applies only when it is turned on, and so is not among [`Self::ALL`].
    Linearizable,
}

impl DefaultCheck {
    pub const ALL: [Self; 9] = [
        Self::NoLostWrites,
        Self::NoWrongReads,
        Self::NoWriteAppliedTwice,
        Self::ScansAreExact,
        Self::NoServerFails,
        Self::FreshClientWorks,
        Self::FullyReplicated,
        Self::ReplicasAgree,
        Self::LeaderInIsr,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::NoLostWrites => "no-lost-writes",
            Self::NoWrongReads => "no-wrong-reads",
            Self::NoWriteAppliedTwice => "no-write-applied-twice",
            Self::ScansAreExact => "scans-are-exact",
            Self::NoServerFails => "no-server-fails",
            Self::FreshClientWorks => "fresh-client-works",
            Self::Linearizable => "linearizable",
            Self::FullyReplicated => "fully-replicated",
            Self::ReplicasAgree => "replicas-agree",
            Self::LeaderInIsr => "leader-in-isr",
        }
    }
}
