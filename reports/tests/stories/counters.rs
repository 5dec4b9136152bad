//! Counters that are read once a second: resets, gaps and replicas.

use faultgauge_record::{
    Average, Combine, Event, Measure, SECOND, Sample, SignalKind, SignalSource, Stat,
};
use faultgauge_reports::SignalSummary;
use faultgauge_reports::Verdict::{Fail, Inconclusive, Pass};

use crate::gauges::{corrections, expose, meter_of};
use crate::story::*;

fn counted(combine: Combine) -> Story {
    let mut story = Story::lasting(20.0);
    story
        .header
        .signals
        .push(series("n", SignalKind::Counter, combine));
    story
}

fn total(story: &Story) -> Option<f64> {
    story.analysis().signal_total("n")
}

/// 100 from set-up, and then two a second.
fn steady(time: f64) -> Option<f64> {
    Some(100.0 + 2.0 * time)
}

#[test]
fn nodes_add_up_from_the_end_of_set_up_to_the_end_of_the_load() {
    let mut story = counted(Combine::Sum);
    story.readings("n", "a", steady).readings("n", "b", steady);
    let sample = Sample {
        name: "n".into(),
        labels: Default::default(),
        value: 999.0,
    };
    story.at(
        22.0,
        Event::Scraped {
            node: Some("a".into()),
            source: "n".into(),
            samples: vec![sample],
        },
    );
    let expected = SignalSummary::Counter {
        total: 80.0,
        peak_per_second: 4.0,
    };
    assert_eq!(story.summary().signals["n"], Some(expected));
    assert_eq!(story.analysis().snapshot().signals[0].value, Some(80.0));
    assert_eq!(story.judge("n", Stat::Total, "..", 80.0), Pass);
    assert_eq!(story.judge("n", Stat::Total, "..", 79.0), Fail);
    assert_eq!(story.judge("n", Stat::Rate, "..", 3.9), Fail);
    assert_eq!(story.judge("n", Stat::Peak, "..", 4.0), Pass);
    story
        .check(Measure::Signal("n".into()), Stat::Total, "..", 40.0)
        .of = Some("b".into());
    assert_eq!(story.summary().checks[0].value, Some(40.0));
}

#[test]
fn a_restart_counts_from_zero_even_when_the_value_does_not_fall() {
    let mut story = counted(Combine::Sum);
    story.stop(9.2, "a").start(9.4, "a");
    story.readings("n", "a", |t| Some(if t < 10.0 { 3.0 } else { 5.0 }));
    assert_eq!(total(&story), Some(5.0));
}

#[test]
fn a_value_that_falls_is_a_reset() {
    let mut story = counted(Combine::Sum);
    story.readings("n", "a", |t| Some(if t < 10.0 { 30.0 } else { 5.0 }));
    assert_eq!(total(&story), Some(5.0));
}

#[test]
fn a_signal_that_was_never_read_is_not_zero() {
    let mut story = counted(Combine::Sum);
    story.readings("n", "a", |_| None);
    assert_eq!(story.summary().signals["n"], None);
    assert_eq!(story.judge("n", Stat::Total, "..", 0.0), Inconclusive);
}

#[test]
fn a_missing_series_is_zero_only_where_the_system_says_so() {
    let mut story = counted(Combine::Sum);
    for second in -1..=20 {
        story.at(
            f64::from(second) - 0.01,
            Event::Scraped {
                node: None,
                source: "n".into(),
                samples: vec![],
            },
        );
    }
    assert_eq!(total(&story), None);
    if let SignalSource::Series { absent_is_zero, .. } = &mut story.header.signals[0].source {
        *absent_is_zero = true;
    }
    assert_eq!(story.judge("n", Stat::Total, "..", 0.0), Pass);

    // A reading that also lacks what is always there came from the wrong place.
    let mut always = series("n", SignalKind::Gauge, Combine::Sum);
    always.name = "always".into();
    story.header.signals.push(always);
    assert_eq!(story.judge("n", Stat::Total, "..", 0.0), Inconclusive);
}

#[test]
fn a_server_that_never_has_the_counter_of_its_role_is_missing() {
    let mut story = counted(Combine::Sum);
    story.readings("n", "a", steady);
    expose(&mut story, ("n", "b"), 20, |_| Vec::new());
    assert_eq!(story.judge("n", Stat::Total, "..", 99.0), Inconclusive);
    corrections(&mut story.header.signals[0]).on_some_servers = true;
    assert_eq!(story.judge("n", Stat::Total, "..", 99.0), Pass);
}

#[test]
fn events_that_only_an_average_shows_are_added_one_for_one() {
    let mut random = fastrand::Rng::with_seed(1);
    let steady: Vec<f64> = (0..400).map(|half| f64::from(half) / 2.0).collect();
    let uneven: Vec<f64> = (0..900).map(|_| random.f64().powi(2) * 200.0).collect();
    for events in [Vec::new(), vec![3.0], steady, uneven] {
        let mut story = Story::lasting(215.0);
        let mut spec = series("n", SignalKind::Counter, Combine::Sum);
        corrections(&mut spec).plus = Some(Average {
            series: "errors".into(),
            over: 60 * SECOND,
        });
        story.header.signals.push(spec);
        expose(&mut story, ("n", "a"), 215, |time| {
            vec![("n", 9.0 + time), ("errors", meter_of(&events, time))]
        });
        assert_eq!(total(&story), Some(215.0 + events.len() as f64));
    }
}

#[test]
fn a_gap_in_the_middle_loses_nothing_but_hides_the_peak() {
    let mut story = counted(Combine::Sum);
    story.readings("n", "a", |t| {
        steady(t).filter(|_| !(5.0..12.0).contains(&t))
    });
    assert_eq!(story.judge("n", Stat::Total, "..", 40.0), Pass);
    assert_eq!(story.judge("n", Stat::Peak, "..", 3.0), Inconclusive);
}

#[test]
fn readings_that_stop_early_can_fail_a_check_but_not_pass_it() {
    let mut story = counted(Combine::Sum);
    story
        .readings("n", "a", steady)
        .readings("n", "b", |t| steady(t).filter(|_| t <= 10.0));
    assert_eq!(story.judge("n", Stat::Total, "..", 1000.0), Inconclusive);
    assert_eq!(story.judge("n", Stat::Total, "..", 59.0), Fail);
    assert_eq!(story.judge("n", Stat::Total, "..5s", 1000.0), Pass);
    assert_says(
        &story.summary().incomplete_signals["n"],
        "readings of b stop",
    );
    story.stop(10.5, "b");
    assert_eq!(story.judge("n", Stat::Total, "..", 1000.0), Pass);
}

#[test]
fn a_process_that_ends_long_after_its_last_reading_takes_its_count_with_it() {
    let mut story = counted(Combine::Sum);
    story
        .readings("n", "a", |t| steady(t).filter(|_| t <= 5.0))
        .stop(15.0, "a");
    assert_eq!(story.judge("n", Stat::Total, "..", 1000.0), Inconclusive);
}

#[test]
fn a_rise_at_the_edge_of_a_window_decides_nothing() {
    let mut story = counted(Combine::Sum);
    story.readings("n", "a", |t| Some(if t < 6.0 { 0.0 } else { 7.0 }));
    assert_eq!(story.judge("n", Stat::Total, "4500ms..", 0.0), Fail);
    assert_eq!(story.judge("n", Stat::Total, "5500ms..", 0.0), Inconclusive);
    assert_eq!(story.judge("n", Stat::Total, "6500ms..", 0.0), Pass);
}

#[test]
fn a_replicated_counter_counts_once_while_its_nodes_come_and_go() {
    let resumes = steady;
    let starts_again = |t: f64| Some(2.0 * (t - 8.0));
    let replays = |t: f64| if t < 10.0 { Some(0.0) } else { steady(t) };
    for after_restart in [resumes, starts_again, replays] {
        let mut story = counted(Combine::Max);
        story.stop(5.5, "a").start(7.5, "a").stop(14.5, "b");
        story.readings("n", "b", steady);
        story.readings(
            "n",
            "a",
            |t| if t < 8.0 { steady(t) } else { after_restart(t) },
        );
        assert_eq!(total(&story), Some(40.0));
        assert_eq!(story.judge("n", Stat::Total, "..", 40.0), Pass);
    }
}

#[test]
fn what_a_lone_replica_shows_first_after_a_restart_may_be_its_replayed_past() {
    let mut story = counted(Combine::Max);
    story.stop(9.2, "a").start(9.4, "a");
    story.readings("n", "a", |t| Some(if t < 10.0 { 30.0 } else { t - 3.0 }));
    assert_eq!(total(&story), Some(10.0));
    let verdicts = [9.0, 10.0, 17.0].map(|max| story.judge("n", Stat::Total, "..", max));
    assert_eq!(verdicts, [Fail, Inconclusive, Pass]);
}

#[test]
fn a_peak_is_of_a_whole_second_however_often_the_source_is_read() {
    let mut story = counted(Combine::Sum);
    for quarter in -1..=80 {
        let sample = Sample {
            name: "n".into(),
            labels: Default::default(),
            value: 9.0 + 3.0 * f64::from(quarter),
        };
        story.at(
            f64::from(quarter) / 4.0 - 0.01,
            Event::Scraped {
                node: None,
                source: "n".into(),
                samples: vec![sample],
            },
        );
    }
    let expected = SignalSummary::Counter {
        total: 240.0,
        peak_per_second: 12.0,
    };
    assert_eq!(story.summary().signals["n"], Some(expected));
}
