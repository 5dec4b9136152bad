//! Whether each metric got worse, got better, or cannot be told, by a fixed number of runs.

use serde::Serialize;

use super::evidence::{Evidence, Sample, gather};
use super::ranks::{self, ALPHA, Interval, RankTest, Scale};
use super::{Options, Sides, lost_more};
use crate::analysis::{Summary, Verdict};
use crate::comparison::metric::{Metric, Value};
use crate::words::number;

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
    /// In a gate: the loss that it may have, as a share of the baseline.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tolerance: Option<f64>,
    /// In a gate that has not decided it: the least loss that these runs would have shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub could_see: Option<Size>,
}

/// Of a change. It is no share where the baseline has a zero.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Size {
    Share(f64),
    Difference(f64),
}

pub fn compare_metrics(runs: &Sides<Vec<&Summary>>, options: Options<'_>) -> Vec<MetricComparison> {
    let evidence = gather(runs, options.signals);
    let tests = Vec::from_iter(evidence.iter().map(Evidence::test));
    let family: Vec<f64> = tests.iter().flatten().map(|test| test.p).collect();
    let judged =
        (evidence.iter().zip(tests)).map(|(it, test)| it.judged(test, &family, options.tolerance));
    judged.collect()
}

impl Evidence {
    fn test(&self) -> Option<RankTest> {
        let Sides {
            baseline,
            candidate,
        } = &self.values;
        let varies = baseline.iter().any(|b| candidate.iter().any(|c| c != b));
        varies.then(|| ranks::rank_test(baseline, candidate))
    }

    /// With its samples, and no figure yet.
    pub(super) fn undecided(&self) -> MetricComparison {
        MetricComparison {
            name: self.metric.to_string(),
            metric: self.metric.clone(),
            status: MetricStatus::Inconclusive,
            note: None,
            baseline: self.samples.baseline.clone(),
            candidate: self.samples.candidate.clone(),
            change: None,
            difference: None,
            p: None,
            corrected_p: None,
            tolerance: None,
            could_see: None,
        }
    }

    fn judged(
        &self,
        test: Option<RankTest>,
        family: &[f64],
        tolerance: Option<f64>,
    ) -> MetricComparison {
        let Sides {
            baseline,
            candidate,
        } = &self.values;
        let p = test.map(|test| test.p);
        let mut result = MetricComparison {
            change: Scale::Share.of_medians(baseline, candidate),
            difference: Scale::Difference.of_medians(baseline, candidate),
            p,
            corrected_p: p.map(|p| ranks::holm(p, family)),
            ..self.undecided()
        };
        (result.status, result.note) = self.decide(test, &result, family.len(), tolerance);
        result
    }

    fn decide(
        &self,
        test: Option<RankTest>,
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
        let significant = test.filter(|_| is_significant);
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
        let gaps = self.gaps().filter(|_| lost_more(counts, self.runs()));
        if let Some(doubt) = self.new_nevers().or(gaps) {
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

    /// Why a loss beyond the tolerance is not ruled out, if it is not.
    fn unproven(&self, tolerance: f64) -> Option<(MetricStatus, String)> {
        let ceilings = self.ceilings.candidate.observed();
        let change = Scale::Share.of_medians(&self.values.baseline, &ceilings)?;
        let worst_loss = match self.metric.kind.higher_is_worse() {
            true => change.high,
            false => -change.low,
        };
        if worst_loss <= tolerance {
            return None;
        }
        Some(match self.cut_off() {
            Some((true, note)) => (MetricStatus::NotComparable, note),
            Some((false, note)) => (MetricStatus::Inconclusive, note),
            None => {
                let allowed = number(tolerance * 100.0);
                let note = format!("a loss of more than {allowed}% is not ruled out");
                (MetricStatus::Inconclusive, note)
            }
        })
    }

    fn too_few(&self, tested: usize) -> String {
        let needed = format!("needs {} runs a side", ranks::runs_needed(tested));
        match self.gaps() {
            Some(gaps) => format!("{gaps}; {needed}"),
            None => needed,
        }
    }
}
