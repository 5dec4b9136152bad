//! What the sound runs of both sides show of each metric, before any test.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::Sides;
use super::ranks;
use crate::analysis::Summary;
use crate::comparison::metric::{Metric, MetricKind, Value, is_lower_bound, measure};
use crate::words::{counted, number};

/// Errors are timed too, so latency says little once this much more of a load fails on one side.
const FAILING_SHARE_GAP: f64 = 0.1;

/// One metric on one side.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Sample {
    /// One for each sound run, in order of time. `None` where the run did not observe it.
    pub values: Vec<Option<Value>>,
    pub median: Option<Value>,
}

impl Sample {
    fn new(values: Vec<Option<Value>>) -> Self {
        let median = Value::median(values.iter().flatten().copied());
        Self { values, median }
    }

    pub(crate) fn observed(&self) -> Vec<f64> {
        self.values.iter().flatten().map(|value| value.0).collect()
    }
}

pub struct Evidence {
    pub metric: Metric,
    pub samples: Sides<Sample>,
    /// Those that were observed.
    pub values: Sides<Vec<f64>>,
    /// The most that each run's value may stand for: a latency that the time-out cut off has no limit.
    pub ceilings: Sides<Sample>,
    pub failing_share: Sides<f64>,
}

pub fn gather(runs: &Sides<Vec<&Summary>>, signals: &[String]) -> Vec<Evidence> {
    let measured: Sides<Vec<(&Summary, BTreeMap<Metric, Value>)>> =
        runs.map(|runs| runs.iter().map(|run| (*run, measure(run))).collect());
    let all = measured.baseline.iter().chain(&measured.candidate);
    let metrics: BTreeSet<&Metric> = all
        .flat_map(|(_, values)| values.keys())
        .filter(|metric| metric.kind.is_wanted(signals))
        .collect();
    let evidence = metrics.into_iter().map(|metric| {
        let sampled = |read: &dyn Fn(&Summary, Value) -> Value| {
            measured.map(|runs| {
                let each = runs
                    .iter()
                    .map(|(run, values)| Some(read(run, *values.get(metric)?)));
                Sample::new(each.collect())
            })
        };
        let samples = sampled(&|_, value| value);
        Evidence {
            metric: metric.clone(),
            values: samples.map(Sample::observed),
            ceilings: sampled(&|run, value| match is_lower_bound(run, metric) {
                true => Value::NEVER,
                false => value,
            }),
            failing_share: runs.map(|runs| failing_share(runs, metric)),
            samples,
        }
    });
    evidence.collect()
}

/// Of the operations of the metric's load, in the median run.
fn failing_share(runs: &[&Summary], metric: &Metric) -> f64 {
    let loads = runs.iter().flat_map(|run| &run.loads);
    let shares: Vec<f64> = loads
        .filter(|load| Some(&load.name) == metric.load.as_ref())
        .map(|load| {
            let failing = (load.failed + load.unknown) as f64;
            failing / (failing + load.ok as f64).max(1.0)
        })
        .collect();
    ranks::median(&shares).unwrap_or(0.0)
}

impl Evidence {
    pub fn unlike_latencies(&self) -> Option<String> {
        let kind = &self.metric.kind;
        let is_latency = matches!(kind, MetricKind::LatencyP50 | MetricKind::LatencyP99);
        let Sides {
            baseline,
            candidate,
        } = self.failing_share;
        (is_latency && (candidate - baseline).abs() > FAILING_SHARE_GAP).then(|| {
            let [baseline, candidate] = [baseline, candidate].map(|share| number(share * 100.0));
            format!("{baseline}% of operations failed in the baseline and {candidate}% in the candidate; see throughput")
        })
    }

    /// If the time-out cut off values of the candidate: whether it did so to most of the baseline's
    /// too, and a note that says so.
    pub fn cut_off(&self) -> Option<(bool, String)> {
        let on_both = self.ceilings.baseline.median.is_some_and(Value::is_never);
        let side = if on_both {
            "on both sides"
        } else {
            "in the candidate"
        };
        (self.ceilings.candidate != self.samples.candidate).then(|| {
            let note = format!(
                "so many operations had no answer in time {side} that this is only a lower bound; see throughput"
            );
            (on_both, note)
        })
    }

    /// A sign of harm that is too rare for a test, and too grave to pass over.
    pub fn new_nevers(&self) -> Option<String> {
        let nevers = self
            .values
            .map(|v| v.iter().filter(|v| v.is_infinite()).count());
        (nevers.candidate > 0 && nevers.baseline == 0).then(|| {
            let runs = counted(nevers.candidate as u64, "run");
            format!("it never recovered in {runs} of the candidate, and always did in the baseline")
        })
    }

    pub fn runs(&self) -> Sides<usize> {
        self.samples.map(|sample| sample.values.len())
    }

    pub fn gaps(&self) -> Option<String> {
        let gaps = self
            .samples
            .named()
            .into_iter()
            .filter_map(|(side, sample)| {
                let missing = sample.values.iter().filter(|value| value.is_none()).count();
                let runs = sample.values.len();
                (missing > 0).then(|| format!("{missing} of {runs} {side} runs"))
            });
        let gaps: Vec<String> = gaps.collect();
        (!gaps.is_empty()).then(|| format!("not observed in {}", gaps.join(" and ")))
    }
}
