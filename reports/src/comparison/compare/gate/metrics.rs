//! Whether a metric is shown to be worse, or shown to be within its tolerance.

use super::super::evidence::{Evidence, Sample};
use super::super::ranks::{Interval, Scale, median};
use super::super::{MetricComparison, MetricStatus, Size};
use super::{Tests, lost_many_more};
use crate::words::percent;

/// The baseline's value and the candidate's.
type Pair = (f64, f64);

fn pairs(baseline: &Sample, candidate: &Sample) -> Vec<Pair> {
    let both = baseline.values.iter().zip(&candidate.values);
    both.filter_map(|(before, after)| Some(((*before)?.0, (*after)?.0)))
        .collect()
}

/// The upper of two middle values, since those of a never and its opposite have no mean.
fn middle(values: &[f64]) -> Option<f64> {
    median(values).map(|it| if it.is_nan() { f64::INFINITY } else { it })
}

/// A metric with its tolerance.
struct Limit<'a> {
    evidence: &'a Evidence,
    tolerance: f64,
    tests: &'a Tests,
}

impl Evidence {
    /// Its samples hold the same pairs on both sides.
    pub(super) fn in_pairs(&self, tolerance: f64, tests: &Tests) -> MetricComparison {
        let limit = Limit {
            evidence: self,
            tolerance,
            tests,
        };
        let seen = pairs(&self.samples.baseline, &self.samples.candidate);
        let (status, note) = limit.decide(&seen);
        let is_open = status == MetricStatus::Inconclusive && note.is_none();
        MetricComparison {
            status,
            note: note
                .or_else(|| limit.standing(&seen).filter(|_| is_open))
                .or_else(|| self.gaps()),
            change: limit.interval(Scale::Share, &seen),
            difference: limit.interval(Scale::Difference, &seen),
            tolerance: Some(tolerance),
            could_see: limit.could_see(&seen).filter(|_| is_open),
            ..self.undecided()
        }
    }
}

impl Limit<'_> {
    fn decide(&self, seen: &[Pair]) -> (MetricStatus, Option<String>) {
        use MetricStatus::*;
        let (it, tests) = (self.evidence, self.tests);
        let at_worst = pairs(&it.samples.baseline, &it.ceilings.candidate);
        let (losses, most) = (self.excesses(seen), self.excesses(&at_worst));
        let typical = middle(&losses).unwrap_or(0.0);
        let is_within = tests.not_worse.upper_bound(&most) <= 1.0 && typical <= 1.0;
        let cut_off = it.cut_off();
        let is_cut_on_both = cut_off.as_ref().is_some_and(|(on_both, _)| *on_both);

        if let Some(note) = it.unlike_latencies() {
            let fails_less = it.failing_share.candidate < it.failing_share.baseline;
            let is_excused = fails_less && (is_within || is_cut_on_both);
            return (
                if is_excused {
                    NotComparable
                } else {
                    Inconclusive
                },
                Some(note),
            );
        }
        if tests.worse.lower_bound(&losses) > 0.0 && typical > 1.0 {
            return (Regression, None);
        }
        let gaps = it
            .gaps()
            .filter(|_| lost_many_more(it.values.map(Vec::len), it.runs()));
        if let Some(doubt) = it.new_nevers().or(gaps) {
            return (Inconclusive, Some(doubt));
        }
        match cut_off {
            Some((true, note)) if !is_within => (NotComparable, Some(note)),
            Some((false, note)) if !is_within => (Inconclusive, Some(note)),
            _ if !is_within => (Inconclusive, None),
            _ if self.harms_a_minority(seen) => {
                let note = "most pairs are within the tolerance, but several are far beyond it";
                (Inconclusive, Some(note.to_owned()))
            }
            _ if tests.worse.upper_bound(&losses) < 0.0 && typical < -1.0 => (Improvement, None),
            _ => (WithinTolerance, None),
        }
    }

    /// Of each pair, positive where the candidate is worse.
    fn losses(&self, scale: Scale, pairs: &[Pair]) -> Vec<f64> {
        let each = pairs
            .iter()
            .map(|&(before, after)| self.sign() * scale.change(before, after));
        each.collect()
    }

    fn sign(&self) -> f64 {
        if self.evidence.metric.kind.higher_is_worse() {
            1.0
        } else {
            -1.0
        }
    }

    /// Each pair's loss, as a multiple of what is allowed: the tolerance, or else the metric's noise.
    fn excesses(&self, pairs: &[Pair]) -> Vec<f64> {
        let noise = self.evidence.metric.kind.absolute_floor();
        let each = pairs.iter().zip(self.losses(Scale::Difference, pairs));
        let excesses = each.map(
            |((before, _), loss)| match loss == 0.0 || loss.is_infinite() {
                true => loss,
                false => loss / noise.max(self.tolerance * before),
            },
        );
        excesses.collect()
    }

    /// The median does not move when a minority of runs goes wrong, but the mean does. One run of
    /// each side is forgiven, as the machine's.
    fn harms_a_minority(&self, pairs: &[Pair]) -> bool {
        let mean = |side: fn(&Pair) -> f64| {
            let mut values = Vec::from_iter(pairs.iter().map(side));
            values.sort_by(|a, b| (self.sign() * a).total_cmp(&(self.sign() * b)));
            values.pop();
            values.iter().sum::<f64>() / values.len() as f64
        };
        self.excesses(&[(mean(|pair| pair.0), mean(|pair| pair.1))])[0] > 1.0
    }

    fn interval(&self, scale: Scale, pairs: &[Pair]) -> Option<Interval> {
        let losses = self.losses(scale, pairs);
        let ends = [
            self.tests.worse.lower_bound(&losses),
            self.tests.not_worse.upper_bound(&losses),
        ];
        let [low, high] = if self.sign() > 0.0 {
            ends
        } else {
            [-ends[1], -ends[0]]
        };
        let estimate = self.sign() * middle(&losses)?;
        Some(
            Interval {
                estimate,
                low,
                high,
            }
            .around(estimate),
        )
    }

    fn has_shares(pairs: &[Pair]) -> bool {
        pairs
            .iter()
            .all(|(before, _)| *before > 0.0 && before.is_finite())
    }

    /// A loss shows once it lifts the lower bound above zero, and exceeds what is allowed.
    fn could_see(&self, pairs: &[Pair]) -> Option<Size> {
        let reach = |scale: Scale| {
            let (losses, sign) = (self.losses(scale, pairs), self.sign());
            let bound = Some(self.tests.worse.lower_bound(&losses)).filter(|it| it.is_finite())?;
            let [from, to] = [bound, middle(&losses)?].map(|loss| 1.0 + sign * loss);
            Some(sign * scale.change(from, to)).filter(|it| it.is_finite())
        };
        let (noise, level) = (
            self.evidence.metric.kind.absolute_floor(),
            self.evidence.samples.baseline.median?,
        );
        let share = Self::has_shares(pairs).then(|| reach(Scale::Share));
        let share = share
            .flatten()
            .map(|it| it.max(self.tolerance).max(noise / level.0));
        // A large multiple of a small level tells nobody anything.
        Some(match share.filter(|&share| share <= 10.0) {
            Some(share) => Size::Share(share),
            None => Size::Difference(reach(Scale::Difference)?.max(noise)),
        })
    }

    /// What is known of a metric that is not decided.
    fn standing(&self, pairs: &[Pair]) -> Option<String> {
        let losses = self.losses(Scale::Share, pairs);
        let (bound, worst) = (
            self.tests.not_worse.upper_bound(&losses),
            losses.into_iter().reduce(f64::max)?,
        );
        match bound.is_finite() {
            _ if !Self::has_shares(pairs) || !worst.is_finite() => None,
            true => Some(format!(
                "only a loss of more than {} is ruled out",
                percent(bound.max(self.tolerance))
            )),
            false => (worst > self.tolerance)
                .then(|| format!("its worst pair so far shows a loss of {}", percent(worst))),
        }
    }
}
