//! Finds the places where a series of numbers moves to a new level.
//!
//! This is the method of Apache Otava, from "Hunter: Using Change Point Detection to Hunt for
//! Performance Regressions" (Fleming and others, 2023). E-divisive proposes changes in overlapping
//! windows, under a lenient t-test. Then the weakest are dropped, one by one, until all that remain
//! hold against their neighbours.

use std::collections::BTreeSet;
use std::ops::Range;

use statrs::distribution::{ContinuousCDF, StudentsT};

/// What the settings of a search come to for one series.
pub struct Thresholds {
    pub window: usize,
    pub max_p: f64,
    pub min_rows: usize,
    pub min_share: f64,
    pub min_difference: f64,
}

/// A change between two neighbouring stretches.
#[derive(Debug, Clone, PartialEq)]
pub struct Step {
    pub before: Range<usize>,
    pub after: Range<usize>,
    pub p: f64,
    difference: f64,
    /// The difference over the smaller mean, so that a rise and the fall back are the same size.
    share: f64,
}

pub fn steps(values: &[f64], thresholds: &Thresholds) -> Vec<Step> {
    let cuts = proposals(values, thresholds);
    let bounds: Vec<usize> = [0].into_iter().chain(cuts).chain([values.len()]).collect();
    let mut steps: Vec<Step> = (bounds.windows(3))
        .map(|b| Step::new(values, b[0]..b[1], b[1]..b[2]))
        .collect();
    while let Some(weakest) = weakest(&steps, thresholds) {
        let dropped = steps.remove(weakest);
        let joined = dropped.before.start..dropped.after.end;
        if let Some(next) = steps.get_mut(weakest) {
            *next = Step::new(values, joined.clone(), next.after.clone());
        }
        if let Some(previous) = steps[..weakest].last_mut() {
            *previous = Step::new(values, previous.before.clone(), joined);
        }
    }
    steps
}

/// The next step to drop: the least significant, else the smallest, else a mere spike's.
fn weakest(steps: &[Step], limits: &Thresholds) -> Option<usize> {
    let those = |is_weak: &dyn Fn(&Step) -> bool, weakness: fn(&Step) -> f64| {
        let weak = steps.iter().enumerate().filter(|(_, step)| is_weak(step));
        let weakest = weak.max_by(|(_, a), (_, b)| weakness(a).total_cmp(&weakness(b)));
        weakest.map(|(place, _)| place)
    };
    let small = |s: &Step| s.share <= limits.min_share || s.difference <= limits.min_difference;
    let brief = |s: &Step| s.before.len().min(s.after.len()) < limits.min_rows;
    those(&|step| step.p >= limits.max_p, |step| step.p)
        .or_else(|| those(&small, |step| -step.share))
        .or_else(|| those(&brief, |step| step.p))
}

fn proposals(values: &[f64], thresholds: &Thresholds) -> BTreeSet<usize> {
    let lenient_p = match thresholds.max_p {
        p if p < 0.05 => p * 10.0,
        p if p < 0.5 => p * 2.0,
        p => p,
    };
    let mut all = BTreeSet::new();
    let mut start = 0;
    while start < values.len() {
        let end = values.len().min(start + thresholds.window);
        let cuts = divide(values, start..end, lenient_p);
        let half_on = start + (thresholds.window / 2).max(1);
        start = cuts.iter().copied().fold(half_on, usize::max);
        all.extend(cuts);
    }
    all
}

/// Cuts the window where its parts differ most, again and again, until a cut is not significant.
fn divide(values: &[f64], window: Range<usize>, max_p: f64) -> Vec<usize> {
    let mut parts = Vec::from_iter(Part::new(values, window));
    let mut cuts = Vec::new();
    loop {
        parts.sort_by(|a, b| a.divergence.total_cmp(&b.divergence));
        let Some(Part { rows, cut, .. }) = parts.pop() else {
            return cuts;
        };
        let step = Step::new(values, rows.start..cut, cut..rows.end);
        if step.p > max_p {
            return cuts;
        }
        cuts.push(cut);
        parts.extend(Part::new(values, step.before));
        parts.extend(Part::new(values, step.after));
    }
}

/// A stretch, with the cut that has the greatest energy distance between its two sides.
struct Part {
    rows: Range<usize>,
    cut: usize,
    divergence: f64,
}

impl Part {
    /// The far side may stop short of the end, or a change that is later undone would be missed.
    fn new(values: &[f64], rows: Range<usize>) -> Option<Self> {
        let values = &values[rows.clone()];
        // For each value: its distances to all before the cut, and to those from the cut up to it.
        let mut to_left = vec![0.0; values.len()];
        let mut to_right: Vec<f64> = (values.iter().enumerate())
            .map(|(i, value)| values[..i].iter().map(|other| (value - other).abs()).sum())
            .collect();
        let mut within_left = 0.0;
        let mut best: Option<Self> = None;
        for cut in 1..values.len() {
            within_left += to_left[cut - 1];
            let (mut across, mut within_right) = (0.0, 0.0);
            for last in cut..values.len() {
                let crossing = (values[last] - values[cut - 1]).abs();
                to_left[last] += crossing;
                to_right[last] -= crossing;
                across += to_left[last];
                within_right += to_right[last];
                let (left, right) = (cut as f64, (last + 1 - cut) as f64);
                let within = within_left * right / (left - 1.0).max(1.0)
                    + within_right * left / (right - 1.0).max(1.0);
                let divergence = 2.0 * (across - within) / (left + right);
                if best
                    .as_ref()
                    .is_none_or(|best| divergence > best.divergence)
                {
                    best = Some(Self {
                        rows: rows.clone(),
                        cut: rows.start + cut,
                        divergence,
                    });
                }
            }
        }
        best
    }
}

impl Step {
    fn new(values: &[f64], before: Range<usize>, after: Range<usize>) -> Self {
        let [a, b] = [&before, &after].map(|rows| Moments::of(&values[rows.clone()]));
        let difference = (a.mean - b.mean).abs();
        Self {
            before,
            after,
            p: t_test(&a, &b),
            difference,
            share: difference / a.mean.abs().min(b.mean.abs()).max(f64::MIN_POSITIVE),
        }
    }
}

struct Moments {
    count: f64,
    mean: f64,
    /// Divided by the count and not by one less, as in Otava, so that the same settings agree.
    variance: f64,
}

impl Moments {
    fn of(values: &[f64]) -> Self {
        let count = values.len() as f64;
        // Summing offsets keeps the mean of equal values exact, so rounding never looks like a change.
        let mean = values[0] + values.iter().map(|v| v - values[0]).sum::<f64>() / count;
        let variance = values.iter().map(|v| (v - mean).powi(2)).sum::<f64>() / count;
        Self {
            count,
            mean,
            variance,
        }
    }
}

/// Student's, two-sided.
fn t_test(a: &Moments, b: &Moments) -> f64 {
    let freedom = a.count + b.count - 2.0;
    let pooled = ((a.count - 1.0) * a.variance + (b.count - 1.0) * b.variance) / freedom;
    let t = (a.mean - b.mean).abs() / (pooled * (1.0 / a.count + 1.0 / b.count)).sqrt();
    match StudentsT::new(0.0, 1.0, freedom) {
        Ok(distribution) if !t.is_nan() => 2.0 * distribution.sf(t),
        _ => 1.0,
    }
}
