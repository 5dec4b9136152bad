//! Signals that count log lines.

use faultgauge_record::{
    Combine, DefaultCheck, Entry, Event, Explanation, Measure, Pairing, SECOND, SignalKind,
    SignalSource, SignalSpec, Stat,
};
use faultgauge_reports::Verdict::{Fail, Inconclusive, Pass};
use faultgauge_reports::html;

use crate::gauges::{corrections, meter_of};
use crate::story::*;

/// Adds "shrinks", with its witness "meter", and "expands".
pub fn watch_replication(story: &mut Story) {
    let lines = |name: &str, answering: bool| SignalSpec {
        source: SignalSource::Log {
            pattern: "update".into(),
            pairing: Some(Pairing {
                proposal: "propose".into(),
                withdrawn_by: Some("refuse".into()),
                answering,
            }),
            witness: answering.then(|| "meter".into()),
        },
        explanation: answering.then(|| Explanation {
            cause: "lead".into(),
            cause_title: "leader notification".into(),
            limit_seconds: 10.0,
            limit_title: "lag limit".into(),
            costs: vec!["expands".into(), "transactions".into()],
        }),
        ..series(name, SignalKind::Counter, Combine::Sum)
    };
    let meter = series("meter", SignalKind::Gauge, Combine::Sum);
    story
        .header
        .signals
        .extend([lines("shrinks", true), lines("expands", false), meter]);
}

pub fn shrink(story: &mut Story, time: f64, node: &str, bucket: &str) {
    story
        .log(time - 0.01, node, "propose", bucket, "1")
        .log(time, node, "update", bucket, "1");
}

fn replicated() -> Story {
    let mut story = Story::lasting(20.0);
    watch_replication(&mut story);
    story
}

fn counts(story: &Story) -> [Option<f64>; 2] {
    ["shrinks", "expands"].map(|name| story.analysis().signal_total(name))
}

#[test]
fn only_a_line_that_answers_a_pending_proposal_is_a_shrink() {
    let mut story = replicated();
    shrink(&mut story, 1.0, "a", "answered");
    story.log(2.0, "a", "update", "answered", "1");
    story
        .log(3.0, "a", "propose", "refused", "1")
        .log(3.1, "a", "refuse", "refused", "");
    story.log(3.2, "a", "update", "refused", "1");
    story
        .log(4.0, "a", "propose", "changed", "1")
        .log(4.1, "a", "update", "changed", "1, 2");
    story
        .log(5.0, "a", "propose", "elsewhere", "1")
        .log(5.1, "b", "update", "elsewhere", "1");
    story
        .log(6.0, "a", "propose", "restarted", "1")
        .start(7.0, "a");
    story.log(8.0, "a", "update", "restarted", "1");
    assert_eq!(counts(&story), [Some(1.0), Some(5.0)]);
}

#[test]
fn lines_count_in_their_window_and_not_in_set_up_or_verification() {
    let mut story = replicated();
    for time in [-1.0, 4.0, 4.5, 21.0] {
        shrink(&mut story, time, "a", "0");
    }
    assert_eq!(counts(&story)[0], Some(2.0));
    assert_eq!(story.judge("shrinks", Stat::Peak, "..", 1.0), Fail);
    assert_eq!(story.judge("shrinks", Stat::Total, "5s..", 0.0), Pass);
}

#[test]
fn a_meter_that_rises_without_a_line_makes_the_count_unobserved() {
    let mut story = replicated();
    story.readings("meter", "a", |t| Some(if t < 10.0 { 0.0 } else { 0.0167 }));
    shrink(&mut story, 8.0, "b", "0");
    assert_eq!(counts(&story), [None, Some(0.0)]);
    assert_eq!(story.judge("shrinks", Stat::Total, "..", 5.0), Inconclusive);
    assert_eq!(story.judge("shrinks", Stat::Total, "..", 0.0), Fail);
    assert_says(
        &story.summary().incomplete_signals["shrinks"],
        "stopped matching",
    );
}

#[test]
fn a_line_from_set_up_or_one_that_arrives_late_explains_the_meter() {
    for (line, count) in [(-3.0, 0.0), (3.0, 1.0)] {
        let mut story = replicated();
        story.readings("meter", "a", |t| Some(if t < 2.0 { 0.0 } else { 0.0167 }));
        shrink(&mut story, line, "a", "0");
        assert_eq!(counts(&story)[0], Some(count));
    }
}

#[test]
fn the_report_times_each_line_from_its_cause() {
    let mut story = replicated();
    story
        .log(1.0, "a", "lead", "0", "")
        .log(1.0, "a", "lead", "1", "");
    shrink(&mut story, 5.25, "a", "0");
    shrink(&mut story, 15.0, "a", "1");
    shrink(&mut story, 16.0, "b", "1");
    let page = html(&story.analysis());
    assert_says(
        &page,
        "1 of 3 came sooner after their leader notification than the lag limit of 10 s",
    );
    for cell in [">4.25 s<", ">past the limit<", ">no cause logged<"] {
        assert_says(&page, cell);
    }
}

#[test]
fn a_log_with_lines_missing_passes_no_check_that_rests_on_it() {
    let mut story = replicated();
    let mut plain = series("leads", SignalKind::Counter, Combine::Sum);
    plain.source = SignalSource::Log {
        pattern: "lead".into(),
        pairing: None,
        witness: None,
    };
    story.header.signals.push(plain);
    story
        .header
        .default_checks
        .push(DefaultCheck::NoServerFails);
    story
        .log(1.0, "a", "lead", "0", "")
        .log(2.0, "a", "update", "0", "1");
    assert_eq!(story.judge("leads", Stat::Total, "..", 1.0), Pass);
    assert_eq!(story.judge("expands", Stat::Total, "..", 0.0), Fail);

    story.at(
        -1.0,
        Event::LinesDropped {
            node: "a".into(),
            reason: "flooded".into(),
        },
    );
    assert_eq!(story.judge("leads", Stat::Total, "..", 1.0), Inconclusive);
    assert_eq!(story.judge("leads", Stat::Total, "..", 0.0), Fail);
    assert_eq!(story.judge("expands", Stat::Total, "..", 0.0), Inconclusive);
    let summary = story.summary();
    assert_eq!(summary.incomplete_signals["leads"], "a flooded");
    assert_eq!(summary.checks[0].verdict, Inconclusive);
}

#[test]
fn proposals_without_end_are_not_all_remembered_and_the_count_says_so() {
    let mut story = replicated();
    story.header.signals.remove(0);
    let mut analysis = story.analysis();
    for key in 0..=100_000 {
        assert_eq!(analysis.signal_total("expands"), Some(0.0));
        let event = Event::Log {
            node: "a".into(),
            pattern: "propose".into(),
            key: Some(key.to_string()),
            value: None,
            line: String::new(),
        };
        analysis.push(&Entry::Event {
            at: micros(1.0),
            event,
        });
    }
    assert_eq!(analysis.signal_total("expands"), None);
    assert_says(
        &analysis.summary().incomplete_signals["expands"],
        "more than 100,000 proposals",
    );
}

#[test]
fn an_average_over_a_window_holds_only_that_windows_events() {
    let events = [-6.0, -6.0, 11.0, 11.5, 12.0, 71.0, 99.5];
    for is_logged in [true, false] {
        let mut story = Story::lasting(100.0);
        watch_replication(&mut story);
        corrections(&mut story.header.signals[2]).average_over = Some(60 * SECOND);
        story.readings("meter", "a", |time| Some(meter_of(&events, time)));
        for time in events.into_iter().filter(|_| is_logged) {
            shrink(&mut story, time, "a", "0");
        }
        let mut count = |over| {
            let result = story.ask(Measure::Signal("meter".into()), Stat::Max, over, 9.0);
            result.value.unwrap() * 60.0
        };
        let windows = ["..10s", "10s..20s", "20s..70s", "70s..90s", "90s.."];
        assert_eq!(windows.map(&mut count), [0.0, 3.0, 0.0, 1.0, 1.0]);
        // Only a log tells which side of an edge an event is on.
        assert_eq!(count("13s..20s"), if is_logged { 0.0 } else { 3.0 });
    }
}
