//! One streaming fold over a record: entries go in, and measures, checks and the verdict come out.
//! It has no clock and does no I/O.

pub(crate) mod bench;
pub(crate) mod bins;
pub(crate) mod buckets;
mod check;
pub(crate) mod course;
mod describe;
mod estimate;
pub(crate) mod explain;
mod fold;
pub(crate) mod headline;
pub(crate) mod journal;
mod latencies;
pub mod linear;
pub(crate) mod lives;
pub(crate) mod load;
pub(crate) mod logs;
mod metadata;
pub(crate) mod recovery;
mod samples;
pub(crate) mod signal;
mod signal_metric;
mod snapshot;
mod sources;
mod starvation;
pub(crate) mod summary;
mod symptom;
pub(crate) mod timeline;
pub(crate) mod verdict;
mod warnings;
mod writes;

pub use bench::{Confirmation, Edge, Holding, LadderSummary, Limit, RungSummary};
pub use describe::describe;
pub use explain::{Explanation, Question, QuestionError};
pub use fold::Analysis;
pub use logs::LogSummary;
pub use metadata::{MetadataPath, MetadataShare};
pub use signal_metric::SignalMetric;
pub use snapshot::{
    BucketSnapshot, LATENCY_BOUNDS, LatencyBuckets, LoadSnapshot, OpCounts, SignalSnapshot,
    Snapshot, SourceSnapshot, StepSnapshot,
};
pub use summary::{
    CheckResult, FaultSummary, HarnessLoad, Latency, LoadSummary, Recovery, RecoveryState,
    SignalSummary, Summary, Verdict, Writes,
};
pub use symptom::Symptom;
