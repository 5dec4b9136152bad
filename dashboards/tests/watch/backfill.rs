//! What the dashboard's queries find in a real Prometheus after backfill.

use std::collections::{BTreeMap, BTreeSet};

use faultgauge_record::{Entry, Event, SECOND, seconds};

use crate::live::page_of;
use crate::story::{AWKWARD, RUN, STARTED, Story};
use crate::tools::dashboard::Dashboard;
use crate::tools::prometheus::{Prometheus, Series};

fn named<const N: usize>(pairs: [(&str, f64); N]) -> BTreeMap<String, f64> {
    pairs.map(|(name, value)| (name.to_owned(), value)).into()
}

fn seconds_into_the_run(series: &Series) -> Vec<f64> {
    series
        .points
        .iter()
        .map(|(time, _)| time - seconds(STARTED))
        .collect()
}

#[test]
fn the_dashboard_shows_one_run_of_several() {
    let (folder, link) = Story::new().export();
    let (overlapping, _) = Story::new().later_by(2).until(8).export();
    let (next_month, _) = Story::new().later_by(30 * 86_400).export();
    let prometheus =
        Prometheus::backfilled(&[folder.path(), overlapping.path(), next_month.path()]);
    let dashboard = Dashboard::open(&prometheus, folder.path(), &link);

    assert_eq!(dashboard.variable("run"), [RUN, "2025-06-15T15:06:42.000Z"]);
    let operations = named([("ok", 293.0), ("failed", 107.0), ("unknown", 0.0)]);
    assert_eq!(dashboard.values("Operations"), operations);
    assert_eq!(dashboard.values("ISR shrinks"), named([("shrinks", 2.0)]));
    assert_eq!(
        dashboard.values("Metadata writes"),
        named([("writes", 60.0)])
    );
    assert_eq!(
        dashboard.values("Checks"),
        named([("calm", 3.0), ("no-lost-writes", 1.0)])
    );
    assert_eq!(dashboard.values("Recovery")["reads after blip"], 4.0);
    let times = dashboard.values("Recovery time");
    assert_eq!(times["writes after cut"], 4.002);
    assert!(!times.contains_key("reads after blip"));

    let windows = dashboard.annotation("Fault windows");
    assert_eq!(seconds_into_the_run(&windows["cut"]), [3.0, 4.0, 5.0, 6.0]);
    let blip = dashboard.annotation("Fault starts")["blip"].points[0].1;
    assert_eq!(blip.round(), (STARTED / 1000 + 14_200) as f64);

    let meter = seconds_into_the_run(&dashboard.panel("isrShrinksPerSecond")["shrinks tablet-0"]);
    assert_eq!(meter, Vec::from_iter((0..9).chain(12..22).map(f64::from)));
    let odd = prometheus.instant("odd_name_count", seconds(STARTED) + 1.0);
    assert_eq!(odd[0].labels["exported_node"], AWKWARD);
}

#[test]
fn a_signal_that_turns_out_blind_is_not_shown_as_zero() {
    let mut story = Story::new();
    let is_log = |entry: &Entry| {
        matches!(
            entry,
            Entry::Event {
                event: Event::Log { .. },
                ..
            }
        )
    };
    story.entries.retain(|(_, entry)| !is_log(entry));
    let (folder, link) = story.export();
    let prometheus = Prometheus::backfilled(&[folder.path()]);
    let dashboard = Dashboard::open(&prometheus, folder.path(), &link);
    assert_eq!(dashboard.values("ISR shrinks"), named([]));
}

#[test]
fn backfill_has_every_series_of_the_live_page_with_the_same_value() {
    let story = Story::new();
    let (folder, _) = story.export();
    let file = std::fs::read_to_string(folder.path().join("metrics.om")).unwrap();
    let points = file
        .lines()
        .filter_map(|line| Some(line.rsplit_once(' ')?.0));
    let points: BTreeSet<_> = points.collect();
    for page in [page_of(&story), page_of(&story.until(20))] {
        let lines: Vec<_> = page.lines().filter(|line| !line.starts_with('#')).collect();
        assert!(lines.len() > 100);
        for line in lines {
            let (series, _) = line.rsplit_once(' ').unwrap();
            let found = points.range(series..).next().unwrap().starts_with(series);
            let is_final = page.contains("run_verdict");
            assert!(
                if is_final {
                    points.contains(line)
                } else {
                    found
                },
                "{line}"
            );
        }
    }
}

#[test]
fn a_folder_that_is_neither_run_nor_history_is_named_and_nothing_is_written() {
    let folder = tempfile::tempdir().unwrap();
    let to = folder.path().join("out");
    let error = faultgauge_dashboards::export(folder.path(), &to).unwrap_err();
    assert!(
        error.to_string().contains("record.bin) nor a history") && !to.exists(),
        "{error}"
    );
}

#[test]
fn control_characters_reach_no_metric() {
    let mut story = Story::new();
    story.header.scenario = "a\0\x1b[31m\r\"}\nb".into();
    story.header.signals[0]
        .title
        .clone_from(&story.header.scenario);
    assert!(!page_of(&story).contains(['\0', '\x1b', '\r']));
    let (folder, _) = story.export();
    let info = Prometheus::backfilled(&[folder.path()])
        .instant("faultgauge_run_info", seconds(STARTED) + 1.0);
    assert_eq!(info[0].labels["scenario"], "a\u{fffd}\u{fffd}[31m \"}\nb");
}

#[test]
fn a_gauge_that_stands_still_is_written_each_minute_and_at_the_end() {
    let mut story = Story::new().until(20);
    for at in (20..300).map(|second| second * SECOND) {
        story.entries.push((
            at,
            Entry::Event {
                at,
                event: Event::Note {
                    text: String::new(),
                },
            },
        ));
    }
    let (folder, _) = story.export();
    let file = std::fs::read_to_string(folder.path().join("metrics.om")).unwrap();
    let info = file
        .lines()
        .filter(|line| line.starts_with("faultgauge_run_info"));
    let times = info
        .map(|line| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap() - seconds(STARTED));
    assert_eq!(
        Vec::from_iter(times.map(f64::round).filter(|time| *time > 59.0)),
        [60.0, 120.0, 180.0, 240.0, 299.0]
    );
}
