//! The totals of one load, and its course over time.

use std::collections::BTreeMap;

use faultgauge_record::{
    APPLIED_TWICE, ErrorKind, LoadSpec, Micros, Operation, Operations, Outcome, SECOND, SHED, Stat,
    TIMEOUT, clipped,
};

use crate::analysis::bins::{Bin, Bins};
use crate::analysis::course::Course;
use crate::analysis::latencies::Latencies;
use crate::analysis::{LATENCY_BOUNDS, Latency, LatencyBuckets, LoadSummary, OpCounts};
use crate::words::LONGEST_LINE;

/// Further names are counted as [`OTHER_ERRORS`], since a client can invent any number of them.
const MOST_ERROR_NAMES: usize = 24;
const LONGEST_ERROR_NAME: usize = 100;
const OTHER_ERRORS: &str = "other";

/// Whether an operation was ok within the time-out.
pub fn is_good(operation: &Operation, timeout: Micros) -> bool {
    operation.outcome == Outcome::Ok && Micros::from(operation.latency) <= timeout
}

/// Whether the harness was so late with an operation that it may have decided how it ended.
pub fn is_held_up(operation: &Operation, timeout: Micros) -> bool {
    let (lag, latency) = (Micros::from(operation.lag), Micros::from(operation.latency));
    let late_by_lag = operation.outcome == Outcome::Ok
        && latency > timeout
        && latency.saturating_sub(lag) <= timeout;
    late_by_lag || lag > timeout / 2
}

pub fn ended(operation: &Operation) -> Micros {
    operation.planned.saturating_add(operation.latency.into())
}

/// Operations that differ in nothing, each with its count, in the order of their first. In a closed
/// loop, all that went to a bucket in one poll of the pacer are so.
pub fn folded(operations: &[Operation]) -> Vec<(&Operation, u64)> {
    const BUCKETS_REMEMBERED: usize = 256;
    let mut alike: Vec<(&Operation, u64)> = Vec::new();
    let mut latest = [usize::MAX; BUCKETS_REMEMBERED];
    for operation in operations {
        let latest = &mut latest[usize::from(operation.bucket.unwrap_or(0)) % BUCKETS_REMEMBERED];
        match alike.get_mut(*latest) {
            Some((same, times)) if *same == operation => *times += 1,
            _ => {
                *latest = alike.len();
                alike.push((operation, 1));
            }
        }
    }
    alike
}

pub fn error_name(kind: &ErrorKind) -> String {
    clipped(&kind.name, LONGEST_ERROR_NAME)
}

pub struct ErrorCount {
    pub kind: ErrorKind,
    pub count: u64,
}

pub struct LoadBin {
    pub good: u64,
    pub late: u64,
    pub failed: u64,
    pub unknown: u64,
    /// By index into [`Load::errors`].
    pub errors: BTreeMap<usize, u64>,
    pub latencies: Latencies,
}

impl Default for LoadBin {
    fn default() -> Self {
        Self {
            good: 0,
            late: 0,
            failed: 0,
            unknown: 0,
            errors: BTreeMap::new(),
            latencies: Latencies::rough(),
        }
    }
}

impl Bin for LoadBin {
    fn absorb(&mut self, next: Self) {
        self.good += next.good;
        self.late += next.late;
        self.failed += next.failed;
        self.unknown += next.unknown;
        for (error, count) in next.errors {
            *self.errors.entry(error).or_default() += count;
        }
        self.latencies.absorb(&next.latencies);
    }
}

pub struct Load {
    timeout: Micros,
    pub ops: Vec<OpCounts>,
    late: u64,
    /// Operations for which [`is_held_up`] holds.
    pub held_up: u64,
    pub errors: Vec<ErrorCount>,
    pub latencies: Latencies,
    /// How many fell in each of the fixed buckets, and above the last.
    buckets: [u64; LATENCY_BOUNDS.len() + 1],
    /// By planned time.
    pub bins: Bins<LoadBin>,
    pub course: Course,
}

impl Load {
    pub fn new(spec: &LoadSpec) -> Self {
        let ops = spec.ops.iter().map(|op| OpCounts {
            op: op.clone(),
            ..OpCounts::default()
        });
        Self {
            timeout: spec.timeout,
            ops: ops.collect(),
            late: 0,
            held_up: 0,
            errors: Vec::new(),
            latencies: Latencies::precise(),
            buckets: Default::default(),
            bins: Bins::default(),
            course: Course::default(),
        }
    }

    /// `start` is the end of set-up.
    pub fn push(&mut self, batch: &Operations, alike: &[(&Operation, u64)], start: Micros) {
        let errors: Vec<usize> = batch.errors.iter().map(|e| self.error_index(e)).collect();
        let kinds = Vec::from_iter(errors.iter().copied().zip(&batch.errors));
        self.course.push(alike, &kinds, (start, self.timeout));
        let bounds = LATENCY_BOUNDS.map(|bound| (bound * SECOND as f64).round() as u32);
        for &(operation, times) in alike {
            while self.ops.len() <= operation.op.into() {
                self.ops.push(OpCounts {
                    op: format!("op {}", self.ops.len()),
                    ..OpCounts::default()
                });
            }
            let counts = &mut self.ops[usize::from(operation.op)];
            let bin = self.bins.at(operation.planned.saturating_sub(start));
            let (total, in_bin) = match operation.outcome {
                Outcome::Ok if is_good(operation, self.timeout) => (&mut counts.ok, &mut bin.good),
                Outcome::Ok => {
                    self.late += times;
                    (&mut counts.ok, &mut bin.late)
                }
                Outcome::Failed => (&mut counts.failed, &mut bin.failed),
                Outcome::Unknown => (&mut counts.unknown, &mut bin.unknown),
            };
            *total += times;
            *in_bin += times;
            if let Some(&error) = operation.error.and_then(|i| errors.get(usize::from(i))) {
                self.errors[error].count += times;
                *bin.errors.entry(error).or_default() += times;
            }
            self.held_up += times * u64::from(is_held_up(operation, self.timeout));
            bin.latencies.record_times(operation.latency, times);
            self.latencies.record_times(operation.latency, times);
            self.buckets[bounds.partition_point(|&bound| bound < operation.latency)] += times;
        }
    }

    fn error_index(&mut self, kind: &ErrorKind) -> usize {
        let index = |name: &str| self.errors.iter().position(|e| e.kind.name == name);
        let ours = [APPLIED_TWICE, SHED, TIMEOUT].contains(&kind.name.as_str());
        let name = error_name(kind);
        let has_room = ours || self.errors.len() < MOST_ERROR_NAMES || index(&name).is_some();
        let name = if has_room { &name } else { OTHER_ERRORS };
        index(name).unwrap_or_else(|| {
            let kind = ErrorKind {
                name: name.to_owned(),
                example: clipped(&kind.example, LONGEST_LINE),
            };
            self.errors.push(ErrorCount { kind, count: 0 });
            self.errors.len() - 1
        })
    }

    pub fn error_counts(&self) -> BTreeMap<String, u64> {
        let seen = self.errors.iter().filter(|error| error.count > 0);
        seen.map(|e| (e.kind.name.clone(), e.count)).collect()
    }

    pub fn latency_buckets(&self) -> LatencyBuckets {
        LatencyBuckets {
            cumulative: std::array::from_fn(|i| self.buckets[..=i].iter().sum()),
            count: self.latencies.count(),
            sum_seconds: self.latencies.sum_seconds(),
        }
    }

    pub fn summary(&self, spec: &LoadSpec) -> LoadSummary {
        let latency = || {
            Some(Latency {
                p50: self.latencies.seconds(Stat::P50)?,
                p99: self.latencies.seconds(Stat::P99)?,
                max: self.latencies.seconds(Stat::Max)?,
            })
        };
        LoadSummary {
            name: spec.name.clone(),
            client: spec.client.clone(),
            ok: self.ops.iter().map(|op| op.ok).sum(),
            failed: self.ops.iter().map(|op| op.failed).sum(),
            unknown: self.ops.iter().map(|op| op.unknown).sum(),
            late: self.late,
            errors: self.error_counts(),
            latency_seconds: latency(),
        }
    }
}
