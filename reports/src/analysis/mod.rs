//! One streaming fold over a record: entries go in, and measures, checks and the verdict come out.
//! It has no clock and does no I/O.

pub(crate) mod bench;
pub(crate) mod bins;
mod check;
mod describe;
mod estimate;
mod fold;
pub(crate) mod journal;
mod latencies;
pub mod linear;
pub(crate) mod load;
pub(crate) mod recovery;
pub(crate) mod signal;
mod signal_metric;
mod snapshot;
mod sources;
mod starvation;
pub(crate) mod summary;
pub(crate) mod timeline;
pub(crate) mod verdict;
mod warnings;

pub use bench::{Holding, LadderSummary, Limit, RungSummary};
pub use describe::describe;
pub use fold::Analysis;
pub use signal_metric::SignalMetric;
pub use snapshot::{
    LATENCY_BOUNDS, LatencyBuckets, LoadSnapshot, OpCounts, SignalSnapshot, Snapshot,
    SourceSnapshot, StepSnapshot,
};
pub use summary::{
    CheckResult, FaultSummary, HarnessLoad, Latency, LoadSummary, Recovery, RecoveryState,
    SignalSummary, Summary, Verdict, Writes,
};
