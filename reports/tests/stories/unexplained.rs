//! Failures that no fault explains, and a machine that is too busy to measure on.

use faultgauge_record::{Event, Measure, Pressure, Stat};
use faultgauge_reports::Verdict::{self, Fail, Inconclusive, Pass};
use faultgauge_reports::{html, text};

use crate::story::*;

fn healthy(fate: impl Fn(f64) -> Fate) -> Story {
    let mut story = Story::lasting(30.0);
    story.load(fate);
    story
}

fn with_a_kill(fate: impl Fn(f64) -> Fate) -> Story {
    let mut story = healthy(fate);
    story.fault("kill", 5.0, 10.0);
    story
}

fn verdict(story: &Story) -> Verdict {
    story.summary().verdict
}

/// From this time on, one operation in so many works.
fn one_in(many: u32, from: f64) -> impl Fn(f64) -> Fate {
    move |time| match time < from || ((time * 10.0).round() as u32).is_multiple_of(many) {
        true => OK,
        false => REFUSED,
    }
}

#[test]
fn a_load_that_does_not_work_cannot_pass() {
    assert_eq!(verdict(&healthy(|_| OK)), Pass);
    assert_eq!(verdict(&healthy(|_| REFUSED)), Inconclusive);
    assert_eq!(verdict(&healthy(|_| TIMED_OUT)), Inconclusive);
    assert_eq!(verdict(&healthy(one_in(10, 0.0))), Inconclusive);
    assert_eq!(verdict(&healthy(one_in(10, 25.0))), Inconclusive);
    assert_eq!(verdict(&healthy(down(0.0, 25.0))), Inconclusive);
    assert_says(
        &healthy(down(27.0, 99.0)).summary().reason,
        "30 of 30 operations (put) failed or were late from 27 s on",
    );
}

#[test]
fn one_bucket_that_does_not_work_is_enough() {
    let mut story = healthy(|_| OK);
    story.stream(0, 1, |_| OK).stream(0, 2, down(20.0, 99.0));
    assert_says(&story.summary().reason, "(put, bucket 2)");
}

#[test]
fn a_fault_explains_what_fails_until_the_load_has_recovered() {
    assert_eq!(verdict(&with_a_kill(down(5.0, 28.0))), Pass);
    assert_eq!(verdict(&with_a_kill(down(5.0, 99.0))), Pass);
    let relapse = |t| {
        if t < 20.0 {
            down(5.0, 12.0)(t)
        } else {
            REFUSED
        }
    };
    assert_eq!(verdict(&with_a_kill(relapse)), Inconclusive);
}

#[test]
fn a_fault_does_not_explain_what_was_failing_before_it() {
    assert_eq!(verdict(&with_a_kill(down(4.0, 99.0))), Inconclusive);
    assert_eq!(verdict(&with_a_kill(one_in(10, 3.0))), Inconclusive);
    let mut story = healthy(|_| REFUSED);
    story.fault("kill", 0.0, 1.0);
    assert_eq!(verdict(&story), Inconclusive);
}

#[test]
fn a_healed_fault_does_not_explain_a_client_that_fails_beside_a_fresh_one() {
    let mut story = with_a_kill(down(5.0, 99.0));
    story.control(12.0, true);
    assert_eq!(verdict(&story), Inconclusive);
    story.control(13.0, false);
    assert_eq!(verdict(&story), Pass);
}

#[test]
fn a_scenario_may_ask_for_errors() {
    let mut story = healthy(|_| REFUSED);
    story.check(Measure::Errors, Stat::Total, "..", 1e9).min = Some(1.0);
    assert_eq!(verdict(&story), Pass);
}

#[test]
fn failures_before_the_first_fault_are_told_at_the_top() {
    assert!(with_a_kill(down(5.0, 12.0)).summary().warnings.is_empty());
    let caught_in_flight = |t| {
        if (3.5..6.0).contains(&t) {
            TIMED_OUT
        } else {
            OK
        }
    };
    assert!(with_a_kill(caught_in_flight).summary().warnings.is_empty());

    let story = with_a_kill(down(1.0, 1.3));
    assert_eq!(verdict(&story), Pass);
    let warning = "3 of 50 operations of load writes failed or were late before the first fault";
    let table = text(&story.analysis(), false);
    let (before_the_tables, _) = table.split_once("\nload ").unwrap();
    assert_says(before_the_tables, &format!("\nWARNING: {warning}"));
    let page = html(&story.analysis());
    assert_says(page.split_once("<nav>").unwrap().0, warning);
}

#[test]
fn quick_errors_help_to_meet_no_bound_on_latency() {
    let mut story = with_a_kill(down(5.0, 6.0));
    assert_eq!(
        story.ask(Measure::Latency, Stat::P90, "..", 0.1).verdict,
        Pass
    );
    let slow = story.ask(Measure::Latency, Stat::P99, "..", 0.1);
    assert_eq!((slow.verdict, slow.value), (Fail, Some(2.0)));
    let floor = story.check(Measure::Latency, Stat::P99, "..", 0.0);
    (floor.min, floor.max) = (Some(1.0), None);
    assert_eq!(verdict(&story), Fail);
}

#[test]
fn a_starved_machine_is_told_of_and_a_busy_moment_is_not() {
    let warnings = |reading: &dyn Fn(f64) -> Pressure| {
        let mut story = healthy(|_| OK);
        for second in (-5..30).map(f64::from) {
            story.at(second, Event::Pressure(reading(second)));
        }
        assert_eq!(verdict(&story), Pass);
        story.summary().warnings.join("; ")
    };
    let cpu = |waited: f64| Pressure {
        cpu: Some(100.0 + waited),
        ..Pressure::default()
    };
    assert_eq!(warnings(&|_| Pressure::default()), "");
    assert_eq!(warnings(&|t| cpu(t.min(0.0))), "");
    assert_eq!(warnings(&|t| cpu(t.clamp(10.0, 15.0))), "");
    assert_says(
        &warnings(&|t| cpu(0.8 * t)),
        "for a core during 80% of the run",
    );
    assert_says(
        &warnings(&|t| cpu(t.clamp(10.0, 20.0))),
        "100% of its worst 10 s",
    );
    let steal = |t: f64| Pressure {
        steal: Some(100.0 + 0.2 * t),
        ..cpu(0.0)
    };
    assert_says(&warnings(&steal), "hypervisor");
}

#[test]
fn no_limit_is_held_against_the_servers_of_an_overloaded_machine() {
    let judge = |lag: f64, starved_share: f64, max: f64| {
        let mut story = healthy(|t| match t {
            10.0..15.0 => Fate { lag, ..TIMED_OUT },
            _ => OK,
        });
        for second in (0..30).map(f64::from) {
            let pressure = Pressure {
                cpu: Some(starved_share * second),
                ..Pressure::default()
            };
            story.at(second, Event::Pressure(pressure));
        }
        story.ask(Measure::Errors, Stat::Total, "..", max)
    };
    let overloaded = judge(0.8, 0.95, 0.0);
    assert_eq!(overloaded.verdict, Inconclusive);
    assert_says(&overloaded.observed, "the harness itself ran 800 ms late");
    // Neither sign is enough alone, and a limit that was met stays met.
    assert_eq!(judge(0.8, 0.1, 0.0).verdict, Fail);
    assert_eq!(judge(0.1, 0.95, 0.0).verdict, Fail);
    assert_eq!(judge(0.8, 0.95, 1000.0).verdict, Pass);
}
