//! Ladders: what held, and who was the limit.

use faultgauge_record::*;
use faultgauge_reports::{Limit, Verdict, html, text, write_hlog};
use hdrhistogram::serialization::interval_log::{IntervalLogIterator, LogEntry};

use crate::story::*;

/// Two rungs of 4 s, at 100/s and 200/s, against a p90 of 100 ms. The first is healthy.
fn ladder(second: impl Fn(u32) -> Fate, harness_cores: f64) -> Story {
    let mut story = Story::lasting(20.0);
    let spec = LadderSpec {
        load: story.declare("writes"),
        stat: Stat::P90,
        max_latency_seconds: 0.1,
        max_error_share: 0.01,
        min_rate: Some(0.0),
        max_rate: 200.0,
        threads: 1,
    };
    let step = || "ladder".to_owned();
    let marks = [(Mark::Start, 0.0), (Mark::End, 19.0)];
    story.step("ladder", StepAction::Ladder(spec), &marks);
    for (from, rate) in [(1.0, 100.0), (9.0, 200.0)] {
        let length = 4 * SECOND;
        story.at(
            from,
            Event::RungBegan {
                step: step(),
                rate,
                length,
            },
        );
        story.at(from + 4.0, Event::RungEnded { step: step() });
        for n in 0..4 * rate as u32 {
            let fate = if rate == 100.0 { OK } else { second(n) };
            story.operation(0, 0, from + f64::from(n) / rate, fate);
        }
    }
    for second in 0..20 {
        let usage = Event::HarnessUsage {
            cpu_seconds: f64::from(second) * harness_cores,
            peak_rss_bytes: 1,
        };
        story.at(f64::from(second) + 0.5, usage);
    }
    story
}

fn slow(latency: f64, lag: f64) -> impl Fn(u32) -> Fate {
    move |_| Fate { latency, lag, ..OK }
}

fn result(story: &Story) -> (f64, Limit, Verdict) {
    let summary = story.summary();
    let ladder = &summary.ladders[0];
    (ladder.sustained_per_second, ladder.limit, summary.verdict)
}

fn ask_for(story: &mut Story, rate: f64) {
    if let StepAction::Ladder(spec) = &mut story.header.steps[0].action {
        spec.min_rate = Some(rate);
    }
}

#[test]
fn a_slow_or_failing_server_is_the_limit() {
    let server = (100.0, Limit::Server, Verdict::Pass);
    assert_eq!(result(&ladder(slow(0.5, 0.001), 0.2)), server);
    assert_eq!(result(&ladder(slow(0.101, 0.002), 0.2)), server);
    let mut failing = ladder(|n| if n % 50 == 0 { REFUSED } else { OK }, 0.2);
    assert_eq!(result(&failing), server);
    assert_says(
        &failing.summary().reason,
        "at 200/s, p90 was 10 ms with 2% errors",
    );
    ask_for(&mut failing, 150.0);
    assert_eq!(failing.summary().verdict, Verdict::Fail);
}

#[test]
fn a_rung_tells_time_outs_from_other_errors() {
    for (fate, timeout_share) in [(REFUSED, 0.0), (TIMED_OUT, 0.02)] {
        let story = ladder(|n| if n % 50 == 0 { fate } else { OK }, 0.2);
        let rung = &story.summary().ladders[0].rungs[1];
        assert_eq!(
            (rung.error_share, rung.timeout_share),
            (0.02, timeout_share)
        );
    }
}

#[test]
fn a_harness_that_lags_or_is_saturated_does_not_blame_the_server() {
    for mut story in [
        ladder(slow(0.12, 0.04), 0.2),
        ladder(slow(0.9, 0.06), 0.2),
        ladder(slow(0.5, 0.001), 0.95),
    ] {
        ask_for(&mut story, 150.0);
        assert_eq!(
            result(&story),
            (100.0, Limit::Harness, Verdict::Inconclusive)
        );
        assert_says(&story.summary().reason, "the harness was the limit");
    }
}

#[test]
fn a_ladder_may_reach_its_top_but_must_not_be_cut_short() {
    let mut story = ladder(|_| OK, 0.2);
    assert_eq!(result(&story), (200.0, Limit::Ceiling, Verdict::Pass));
    story.killed_at = Some(10.0);
    assert_eq!(
        result(&story),
        (100.0, Limit::Unknown, Verdict::Inconclusive)
    );
}

/// Rungs of 1 s, each at a rate that holds or not. The last four make the result.
fn confirmed(rungs: &[(f64, bool)], steady: bool) -> Story {
    let mut story = Story::lasting(20.0);
    let spec = LadderSpec {
        load: story.declare("writes"),
        stat: Stat::P50,
        max_latency_seconds: 0.1,
        max_error_share: 0.01,
        min_rate: Some(0.0),
        max_rate: 1000.0,
        threads: 1,
    };
    let (step, marks) = (
        || "ladder".to_owned(),
        [(Mark::Start, 0.0), (Mark::End, 19.0)],
    );
    story.step("ladder", StepAction::Ladder(spec), &marks);
    for (from, &(rate, holds)) in (1..).step_by(2).map(f64::from).zip(rungs) {
        story.at(
            from,
            Event::RungBegan {
                step: step(),
                rate,
                length: SECOND,
            },
        );
        story.at(from + 1.0, Event::RungEnded { step: step() });
        for n in 0..rate as u32 {
            let fate = if holds { OK } else { slow(0.5, 0.0)(n) };
            story.operation(0, 0, from + f64::from(n) / rate, fate);
        }
    }
    story.at(
        18.5,
        Event::RateConfirmed {
            step: step(),
            rungs: 4,
            steady,
        },
    );
    story
}

#[test]
fn the_result_is_that_of_the_returns_and_passes_only_if_they_were_steady() {
    let warm_up = [(50.0, true), (100.0, false), (400.0, true)];
    let rungs = [&warm_up[..], &[(200.0, true), (220.0, false)].repeat(2)].concat();
    let story = confirmed(&rungs, true);
    assert_eq!(result(&story), (200.0, Limit::Server, Verdict::Pass));
    assert_says(&story.summary().reason, "between 190/s and 231/s");
    let table = text(&story.analysis(), false);
    assert_says(&table, "broke in 2 of 2");
    assert!(
        table.contains("\n50/s") && !table.contains("400/s"),
        "{table}"
    );
    let moving = confirmed(&rungs, false).summary();
    assert_eq!(moving.verdict, Verdict::Inconclusive);
    assert_says(&moving.reason, "never stopped moving");
}

#[test]
fn a_rate_with_mixed_results_is_shown_by_a_try_that_agrees_with_the_result() {
    let rungs = [(200.0, true), (220.0, false), (220.0, true), (200.0, false)];
    let story = confirmed(&rungs, true);
    assert_eq!(result(&story).0, 200.0);
    let table = text(&story.analysis(), false);
    let row = |rate: &str| table.lines().find(|it| it.starts_with(rate)).unwrap();
    assert_says(row("200/s"), "held in 1 of 2");
    assert_says(row("220/s"), "broke in 1 of 2");
}

#[test]
fn each_rung_has_its_own_costs_and_only_percentiles_that_its_sample_supports() {
    let mut story = ladder(|n| slow(f64::from(n) / 800.0, 0.0)(n), 0.25);
    let writes = series("metadata_writes", SignalKind::Counter, Combine::Sum);
    story.header.signals.push(writes);
    for node in NODES {
        story.readings("metadata_writes", node, |time| Some((time - 10.0).max(0.0)));
    }
    let rungs = story.summary().ladders.remove(0).rungs;
    let writes: Vec<f64> = rungs
        .iter()
        .map(|it| it.signals["metadata_writes"])
        .collect();
    assert_eq!(writes, [0.0, 6.0]);
    assert_eq!(rungs[0].harness_cores, Some(0.25));
    assert_eq!(
        Vec::from_iter(rungs[1].latency_seconds.keys()),
        ["max", "p50", "p90"]
    );
    // Its 800 answers took 5 s.
    assert_eq!(rungs[1].throughput_per_second.round(), 160.0);
    let analysis = story.analysis();
    assert_says(&html(&analysis), "Latency against throughput");
    assert_says(&text(&analysis, false), "broke");
}

#[test]
fn the_histogram_log_has_a_line_for_each_second_with_operations() {
    let (story, mut log) = (ladder(slow(0.5, 0.0), 0.2), Vec::new());
    write_hlog(&story.header, story.entries().into_iter(), &mut log).unwrap();
    let intervals = IntervalLogIterator::new(&log).filter_map(|entry| match entry.unwrap() {
        LogEntry::Interval(it) => {
            assert_eq!(it.tag().unwrap().as_str(), "writes");
            Some((it.start_timestamp().as_secs(), it.max().round()))
        }
        _ => None,
    });
    let expected = (11..15)
        .map(|at| (at, 10.0))
        .chain((19..23).map(|at| (at, 500.0)));
    assert_eq!(Vec::from_iter(intervals), Vec::from_iter(expected));
}
