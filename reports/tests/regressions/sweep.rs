//! What a sweep makes of made-up runs.

use faultgauge_record::Unit;
use faultgauge_reports::sweep::{Point, Report, Results, Setting, Shape, Varied};
use faultgauge_reports::{MetadataPath, MetadataShare, SignalMetric, Summary, Verdict};
use serde_json::json;

use crate::runs::*;

/// One key, with these values. `bend` gets each run, with the place of its value and its round.
fn sweep(values: &[f64], repeats: u32, mut bend: impl FnMut(&mut Summary, usize, u32)) -> Report {
    let mut results = Results {
        keys: vec![Varied {
            key: "data.orders.buckets".into(),
            is_range: false,
            step: Some((1.0, "bucket".into())),
        }],
        shard_count: 1,
        is_done: true,
        ..Results::default()
    };
    // Backwards, since points are not run in order.
    for (turn, (place, value)) in values.iter().enumerate().rev().enumerate() {
        let setting = Setting {
            text: value.to_string(),
            place: *value,
        };
        results.points.push(Point {
            values: vec![setting],
            rounds: (0..repeats).collect(),
            runs: Vec::new(),
        });
        for round in 0..repeats {
            let mut summary = run(0);
            bend(&mut summary, place, round);
            results.record(turn, format!("{value}/run-{round}"), 1.0, Ok(&summary));
        }
    }
    Report::partial(&results)
}

fn growth_of<'a>(report: &'a Report, measure: &str) -> (Shape, &'a str) {
    let growth = report
        .growth
        .iter()
        .find(|it| it.measure == measure)
        .unwrap();
    (growth.shape, &growth.text)
}

fn growth(values: &[f64], writes: &[f64]) -> String {
    let report = sweep(values, 1, |run, place, _| {
        count(run, "metadata_writes", writes[place])
    });
    growth_of(&report, "metadata_writes").1.to_owned()
}

#[test]
fn growth_is_told_by_the_simplest_curve_that_fits() {
    let wide = [1.0, 10.0, 100.0, 1000.0];
    assert_eq!(
        growth(&[12.0, 120.0, 600.0], &[68.0, 273.0, 1233.0]),
        "2.0 more for each bucket, from 68 to 1,233"
    );
    assert_eq!(
        growth(&wide, &[3.0, 300.0, 3e4, 3e6]),
        "4.0 times as much for each doubling, from 3 to 3,000,000"
    );
    assert_eq!(
        growth(&wide, &[10.0, 31.0, 100.0, 320.0]),
        "1.4 times as much for each doubling, from 10 to 320"
    );
    assert_eq!(
        growth(&[1.0, 2.0, 3.0], &[30.0, 20.0, 10.0]),
        "10 less for each bucket, from 30 to 10"
    );
    assert_eq!(
        growth(&wide, &[100.0, 102.0, 99.0, 101.0]),
        "stays at about 100"
    );
    assert_eq!(growth(&wide, &[0.0; 4]), "stays at 0");
    assert!(sweep(&[1.0, 2.0], 2, |_, _, _| {}).warnings[0].starts_with("Two values"));
}

#[test]
fn a_cliff_or_a_band_is_not_taken_for_a_line() {
    let wide = [1.0, 10.0, 100.0, 1000.0];
    assert_eq!(
        growth(&wide, &[0.0, 0.0, 0.0, 90.0]),
        "rises from 0 to 90, most of all between 100 and 1000"
    );
    assert_eq!(
        growth(&wide, &[50.0, 50.0, 900.0, 900.0]),
        "rises from 50 to 900, most of all between 10 and 100"
    );
    assert_eq!(
        growth(&wide, &[1.0, 40.0, 3.0, 2.0]),
        "has no steady trend: its least is 1 at 1, and its most 40 at 10"
    );
}

#[test]
fn a_difference_within_the_spread_is_no_growth() {
    let scattered = |scatter: f64| {
        sweep(&[1.0, 2.0, 3.0], 3, |run, place, round| {
            count(
                run,
                "metadata_writes",
                100.0 + 10.0 * place as f64 + scatter * f64::from(round),
            );
        })
    };
    assert_eq!(
        growth_of(&scattered(30.0), "metadata_writes").0,
        Shape::Constant
    );
    assert_eq!(
        growth_of(&scattered(1.0), "metadata_writes").0,
        Shape::Linear { slope: 10.0 }
    );
}

#[test]
fn medians_leave_out_what_was_not_observed_and_never_is_no_number() {
    let report = sweep(&[1.0, 2.0], 3, |run, place, round| {
        let metric = SignalMetric {
            unit: Unit::Seconds,
            ..run.signal_metrics["isr_shrinks"].clone()
        };
        run.signal_metrics.insert("server_cpu".into(), metric);
        count(run, "server_cpu", [4.0, 90.0, 6.0][round as usize]);
        match (place, round) {
            (0, 1) => leave_unconfirmed(run),
            (1, _) => never_recover(run),
            _ => drop(
                run.incomplete_signals
                    .insert("isr_shrinks".into(), "a gap".into()),
            ),
        }
    });
    let points = serde_json::to_value(&report).unwrap()["points"].take();
    assert_eq!(points[0]["values"], json!({"data.orders.buckets": "1"}));
    assert_eq!(
        points[0]["verdicts"],
        json!(["pass", "inconclusive", "pass"])
    );
    let measures = |name: &str| json!([points[0]["measures"][name], points[1]["measures"][name]]);
    assert_eq!(measures("server_cpu"), json!([5.0, 6.0]));
    assert_eq!(measures("isr_shrinks"), json!([null, 0.0]));
    assert_eq!(
        measures("recovery_seconds/writes/crash"),
        json!([6.0, null])
    );
    assert_eq!(
        points[1]["spread"]["recovery_seconds/writes/crash"]["median"],
        "never"
    );
    assert_eq!(report.verdict, Verdict::Inconclusive);
    assert!(report.csv().lines().nth(2).unwrap().contains(",never,"));
    assert!(!report.html().contains("could not be drawn"));
}

#[test]
fn an_edge_reaches_over_a_point_without_an_answer() {
    let report = sweep(&[1.0, 2.0, 3.0, 4.0, 5.0], 2, |run, place, round| {
        match (place, round) {
            (1, _) => leave_unconfirmed(run),
            (2, 1) | (3, _) => fail(run),
            _ => {}
        }
    });
    let edges = Vec::from_iter(report.edges.iter().map(|it| [&it.passes, &it.fails]));
    assert_eq!(edges, [["1", "3"], ["5", "4"]]);
    assert_eq!(
        report.reason,
        "Of 5 points: 2 passed, 1 gave no answer, 2 failed."
    );
    assert!(report.warnings[0].starts_with("1 point both passed and failed"));
    assert!(sweep(&[1.0, 2.0], 1, |_, _, _| {}).edges.is_empty());
}

#[test]
fn it_says_what_writes_the_metadata_and_keeps_foreign_text_as_text() {
    let report = sweep(&[0.0, 10.0, 20.0], 1, |run, place, _| {
        let writes = 15 * place as u64;
        let path = |pattern: &str, writes| MetadataPath {
            pattern: pattern.into(),
            writes,
            batched: 0,
            unbatched: writes,
            shares: vec![MetadataShare {
                step: None,
                writer: Some("boss-1".into()),
                writes,
                unbatched: writes,
            }],
        };
        // Only one run lists both paths, and one lists none.
        let others = 3 * u64::from(writes == 30);
        run.metadata_paths
            .extend((others > 0).then(|| path("/servers", others)));
        run.metadata_paths
            .extend((writes > 0).then(|| path("/<b>/leader", writes)));
        count(run, "metadata_writes", (writes + others) as f64);
    });
    let text = report.text(false);
    assert!(
        text.contains(
            "30      30         boss-1  /<b>/leader: 1.5 more for each bucket, from 0 to 30"
        ),
        "{text}"
    );
    assert!(text.contains("/servers: rises from 0 to 3"), "{text}");
    assert!(!report.html().contains("/<b>/"));
}
