//! Gauges, and the raw samples that pass through.

use faultgauge_record::{Combine, Measure, SignalKind, Stat};
use faultgauge_reports::Verdict::{Fail, Inconclusive, Pass};

use crate::story::*;

fn gauged(combine: Combine) -> Story {
    let mut story = Story::lasting(20.0);
    story
        .header
        .signals
        .push(series("g", SignalKind::Gauge, combine));
    story
}

fn bump(time: f64) -> Option<f64> {
    Some(if (5.0..10.0).contains(&time) {
        5.0
    } else {
        1.0
    })
}

#[test]
fn nodes_combine_as_the_signal_says() {
    for (combine, expected) in [
        (Combine::Sum, [10.0, 2.0, 4.0, 2.0]),
        (Combine::Max, [5.0, 1.0, 2.0, 1.0]),
    ] {
        let mut story = gauged(combine);
        story.readings("g", "a", bump).readings("g", "b", bump);
        let stats = [Stat::Max, Stat::Min, Stat::Mean, Stat::Last];
        let values = stats.map(|stat| {
            story
                .ask(Measure::Signal("g".into()), stat, "..", 9.0)
                .value
        });
        assert_eq!(values, expected.map(Some));
    }
}

#[test]
fn a_reading_from_before_the_window_does_not_count() {
    let mut story = gauged(Combine::Sum);
    story.readings("g", "a", bump).readings("g", "b", bump);
    assert_eq!(story.judge("g", Stat::Max, "9500ms..", 2.0), Pass);
    assert_eq!(story.judge("g", Stat::Max, "8500ms..", 2.0), Fail);
}

#[test]
fn a_gauge_that_is_mostly_in_gaps_can_fail_but_not_pass() {
    let mut story = gauged(Combine::Sum);
    story
        .readings("g", "a", bump)
        .readings("g", "b", |t| (t < 4.0).then_some(0.0));
    assert_eq!(story.judge("g", Stat::Max, "..", 5.0), Inconclusive);
    assert_eq!(story.judge("g", Stat::Max, "..", 4.0), Fail);
    assert_eq!(story.judge("g", Stat::Last, "..", 5.0), Inconclusive);
    story.stop(4.5, "b");
    assert_eq!(story.judge("g", Stat::Max, "..", 5.0), Pass);
}

#[test]
fn a_snapshot_has_no_value_and_no_samples_in_a_gap() {
    let mut story = gauged(Combine::Sum);
    story
        .readings("g", "a", |t| bump(t).filter(|_| t != 7.0))
        .stop(12.2, "a");
    let mut seen_at = |time| {
        story.killed_at = Some(time);
        let snapshot = story.analysis().snapshot();
        let source = &snapshot.sources[0];
        (
            snapshot.signals[0].value,
            source.samples.len(),
            source.failed_scrapes,
        )
    };
    assert_eq!(seen_at(6.5), (Some(5.0), 1, 0));
    assert_eq!(seen_at(7.5), (None, 0, 1));
    assert_eq!(seen_at(12.5), (None, 0, 1));
}
