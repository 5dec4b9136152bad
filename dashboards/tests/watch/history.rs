//! What the history's dashboard finds in a real Prometheus after backfill.

use std::fs;
use std::time::{Duration, UNIX_EPOCH};

use faultgauge_dashboards::export;
use faultgauge_record::{Build, SECOND};
use faultgauge_reports::history::{Entry, Median, append};
use faultgauge_reports::{Metric, MetricKind, Value, Verdict};
use tempfile::TempDir;

use crate::story::{AWKWARD, STARTED};
use crate::tools::dashboard::Dashboard;
use crate::tools::prometheus::{Prometheus, Series};

const DAY: u64 = 86_400;
const CELL: &str = "reads [client=\"java:1.0\"]";

fn began(night: u64) -> u64 {
    STARTED / SECOND + night * DAY
}

/// Without a recovery, no run got as far as a summary.
fn entry(night: u64, cell: &str, verdict: Verdict, recovery: Option<Value>) -> Entry {
    let time = UNIX_EPOCH + Duration::from_secs(began(night));
    let mut entry = Entry::new(time, "s", cell, verdict, &[]);
    let Some(recovery) = recovery else {
        return entry;
    };
    let median = |kind, load: Option<&str>, step: Option<&str>, value| Median {
        metric: Metric {
            kind,
            load: load.map(Into::into),
            step: step.map(Into::into),
        },
        value,
        runs: 3,
    };
    entry.metrics = vec![
        median(MetricKind::Recovery, Some("w"), Some("cut"), recovery),
        median(
            MetricKind::named("isr_shrinks").unwrap(),
            None,
            None,
            Value(0.0),
        ),
        median(
            MetricKind::named("metadata_writes").unwrap(),
            None,
            None,
            Value(60.0),
        ),
        median(
            MetricKind::named("control_queue_time_seconds").unwrap(),
            None,
            None,
            Value(0.01),
        ),
        median(MetricKind::LatencyP50, Some("w"), None, Value(0.002)),
        median(MetricKind::LatencyP99, Some("w"), None, Value(0.04)),
        median(MetricKind::Throughput, Some("w"), None, Value(99.0)),
        median(MetricKind::Sustained, Some("w"), Some("ladder"), Value(8e3)),
    ];
    entry.system = Some(Build {
        name: "fluss".into(),
        version: Some("1.0".into()),
        sha256: if night < 2 { "ab" } else { "cd" }.into(),
    });
    entry.labels = [("git-ref".into(), AWKWARD.into())].into();
    entry
}

/// Five nights, of which the fourth is missing. Gives the exported folder and the link.
pub fn exported() -> (TempDir, String) {
    let (history, to) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    for entry in [
        entry(0, "a", Verdict::Pass, Some(Value(4.0))),
        entry(1, "a", Verdict::Fail, Some(Value::NEVER)),
        entry(2, "a", Verdict::Error, None),
        entry(4, "a", Verdict::Pass, Some(Value(6.0))),
        entry(0, CELL, Verdict::Inconclusive, Some(Value(1.0))),
        entry(1, "twice", Verdict::Fail, None),
        entry(1, "twice", Verdict::Pass, None),
    ] {
        append(history.path(), &entry).unwrap();
    }
    let link = export(history.path(), to.path()).unwrap().link;
    (to, link)
}

/// What is drawn in the first hour after each night began, when the one before is still in reach.
fn by_night(series: &Series) -> [Option<f64>; 5] {
    [0, 1, 2, 3, 4].map(|night| {
        let hour = began(night) as f64 + 1.0..=began(night) as f64 + 3600.0;
        let point = series.points.iter().find(|(time, _)| hour.contains(time));
        point.map(|(_, value)| *value)
    })
}

#[test]
fn the_dashboard_shows_each_night_and_invents_none() {
    let (folder, link) = exported();
    let prometheus = Prometheus::backfilled(&[folder.path()]);
    let dashboard = Dashboard::open(&prometheus, folder.path(), &link);
    dashboard.assert_every_query_has_data();

    // A result is drawn for 26 hours, so it reaches two hours into a missing night and no further.
    let verdicts = dashboard.panel("Verdicts");
    let expected = [1.0, 3.0, 4.0, 4.0, 1.0].map(Some);
    assert_eq!(by_night(&verdicts["s a"]), expected);
    let missing = (began(3) + 3 * 3600) as f64..began(4) as f64;
    assert!(
        !verdicts["s a"]
            .points
            .iter()
            .any(|p| missing.contains(&p.0))
    );
    assert_eq!(by_night(&verdicts["s twice"])[1], Some(3.0));
    assert_eq!(by_night(&verdicts[&format!("s {CELL}")])[0], Some(2.0));

    let drawn = |panel, legend: &str| by_night(&dashboard.panel(panel)[legend]);
    assert_eq!(
        drawn("Recovery time", "s a: w after cut"),
        [Some(4.0), None, None, None, Some(6.0)]
    );
    assert_eq!(
        drawn("Recovered or never", "s a: w after cut"),
        [Some(0.0), Some(1.0), None, None, Some(0.0)]
    );
    assert_eq!(
        drawn("ISR shrinks", "s a"),
        [Some(0.0), Some(0.0), None, None, Some(0.0)]
    );
    let millis = |night| began(night) as f64 * 1000.0;
    let builds = dashboard.values("Builds");
    assert_eq!((builds["s ab"], builds["s cd"]), (millis(0), millis(4)));
    assert_eq!(dashboard.values("Latest result")["s"], millis(4));
}

#[test]
fn only_a_history_brings_the_alert_for_a_missing_night() {
    let rules = |folder: TempDir| folder.path().join("prometheus/history.rules.yml").exists();
    assert!(rules(exported().0));
    assert!(!rules(crate::story::Story::new().export().0));
}

#[test]
fn a_damaged_entry_is_named_and_nothing_is_written() {
    let history = TempDir::new().unwrap();
    let file = append(history.path(), &entry(0, "a", Verdict::Pass, None)).unwrap();
    fs::write(&file, "{").unwrap();
    let to = history.path().join("out");
    let error = export(history.path(), &to).unwrap_err().to_string();
    assert!(error.contains(file.to_str().unwrap()) && !to.exists());
}
