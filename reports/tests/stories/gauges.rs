//! Gauges, and the raw samples that pass through.

use faultgauge_record::{
    Combine, Corrections, Event, Measure, SignalKind, SignalSource, SignalSpec, Stat, WhileDead,
};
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
    for (time, why) in [(7.5, Some("connection refused")), (8.5, None)] {
        story.killed_at = Some(time);
        assert_eq!(story.analysis().why_unread("g"), why);
    }
}

pub fn corrections(spec: &mut SignalSpec) -> &mut Corrections {
    match &mut spec.source {
        SignalSource::Series { corrections, .. } => corrections,
        SignalSource::Log { .. } => panic!("{} is no series", spec.name),
    }
}

/// Reads a source just before each second. `samples` gives the names and values that it has.
pub fn expose(
    story: &mut Story,
    (source, node): (&str, &str),
    until: i32,
    samples: impl Fn(f64) -> Vec<(&'static str, f64)>,
) {
    for time in (-2..=until).map(f64::from) {
        let sample = |(name, value): (&str, f64)| faultgauge_record::Sample {
            name: name.into(),
            labels: Default::default(),
            value,
        };
        let event = Event::Scraped {
            node: Some(node.into()),
            source: source.into(),
            samples: samples(time).into_iter().map(sample).collect(),
        };
        story.at(time - 0.01, event);
    }
}

#[test]
fn a_gauge_of_the_latest_events_is_zero_until_its_window_has_one() {
    let highest = |over: &str, count: fn(f64) -> Option<f64>| {
        let mut story = gauged(Combine::Max);
        corrections(story.header.signals.last_mut().unwrap()).counted_by = Some("n".into());
        expose(&mut story, ("g", "a"), 22, |time| {
            let count = count(time).map(|count| ("n", count));
            [("g", 7.0)].into_iter().chain(count).collect()
        });
        let asked = story.ask(Measure::Signal("g".into()), Stat::Max, over, 9.0);
        asked.value
    };
    let one_at_ten = |time| Some(if time < 10.0 { 40.0 } else { 41.0 });
    assert_eq!(highest("..", |_| Some(40.0)), Some(0.0));
    assert_eq!(highest("..8s", one_at_ten), Some(0.0));
    assert_eq!(highest("..", one_at_ten), Some(7.0));
    // The event may have come after the window began, since no reading lies between.
    assert_eq!(highest("9500ms..", one_at_ten), Some(7.0));
    assert_eq!(highest("12s..", one_at_ten), Some(0.0));
    assert_eq!(highest("..", |_| None), Some(7.0));
}

/// The node always answers, but has the gauge only at these times.
fn has_it(story: &mut Story, node: &str, at: impl Fn(f64) -> bool) {
    expose(story, ("g", node), 22, |time| {
        at(time).then_some(("g", 0.0)).into_iter().collect()
    });
}

#[test]
fn a_live_server_without_the_gauge_lets_no_statistic_pass() {
    for missing in [-9.0..99.0, 3.0..99.0, 19.0..99.0, 11.0..12.0] {
        for combine in [Combine::Sum, Combine::Max] {
            let mut story = gauged(combine);
            has_it(&mut story, "a", |_| true);
            has_it(&mut story, "b", |time| !missing.contains(&time));
            for stat in [Stat::Max, Stat::Min, Stat::Mean, Stat::Last] {
                for over in ["..", "10s.."] {
                    let verdict = story.judge("g", stat, over, 0.0);
                    assert_eq!(verdict, Inconclusive, "{missing:?} {stat:?} {over}");
                }
            }
            assert_says(&story.summary().incomplete_signals["g"], "b ");
            let before = story.judge("g", Stat::Max, "..2s", 0.0);
            assert_eq!(before == Pass, missing.start > 2.0);
        }
    }
}

#[test]
fn one_failed_reading_is_forgiven_but_not_a_long_gap_or_one_that_never_ends() {
    for (gap, verdict) in [
        (8.0..9.0, Pass),
        (8.0..14.0, Inconclusive),
        (19.0..99.0, Inconclusive),
    ] {
        let mut story = gauged(Combine::Sum);
        story
            .readings("g", "a", |_| Some(0.0))
            .readings("g", "b", |time| (!gap.contains(&time)).then_some(0.0));
        assert_eq!(story.judge("g", Stat::Max, "..", 0.0), verdict, "{gap:?}");
        assert_eq!(story.judge("g", Stat::Max, "..7s", 0.0), Pass);
    }
}

#[test]
fn a_server_may_lack_the_gauge_as_it_shuts_down_or_if_its_whole_role_does() {
    let mut story = gauged(Combine::Sum);
    has_it(&mut story, "a", |_| true);
    has_it(&mut story, "b", |time| time < 10.0);
    story.stop(11.5, "b");
    assert_eq!(story.judge("g", Stat::Max, "..", 0.0), Pass);

    let mut story = gauged(Combine::Sum);
    story.header.nodes[1].role = "other".into();
    has_it(&mut story, "a", |_| true);
    has_it(&mut story, "b", |_| false);
    assert_eq!(story.judge("g", Stat::Max, "..", 0.0), Pass);
}

#[test]
fn a_gauge_on_some_servers_may_move_but_not_vanish() {
    for (is_taken_over, verdict) in [(true, Pass), (false, Inconclusive)] {
        let mut story = gauged(Combine::Max);
        corrections(&mut story.header.signals[0]).on_some_servers = true;
        has_it(&mut story, "a", |time| time < 16.0);
        has_it(&mut story, "b", |time| is_taken_over && time > 17.0);
        assert_eq!(story.judge("g", Stat::Max, "..", 0.0), verdict);
    }
}

#[test]
fn what_a_dead_server_held_counts_until_the_cluster_notices() {
    let holding_three = || {
        let mut story = gauged(Combine::Sum);
        corrections(&mut story.header.signals[0]).while_dead = Some(WhileDead {
            source: "held".into(),
            series: "held".into(),
            combine: Combine::Sum,
            left: "left".into(),
            joined: "joined".into(),
        });
        story
            .readings("g", "a", |_| Some(0.0))
            .readings("held", "b", |_| Some(3.0));
        story
    };
    let highest = |story: &mut Story, over| {
        let measure = Measure::Signal("g".into());
        story.ask(measure, Stat::Max, over, 9.0).value.unwrap()
    };
    let mut killed = holding_three();
    killed.stop(5.5, "b").log(12.5, "a", "left", "b", "");
    let windows = ["..5s", "7s..9s", "13s.."];
    assert_eq!(windows.map(|it| highest(&mut killed, it)), [0.0, 3.0, 0.0]);

    let mut dropped_first = holding_three();
    dropped_first.log(3.5, "a", "left", "b", "").stop(5.5, "b");
    assert_eq!(highest(&mut dropped_first, ".."), 0.0);
    dropped_first.log(4.5, "a", "joined", "b", "");
    assert_eq!(highest(&mut dropped_first, ".."), 3.0);
    dropped_first.start(9.0, "b");
    assert_eq!(highest(&mut dropped_first, "10s.."), 0.0);
}

/// A meter of the last minute that is refreshed every 5 s.
pub fn meter_of(events: &[f64], time: f64) -> f64 {
    let refreshed = (time / 5.0).floor() * 5.0;
    let shown = |event: &&f64| (refreshed - 60.0..refreshed).contains(*event);
    events.iter().filter(shown).count() as f64 / 60.0
}
