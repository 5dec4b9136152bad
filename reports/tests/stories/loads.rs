//! Latency, errors and throughput, and what the harness's own lag does to them.

use faultgauge_record::Measure::{Errors, Latency, Throughput};
use faultgauge_record::{APPLIED_TWICE, Entry, Stat};
use faultgauge_reports::Analysis;
use faultgauge_reports::Verdict::{Fail, Inconclusive, Pass};

use crate::story::*;

#[test]
fn operations_belong_to_a_window_by_planned_time_and_failures_are_timed() {
    let mut story = Story::lasting(20.0);
    story.fault("pause", 5.0, 7.0);
    story.load(|t| {
        if (5.0..7.0).contains(&t) {
            TIMED_OUT
        } else {
            OK
        }
    });
    assert_eq!(story.ask(Errors, Stat::Share, "..", 0.1).verdict, Pass);
    assert_eq!(
        story
            .ask(Errors, Stat::Total, "pause.on..pause.end", 19.0)
            .verdict,
        Fail
    );
    assert_eq!(
        story.ask(Errors, Stat::Total, "pause.end..", 0.0).verdict,
        Pass
    );
    assert_eq!(story.ask(Latency, Stat::P99, "..", 1.0).value, Some(2.0));
    assert_eq!(
        story.ask(Latency, Stat::Max, "pause.end..", 0.01).verdict,
        Pass
    );
    story.check(Throughput, Stat::Rate, "..", 99.0).min = Some(9.0);
    story.check(Throughput, Stat::Rate, "..", 99.0).min = Some(9.1);
    let summary = story.summary();
    assert_eq!(
        [summary.checks[0].verdict, summary.checks[1].verdict],
        [Pass, Fail]
    );
    assert_eq!((summary.loads[0].ok, summary.loads[0].unknown), (180, 20));
    let latency = &story.analysis().snapshot().loads[0].latency;
    assert_eq!(
        [2, 3, 9, 10].map(|i| latency.cumulative[i]),
        [0, 180, 180, 200]
    );
}

#[test]
fn a_window_that_is_empty_or_incomplete_cannot_pass() {
    let mut story = Story::lasting(20.0);
    story.load(down(1.0, 2.0)).idle(10.0, 15.0);
    for over in [
        "10s..15s",
        "25s..",
        "never.end..",
        "5s..never.end",
        "5s..25s",
        "6s..5s",
    ] {
        assert_eq!(
            story.ask(Errors, Stat::Total, over, 0.0).verdict,
            Inconclusive,
            "{over}"
        );
    }
    assert_eq!(
        story.ask(Errors, Stat::Total, "..never.end", 0.0).verdict,
        Fail
    );
}

#[test]
fn lag_voids_a_latency_check_only_when_it_exceeds_the_margin() {
    let mut story = Story::lasting(20.0);
    story.load(|_| Fate {
        latency: 0.3,
        lag: 0.1,
        ..OK
    });
    let verdicts = [0.15, 0.25, 0.35].map(|max| story.ask(Latency, Stat::P50, "..", max).verdict);
    assert_eq!(verdicts, [Fail, Inconclusive, Pass]);
}

#[test]
fn errors_of_a_starved_harness_are_not_held_against_the_server() {
    let mut story = Story::lasting(20.0);
    story.load(|t| {
        if t < 1.0 {
            Fate {
                lag: 1.9,
                ..TIMED_OUT
            }
        } else {
            down(5.0, 5.5)(t)
        }
    });
    let verdicts = [4.0, 5.0, 15.0].map(|max| story.ask(Errors, Stat::Total, "..", max).verdict);
    assert_eq!(verdicts, [Fail, Inconclusive, Pass]);
    assert_says(
        &faultgauge_reports::html(&story.analysis()),
        "the harness was the limit",
    );
}

#[test]
fn a_flood_of_error_names_is_bounded_and_hides_no_double_write() {
    let mut story = Story::lasting(20.0);
    story.load(|t| {
        if t < 19.0 {
            REFUSED
        } else {
            Fate {
                error: Some(APPLIED_TWICE),
                ..OK
            }
        }
    });
    let mut analysis = Analysis::new(story.header.clone());
    for (number, mut entry) in story.entries().into_iter().enumerate() {
        if let Entry::Operations(batch) = &mut entry
            && batch.errors[0].name != APPLIED_TWICE
        {
            batch.errors[0].name = format!("Error{number}");
        }
        analysis.push(&entry);
    }
    let errors = analysis.summary().loads.remove(0).errors;
    assert_eq!(
        (errors.len(), errors.values().sum(), errors[APPLIED_TWICE]),
        (26, 200, 10)
    );
}
