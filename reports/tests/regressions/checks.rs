//! What a comparison says of checks, and of runs that cannot be used or compared.

use faultgauge_reports::compare::{CheckStatus, CompareError, Options, compare};
use faultgauge_reports::{Summary, Verdict};

use crate::runs::*;

#[test]
fn a_check_is_judged_by_how_often_each_side_fails() {
    use CheckStatus::*;
    for (before, after, change, verdict) in [
        (0, 0, Passing, Verdict::Pass),
        (7, 0, Fixed, Verdict::Pass),
        (5, 0, Fixed, Verdict::Pass),
        (2, 0, PossiblyFixed, Verdict::Pass),
        (7, 7, StillFailing, Verdict::Pass),
        (7, 1, StillFailing, Verdict::Pass),
        (2, 4, StillFailing, Verdict::Pass),
        (0, 1, PossiblyFailing, Verdict::Inconclusive),
        (0, 4, PossiblyFailing, Verdict::Inconclusive),
        (0, 5, NewlyFailing, Verdict::Fail),
        (1, 7, FailingMoreOften, Verdict::Fail),
    ] {
        let (mut baseline, mut candidate) = sides(7);
        baseline[..before]
            .iter_mut()
            .chain(&mut candidate[..after])
            .for_each(fail);
        let comparison = compared(&baseline, &candidate);
        let found = (comparison.checks[0].status, comparison.verdict);
        assert_eq!(found, (change, verdict), "{before} failures, then {after}");
    }
}

#[test]
fn a_check_that_always_fails_needs_few_runs() {
    let (baseline, mut candidate) = sides(2);
    candidate.iter_mut().for_each(fail);
    assert_eq!(compared(&baseline, &candidate).verdict, Verdict::Fail);
}

#[test]
fn removing_a_check_or_missing_its_fault_is_not_a_fix() {
    for spoil in [leave_unconfirmed, |run: &mut Summary| run.checks.clear()] {
        let (mut baseline, mut candidate) = sides(7);
        baseline.iter_mut().for_each(fail);
        candidate.iter_mut().for_each(spoil);
        let comparison = compared(&baseline, &candidate);
        assert_eq!(comparison.checks[0].status, CheckStatus::Unjudged);
        assert_eq!(comparison.verdict, Verdict::Inconclusive);
    }
}

#[test]
fn a_failure_counts_in_a_run_whose_numbers_do_not() {
    let (baseline, mut candidate) = sides(7);
    candidate.iter_mut().for_each(fail);
    candidate.iter_mut().for_each(leave_unconfirmed);
    let comparison = compared(&baseline, &candidate);
    assert_eq!(comparison.checks[0].status, CheckStatus::NewlyFailing);
    assert!(
        comparison
            .metrics
            .iter()
            .all(|m| m.candidate.median.is_none())
    );
}

#[test]
fn runs_set_aside_are_listed_and_the_candidate_may_not_lose_more() {
    let (mut spoiled, whole) = sides(9);
    leave_unconfirmed(&mut spoiled[1]);
    spoiled[4].verdict = Verdict::Error;
    let comparison = compared(&spoiled, &whole);
    assert_eq!(comparison.verdict, Verdict::Pass);
    assert_eq!(comparison.metrics[0].baseline.values.len(), 7);
    assert_eq!(
        Vec::from_iter(comparison.baseline.set_aside.iter().map(|s| s.run)),
        [2, 5]
    );
    assert!(
        comparison
            .text()
            .contains("run 2 (seed 2) was set aside: step crash left no")
    );
    assert_eq!(compared(&whole, &spoiled).verdict, Verdict::Inconclusive);
}

#[test]
fn other_scenarios_and_machines_are_refused_or_warned_of() {
    let lenient = Options {
        allow_mismatch: true,
        ..Options::default()
    };
    let (baseline, mut candidate) = sides(7);
    candidate[3].machine.cores = 64;
    let refusal = compare(&baseline, &candidate, Options::default());
    assert!(matches!(refusal, Err(CompareError::Machines(_))));
    candidate[3].scenario = "shop/other".into();
    let refusal = compare(&baseline, &candidate, Options::default());
    assert!(matches!(refusal, Err(CompareError::Scenarios(_))));
    assert_eq!(
        compare(&baseline, &candidate, lenient)
            .unwrap()
            .warnings
            .len(),
        2
    );
    assert_eq!(
        compare(&[], &candidate, lenient),
        Err(CompareError::NoRuns("baseline"))
    );
    let refusal = compare(&baseline, &sides(101).1, lenient);
    assert_eq!(refusal, Err(CompareError::TooManyRuns("candidate", 101)));
}

#[test]
fn doubtful_conditions_are_warned_of() {
    let (baseline, mut candidate) = sides(7);
    assert_eq!(compared(&baseline, &candidate).warnings, [""; 0]);
    assert_eq!(
        compared(&baseline, &baseline).warnings,
        ["some runs are on both sides"]
    );
    candidate[2].system.sha256 = "b".repeat(64);
    for run in &mut candidate {
        run.started_unix_micros += 10_000;
        run.duration_seconds = 30.0;
        run.checks[0].expected = "at most 60 s".into();
    }
    let warnings = compared(&baseline, &candidate).warnings.join("\n");
    for words in [
        "mixes runs",
        "one after the other",
        "lasts 20 s",
        "at most 60 s",
    ] {
        assert!(warnings.contains(words), "{words} in {warnings}");
    }
}
