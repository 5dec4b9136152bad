//! Each judgement of a cell, both ways.

use std::time::{Duration, UNIX_EPOCH};

use serde_json::json;

use super::*;
use crate::analysis::{Summary, Verdict};
use crate::comparison::history::{Entry, History};

/// A run whose checks `a` and `b` have these verdicts.
fn run(a: Verdict, b: Verdict) -> Summary {
    let check =
        |name, verdict| json!({"name": name, "verdict": verdict, "observed": "", "expected": ""});
    serde_json::from_value(json!({
        "format": 1, "scenario": "s", "seed": 1, "labels": {}, "clients": [],
        "system": {"name": "kv", "sha256": ""}, "machine": {"cpu": "", "cores": 1, "kernel": ""},
        "started_unix_micros": 0, "duration_seconds": 10.0, "command": [],
        "verdict": a.max(b), "reason": "Because.", "problems": [],
        "signals": {}, "incomplete_signals": {}, "loads": [], "faults": [], "recoveries": [],
        "checks": [check("a", a), check("b", b)], "harness": {},
    }))
    .unwrap()
}

fn good() -> Summary {
    run(Verdict::Pass, Verdict::Pass)
}

fn bad() -> Summary {
    run(Verdict::Fail, Verdict::Pass)
}

fn unsure() -> Summary {
    run(Verdict::Inconclusive, Verdict::Pass)
}

fn stalled(mut run: Summary) -> Summary {
    run.harness.lag_seconds_max = Some(2.0);
    run
}

/// One run and its retries.
fn cell(expected: &[&str], runs: &[Summary]) -> Cell {
    let attempt = |(place, run): (usize, &Summary)| Attempt {
        purpose: if place == 0 {
            Purpose::Run
        } else {
            Purpose::Retry
        },
        folder: format!("run-{place}"),
        seed: 1,
        elapsed_seconds: 1.0,
        summary: Some(run.clone()),
        error: None,
        first_server_error: None,
    };
    Cell {
        name: "cell".to_owned(),
        shard: 1,
        runs: 1,
        expected: (!expected.is_empty()).then(|| Expected {
            checks: expected.iter().map(|&name| name.to_owned()).collect(),
            link: "https://example.org/1".to_owned(),
        }),
        attempts: runs.iter().enumerate().map(attempt).collect(),
        finished: true,
        ..Cell::default()
    }
}

fn judged(expected: &[&str], runs: &[Summary]) -> (Status, Verdict, Option<Recurrence>) {
    let row = Row::new(&cell(expected, runs));
    (row.status, row.verdict, row.recurrence)
}

fn suite(cell: Cell) -> Results {
    Results {
        started_unix_micros: 1_000_000_000,
        shard_count: 1,
        shards: [1].into(),
        cells: vec![cell],
        ..Results::default()
    }
}

#[test]
fn a_known_bug_is_green_only_when_exactly_its_checks_fail_under_confirmed_faults() {
    let status = |expected: &[&str], run| judged(expected, &[run]).0;
    assert_eq!(
        judged(&["a"], &[bad()]),
        (Status::KnownBug, Verdict::Pass, None)
    );
    assert_eq!(
        judged(&["a"], &[good()]),
        (Status::Fixed, Verdict::Fail, None)
    );
    assert_eq!(status(&["b"], bad()), Status::Broke);
    assert_eq!(status(&["a", "b"], bad()), Status::Broke);
    assert_eq!(
        status(&["a"], run(Verdict::Fail, Verdict::Fail)),
        Status::Broke
    );
    assert_eq!(
        status(&["a", "b"], run(Verdict::Fail, Verdict::Inconclusive)),
        Status::Inconclusive
    );
    let mut unconfirmed = bad();
    unconfirmed
        .problems
        .push("step kill left no evidence".to_owned());
    assert_eq!(status(&["a"], unconfirmed), Status::Inconclusive);
    let missed_once = judged(&["a"], &[good(), bad(), bad()]);
    assert_eq!(
        missed_once,
        (Status::KnownBug, Verdict::Pass, Some(Recurrence::Flaky))
    );
}

#[test]
fn retries_mark_a_failure_and_never_erase_it() {
    let red = |recurrence| (Status::Broke, Verdict::Fail, Some(recurrence));
    assert_eq!(
        judged(&[], &[bad(), bad(), bad()]),
        red(Recurrence::Reproducible)
    );
    assert_eq!(
        judged(&[], &[bad(), good(), good()]),
        red(Recurrence::Flaky)
    );
    assert_eq!(
        judged(&[], &[stalled(bad()), good(), good()]),
        red(Recurrence::Machine)
    );
    assert_eq!(
        judged(&[], &[stalled(bad()), bad(), good()]),
        red(Recurrence::Flaky)
    );
    assert_eq!(
        judged(&[], &[unsure(), good(), bad()]),
        red(Recurrence::Flaky)
    );
}

#[test]
fn a_retry_can_stand_in_for_an_inconclusive_run() {
    let cured = judged(&[], &[stalled(unsure()), good(), good()]);
    assert_eq!(
        cured,
        (Status::Passed, Verdict::Pass, Some(Recurrence::Machine))
    );
    let lasting = judged(&[], &[unsure(), unsure(), unsure()]);
    assert_eq!(
        lasting,
        (
            Status::Inconclusive,
            Verdict::Inconclusive,
            Some(Recurrence::Reproducible)
        )
    );
}

#[test]
fn an_unfinished_cell_or_a_suite_that_ran_nothing_is_no_pass() {
    let verdict = |cell| Report::whole(&suite(cell)).verdict;
    let unfinished = |run| Cell {
        finished: false,
        ..cell(&[], &[run])
    };
    assert_eq!(verdict(unfinished(good())), Verdict::Inconclusive);
    assert_eq!(verdict(unfinished(bad())), Verdict::Fail);
    let skipped = Cell {
        skipped: Some("it lacks a standby".to_owned()),
        ..cell(&[], &[])
    };
    assert_eq!(verdict(skipped), Verdict::Inconclusive);
}

#[test]
fn a_slowdown_is_news_on_one_night_only() {
    let night = |number: u64| {
        let mut run = good();
        let total = if number < 20 { 100 } else { 200 } + number % 3;
        let writes = crate::analysis::SignalSummary::Counter {
            total: total as f64,
            peak_per_second: 1.0,
        };
        run.signals
            .insert("metadata_writes".to_owned(), Some(writes));
        run
    };
    let mut history = History::default();
    let mut slow_nights = Vec::new();
    for number in 0..30 {
        let mut results = suite(cell(&[], &[night(number)]));
        results.cells[0].past = Some(results.recall(&results.cells[0], &history).1);
        if Report::whole(&results).cells[0].status == Status::Slower {
            slow_nights.push(number);
        }
        let time = UNIX_EPOCH + Duration::from_secs(number);
        history.entries.push(Entry::new(
            time,
            "",
            "cell",
            Verdict::Pass,
            &[night(number)],
        ));
    }
    assert!(matches!(slow_nights[..], [20..=23]), "{slow_nights:?}");
}

#[test]
fn shards_of_different_builds_do_not_merge() {
    let shard = |number, checksum: &str| Results {
        shard_count: 2,
        shards: [number].into(),
        builds: [("kv".to_owned(), checksum.to_owned())].into(),
        ..Results::default()
    };
    assert_eq!(shard(1, "aa").merge(shard(2, "aa")), Ok(()));
    assert_eq!(
        shard(1, "aa").merge(shard(2, "bb")),
        Err(MergeError::OtherBuild("kv".to_owned()))
    );
    assert_eq!(
        shard(1, "aa").merge(shard(1, "aa")),
        Err(MergeError::Twice(1))
    );
}

#[test]
fn foreign_text_stays_text() {
    let mut cell = cell(&[], &[bad()]);
    cell.name = "<script>|\u{1b}".to_owned();
    cell.folder = "a\"b#c".to_owned();
    cell.attempts[0].first_server_error = Some("<script>\n# title".to_owned());
    let report = Report::whole(&suite(cell));
    for page in [report.html(), report.junit(), report.markdown()] {
        assert!(
            !page.contains("<script>") && !page.contains('\u{1b}'),
            "{page}"
        );
    }
    assert!(report.html().contains("./a%22b%23c/run-0/report.html"));
    assert!(!report.markdown().contains("\n# title"));
}

/// Plays a night that starts at this time, adds it to the history, and gives its status.
fn play(history: &std::path::Path, second: u64, run: Summary) -> Status {
    let earlier = History::read(history).unwrap();
    let mut results = suite(cell(&[], &[run]));
    results.started_unix_micros = second * 1_000_000;
    results.follow(&earlier);
    let (entry, past) = results.recall(&results.cells[0], &earlier);
    crate::comparison::history::append(history, &entry).unwrap();
    results.cells[0].past = Some(past);
    Report::whole(&results).cells[0].status
}

#[test]
fn a_further_check_that_fails_is_news() {
    let history = tempfile::tempdir().unwrap();
    let both = || run(Verdict::Fail, Verdict::Fail);
    let nights = (1..).zip([bad(), bad(), both(), bad()]);
    let statuses = Vec::from_iter(nights.map(|(time, run)| play(history.path(), time, run)));
    assert_eq!(
        statuses,
        [
            Status::Broke,
            Status::StillFailing,
            Status::Broke,
            Status::StillFailing
        ]
    );
}

#[test]
fn nights_keep_their_order_when_the_clock_goes_back() {
    let history = tempfile::tempdir().unwrap();
    let nights = [(900, bad()), (500, good()), (400, bad()), (901, bad())];
    let statuses = nights.map(|(time, run)| play(history.path(), time, run));
    assert_eq!(
        statuses,
        [
            Status::Broke,
            Status::Fixed,
            Status::Broke,
            Status::StillFailing
        ]
    );
    let entries = History::read(history.path()).unwrap().entries;
    assert_eq!(
        Vec::from_iter(entries.iter().map(|entry| entry.time.timestamp())),
        [900, 500, 400, 901]
    );
}
