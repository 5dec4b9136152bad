//! Where a trend finds changes, and what it says of them.

use std::fs;
use std::path::Path;

use faultgauge_reports::history::History;
use faultgauge_reports::trend::{Settings, Table, Trend, trend};
use faultgauge_reports::{Summary, Verdict};
use serde::Deserialize;

use crate::csv::table;
use crate::history::night;
use crate::runs::*;

pub fn changes(values: &[f64], settings: Settings) -> Vec<usize> {
    let rows = values
        .iter()
        .enumerate()
        .map(|(row, value)| format!("{row},{value}\n"));
    let table = table(format!("time,value\n{}", String::from_iter(rows))).unwrap();
    trend(&[table], settings)
        .changes
        .iter()
        .map(|change| change.index)
        .collect()
}

fn nights(count: usize, bend: impl Fn(usize, &mut Summary)) -> Trend {
    let entries = (0..count).map(|day| {
        let mut run = run(day);
        run.labels.insert("commit".into(), format!("c{day}"));
        bend(day, &mut run);
        night(day as u64, "crash", Verdict::Pass, &[run])
    });
    let history = History {
        entries: entries.collect(),
    };
    trend(
        &Table::from_history(&history, &[]).unwrap(),
        Settings::default(),
    )
}

#[test]
#[ignore = "needs FAULTGAUGE_TEST_DATA"]
fn it_finds_what_otava_finds_in_tigerbeetles_benchmarks() {
    #[derive(Deserialize)]
    struct Published {
        values: Vec<f64>,
        window: usize,
        max_p: f64,
        min_change: f64,
        change_points: Vec<usize>,
    }
    let data = std::env::var_os("FAULTGAUGE_TEST_DATA").expect("FAULTGAUGE_TEST_DATA is not set");
    let file = fs::read(Path::new(&data).join("series/tigerbeetle.json")).unwrap();
    let series: Published = serde_json::from_slice(&file).unwrap();
    let settings = Settings {
        window: series.window,
        max_p: series.max_p,
        min_change: Some(series.min_change),
        ..Settings::default()
    };
    assert_eq!(changes(&series.values, settings), series.change_points);
}

#[test]
fn it_finds_what_otava_finds_in_made_up_series() {
    #[derive(Deserialize)]
    struct Vector {
        values: Vec<f64>,
        changes: Vec<usize>,
    }
    for line in include_str!("../vectors/series.jsonl").lines() {
        let vector: Vector = serde_json::from_str(line).unwrap();
        assert_eq!(
            changes(&vector.values, Settings::default()),
            vector.changes,
            "{line}"
        );
    }
}

#[test]
fn a_level_must_last_and_rounding_is_not_a_change() {
    let with_tail = |tail: &[f64]| [&[0.1; 30], tail].concat();
    let any_size = Settings {
        min_change: Some(0.0),
        ..Settings::default()
    };
    assert_eq!(changes(&with_tail(&[0.1; 77]), any_size), [0; 0]);
    assert_eq!(changes(&with_tail(&[9.0, 0.1, 0.1, 0.1]), any_size), [0; 0]);
    assert_eq!(changes(&with_tail(&[9.0; 2]), any_size), [0; 0]);
    assert_eq!(changes(&with_tail(&[9.0; 3]), any_size), [30]);
    assert_eq!(
        changes(
            &with_tail(&[9.0]),
            Settings {
                min_rows: 1,
                ..any_size
            }
        ),
        [30]
    );
    assert_eq!(changes(&with_tail(&[0.103; 9]), any_size), [30]);
    assert_eq!(
        changes(&with_tail(&[0.103; 9]), Settings::default()),
        [0; 0]
    );
}

#[test]
fn it_names_the_builds_on_both_sides_across_a_gap() {
    let trend = nights(30, |day, run| match day {
        ..18 => {}
        18 | 19 => leave_unconfirmed(run),
        _ => {
            *recovery(run) += 6.0;
            run.system.version = Some("1.1".into());
        }
    });
    assert_eq!(
        trend.text(),
        "nightly crash recovery_seconds/writes/crash: 6.04 s -> 12 s (+99.4%), a regression
  time: 2024-10-21T00:00:00Z -> 2024-10-24T00:00:00Z (row 20)
  commit: c17 -> c20
  machine: Xeon, 2 cores, kernel 6.1 on both sides
  system: shop 1.0, SHA-256 aaaaaaaaaaaa -> shop 1.1, SHA-256 aaaaaaaaaaaa

1 change in 6 series.
"
    );
}

#[test]
fn never_is_worst_and_a_first_shrink_counts() {
    let trend = nights(30, |day, run| match day {
        ..10 => never_recover(run),
        10..20 => {}
        _ => count(run, "isr_shrinks", 1.0),
    });
    let found = trend
        .changes
        .iter()
        .map(|c| (c.metric.as_str(), c.index, c.regression));
    assert_eq!(
        Vec::from_iter(found),
        [
            ("recovery_seconds/writes/crash", 10, Some(false)),
            ("isr_shrinks", 20, Some(true))
        ]
    );
    assert!(
        trend.text().contains("never -> 6.03 s, an improvement"),
        "{}",
        trend.text()
    );
}

#[test]
fn microseconds_are_not_a_change() {
    let trend = nights(30, |day, run| {
        latency(run).p50 = if day < 15 { 20e-6 } else { 60e-6 }
    });
    assert_eq!(trend.text(), "No change in 6 series.\n");
}

#[test]
fn a_short_history_is_not_called_steady() {
    assert_eq!(
        nights(5, |_, _| {}).text(),
        "Not searched, for want of 6 values: 6 series.\n"
    );
}
