//! The analysis of a record, and its reports. Internal to faultgauge.
//!
//! An [`Analysis`] takes a record one entry at a time. Everything else here reads it, and so is a
//! pure function of the record.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod analysis;
mod bench;
mod bins;
mod check;
pub mod compare;
mod describe;
mod estimate;
pub mod history;
mod hlog;
mod journal;
mod latencies;
pub mod linear;
mod load;
mod metric;
mod recovery;
mod render;
mod signal;
mod snapshot;
mod sources;
mod starvation;
pub mod stored;
pub mod suite;
mod summary;
mod timeline;
pub mod trend;
mod verdict;
mod warnings;
mod words;

pub use analysis::Analysis;
pub use bench::{Holding, LadderSummary, Limit, RungSummary};
pub use describe::describe;
pub use hlog::write_hlog;
pub use metric::{Metric, MetricKind, Value};
pub use render::{html, junit, text};
pub use snapshot::{
    LATENCY_BOUNDS, LatencyBuckets, LoadSnapshot, OpCounts, SignalSnapshot, Snapshot,
    SourceSnapshot, StepSnapshot,
};
pub use summary::{
    CheckResult, FaultSummary, HarnessLoad, Latency, LoadSummary, Recovery, RecoveryState,
    SignalSummary, Summary, Verdict, Writes,
};
