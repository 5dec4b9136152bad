//! The few numbers of a run that comparisons and the history follow.
//!
//! Each one more makes every other harder to call significant, so a system may leave signals out.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use faultgauge_record::{Better, LOAD_METRICS, TIMEOUT, Unit, plain};
use serde::{Deserialize, Serialize};

use crate::analysis::{RecoveryState, SignalMetric, SignalSummary, Summary, Verdict};
use crate::comparison::compare::ranks::median;
use crate::words::quantity;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "StoredKind", into = "StoredKind")]
pub enum MetricKind {
    /// From the injection.
    Recovery,
    /// A counter's total, or the highest value of a gauge.
    Signal(ComparedSignal),
    LatencyP50,
    LatencyP99,
    /// Of operations that were ok and in time.
    Throughput,
    /// The highest rate that a benchmark's ladder held.
    Sustained,
}

impl MetricKind {
    pub fn name(&self) -> String {
        let [recovery, p50, p99, throughput, sustained] = LOAD_METRICS;
        String::from(match self {
            Self::Recovery => recovery,
            Self::Signal(ComparedSignal { name, metric }) => {
                let unit = metric.unit.suffix();
                return format!("{}{unit}", name.strip_suffix(unit).unwrap_or(name));
            }
            Self::LatencyP50 => p50,
            Self::LatencyP99 => p99,
            Self::Throughput => throughput,
            Self::Sustained => sustained,
        })
    }

    /// The kind that a file means by this name alone.
    pub fn named(name: &str) -> Option<Self> {
        let own = [
            Self::Recovery,
            Self::LatencyP50,
            Self::LatencyP99,
            Self::Throughput,
            Self::Sustained,
        ];
        let signals = SignalMetric::of_format_1().into_iter();
        let signals = signals.map(|(name, metric)| Self::Signal(ComparedSignal { name, metric }));
        own.into_iter()
            .chain(signals)
            .find(|kind| kind.name() == name)
    }

    pub fn signal(&self) -> Option<&ComparedSignal> {
        match self {
            Self::Signal(signal) => Some(signal),
            _ => None,
        }
    }

    /// Whether it is compared when these signals are asked for.
    pub(crate) fn is_wanted(&self, asked: &[String]) -> bool {
        (self.signal()).is_none_or(|it| it.metric.is_wanted(&it.name, asked))
    }

    pub fn unit(&self) -> Unit {
        match self {
            Self::Signal(signal) => signal.metric.unit,
            Self::Throughput | Self::Sustained => Unit::PerSecond,
            Self::Recovery | Self::LatencyP50 | Self::LatencyP99 => Unit::Seconds,
        }
    }

    pub(crate) fn higher_is_worse(&self) -> bool {
        match self {
            Self::Signal(signal) => signal.metric.comparing.better == Better::Lower,
            _ => self.unit() != Unit::PerSecond,
        }
    }

    /// A change of no more than this is noise, however large a share it is.
    pub(crate) fn absolute_floor(&self) -> f64 {
        match self {
            Self::Recovery => 0.25,
            Self::Signal(signal) => signal.metric.comparing.noise,
            Self::LatencyP50 | Self::LatencyP99 => 0.000_1,
            Self::Throughput | Self::Sustained => 0.0,
        }
    }

    /// Recovery has none: it includes the length of the fault, which would dilute a share.
    pub(crate) fn relative_floor(&self) -> f64 {
        if *self == Self::Recovery { 0.0 } else { 0.05 }
    }
}

/// It stays one series for as long as its name and its unit stay, however else its system changes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ComparedSignal {
    pub name: String,
    #[serde(flatten)]
    pub metric: SignalMetric,
}

impl Ord for ComparedSignal {
    fn cmp(&self, other: &Self) -> Ordering {
        let unit = |signal: &Self| signal.metric.unit.suffix();
        (unit(self), &self.name).cmp(&(unit(other), &other.name))
    }
}

impl PartialOrd for ComparedSignal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ComparedSignal {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for ComparedSignal {}

#[derive(Serialize, Deserialize)]
struct StoredKind {
    kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    signal: Option<ComparedSignal>,
}

impl From<MetricKind> for StoredKind {
    fn from(kind: MetricKind) -> Self {
        let (kind, signal) = (kind.name(), kind.signal().cloned());
        Self { kind, signal }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("unknown metric `{0}`")]
struct UnknownMetric(String);

impl TryFrom<StoredKind> for MetricKind {
    type Error = UnknownMetric;

    fn try_from(StoredKind { kind, signal }: StoredKind) -> Result<Self, UnknownMetric> {
        let found = signal.map(Self::Signal).or_else(|| Self::named(&kind));
        found.ok_or(UnknownMetric(kind))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Metric {
    #[serde(flatten)]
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
        let mut title = String::from(match &self.kind {
            MetricKind::Recovery => "recovery",
            // A remark in brackets would crowd a table.
            MetricKind::Signal(it) => it.metric.title.split(" (").next().unwrap_or_default(),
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
        f.write_str(&self.kind.name())?;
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

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("no run has the signal `{}`. They have: {}", plain(.name), plain(&.known.join(", ")))]
pub struct UnknownSignal {
    name: String,
    known: Vec<String>,
}

impl UnknownSignal {
    /// A misspelt name must not read as "no change".
    pub(crate) fn find<'a>(
        asked: &[String],
        known: impl Iterator<Item = &'a String>,
    ) -> Result<(), Self> {
        let known = BTreeSet::from_iter(known);
        match asked.iter().find(|name| !known.contains(name)) {
            Some(name) => Err(Self {
                name: name.clone(),
                known: known.into_iter().cloned().collect(),
            }),
            None => Ok(()),
        }
    }
}

/// Whether a run did all that its scenario asks, so that its numbers mean what they say.
/// A failed check does not spoil it, but can hide a problem that does.
pub(crate) fn is_sound(run: &Summary) -> bool {
    matches!(run.verdict, Verdict::Pass | Verdict::Fail) && run.problems.is_empty()
}

/// Every metric, wanted or not. What the run did not observe, or observed only in part, is left out.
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
    for (name, metric) in &run.signal_metrics {
        let signal = run.signals.get(name).copied().flatten();
        let signal = signal.filter(|_| !run.incomplete_signals.contains_key(name));
        let value = signal.map(|signal| match signal {
            SignalSummary::Counter { total, .. } => total,
            SignalSummary::Gauge { max } => max,
        });
        let (name, metric) = (name.clone(), metric.clone());
        add(
            MetricKind::Signal(ComparedSignal { name, metric }),
            None,
            None,
            value,
        );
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
