//! Faults that come close together, the servers of a roll, and outages.

use faultgauge_record::{Event, Measure, Stat};
use faultgauge_reports::CheckResult;
use faultgauge_reports::RecoveryState::{Never, Recovered, Unaffected};
use faultgauge_reports::Verdict::{Fail, Inconclusive, Pass};

use crate::story::*;

fn recovery(story: &mut Story, over: &str, limit: f64) -> CheckResult {
    story.ask(Measure::Recovery, Stat::Max, over, limit)
}

fn outage(story: &mut Story, over: &str, limit: f64) -> CheckResult {
    story.ask(Measure::Outage, Stat::Max, over, limit)
}

/// Each operation in this time is answered at its end, which is within the time-out.
fn stall(from: f64, to: f64) -> impl Fn(f64) -> Fate {
    move |time| match (from..to).contains(&time) {
        true => Fate {
            latency: to - time,
            ..OK
        },
        false => OK,
    }
}

/// Server a is down from 5 s to 8 s, and server b from 20 s to 23 s.
fn roll(fate: impl Fn(f64) -> Fate) -> Story {
    let mut story = Story::lasting(35.0);
    story.fault("roll", 5.0, 25.0).load(fate);
    for (node, at) in [("a", 5.0), ("b", 20.0)] {
        let (step, server) = ("roll".into(), node.into());
        story.at(at, Event::Rolling { step, node: server });
        story.stop(at + 1.0, node).start(at + 2.5, node);
    }
    story
}

#[test]
fn a_fault_that_the_next_overtakes_is_judged_with_it() {
    let mut story = Story::lasting(30.0);
    story.fault("lose", 5.0, 5.01).fault("stop", 5.02, 9.0);
    story.load(down(5.0, 11.0));
    let recoveries = story.summary().recoveries;
    assert_eq!(recoveries.len(), 1);
    let both = &recoveries[0];
    assert_eq!(both.steps, ["lose", "stop"]);
    assert_eq!(both.state, Recovered);
    assert_eq!(both.from_injection_seconds, Some(6.01));
    assert_eq!(both.from_healing_seconds, Some(2.01));
    assert_eq!(both.outage_seconds, Some(6.01));
    assert_eq!(recovery(&mut story, "..", 2.1).verdict, Pass);
    assert_eq!(recovery(&mut story, "..", 2.0).verdict, Fail);
    assert_eq!(recovery(&mut story, "lose.start..", 6.1).verdict, Pass);
    assert_eq!(recovery(&mut story, "lose.start..", 6.0).verdict, Fail);
}

#[test]
fn a_recovery_that_the_next_fault_leaves_alone_counts() {
    let mut story = Story::lasting(30.0);
    story.fault("kill", 5.0, 8.0).fault("delay", 10.0, 12.0);
    story.load(down(5.0, 9.0));
    let both = story.summary().recoveries.remove(0);
    assert_eq!(
        (both.state, both.from_injection_seconds),
        (Recovered, Some(4.01))
    );
    assert_eq!(recovery(&mut story, "..", 1.1).verdict, Pass);
    assert_eq!(recovery(&mut story, "..", 1.0).verdict, Fail);
}

#[test]
fn the_next_fault_does_not_excuse_a_limit_that_was_already_broken() {
    let mut story = Story::lasting(30.0);
    story.fault("kill", 5.0, 8.0).fault("pause", 13.0, 14.0);
    story.load(down(5.0, 14.5));
    assert_eq!(recovery(&mut story, "..", 6.0).verdict, Pass);
    story.check(Measure::Recovery, Stat::Max, "..", 4.0);
    let summary = story.summary();
    assert_eq!(summary.checks[0].verdict, Fail);
    assert_eq!(summary.recoveries[0].state, Never);
}

#[test]
fn each_server_of_a_roll_is_judged() {
    let mut story = roll(|t| {
        if t < 18.0 && ((t * 10.0) as u32).is_multiple_of(4) {
            down(5.0, 14.0)(t)
        } else {
            OK
        }
    });
    let whole = story.summary().recoveries.remove(0);
    let each = whole.restarts.iter().map(|it| (&*it.servers[0], it.state));
    assert_eq!(Vec::from_iter(each), [("a", Recovered), ("b", Unaffected)]);
    assert_eq!(whole.from_healing_seconds, Some(5.71));
    let failed = recovery(&mut story, "..", 5.0);
    assert_eq!(failed.verdict, Fail);
    assert_says(&failed.observed, "from the healing of roll (a)");
    assert_eq!(recovery(&mut story, "..", 6.0).verdict, Pass);
}

#[test]
fn a_window_that_opens_on_a_roll_takes_in_all_of_its_servers() {
    let mut story = roll(down(20.0, 22.0));
    assert_eq!(
        recovery(&mut story, "roll.start..", 30.0).value,
        Some(17.01)
    );
}

#[test]
fn recovery_does_not_pass_through_a_longer_outage() {
    let mut story = roll(down(5.0, 8.5));
    assert_eq!(recovery(&mut story, "..", 4.0).verdict, Pass);
    let failed = recovery(&mut story, "..", 3.0);
    assert_eq!((failed.verdict, failed.value), (Fail, Some(3.51)));

    let after_a_kill = |fate| {
        let mut story = Story::lasting(30.0);
        story.fault("kill", 5.0, 10.0).load(fate);
        recovery(&mut story, "..", 1.5).verdict
    };
    assert_eq!(after_a_kill(stall(12.0, 13.9)), Fail);
    assert_eq!(after_a_kill(stall(8.0, 9.9)), Pass);
    assert_eq!(after_a_kill(stall(1.0, 2.9)), Pass);
}

#[test]
fn a_fresh_client_in_one_spell_of_trouble_blames_no_client_in_the_next() {
    let finding = |second_try: Option<f64>| {
        let mut story = Story::lasting(40.0);
        story.fault("kill", 5.0, 30.0);
        story.load(|t| {
            if t < 10.0 {
                down(5.0, 7.0)(t)
            } else {
                down(25.0, 29.0)(t)
            }
        });
        story.control(6.6, true);
        second_try.map(|at| story.control(at, true));
        story.summary().recoveries.remove(0).finding
    };
    assert_eq!(finding(None), "this client recovered after 24 s");
    assert_says(
        &finding(Some(26.0)),
        "although a fresh one worked after 21 s",
    );
}

#[test]
fn the_outage_is_that_of_the_worst_stream_in_the_window() {
    let mut story = Story::lasting(30.0);
    story.fault("kill", 5.0, 6.0).fault("pause", 7.0, 8.0);
    story.load(|_| OK).stream(0, 1, down(5.0, 9.0));
    let whole = outage(&mut story, "..", 3.0);
    assert_eq!((whole.verdict, whole.value), (Fail, Some(4.1)));
    assert_says(&whole.observed, "writes: put, bucket 1");
    assert_eq!(outage(&mut story, "..", 4.1).verdict, Pass);
    assert_eq!(outage(&mut story, "pause.end..", 3.0).value, Some(1.01));
    assert_eq!(outage(&mut story, "..6s", 3.0).value, Some(1.09));
    assert_eq!(outage(&mut story, "10s..", 0.1).verdict, Pass);
}

#[test]
fn a_stream_that_never_works_is_out_for_the_whole_run_but_not_while_idle() {
    let mut story = Story::lasting(30.0);
    story.load(|_| REFUSED).idle(10.0, 20.0);
    let found = outage(&mut story, "..", 19.0);
    assert_eq!((found.verdict, found.value), (Fail, Some(20.0)));
}

#[test]
fn the_gaps_of_a_slow_load_fail_nothing() {
    let mut story = Story::lasting(40.0);
    let load = story.declare("writes");
    (0..10).for_each(|n| story.operation(load, 0, f64::from(n) * 4.0, OK));
    story.fault("delay", 5.0, 6.0);
    assert_eq!(outage(&mut story, "..", 4.0).verdict, Pass);
    assert_eq!(outage(&mut story, "..", 2.0).verdict, Inconclusive);
    assert_eq!(recovery(&mut story, "..", 2.0).verdict, Pass);
}
