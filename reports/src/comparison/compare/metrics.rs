//! Whether each metric got worse, got better, or cannot be told.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::ranks::{self, ALPHA, Interval, RankTest, Scale};
use super::{Options, Sides, lost_more};
use crate::analysis::{Summary, Verdict};
use crate::comparison::metric::{Metric, MetricKind, Value, is_lower_bound, measure};
use crate::words::{counted, number};

/// Errors are timed too, so latency says little once this much more of a load fails on one side.
const FAILING_SHARE_GAP: f64 = 0.1;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum MetricStatus {
    Regression,
    Inconclusive,
    Improvement,
    /// The interval excludes any loss beyond the tolerance.
    WithinTolerance,
    NoSignificantChange,
    /// Significant, and smaller than the floor.
    Negligible,
    /// The baseline's latency is that of errors or of the time-out, and not that of answers.
    NotComparable,
}

impl MetricStatus {
    pub fn verdict(self) -> Verdict {
        match self {
            Self::Regression => Verdict::Fail,
            Self::Inconclusive => Verdict::Inconclusive,
            _ => Verdict::Pass,
        }
    }
}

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

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct MetricComparison {
    pub name: String,
    #[serde(flatten)]
    pub metric: Metric,
    pub status: MetricStatus,
    /// What the status and the figures leave unsaid.
    pub note: Option<String>,
    pub baseline: Sample,
    pub candidate: Sample,
    /// From the one median to the other, as a share of the baseline. `None` with too few runs.
    pub change: Option<Interval>,
    /// The same, in the metric's own unit. `None` with too few runs.
    pub difference: Option<Interval>,
    /// `None` when there is nothing to test: a side has no value, or all values are equal.
    pub p: Option<f64>,
    /// `p`, corrected for the number of metrics tested.
    pub corrected_p: Option<f64>,
}

pub fn compare_metrics(runs: &Sides<Vec<&Summary>>, options: Options<'_>) -> Vec<MetricComparison> {
    let evidence = gather(runs, options.signals);
    let tests = evidence.iter().filter_map(|evidence| evidence.test);
    let family: Vec<f64> = tests.map(|test| test.p).collect();
    let judged = evidence
        .into_iter()
        .map(|e| e.judged(&family, options.tolerance));
    judged.collect()
}

fn gather(runs: &Sides<Vec<&Summary>>, signals: &[String]) -> Vec<Evidence> {
    let measured: Sides<Vec<BTreeMap<Metric, Value>>> =
        runs.map(|runs| runs.iter().map(|run| measure(run)).collect());
    let all = measured.baseline.iter().chain(&measured.candidate);
    let metrics: BTreeSet<&Metric> = all
        .flat_map(BTreeMap::keys)
        .filter(|metric| metric.kind.is_wanted(signals))
        .collect();
    let evidence = metrics.into_iter().map(|metric| {
        let samples = measured
            .map(|runs| Sample::new(runs.iter().map(|run| run.get(metric).copied()).collect()));
        let values = samples.map(Sample::observed);
        let Sides {
            baseline,
            candidate,
        } = &values;
        let varies = baseline.iter().any(|b| candidate.iter().any(|c| c != b));
        Evidence {
            metric: metric.clone(),
            test: varies.then(|| ranks::rank_test(baseline, candidate)),
            failing_share: runs.map(|runs| failing_share(runs, metric)),
            ceilings: ceilings(runs, &samples, metric),
            samples,
            values,
        }
    });
    evidence.collect()
}

fn ceilings(
    runs: &Sides<Vec<&Summary>>,
    samples: &Sides<Sample>,
    metric: &Metric,
) -> Sides<Vec<f64>> {
    let of = |runs: &[&Summary], sample: &Sample| {
        let ceiling = |(run, value): (&&Summary, &Option<Value>)| {
            value.map(|value| match is_lower_bound(run, metric) {
                true => f64::INFINITY,
                false => value.0,
            })
        };
        let runs = runs.iter().zip(&sample.values);
        runs.filter_map(ceiling).collect()
    };
    Sides {
        baseline: of(&runs.baseline, &samples.baseline),
        candidate: of(&runs.candidate, &samples.candidate),
    }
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

struct Evidence {
    metric: Metric,
    samples: Sides<Sample>,
    values: Sides<Vec<f64>>,
    /// The most that each value may stand for: a latency that the time-out cut off has no limit.
    ceilings: Sides<Vec<f64>>,
    test: Option<RankTest>,
    failing_share: Sides<f64>,
}

impl Evidence {
    fn judged(self, family: &[f64], tolerance: Option<f64>) -> MetricComparison {
        let Sides {
            baseline,
            candidate,
        } = &self.values;
        let p = self.test.map(|test| test.p);
        let mut result = MetricComparison {
            name: self.metric.to_string(),
            metric: self.metric.clone(),
            status: MetricStatus::Inconclusive,
            note: None,
            baseline: self.samples.baseline.clone(),
            candidate: self.samples.candidate.clone(),
            change: Scale::Share.of_medians(baseline, candidate),
            difference: Scale::Difference.of_medians(baseline, candidate),
            p,
            corrected_p: p.map(|p| ranks::holm(p, family)),
        };
        (result.status, result.note) = self.decide(&result, family.len(), tolerance);
        result
    }

    fn decide(
        &self,
        figures: &MetricComparison,
        tested: usize,
        tolerance: Option<f64>,
    ) -> (MetricStatus, Option<String>) {
        use MetricStatus::*;
        let counts = self.values.map(Vec::len);
        let over_pairs =
            Scale::Difference.over_pairs(&self.values.baseline, &self.values.candidate);
        let (Some(over_pairs), Some(of_medians)) = (over_pairs, figures.difference) else {
            return (Inconclusive, Some(self.too_few(tested)));
        };
        let unproven = tolerance.and_then(|tolerance| self.unproven(tolerance));
        if let Some(note) = self.unlike_latencies() {
            let fails_less = self.failing_share.candidate < self.failing_share.baseline;
            let excused = fails_less && unproven.is_none_or(|(status, _)| status == NotComparable);
            return (
                if excused { NotComparable } else { Inconclusive },
                Some(note),
            );
        }
        let is_significant = figures.corrected_p.is_some_and(|p| p <= ALPHA);
        let significant = self.test.filter(|_| is_significant);
        let large = significant.filter(|test| self.clears_floor(test, over_pairs, tolerance));
        let hidden = large.and_then(|test| self.hidden_change(&test, of_medians, tolerance));
        let notes = Vec::from_iter(hidden.into_iter().chain(self.gaps()));
        let note = (!notes.is_empty()).then(|| notes.join("; "));
        let higher_is_worse = self.metric.kind.higher_is_worse();
        if large.is_some_and(|test| test.candidate_is_higher == higher_is_worse) {
            return (Regression, note);
        }
        if !ranks::can_detect(counts.baseline, counts.candidate, tested) {
            return (Inconclusive, Some(self.too_few(tested)));
        }
        if let Some(doubt) = self.doubt() {
            return (Inconclusive, Some(doubt));
        }
        if let Some((status, note)) = unproven {
            return (status, Some(note));
        }
        let status = match tolerance {
            _ if large.is_some() => Improvement,
            Some(_) => WithinTolerance,
            None if is_significant => Negligible,
            None => NoSignificantChange,
        };
        (status, note)
    }

    fn floor(&self, tolerance: Option<f64>) -> f64 {
        let kind = &self.metric.kind;
        let share = tolerance.unwrap_or(kind.relative_floor());
        let level = self.samples.baseline.median.filter(|m| !m.is_never());
        (kind.absolute_floor()).max(share * level.map_or(0.0, |m| m.0))
    }

    fn means(&self) -> Sides<f64> {
        self.values.map(|v| v.iter().sum::<f64>() / v.len() as f64)
    }

    /// The means count too: when a minority of runs went wrong, the median pair did not move.
    fn clears_floor(&self, test: &RankTest, over_pairs: Interval, tolerance: Option<f64>) -> bool {
        let (floor, means) = (self.floor(tolerance), self.means());
        // With a never on each side the means cannot tell, and the change is taken as large.
        let mean_shift = test.sign() * (means.candidate - means.baseline);
        test.sign() * over_pairs.estimate > floor || mean_shift > floor || mean_shift.is_nan()
    }

    /// What a verdict rests on, when the medians beside it do not show that.
    fn hidden_change(
        &self,
        test: &RankTest,
        of_medians: Interval,
        tolerance: Option<f64>,
    ) -> Option<String> {
        if test.sign() * of_medians.estimate > self.floor(tolerance) {
            return None;
        }
        let Sides {
            baseline,
            candidate,
        } = &self.values;
        let pairs = |is_so: fn(&f64, &f64) -> bool| -> usize {
            let each = |before| {
                candidate
                    .iter()
                    .filter(|after| is_so(after, before))
                    .count()
            };
            baseline.iter().map(each).sum()
        };
        let means = (self.means()).map(|&mean| Value(mean).text(self.metric.kind.unit()));
        Some(format!(
            "the medians hide the change: the candidate is higher in {} pairs of runs and lower in {}, and the mean went from {} to {}",
            pairs(f64::gt),
            pairs(f64::lt),
            means.baseline,
            means.candidate
        ))
    }

    fn unlike_latencies(&self) -> Option<String> {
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

    /// Why a loss beyond the tolerance is not ruled out, if it is not.
    fn unproven(&self, tolerance: f64) -> Option<(MetricStatus, String)> {
        let Sides {
            baseline,
            candidate,
        } = &self.ceilings;
        let change = Scale::Share.of_medians(&self.values.baseline, candidate)?;
        let worst_loss = match self.metric.kind.higher_is_worse() {
            true => change.high,
            false => -change.low,
        };
        if worst_loss <= tolerance {
            return None;
        }
        if *candidate == self.values.candidate {
            let allowed = number(tolerance * 100.0);
            let note = format!("a loss of more than {allowed}% is not ruled out");
            return Some((MetricStatus::Inconclusive, note));
        }
        let (status, side) = match ranks::median(baseline).is_some_and(f64::is_infinite) {
            true => (MetricStatus::NotComparable, "on both sides"),
            false => (MetricStatus::Inconclusive, "in the candidate"),
        };
        let note = format!(
            "so many operations had no answer in time {side} that this is only a lower bound; see throughput"
        );
        Some((status, note))
    }

    /// A sign of harm that is too rare for the test, and too grave to pass over.
    fn doubt(&self) -> Option<String> {
        let nevers = self
            .values
            .map(|v| v.iter().filter(|v| v.is_infinite()).count());
        if nevers.candidate > 0 && nevers.baseline == 0 {
            let runs = counted(nevers.candidate as u64, "run");
            return Some(format!(
                "it never recovered in {runs} of the candidate, and always did in the baseline"
            ));
        }
        let runs = self.samples.map(|sample| sample.values.len());
        self.gaps()
            .filter(|_| lost_more(self.values.map(Vec::len), runs))
    }

    fn gaps(&self) -> Option<String> {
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

    fn too_few(&self, tested: usize) -> String {
        let needed = format!("needs {} runs a side", ranks::runs_needed(tested));
        match self.gaps() {
            Some(gaps) => format!("{gaps}; {needed}"),
            None => needed,
        }
    }
}
