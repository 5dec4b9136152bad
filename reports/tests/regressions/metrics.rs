//! What a comparison says of metrics.

use std::borrow::Borrow;

use faultgauge_reports::compare::MetricStatus::{self, *};
use faultgauge_reports::compare::{Comparison, Options, compare};
use faultgauge_reports::{MetricKind, RecoveryState, Summary, Verdict};

use crate::runs::*;

fn verdict(comparison: &Comparison, kind: impl Borrow<MetricKind>) -> MetricStatus {
    let mut metrics = comparison.metrics.iter();
    metrics
        .find(|metric| metric.metric.kind == *kind.borrow())
        .unwrap()
        .status
}

#[test]
fn like_sides_pass() {
    let (baseline, candidate) = sides(7);
    let comparison = compared(&baseline, &candidate);
    assert_eq!(comparison.verdict, Verdict::Pass);
    assert_eq!(comparison.metrics.len(), 6);
    assert!(
        comparison
            .metrics
            .iter()
            .all(|m| m.status == NoSignificantChange)
    );
}

#[test]
fn each_metric_can_get_worse_and_better() {
    type Harm = fn(&mut Summary);
    let harms: [(MetricKind, Harm); 8] = [
        (MetricKind::Recovery, |run| *recovery(run) += 6.0),
        (MetricKind::Recovery, never_recover),
        (MetricKind::named("isr_shrinks").unwrap(), |run| {
            count(run, "isr_shrinks", 1.0)
        }),
        (MetricKind::named("metadata_writes").unwrap(), |run| {
            count(run, "metadata_writes", 110.0)
        }),
        (
            MetricKind::named("control_queue_time_seconds").unwrap(),
            |run| count(run, "control_queue_time", 0.5),
        ),
        (MetricKind::LatencyP50, |run| latency(run).p50 *= 1.1),
        (MetricKind::LatencyP99, |run| latency(run).p99 *= 1.1),
        (MetricKind::Throughput, |run| run.loads[0].late = 200),
    ];
    for (kind, harm) in harms {
        let (mut good, mut bad) = sides(7);
        (good.iter_mut().chain(&mut bad)).for_each(|run| count(run, "control_queue_time", 0.0));
        bad.iter_mut().for_each(harm);
        let (worse, better) = (compared(&good, &bad), compared(&bad, &good));
        assert_eq!(
            (verdict(&worse, &kind), worse.verdict),
            (Regression, Verdict::Fail),
            "{kind:?}"
        );
        assert_eq!(
            (verdict(&better, &kind), better.verdict),
            (Improvement, Verdict::Pass),
            "{kind:?}"
        );
    }
}

#[test]
fn changes_under_a_floor_are_negligible() {
    let (mut baseline, mut candidate) = sides(7);
    baseline.iter_mut().for_each(|run| latency(run).p50 = 20e-6);
    for run in &mut candidate {
        latency(run).p50 = 60e-6;
        count(run, "metadata_writes", 101.0);
    }
    let comparison = compared(&baseline, &candidate);
    assert_eq!(verdict(&comparison, MetricKind::LatencyP50), Negligible);
    assert_eq!(
        verdict(&comparison, MetricKind::named("metadata_writes").unwrap()),
        Negligible
    );
    assert_eq!(comparison.verdict, Verdict::Pass);
}

#[test]
fn a_long_fault_does_not_dilute_a_slower_recovery() {
    let (mut baseline, mut candidate) = sides(7);
    baseline.iter_mut().for_each(|run| *recovery(run) += 120.0);
    candidate.iter_mut().for_each(|run| *recovery(run) += 122.0);
    assert_eq!(compared(&baseline, &candidate).verdict, Verdict::Fail);
}

#[test]
fn harm_to_a_minority_of_runs_is_not_negligible() {
    let (baseline, mut candidate) = sides(25);
    candidate[..11]
        .iter_mut()
        .for_each(|run| count(run, "isr_shrinks", 4.0));
    assert_eq!(
        verdict(
            &compared(&baseline, &candidate),
            MetricKind::named("isr_shrinks").unwrap()
        ),
        Regression
    );
}

#[test]
fn one_new_never_is_not_a_pass() {
    let (mut baseline, mut candidate) = sides(7);
    never_recover(&mut candidate[2]);
    assert_eq!(
        compared(&baseline, &candidate).verdict,
        Verdict::Inconclusive
    );
    baseline
        .iter_mut()
        .chain(&mut candidate)
        .for_each(never_recover);
    assert_eq!(compared(&baseline, &candidate).verdict, Verdict::Pass);
}

#[test]
fn too_few_runs_are_inconclusive_and_say_how_many_are_needed() {
    for runs in 1..5 {
        let (baseline, mut candidate) = sides(runs);
        candidate.iter_mut().for_each(|run| *recovery(run) += 6.0);
        let comparison = compared(&baseline, &candidate);
        assert_eq!(
            (comparison.verdict, comparison.runs_needed),
            (Verdict::Inconclusive, 5)
        );
        assert!(
            comparison.reason.contains("each needs 5"),
            "{}",
            comparison.reason
        );
    }
}

#[test]
fn missing_is_neither_zero_nor_fine() {
    type Blind = fn(&mut Summary);
    let blinds: [(MetricKind, Blind); 3] = [
        (MetricKind::Recovery, |run| {
            run.recoveries[0].state = RecoveryState::Unobserved
        }),
        (MetricKind::named("metadata_writes").unwrap(), |run| {
            _ = run.signals.insert("metadata_writes".into(), None)
        }),
        (MetricKind::named("metadata_writes").unwrap(), stop_reading),
    ];
    for (kind, blind) in blinds {
        for blinded in [1, 7] {
            let (baseline, mut candidate) = sides(7);
            candidate[..blinded].iter_mut().for_each(blind);
            let comparison = compared(&baseline, &candidate);
            assert_eq!(verdict(&comparison, &kind), Inconclusive);
            assert!(
                comparison
                    .text()
                    .contains(&format!("not observed in {blinded} of 7 candidate"))
            );
        }
    }
}

#[test]
fn a_signal_that_no_run_observed_is_named() {
    let (mut baseline, mut candidate) = sides(7);
    baseline
        .iter_mut()
        .chain(&mut candidate)
        .for_each(stop_reading);
    let warnings = compared(&baseline, &candidate).warnings;
    assert_eq!(
        warnings,
        ["metadata_writes was not compared: readings stop"]
    );
}

fn stop_reading(run: &mut Summary) {
    run.incomplete_signals
        .insert("metadata_writes".into(), "readings stop".into());
}

#[test]
fn a_tolerance_passes_only_what_the_interval_proves() {
    let options = Options {
        tolerance: Some(0.05),
        ..Options::default()
    };
    for (factors, expected) in [
        ([1.0; 7], WithinTolerance),
        ([1.03; 7], WithinTolerance),
        ([0.7, 0.8, 0.9, 1.0, 1.1, 1.2, 1.3], Inconclusive),
        ([1.08; 7], Regression),
        ([0.5; 7], Improvement),
    ] {
        let (baseline, mut candidate) = sides(7);
        for (run, factor) in candidate.iter_mut().zip(factors) {
            latency(run).p99 *= factor;
            run.loads[0].ok = (2000.0 / factor) as u64;
        }
        let comparison = compare(&baseline, &candidate, options).unwrap();
        assert_eq!(
            verdict(&comparison, MetricKind::LatencyP99),
            expected,
            "{factors:?}"
        );
        assert_eq!(
            verdict(&comparison, MetricKind::Throughput),
            expected,
            "{factors:?}"
        );
        assert_eq!(comparison.verdict, expected.verdict());
    }
}

#[test]
fn a_fix_is_not_blamed_for_answering_more_slowly_than_the_bug_failed() {
    let (mut broken, fixed) = sides(7);
    for run in &mut broken {
        fail(run);
        (run.loads[0].ok, run.loads[0].failed) = (500, 1500);
        latency(run).p50 /= 10.0;
    }
    let comparison = compared(&broken, &fixed);
    assert_eq!(verdict(&comparison, MetricKind::LatencyP50), NotComparable);
    assert_eq!(comparison.verdict, Verdict::Pass);
    let strict = Options {
        tolerance: Some(0.05),
        ..Options::default()
    };
    assert_eq!(
        compare(&broken, &fixed, strict).unwrap().verdict,
        Verdict::Inconclusive
    );
    let comparison = compared(&fixed, &broken);
    assert_eq!(verdict(&comparison, MetricKind::LatencyP50), Inconclusive);
    assert_eq!(verdict(&comparison, MetricKind::Throughput), Regression);
}

#[test]
fn a_latency_that_is_only_the_time_out_proves_no_tolerance() {
    let options = Options {
        tolerance: Some(0.1),
        ..Options::default()
    };
    // Of 2,000 operations, so 20 reach the p99.
    let time_out = |run: &mut Summary, count: u64| {
        let load = &mut run.loads[0];
        (load.ok, load.unknown) = (2000 - count, count);
        load.errors.insert("timeout".into(), count);
        latency(run).p99 = if count < 20 { 1.9 } else { 2.0 };
    };
    for (before, after, expected) in [
        ([0; 7], [10; 7], WithinTolerance),
        ([0; 7], [0, 0, 0, 0, 0, 0, 60], WithinTolerance),
        ([0; 7], [0, 0, 0, 0, 60, 60, 60], Inconclusive),
        ([0; 7], [60; 7], Inconclusive),
        ([60; 7], [0; 7], WithinTolerance),
        ([60; 7], [60; 7], NotComparable),
    ] {
        let (mut baseline, mut candidate) = sides(7);
        let runs = baseline.iter_mut().chain(&mut candidate);
        for (run, count) in runs.zip(before.into_iter().chain(after)) {
            time_out(run, count);
        }
        let comparison = compare(&baseline, &candidate, options).unwrap();
        let status = |kind| verdict(&comparison, &kind);
        assert_eq!(status(MetricKind::LatencyP99), expected, "{after:?}");
        assert_eq!(status(MetricKind::LatencyP50), WithinTolerance);
        assert_eq!(comparison.verdict, expected.verdict());
        assert_eq!(
            comparison.text().contains("only a lower bound"),
            expected != WithinTolerance
        );
        assert_eq!(
            comparison.text().contains("each metric that is comparable"),
            expected == NotComparable
        );
    }
}

#[test]
fn fewer_errors_do_not_excuse_new_time_outs() {
    let options = Options {
        tolerance: Some(0.1),
        ..Options::default()
    };
    for (before, after, expected) in [
        ("refused", "refused", NotComparable),
        ("refused", "timeout", Inconclusive),
        ("timeout", "timeout", NotComparable),
    ] {
        let (mut baseline, mut candidate) = sides(7);
        for (runs, error, count) in [(&mut baseline, before, 600), (&mut candidate, after, 60)] {
            for run in runs {
                let load = &mut run.loads[0];
                (load.ok, load.unknown) = (2000 - count, count);
                load.errors.insert(error.into(), count);
                latency(run).p99 = 2.0;
            }
        }
        let comparison = compare(&baseline, &candidate, options).unwrap();
        let status = verdict(&comparison, MetricKind::LatencyP99);
        assert_eq!(status, expected, "{before}, then {after}");
    }
}

#[test]
fn a_benchmark_is_cut_off_only_by_the_time_outs_of_its_first_rate() {
    let options = Options {
        tolerance: Some(0.1),
        ..Options::default()
    };
    let climb = |run: &mut Summary, timeout_share: f64| {
        // The top of a ladder overloads the cluster on purpose.
        run.loads[0].errors.insert("timeout".into(), 500);
        let ladder = serde_json::json!({
            "step": "ladder", "load": "writes", "sustained_per_second": 100.0,
            "limit": "server", "finding": "",
            "rungs": [{
                "rate_per_second": 100.0, "holding": "held", "operations": 2000,
                "throughput_per_second": 100.0, "error_share": 0.03, "timeout_share": timeout_share,
                "latency_seconds": { "p50": 0.1, "p99": 2.0 }, "lag_seconds": 0.0,
                "server_cores": {}, "signals": {},
            }],
        });
        run.ladders.push(serde_json::from_value(ladder).unwrap());
    };
    for (timeout_share, expected) in [(0.0, WithinTolerance), (0.03, Inconclusive)] {
        let (mut baseline, mut candidate) = sides(7);
        baseline.iter_mut().for_each(|run| climb(run, 0.0));
        candidate
            .iter_mut()
            .for_each(|run| climb(run, timeout_share));
        let comparison = compare(&baseline, &candidate, options).unwrap();
        assert_eq!(verdict(&comparison, MetricKind::LatencyP99), expected);
    }
}
