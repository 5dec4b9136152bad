//! What scanners delivered, single errors, and requests set against operations.

use faultgauge_record::{
    Combine, DefaultCheck, Event, Measure, Sample, ScanFindings, SignalKind, SignalSource, Stat,
};
use faultgauge_reports::Verdict::{self, Fail, Inconclusive, Pass};

use crate::story::*;

fn judge(check: DefaultCheck, fresh: bool, change: fn(&mut ScanFindings)) -> (Verdict, String) {
    let mut findings = ScanFindings {
        rows: 100,
        ..ScanFindings::default()
    };
    change(&mut findings);
    let mut story = Story::lasting(20.0);
    story.header.default_checks.push(check);
    let scanned = Event::Scanned {
        load: 0,
        fresh,
        findings,
    };
    story.load(|_| OK).at(21.0, scanned);
    let result = story.summary().checks.remove(0);
    (result.verdict, result.observed)
}

#[test]
fn a_scan_is_exact_only_if_it_got_to_the_end_with_nothing_wrong() {
    type Change = fn(&mut ScanFindings);
    let cases: [(Change, Verdict, &str); 9] = [
        (|_| {}, Pass, "100 rows, each once"),
        (|it| it.missing = 2, Fail, "2 missing"),
        (|it| it.skipped_offsets = 2, Fail, "2 skipped"),
        (|it| it.duplicates = 2, Fail, "2 repeated"),
        (|it| it.out_of_order = 2, Fail, "2 out of order"),
        (|it| it.backward_offsets = 2, Fail, "already passed"),
        (|it| it.damaged = 2, Fail, "2 damaged"),
        (|it| it.unfinished_buckets = 1, Inconclusive, "1 bucket"),
        (|it| it.rows = 0, Inconclusive, "no row"),
    ];
    for (change, verdict, words) in cases {
        let found = judge(DefaultCheck::ScansAreExact, false, change);
        assert_says(&found.1, words);
        assert_eq!(found.0, verdict);
    }
    // A fresh scanner says nothing of the long-lived one.
    assert_eq!(
        judge(DefaultCheck::ScansAreExact, true, |_| {}).0,
        Inconclusive
    );
}

#[test]
fn a_row_that_a_log_holds_twice_was_applied_twice() {
    let verdict = |change| judge(DefaultCheck::NoWriteAppliedTwice, true, change).0;
    assert_eq!(verdict(|_| {}), Pass);
    assert_eq!(verdict(|it| it.duplicates = 1), Fail);
    assert_eq!(verdict(|it| it.unfinished_buckets = 1), Inconclusive);
}

#[test]
fn one_error_is_counted_apart_from_the_others() {
    let mut story = Story::lasting(20.0);
    story.load(|time| match time {
        ..2.0 => REFUSED,
        ..5.0 => TIMED_OUT,
        _ => OK,
    });
    let mut ask = |name: &str| story.ask(Measure::Error(name.into()), Stat::Total, "..", 25.0);
    let results = ["NotLeader", "timeout", "other"].map(&mut ask);
    assert_eq!(
        results.map(|result| (result.value, result.verdict)),
        [(Some(20.0), Pass), (Some(30.0), Fail), (Some(0.0), Pass)]
    );
}

#[test]
fn the_chosen_kinds_of_request_are_set_against_the_operations() {
    let mut signal = series("n", SignalKind::Counter, Combine::Sum);
    if let SignalSource::Series { labels, .. } = &mut signal.source {
        labels.insert("kind".into(), "get|put".into());
    }
    let mut story = Story::lasting(20.0);
    story.header.signals.push(signal);
    for second in -2..=20 {
        let samples = ["get", "put", "replicate"].map(|kind| Sample {
            name: "n".into(),
            labels: [("kind".into(), kind.into())].into(),
            value: 100.0 + 15.0 * f64::from(second),
        });
        let reading = Event::Scraped {
            node: Some("a".into()),
            source: "n".into(),
            samples: samples.into(),
        };
        story.at(f64::from(second) - 0.01, reading);
    }
    assert_eq!(story.judge("n", Stat::PerOp, "..", 3.0), Inconclusive);
    story.load(|_| OK);
    assert_eq!(story.judge("n", Stat::PerOp, "..", 3.0), Pass);
    assert_eq!(story.judge("n", Stat::PerOp, "..", 2.9), Fail);
}
