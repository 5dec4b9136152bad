//! The few numbers of a run that comparisons and the history follow.
//!
//! Each one more makes every other harder to call significant, so the list is short.

use std::collections::BTreeMap;
use std::fmt;

use faultgauge_record::{TIMEOUT, Unit};
use serde::{Deserialize, Serialize};

use crate::compare::ranks::median;
use crate::words::quantity;
use crate::{RecoveryState, SignalSummary, Summary, Verdict};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum MetricKind {
    /// From the injection.
    #[serde(rename = "recovery_seconds")]
    Recovery,
    #[serde(rename = "isr_shrinks")]
    IsrShrinks,
    #[serde(rename = "metadata_writes")]
    MetadataWrites,
    /// The longest in the run.
    #[serde(rename = "control_queue_time_seconds")]
    ControlQueueTime,
    #[serde(rename = "latency_p50_seconds")]
    LatencyP50,
    #[serde(rename = "latency_p99_seconds")]
    LatencyP99,
    /// Of operations that were ok and in time.
    #[serde(rename = "throughput_per_second")]
    Throughput,
    /// The highest rate that a benchmark's ladder held.
    #[serde(rename = "sustained_per_second")]
    Sustained,
}

impl MetricKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Recovery => "recovery_seconds",
            Self::IsrShrinks => "isr_shrinks",
            Self::MetadataWrites => "metadata_writes",
            Self::ControlQueueTime => "control_queue_time_seconds",
            Self::LatencyP50 => "latency_p50_seconds",
            Self::LatencyP99 => "latency_p99_seconds",
            Self::Throughput => "throughput_per_second",
            Self::Sustained => "sustained_per_second",
        }
    }

    pub fn unit(self) -> Unit {
        match self {
            Self::IsrShrinks | Self::MetadataWrites => Unit::Count,
            Self::Throughput | Self::Sustained => Unit::PerSecond,
            _ => Unit::Seconds,
        }
    }

    pub(crate) fn higher_is_worse(self) -> bool {
        self.unit() != Unit::PerSecond
    }

    /// A change of no more than this is noise, however large a share it is.
    pub(crate) fn absolute_floor(self) -> f64 {
        match self {
            Self::Recovery => 0.25,
            Self::ControlQueueTime => 0.005,
            Self::LatencyP50 | Self::LatencyP99 => 0.000_1,
            Self::IsrShrinks | Self::MetadataWrites | Self::Throughput | Self::Sustained => 0.0,
        }
    }

    /// Recovery has none: it includes the length of the fault, which would dilute a share.
    pub(crate) fn relative_floor(self) -> f64 {
        if self == Self::Recovery { 0.0 } else { 0.05 }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Metric {
    pub kind: MetricKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub load: Option<String>,
    /// For a recovery, the first fault of its episode. In a benchmark, the ladder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<String>,
}

impl Metric {
    /// For people, such as "recovery of writes after crash".
    pub fn title(&self) -> String {
        let mut title = String::from(match self.kind {
            MetricKind::Recovery => "recovery",
            MetricKind::IsrShrinks => "ISR shrinks",
            MetricKind::MetadataWrites => "metadata writes",
            MetricKind::ControlQueueTime => "control queue time",
            MetricKind::LatencyP50 => "p50 latency",
            MetricKind::LatencyP99 => "p99 latency",
            MetricKind::Throughput => "throughput",
            MetricKind::Sustained => "sustained rate",
        });
        title.extend(self.load.iter().map(|load| format!(" of {load}")));
        let link = if self.kind == MetricKind::Recovery {
            "after"
        } else {
            "in"
        };
        title.extend(self.step.iter().map(|step| format!(" {link} {step}")));
        title
    }
}

/// For programs, such as `recovery_seconds/writes/crash`.
impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind.name())?;
        let mut parts = self.load.iter().chain(&self.step);
        parts.try_for_each(|part| write!(f, "/{part}"))
    }
}

/// A number in its metric's unit. "Never" is infinity, so that it ranks worst; JSON spells it out.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(from = "Spelled", into = "Spelled")]
pub struct Value(pub f64);

impl Value {
    pub const NEVER: Self = Self(f64::INFINITY);

    pub fn is_never(self) -> bool {
        self == Self::NEVER
    }

    pub(crate) fn median(values: impl Iterator<Item = Self>) -> Option<Self> {
        median(&Vec::from_iter(values.map(|value| value.0))).map(Self)
    }

    pub(crate) fn text(self, unit: Unit) -> String {
        match self.is_never() {
            true => "never".to_owned(),
            false => quantity(self.0, unit),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Spelled {
    Never,
    #[serde(untagged)]
    Number(f64),
}

impl From<Spelled> for Value {
    fn from(spelled: Spelled) -> Self {
        match spelled {
            Spelled::Never => Self::NEVER,
            Spelled::Number(number) => Self(number),
        }
    }
}

impl From<Value> for Spelled {
    fn from(value: Value) -> Self {
        match value.is_never() {
            true => Self::Never,
            false => Self::Number(value.0),
        }
    }
}

/// The signals that are metrics.
pub(crate) const SIGNALS: [(&str, MetricKind); 3] = [
    ("isr_shrinks", MetricKind::IsrShrinks),
    ("metadata_writes", MetricKind::MetadataWrites),
    ("control_queue_time", MetricKind::ControlQueueTime),
];

/// Whether a run did all that its scenario asks, so that its numbers mean what they say.
/// A failed check does not spoil it, but can hide a problem that does.
pub(crate) fn is_sound(run: &Summary) -> bool {
    matches!(run.verdict, Verdict::Pass | Verdict::Fail) && run.problems.is_empty()
}

/// What the run did not observe, or observed only in part, is left out.
pub(crate) fn measure(run: &Summary) -> BTreeMap<Metric, Value> {
    let mut values = BTreeMap::new();
    let mut add = |kind, load: Option<&String>, step: Option<&String>, value: Option<f64>| {
        let (load, step) = (load.cloned(), step.cloned());
        if let Some(value) = value.filter(|&value| value >= 0.0) {
            values.insert(Metric { kind, load, step }, Value(value));
        }
    };
    // A benchmark's totals depend on how far it climbed. Its first rate is the same in every run.
    for ladder in &run.ladders {
        let (load, step) = (Some(&ladder.load), Some(&ladder.step));
        add(
            MetricKind::Sustained,
            load,
            step,
            Some(ladder.sustained_per_second),
        );
        let first = |name: &str| ladder.rungs.first()?.latency_seconds.get(name).copied();
        add(MetricKind::LatencyP50, load, step, first("p50"));
        add(MetricKind::LatencyP99, load, step, first("p99"));
    }
    if !run.ladders.is_empty() {
        return values;
    }
    for recovery in &run.recoveries {
        let seconds = match recovery.state {
            RecoveryState::Never => Some(Value::NEVER.0),
            RecoveryState::Unobserved => None,
            _ => recovery.from_injection_seconds,
        };
        let (load, step) = (Some(&recovery.load), Some(&recovery.step));
        add(MetricKind::Recovery, load, step, seconds);
    }
    for (name, kind) in SIGNALS {
        let signal = run.signals.get(name).copied().flatten();
        let signal = signal.filter(|_| !run.incomplete_signals.contains_key(name));
        let value = signal.map(|signal| match signal {
            SignalSummary::Counter { total, .. } => total,
            SignalSummary::Gauge { max } => max,
        });
        add(kind, None, None, value);
    }
    for load in &run.loads {
        let (name, latency) = (Some(&load.name), load.latency_seconds);
        add(MetricKind::LatencyP50, name, None, latency.map(|l| l.p50));
        add(MetricKind::LatencyP99, name, None, latency.map(|l| l.p99));
        let rate = load.ok.saturating_sub(load.late) as f64 / run.duration_seconds;
        add(
            MetricKind::Throughput,
            name,
            None,
            rate.is_finite().then_some(rate),
        );
    }
    values
}

/// Whether so many operations had no answer in time that this percentile may be the time-out itself.
pub(crate) fn is_lower_bound(run: &Summary, metric: &Metric) -> bool {
    let share_above = match metric.kind {
        MetricKind::LatencyP50 => 0.5,
        MetricKind::LatencyP99 => 0.01,
        _ => return false,
    };
    let unanswered = || match &metric.step {
        Some(step) => {
            let ladder = run.ladders.iter().find(|ladder| ladder.step == *step)?;
            Some(ladder.rungs.first()?.timeout_share)
        }
        None => {
            let name = metric.load.as_ref()?;
            let load = run.loads.iter().find(|load| load.name == *name)?;
            Some(*load.errors.get(TIMEOUT)? as f64 / (load.ok + load.failed + load.unknown) as f64)
        }
    };
    unanswered().is_some_and(|share| share >= share_above)
}
