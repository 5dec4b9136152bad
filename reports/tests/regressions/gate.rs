//! The gate, on made-up runs: what it decides, when it stops, and how often it errs.

use std::collections::BTreeMap;

use fastrand::Rng;
use faultgauge_reports::compare::{CheckStatus, MetricStatus, Size};
use faultgauge_reports::suite::{Attempt, Baseline, Cell, Purpose, Row, Status};
use faultgauge_reports::{Summary, Verdict};

use crate::runs::*;
use crate::simulation::shake;

/// Plays a gate until it is done, or until it has had the time for so many runs. `bend` gets each
/// run, with whether it is the candidate's and how many that side has had before.
fn play(
    most_runs: usize,
    tolerances: &[(&str, f64)],
    mut bend: impl FnMut(&mut Summary, bool, usize),
) -> Row {
    let mut own = BTreeMap::from_iter(
        tolerances
            .iter()
            .map(|(name, share)| (name.to_string(), *share)),
    );
    let mut cell = Cell {
        runs: 100,
        baseline: Some(Baseline {
            tolerance: own.remove(""),
            gate: Some(own),
        }),
        ..Cell::default()
    };
    while let Some(purpose) = cell
        .next_in_gate()
        .filter(|_| cell.attempts.len() < most_runs)
    {
        let mut summary = run(cell.attempts.len());
        let before = cell
            .attempts
            .iter()
            .filter(|it| it.purpose == purpose)
            .count();
        bend(&mut summary, purpose == Purpose::Candidate, before);
        cell.attempts.push(Attempt {
            purpose,
            folder: String::new(),
            seed: 0,
            elapsed_seconds: 0.0,
            summary: Some(summary),
            error: None,
            first_server_error: None,
        });
    }
    Row::new(&cell)
}

fn candidate(mut bend: impl FnMut(&mut Summary, usize)) -> Row {
    play(60, &[], |run, is_candidate, before| {
        if is_candidate {
            bend(run, before)
        }
    })
}

fn ending(row: &Row) -> (Status, usize) {
    (row.status, row.attempts.len())
}

#[test]
fn it_stops_as_soon_as_it_has_an_answer() {
    let same = candidate(|_, _| {});
    assert_eq!(ending(&same), (Status::Passed, 12));
    let sides = Vec::from_iter(same.attempts.iter().map(|it| &it.purpose.name()[..1]));
    assert_eq!(sides.concat(), "bccbbccbbccb");

    let slower = candidate(|run, _| latency(run).p50 *= 1.3);
    assert_eq!(ending(&slower), (Status::Slower, 16));
    assert_eq!(slower.reason, "Worse: p50 latency of writes.");
    assert_eq!(
        ending(&candidate(|run, _| run.loads[0].ok = 1500)),
        (Status::Slower, 16)
    );
    assert_eq!(
        ending(&candidate(|run, _| count(run, "isr_shrinks", 1.0))),
        (Status::Slower, 16)
    );
    assert_eq!(ending(&candidate(|run, _| fail(run))), (Status::Broke, 8));
    assert_eq!(
        ending(&candidate(|run, _| latency(run).p50 *= 0.5)),
        (Status::Passed, 12)
    );
}

#[test]
fn each_metric_has_its_own_tolerance() {
    let status = |tolerances: &[(&str, f64)]| {
        play(60, tolerances, |run, is_candidate, _| {
            latency(run).p99 *= if is_candidate { 1.3 } else { 1.0 }
        })
        .status
    };
    assert_eq!(status(&[]), Status::Passed);
    assert_eq!(status(&[("", 0.1)]), Status::Slower);
    assert_eq!(
        status(&[("", 0.1), ("latency_p99_seconds", 0.4)]),
        Status::Passed
    );
}

#[test]
fn a_spoiled_run_is_replaced_but_a_build_that_spoils_many_does_not_pass() {
    let once = candidate(|run, before| {
        if before == 2 {
            leave_unconfirmed(run)
        }
    });
    assert_eq!(ending(&once), (Status::Passed, 13));
    assert_eq!(once.comparison.unwrap().candidate.set_aside.len(), 1);

    let often = candidate(|run, before| {
        if before % 2 == 0 {
            leave_unconfirmed(run)
        }
    });
    assert_eq!(ending(&often), (Status::Inconclusive, 60));
    assert!(
        often.reason.contains("the change may be why"),
        "{}",
        often.reason
    );

    let stillborn = candidate(|run, _| run.verdict = Verdict::Error);
    assert_eq!(ending(&stillborn), (Status::Error, 4));
    assert!(
        stillborn
            .reason
            .starts_with("3 runs of the candidate in a row")
    );
}

#[test]
fn rare_harm_keeps_it_from_passing() {
    let failed = candidate(|run, before| {
        if before == 1 {
            fail(run)
        }
    });
    assert_eq!(
        failed.comparison.unwrap().checks[0].status,
        CheckStatus::PossiblyFailing
    );
    let never = candidate(|run, before| {
        if before == 1 {
            never_recover(run)
        }
    });
    let slow =
        candidate(|run, before| latency(run).p50 *= if before % 4 == 1 { 10.0 } else { 1.0 });
    assert_eq!(
        [failed.verdict, never.verdict, slow.verdict],
        [Verdict::Inconclusive; 3]
    );
    // One slow run is the machine's.
    let once = candidate(|run, before| latency(run).p50 *= if before == 1 { 10.0 } else { 1.0 });
    assert_eq!(ending(&once), (Status::Passed, 20));
}

#[test]
fn a_check_that_fails_on_both_sides_passes_unless_it_fails_more() {
    let failing = |baseline_every: usize| {
        play(60, &[], |run, is_candidate, before| {
            if is_candidate || before % baseline_every == 0 {
                fail(run)
            }
        })
    };
    assert_eq!(ending(&failing(1)), (Status::StillFailing, 12));
    assert_eq!(failing(5).status, Status::Broke);
}

#[test]
fn when_the_time_is_up_it_says_what_it_could_have_seen() {
    let noisy = |runs: usize, loss: f64| {
        play(runs, &[], |run, is_candidate, before| {
            latency(run).p50 = 0.01
                * if is_candidate {
                    [0.8, 1.0, 1.25][before % 3] * (1.0 + loss)
                } else {
                    1.0
                };
        })
    };
    let row = noisy(18, 0.0);
    assert_eq!(row.verdict, Verdict::Inconclusive);
    assert!(
        row.reason
            .ends_with("could have seen: 25% in p50 latency of writes."),
        "{}",
        row.reason
    );
    let comparison = row.comparison.unwrap();
    let open = comparison
        .metrics
        .iter()
        .find(|it| it.status == MetricStatus::Inconclusive)
        .unwrap();
    assert_eq!(
        open.note.as_deref(),
        Some("only a loss of more than 25% is ruled out")
    );
    // The figure is right: a loss of just that size is seen, and a smaller one is not.
    let Some(Size::Share(size)) = open.could_see else {
        panic!()
    };
    assert_eq!(
        [1.01, 0.9].map(|share| noisy(18, size * share).status),
        [Status::Slower, Status::Inconclusive]
    );
    assert!(
        noisy(7, 0.0)
            .reason
            .contains("With 3 pairs of sound runs it could have seen no change")
    );
}

/// The percentages of gates that pass and that fail, and their mean number of pairs. Seven metrics
/// have a tolerance of 15%, and one of them has this loss.
fn rates(trials: u32, most_pairs: usize, noise: f64, spikes: f64, loss: f64) -> [f64; 3] {
    let (mut random, mut sums) = (Rng::with_seed(1), [0.0; 3]);
    for _ in 0..trials {
        let row = play(2 * most_pairs, &[("", 0.15)], |run, is_candidate, _| {
            shake(run, noise, &mut random);
            latency(run).p50 *= if random.f64() < spikes { 3.0 } else { 1.0 };
            latency(run).p50 *= if is_candidate { 1.0 + loss } else { 1.0 };
        });
        let share = |verdict| 100.0 * f64::from(row.verdict == verdict);
        let each = [
            share(Verdict::Pass),
            share(Verdict::Fail),
            row.attempts.len() as f64 / 2.0,
        ];
        sums = [0, 1, 2].map(|place| sums[place] + each[place] / f64::from(trials));
    }
    sums
}

#[test]
fn it_keeps_its_error_rates_although_it_looks_after_each_pair() {
    let [_, false_alarms, _] = rates(150, 20, 0.3, 0.05, 0.0);
    let [false_passes, ..] = rates(150, 20, 0.03, 0.0, 0.151);
    assert!(
        false_alarms <= 5.0 && false_passes <= 5.0,
        "{false_alarms} {false_passes}"
    );
    assert!(rates(50, 20, 0.04, 0.0, 0.0)[0] >= 95.0);
    assert!(rates(50, 20, 0.04, 0.0, 0.3)[1] >= 95.0);
}

/// The figures of the manual.
mod soak {
    #[test]
    #[ignore = "takes minutes"]
    fn figures_of_the_gate() {
        for (noise, spikes) in [
            (0.02, 0.0),
            (0.05, 0.0),
            (0.05, 0.05),
            (0.1, 0.0),
            (0.3, 0.0),
        ] {
            let [equal, at_limit, worse] =
                [0.0, 0.151, 0.3].map(|loss| super::rates(1000, 20, noise, spikes, loss));
            println!(
                "noise {noise}, spikes {spikes}: equal {equal:.1?}, at the limit {at_limit:.1?}, 30% worse {worse:.1?}"
            );
            assert!(equal[1] <= 5.0 && at_limit[0] <= 5.0);
        }
    }
}
