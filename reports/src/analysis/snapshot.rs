//! The state of a run at one instant, for progress lines, metrics and traces.

use std::collections::BTreeMap;
use std::sync::Arc;

use faultgauge_record::{Mark, Micros, Phase, Sample, SignalKind, Unit};

use crate::analysis::{CheckResult, HarnessLoad, MetadataPath, Recovery, Verdict};

/// The upper bounds, inclusive and in seconds, of [`LatencyBuckets`].
pub const LATENCY_BOUNDS: [f64; 15] = [
    0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 25.0, 60.0,
];

/// Times are on the record's timeline. Loads, signals and steps are in the header's order.
#[derive(Debug, Clone, PartialEq)]
pub struct Snapshot {
    /// The latest time in the record so far.
    pub time: Micros,
    pub phase: Phase,
    /// When each phase so far began.
    pub phases: BTreeMap<Phase, Micros>,
    pub loads: Vec<LoadSnapshot>,
    pub signals: Vec<SignalSnapshot>,
    pub sources: Vec<SourceSnapshot>,
    pub steps: Vec<StepSnapshot>,
    /// One for each load and episode of faults so far. Those of the latest episode may change.
    pub recoveries: Vec<Recovery>,
    /// The first buckets, and how many others there are.
    pub buckets: Vec<BucketSnapshot>,
    pub other_buckets: usize,
    pub metadata_paths: Vec<MetadataPath>,
    pub harness: HarnessLoad,
    /// Empty until the run is done.
    pub checks: Vec<CheckResult>,
    /// `None` until the run is done.
    pub verdict: Option<Verdict>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct LoadSnapshot {
    pub name: String,
    pub client: String,
    /// Whether it plans operations now.
    pub active: bool,
    /// One for each of the load's operations.
    pub ops: Vec<OpCounts>,
    /// Operations by the name of their error. The number of names is bounded.
    pub errors: BTreeMap<String, u64>,
    /// Of all operations, whatever their outcome.
    pub latency: LatencyBuckets,
    /// While the latest operation of some stream is bad: how long the longest such stream has
    /// been failing, without idle time.
    pub failing_for: Option<Micros>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct OpCounts {
    pub op: String,
    pub ok: u64,
    pub failed: u64,
    pub unknown: u64,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct LatencyBuckets {
    /// How many took no longer than each of [`LATENCY_BOUNDS`].
    pub cumulative: [u64; LATENCY_BOUNDS.len()],
    pub count: u64,
    pub sum_seconds: f64,
}

#[derive(Debug, Clone, PartialEq)]
pub struct SignalSnapshot {
    pub name: String,
    pub kind: SignalKind,
    pub unit: Unit,
    /// A counter's total since set-up ended, which stops when the load does, or a gauge's present
    /// value. `None` when it is not observed, and for a gauge in a gap.
    pub value: Option<f64>,
    /// The same for each node. Only the servers' CPU and memory have these.
    pub nodes: BTreeMap<String, f64>,
}

/// What is known of one source on one node, or of a cluster-wide source when `node` is `None`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct SourceSnapshot {
    pub node: Option<String>,
    pub source: String,
    /// The latest reading. It is empty after a failed reading, and while the node is down.
    pub samples: Arc<[Sample]>,
    pub failed_scrapes: u64,
    pub unreadable_lines: u64,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct StepSnapshot {
    pub name: String,
    /// The kind of its fault. `None` for any other step, and for a skipped one.
    pub fault: Option<String>,
    pub marks: BTreeMap<Mark, Micros>,
    pub nodes: Vec<String>,
    /// It is a fault that has started and is not yet healed.
    pub active: bool,
    pub evidence: Vec<String>,
    /// Why it did not do what it was meant to.
    pub failure: Option<String>,
    /// It was optional, and found nothing to act on.
    pub has_missed: bool,
    /// The template of the log statement that it waited for.
    pub statement: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BucketSnapshot {
    pub name: String,
    pub leader: Option<String>,
    pub in_sync: usize,
    /// Of its leader, its ISR or its epoch, since set-up ended.
    pub changes: u64,
}
