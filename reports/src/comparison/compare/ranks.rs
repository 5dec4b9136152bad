//! The exact Mann-Whitney test, and the Hodges-Lehmann estimates that go with it.
//!
//! Values may be infinite, which is how "never" ranks worst. None is NaN or negative.

use serde::Serialize;

/// Of every test, and one less the confidence of every interval.
pub const ALPHA: f64 = 0.05;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RankTest {
    /// Twice the smaller tail, over every way to deal the values to the two sides.
    pub p: f64,
    pub candidate_is_higher: bool,
}

impl RankTest {
    pub fn sign(&self) -> f64 {
        if self.candidate_is_higher { 1.0 } else { -1.0 }
    }
}

pub fn rank_test(baseline: &[f64], candidate: &[f64]) -> RankTest {
    let pooled = [candidate, baseline].concat();
    // Tied values share the mean of their ranks, so doubled ranks are whole numbers.
    let doubled_rank = |value: &f64| {
        let below = pooled.iter().filter(|&other| other < value).count();
        let tied = pooled.iter().filter(|&other| other == value).count();
        2 * below + tied + 1
    };
    let ranks: Vec<usize> = pooled.iter().map(doubled_rank).collect();
    let seen: usize = ranks[..candidate.len()].iter().sum();
    let chances = chances_of_sums(ranks, candidate.len());
    let at_most: f64 = chances[..=seen].iter().sum();
    let at_least: f64 = chances[seen..].iter().sum();
    RankTest {
        p: (2.0 * at_most.min(at_least)).min(1.0),
        candidate_is_higher: at_least < at_most,
    }
}

/// For each sum, the chance that `drawn` of the ranks, taken at random, add up to it.
fn chances_of_sums(mut ranks: Vec<usize>, drawn: usize) -> Vec<f64> {
    ranks.sort_unstable();
    let mut ways = vec![Vec::new(); drawn + 1];
    ways[0].push(1.0);
    for rank in ranks {
        for size in (0..drawn).rev() {
            let (smaller, larger) = ways.split_at_mut(size + 1);
            let (without, with) = (&smaller[size], &mut larger[0]);
            if !without.is_empty() {
                with.resize(without.len() + rank, 0.0);
                for (with, without) in with[rank..].iter_mut().zip(without) {
                    *with += without;
                }
            }
        }
    }
    let all: f64 = ways[drawn].iter().sum();
    ways[drawn].iter().map(|ways| ways / all).collect()
}

/// Whether the clearest possible change, with no overlap between the sides, would be significant.
pub fn can_detect(baseline: usize, candidate: usize, metrics: usize) -> bool {
    let deals: f64 = (1..=candidate)
        .map(|i| (baseline + i) as f64 / i as f64)
        .product();
    2.0 / deals * metrics.max(1) as f64 <= ALPHA
}

/// The fewest runs a side with which a change in one of so many metrics can be significant.
pub fn runs_needed(metrics: usize) -> usize {
    let mut runs = 1;
    while !can_detect(runs, runs, metrics) {
        runs += 1;
    }
    runs
}

/// Holm's correction of one of the p-values in `family`.
pub fn holm(p: f64, family: &[f64]) -> f64 {
    let scaled = family.iter().filter(|&&other| other <= p).map(|&other| {
        let remaining = family.iter().filter(|&&rest| rest >= other).count();
        other * remaining as f64
    });
    scaled.fold(p, f64::max).min(1.0)
}

pub fn median(values: &[f64]) -> Option<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let upper = sorted.get(sorted.len() / 2)?;
    Some(upper.midpoint(sorted[(sorted.len() - 1) / 2]))
}

/// An estimate with its 95% confidence interval. JSON has `null` for what is unbounded.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Interval {
    pub estimate: f64,
    pub low: f64,
    pub high: f64,
}

impl Interval {
    /// With another estimate of the same change, and wide enough to hold it.
    pub fn around(self, estimate: f64) -> Self {
        Self {
            estimate,
            low: self.low.min(estimate),
            high: self.high.max(estimate),
        }
    }
}

/// How a value changes from the baseline to the candidate.
#[derive(Debug, Clone, Copy)]
pub enum Scale {
    Difference,
    /// As a share of the baseline, so that 0.1 is 10% more.
    Share,
}

impl Scale {
    pub fn change(self, before: f64, after: f64) -> f64 {
        match self {
            // Neither 0 to 0 nor never to never is a change, though arithmetic makes NaN of them.
            _ if after == before => 0.0,
            Self::Difference => after - before,
            Self::Share => after / before - 1.0,
        }
    }

    /// The change of the median, which a reader can work out from the two medians. The median over
    /// all pairs of runs may differ from it even in sign, and gives only the interval.
    pub fn of_medians(self, baseline: &[f64], candidate: &[f64]) -> Option<Interval> {
        let estimate = self.change(median(baseline)?, median(candidate)?);
        Some(self.over_pairs(baseline, candidate)?.around(estimate))
    }

    /// `None` with too few runs for an interval.
    pub fn over_pairs(self, baseline: &[f64], candidate: &[f64]) -> Option<Interval> {
        let outside = pairs_outside(baseline.len(), candidate.len())?;
        let mut changes = Vec::new();
        for &before in baseline {
            changes.extend(candidate.iter().map(|&after| self.change(before, after)));
        }
        changes.sort_by(f64::total_cmp);
        Some(Interval {
            estimate: median(&changes)?,
            low: changes[outside],
            high: changes[changes.len() - 1 - outside],
        })
    }
}

/// How many pairs of runs lie beyond each end of an interval. Ties only make the interval safer.
fn pairs_outside(baseline: usize, candidate: usize) -> Option<usize> {
    let chances = chances_of_sums((1..=baseline + candidate).collect(), candidate);
    let least_sum = candidate * (candidate + 1) / 2;
    let tails = chances[least_sum..].iter().scan(0.0, |tail, chance| {
        *tail += chance;
        Some(*tail)
    });
    let unlikely = tails.take_while(|&tail| tail <= ALPHA / 2.0);
    unlikely.count().checked_sub(1)
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;
    use crate::comparison::metric::Value;

    #[derive(Deserialize)]
    struct Vector {
        baseline: Vec<Value>,
        candidate: Vec<Value>,
        p: f64,
        interval: Option<(f64, f64)>,
    }

    #[test]
    fn p_values_and_intervals_agree_with_scipy() {
        let lines = include_str!("../../../tests/vectors/ranks.jsonl").lines();
        assert!(lines.clone().count() > 50);
        for line in lines {
            let vector: Vector = serde_json::from_str(line).unwrap();
            let [baseline, candidate] = [vector.baseline, vector.candidate]
                .map(|side| side.iter().map(|value| value.0).collect::<Vec<_>>());
            let p = rank_test(&baseline, &candidate).p;
            assert!((p / vector.p - 1.0).abs() < 1e-9, "{p} for {line}");
            if let Some(expected) = vector.interval {
                let found = Scale::Difference.over_pairs(&baseline, &candidate).unwrap();
                assert_eq!((found.low, found.high), expected, "{line}");
            }
        }
    }

    #[test]
    fn more_metrics_need_more_runs() {
        let needed = [0, 1, 2, 6, 7, 23, 24, 85, 86].map(runs_needed);
        assert_eq!(needed, [4, 4, 5, 5, 6, 6, 7, 7, 8]);
    }

    #[test]
    fn holm_scales_the_smallest_most_and_keeps_the_order() {
        let family = [0.25, 0.0625, 0.125, 0.15625];
        assert_eq!(
            family.map(|p| holm(p, &family)),
            [0.375, 0.25, 0.375, 0.375]
        );
        assert_eq!(holm(0.75, &[0.75, 0.75]), 1.0);
    }

    #[test]
    fn three_runs_a_side_give_no_interval() {
        assert_eq!(Scale::Difference.over_pairs(&[1.0; 3], &[2.0; 3]), None);
        assert_eq!(Scale::Difference.over_pairs(&[], &[2.0; 9]), None);
        assert_eq!(
            Scale::Difference
                .over_pairs(&[1.0; 4], &[2.0; 4])
                .unwrap()
                .high,
            1.0
        );
    }
}
