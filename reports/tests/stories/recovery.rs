//! How long a client took to recover, and who is at fault.

use faultgauge_record::{Event, Measure, Stat};
use faultgauge_reports::RecoveryState::{Never, Recovered, Unaffected, Unobserved};
use faultgauge_reports::Verdict::{Error, Fail, Inconclusive, Pass};
use faultgauge_reports::{Recovery, Verdict};

use crate::story::*;

/// 30 s, with a fault from 5 s to 10 s.
fn kill(fate: impl Fn(f64) -> Fate) -> Story {
    let mut story = Story::lasting(30.0);
    story.fault("kill", 5.0, 10.0).load(fate);
    story
}

fn first(story: &Story) -> Recovery {
    story.summary().recoveries.remove(0)
}

fn within(story: &mut Story, over: &str, limit: f64) -> Verdict {
    story.ask(Measure::Recovery, Stat::Max, over, limit).verdict
}

#[test]
fn recovery_counts_to_the_first_completion_from_injection_and_from_healing() {
    let mut story = kill(down(5.0, 12.0));
    let recovery = first(&story);
    assert_eq!(recovery.state, Recovered);
    assert_eq!(recovery.from_injection_seconds, Some(7.01));
    assert_eq!(recovery.from_healing_seconds, Some(2.01));
    assert_eq!(recovery.end_seconds, 12.01);
    assert_eq!(within(&mut story, "..", 2.01), Pass);
    assert_eq!(within(&mut story, "..", 2.0), Fail);
    assert_eq!(within(&mut story, "kill.start..", 7.0), Fail);
}

#[test]
fn success_before_the_fault_bites_and_before_a_relapse_does_not_count() {
    let story = kill(|t| {
        if t < 15.0 {
            down(9.0, 11.0)(t)
        } else {
            down(20.0, 21.0)(t)
        }
    });
    assert_eq!(first(&story).from_injection_seconds, Some(16.01));
}

#[test]
fn the_worst_bucket_speaks_for_the_load() {
    let mut story = kill(|_| OK);
    story
        .stream(0, 1, down(5.0, 8.0))
        .stream(0, 2, down(5.0, 6.0));
    let recovery = first(&story);
    assert_eq!(recovery.stream.as_deref(), Some("put, bucket 1"));
    assert_eq!(recovery.from_healing_seconds, Some(0.0));
}

#[test]
fn a_stall_within_the_time_out_is_an_outage_and_a_late_success_is_bad() {
    let stall = |end: f64| {
        move |t: f64| match (6.0..end).contains(&t) {
            true => Fate {
                latency: end - t,
                ..OK
            },
            false => OK,
        }
    };
    let recovery = first(&kill(stall(7.5)));
    assert_eq!(
        (recovery.state, recovery.from_injection_seconds),
        (Unaffected, Some(0.0))
    );
    assert_eq!(recovery.outage_seconds, Some(1.59));
    assert_eq!(first(&kill(stall(9.0))).from_injection_seconds, Some(4.0));
}

#[test]
fn never_fails_a_check_only_once_it_has_outlasted_the_limit() {
    let mut story = kill(down(5.0, 99.0));
    let recovery = first(&story);
    assert_eq!(
        (recovery.state, recovery.not_within_seconds),
        (Never, Some(25.0))
    );
    assert_eq!(recovery.from_injection_seconds, None);
    assert_eq!(within(&mut story, "..", 19.0), Fail);
    assert_eq!(within(&mut story, "..", 21.0), Inconclusive);
    assert_eq!(
        story.analysis().snapshot().loads[0].failing_for,
        Some(25_000_000)
    );
}

#[test]
fn a_short_run_of_successes_is_no_recovery_but_still_shows_that_it_was_slow() {
    let mut story = kill(down(5.0, 28.0));
    assert_eq!(first(&story).state, Unobserved);
    assert_eq!(within(&mut story, "..", 10.0), Fail);
    assert_eq!(within(&mut story, "..", 60.0), Inconclusive);
}

#[test]
fn a_bucket_with_too_few_operations_is_unobserved_and_not_zero() {
    let mut story = kill(|_| OK);
    assert_eq!(within(&mut story, "..", 1.0), Pass);
    story.operation(0, 1, 6.0, OK);
    assert_eq!(first(&story).from_injection_seconds, None);
    assert_eq!(within(&mut story, "..", 1.0), Inconclusive);
}

#[test]
fn overlapping_faults_are_one_episode_and_skipped_ones_are_none() {
    let mut story = kill(down(5.0, 14.0));
    story.fault("pause", 8.0, 13.0).fault("control", 20.0, 21.0);
    story.header.steps[2].skip = true;
    let recoveries = story.summary().recoveries;
    assert_eq!(recoveries.len(), 1);
    assert_eq!(recoveries[0].steps, ["kill", "pause"]);
    assert_eq!(recoveries[0].from_healing_seconds, Some(1.01));
}

#[test]
fn a_fault_that_is_never_healed_is_checked_from_its_injection() {
    let mut story = Story::lasting(30.0);
    story.fault("kill", 5.0, 99.0).load(down(5.0, 12.0));
    assert_eq!(first(&story).from_healing_seconds, None);
    assert_eq!(within(&mut story, "..", 7.0), Fail);
    assert_eq!(within(&mut story, "..", 8.0), Pass);
}

#[test]
fn what_the_next_fault_catches_in_flight_is_not_a_relapse() {
    let hangs_from = |from: f64| {
        let mut story = kill(move |t| {
            if (from..22.0).contains(&t) {
                TIMED_OUT
            } else {
                down(5.0, 8.0)(t)
            }
        });
        story.fault("pause", 20.0, 22.0);
        story
    };
    assert_eq!(first(&hangs_from(19.9)).from_injection_seconds, Some(3.01));
    assert_eq!(within(&mut hangs_from(19.9), "kill.start..", 4.0), Pass);
    assert_eq!(first(&hangs_from(18.5)).state, Unobserved);
    assert_eq!(first(&hangs_from(15.0)).state, Never);
}

#[test]
fn a_window_that_opens_on_a_failing_stream_waits_for_its_first_success() {
    let mut story = kill(|t| match t {
        ..5.0 => OK,
        ..10.0 => REFUSED,
        ..11.5 => Fate {
            latency: 11.5 - t,
            ..OK
        },
        _ => OK,
    });
    assert_eq!(
        story
            .ask(Measure::Recovery, Stat::Max, "kill.end..", 1.0)
            .value,
        Some(1.5)
    );
}

#[test]
fn a_stuck_client_is_blamed_when_a_fresh_one_works() {
    let mut story = kill(down(5.0, 99.0));
    story
        .control(6.0, true)
        .control(7.0, false)
        .control(9.1, true)
        .control(10.1, true);
    story.check(Measure::Recovery, Stat::Max, "kill.start..", 10.0);
    let summary = story.summary();
    assert_eq!(summary.recoveries[0].fresh_seconds, Some(4.1));
    assert_says(
        &summary.reason,
        "never recovered (not within 25 s), although a fresh one worked after 4.1 s",
    );
    assert!(summary.recovery_failed());
}

#[test]
fn the_cluster_is_blamed_when_a_fresh_client_fails_too() {
    let mut story = kill(down(5.0, 99.0));
    story.control(6.0, true).control(29.0, false);
    assert_eq!(first(&story).fresh_seconds, None);
    assert_says(&first(&story).finding, "the cluster was down");
}

#[test]
fn idle_time_counts_against_nobody() {
    let mut story = kill(down(5.0, 17.0));
    story.idle(4.0, 15.0).control(15.5, true);
    let recovery = first(&story);
    assert_eq!(recovery.from_injection_seconds, Some(2.01));
    assert_eq!(recovery.fresh_seconds, Some(0.5));
    assert_eq!(recovery.outage_seconds, Some(2.01));
    assert_says(&recovery.finding, "leave out 10 s in which it was idle");
}

#[test]
fn a_dead_probe_is_an_error_and_no_finding() {
    let mut story = kill(down(5.0, 99.0));
    story.check(Measure::Recovery, Stat::Max, "..", 1.0);
    story.at(
        8.0,
        Event::ClientFailed {
            client: "native".into(),
            reason: "it hung".into(),
            log_tail: vec![],
        },
    );
    let summary = story.summary();
    assert_eq!(
        (summary.verdict, summary.checks[0].verdict),
        (Error, Inconclusive)
    );
    assert_eq!(summary.recoveries[0].state, Unobserved);
    assert!(!summary.recovery_failed());
}

#[test]
fn a_relapse_that_the_harness_caused_fails_nothing() {
    let starved = Fate {
        lag: 2.0,
        ..TIMED_OUT
    };
    let mut story = kill(|t| {
        if t == 20.0 {
            starved
        } else {
            down(5.0, 11.0)(t)
        }
    });
    assert_eq!(within(&mut story, "..", 5.0), Inconclusive);
    let mut story = kill(|t| {
        if t == 12.0 {
            starved
        } else {
            down(5.0, 22.0)(t)
        }
    });
    assert_eq!(within(&mut story, "..", 5.0), Fail);
}

#[test]
fn a_fault_is_not_blamed_in_silence_for_failures_that_began_before_it() {
    assert_says(
        &first(&kill(down(1.0, 12.0))).finding,
        "already failing before the fault",
    );
    assert!(!first(&kill(down(5.0, 12.0))).finding.contains("already"));
}
