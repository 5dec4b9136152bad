//! Which rate a ladder tries next. It has no clock and no I/O.
//!
//! A search finds the limit of a cluster that may still be warming up. The ladder then returns to
//! that rate, and follows the limit up and down until it stays where it is.

use faultgauge_plan::LadderPlan;
use faultgauge_record::to_three_digits;

/// The limit is looked at after each so many rungs.
const ROUND: usize = 6;
/// The result rests on so many rungs, whose two halves have to agree.
const CONFIRMING: usize = 4 * ROUND;
const MOST_RETURNS: usize = 12 * ROUND;
/// They have to agree this closely, unless the ladder's steps are too coarse to tell.
const STEADY_WITHIN: f64 = 0.04;
/// Longer steps would overshoot the limit, and swing around it.
const LONGEST_STEP: f64 = 1.11;

#[derive(Debug, PartialEq)]
pub enum Next {
    Rate(f64),
    /// The search held the top of the ladder, or no rate at all.
    Done,
    /// The result is that of the last `rungs`.
    Confirmed {
        rungs: usize,
        steady: bool,
    },
}

/// `tried` holds each rate so far, and whether it held.
pub fn next(plan: &LadderPlan, tried: &[(f64, bool)]) -> Next {
    let mut searched = 0;
    while let Some(rate) = search(plan, &tried[..searched]) {
        if searched == tried.len() {
            return Next::Rate(rate);
        }
        searched += 1;
    }
    let ((first, returns), top) = (tried.split_at(searched), plan.spec.max_rate);
    let best = first
        .iter()
        .filter(|it| it.1)
        .map(|it| it.0)
        .reduce(f64::max);
    let Some(best) = best.filter(|best| *best < top) else {
        return Next::Done;
    };
    if returns.ends_with(&[(top, true); 2]) {
        let (rungs, steady) = (2, true);
        return Next::Confirmed { rungs, steady };
    }
    let steady = returns.len().is_multiple_of(ROUND)
        && (returns.last_chunk()).is_some_and(|last| is_steady(last, plan.precision));
    match steady || returns.len() == MOST_RETURNS {
        true => Next::Confirmed {
            rungs: CONFIRMING,
            steady,
        },
        false => Next::Rate(follow(plan, best, returns)),
    }
}

/// The rates lie around the limit, so their mean stands for it. A rise may be more warming up. A
/// fall within the rates' own spread is a limit that wanders, which the result's interval will show.
fn is_steady(rungs: &[(f64, bool); CONFIRMING], precision: f64) -> bool {
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let levels = rungs.map(|(rate, _)| rate.ln());
    let (earlier, later) = levels.split_at(CONFIRMING / 2);
    let spread = mean(&levels.map(|it| (it - mean(&levels)).powi(2))).sqrt();
    let allowed = STEADY_WITHIN.max(precision / 2.0).ln_1p();
    (-allowed.max(spread)..allowed).contains(&(mean(later) - mean(earlier)))
}

/// A step up after a rate that held, and a step down after one that broke. Steps grow while
/// they go one way. All rates lie on one grid, so each is tried again and again.
fn follow(plan: &LadderPlan, start: f64, returns: &[(f64, bool)]) -> f64 {
    let step = plan.precision.ln_1p();
    let [bottom, top] =
        [plan.lowest, plan.spec.max_rate].map(|it| ((it / start).ln() / step).ceil());
    let longest = (LONGEST_STEP.ln() / step).floor().max(1.0);
    let mut place = 0.0;
    for alike in returns.chunk_by(|a, b| a.1 == b.1) {
        for (count, (_, held)) in (-1..).zip(alike) {
            let steps = 2_f64.powi(count).clamp(1.0, longest);
            place = (place + if *held { steps } else { -steps })
                .min(top)
                .max(bottom);
        }
    }
    to_three_digits(start * (place * step).exp()).min(plan.spec.max_rate)
}

/// Climbs, and closes in on the highest rate that holds.
fn search(plan: &LadderPlan, tried: &[(f64, bool)]) -> Option<f64> {
    let Some(&(last, _)) = tried.last() else {
        return Some(plan.from);
    };
    let rates = |held: bool| tried.iter().filter(move |it| it.1 == held).map(|it| it.0);
    let best = rates(true).reduce(f64::max);
    let too_high: Vec<f64> = rates(false).filter(|rate| Some(*rate) > best).collect();
    let next = match (best, too_high.iter().copied().reduce(f64::min)) {
        // One pause on the way up would halve the result, so the first failure is tried again.
        (_, Some(_)) if too_high == [last] => return Some(last),
        (Some(best), None) => (best < plan.spec.max_rate).then_some(best * plan.factor)?,
        (Some(best), Some(worst)) => {
            (worst > best * (1.0 + plan.precision)).then(|| (best * worst).sqrt())?
        }
        (None, worst) => worst
            .map(|worst| worst / plan.factor)
            .filter(|rate| *rate >= plan.lowest)?,
    };
    Some(to_three_digits(next).min(plan.spec.max_rate))
        .filter(|next| tried.iter().all(|it| it.0 != *next))
}

#[cfg(test)]
mod tests {
    use faultgauge_record::{LadderSpec, Span, Stat};

    use faultgauge_reports::Edge;

    use super::*;

    fn plan() -> LadderPlan {
        LadderPlan {
            spec: LadderSpec {
                load: 0,
                stat: Stat::P99,
                max_latency_seconds: 1.0,
                max_error_share: 0.0,
                min_rate: None,
                max_rate: 10_000.0,
                threads: 1,
            },
            from: 1000.0,
            lowest: 200.0,
            factor: 2.0,
            precision: 0.1,
            hold: Span::default(),
            is_healthy: true,
        }
    }

    /// The rungs, and how it ended.
    fn climb(plan: &LadderPlan, mut holds: impl FnMut(f64) -> bool) -> (Vec<(f64, bool)>, Next) {
        let mut tried = Vec::new();
        loop {
            match next(plan, &tried) {
                Next::Rate(rate) => tried.push((rate, holds(rate))),
                end => return (tried, end),
            }
        }
    }

    fn climbed(holds: impl FnMut(f64) -> bool) -> Vec<f64> {
        climb(&plan(), holds).0.into_iter().map(|it| it.0).collect()
    }

    #[test]
    fn it_climbs_closes_in_and_returns_to_its_result() {
        let rates = [1000.0, 2000.0, 4000.0, 4000.0, 2830.0, 3360.0, 3080.0];
        let returns = [2830.0, 3110.0].repeat(CONFIRMING / 2);
        assert_eq!(
            climbed(|rate| rate <= 3000.0),
            [&rates[..], &returns].concat()
        );
    }

    #[test]
    fn one_stray_failure_does_not_end_the_climb() {
        let mut tries = 0;
        let rates = climbed(|_| {
            tries += 1;
            tries != 2
        });
        assert_eq!(rates, [1000.0, 2000.0, 2000.0, 4000.0, 8000.0, 10_000.0]);
    }

    #[test]
    fn it_descends_as_far_as_the_sample_allows() {
        assert_eq!(climbed(|_| false), [1000.0, 1000.0, 500.0, 250.0]);
        assert_eq!(
            climbed(|rate| rate < 520.0)[2..6],
            [500.0, 707.0, 595.0, 545.0]
        );
    }

    #[test]
    fn a_limit_that_keeps_moving_is_not_confirmed() {
        for change in [1.012, 0.988] {
            let mut limit = 2500.0;
            let (_, end) = climb(&plan(), |rate| {
                limit *= change;
                rate < limit
            });
            let (rungs, steady) = (CONFIRMING, false);
            assert_eq!(end, Next::Confirmed { rungs, steady });
        }
    }

    /// The rates are those of a ladder on Fluss, in thousands.
    #[test]
    fn a_limit_that_wanders_is_steady_and_one_that_rises_as_fast_is_not() {
        let mut rates = [
            185, 176, 168, 152, 160, 152, 160, 168, 185, 176, 168, 176, 185, 204, 194, 185, 168,
            152, 138, 125, 131, 138, 152, 168,
        ];
        let steady = |rates: [u8; CONFIRMING]| is_steady(&rates.map(|it| (it.into(), true)), 0.05);
        assert!(steady(rates));
        rates.reverse();
        assert!(!steady(rates));
    }

    #[test]
    fn a_cluster_that_warms_up_beyond_the_top_holds_the_top() {
        let mut tries = 0;
        let (tried, end) = climb(&plan(), |rate| {
            tries += 1;
            rate < 3000.0 || tries > 8
        });
        assert_eq!(
            end,
            Next::Confirmed {
                rungs: 2,
                steady: true
            }
        );
        assert!(tried.ends_with(&[(10_000.0, true); 2]));
    }

    /// Its limit begins at 40% of 5,000/s, and closes half of the gap in each ten rungs.
    #[test]
    fn a_cluster_that_warms_up_gives_the_same_result_first_and_second() {
        let plan = LadderPlan {
            precision: 0.05,
            ..plan()
        };
        let (mut steady, mut agreeing, mut searches_agreeing) = (0, 0, 0);
        for seed in 0..200 {
            let (mut random, mut gap) = (fastrand::Rng::with_seed(seed), 0.6);
            let mut holds = |rate: f64| {
                gap *= 0.5_f64.powf(0.1);
                rate < 5000.0 * (1.0 - gap) * (0.9 + 0.2 * random.f64())
            };
            let ladders = [(); 2].map(|()| climb(&plan, &mut holds));
            let is_steady = |it: &&(_, Next)| matches!(it.1, Next::Confirmed { steady: true, .. });
            steady += ladders.iter().filter(is_steady).count();
            let agree = |[a, b]: [Edge; 2]| {
                a.interval[0] <= b.interval[1] && b.interval[0] <= a.interval[1]
            };
            let tried = ladders.each_ref().map(|it| &it.0[..]);
            agreeing += usize::from(agree(
                tried.map(|it| Edge::of(&it[it.len() - CONFIRMING..])),
            ));
            let searched = |it: &[(f64, bool)]| (0..).find(|n| search(&plan, &it[..*n]).is_none());
            let best = tried.map(|it| {
                it[..searched(it).unwrap()]
                    .iter()
                    .filter(|it| it.1)
                    .map(|it| it.0)
                    .fold(0.0, f64::max)
            });
            searches_agreeing += usize::from(best[0] > 0.8 * best[1]);
        }
        assert!(steady >= 390 && agreeing >= 198, "{steady} {agreeing}");
        assert!(searches_agreeing < 20, "{searches_agreeing}");
    }
}
