//! The files that ship: dashboards, alert rules and the list of metrics.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::live::page_of;
use crate::story::Story;
use crate::tools::dashboard::assert_documented;

const RULE_FOLDERS: [&str; 2] = ["prometheus", "prometheus/history"];

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

fn files_in(folder: &str) -> Vec<PathBuf> {
    fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect()
}

fn assert_succeeds(command: &mut Command) {
    let output = command.output().unwrap();
    let said = [output.stdout, output.stderr].concat();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&said)
    );
}

/// The words that begin with `faultgauge_` and are whole names.
fn metrics_in(text: &str) -> BTreeSet<&str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words
        .filter(|word| word.starts_with("faultgauge_") && !word.ends_with('_'))
        .collect()
}

/// The labels that `docs/metrics.md` gives for each metric.
fn documented() -> BTreeMap<String, BTreeSet<String>> {
    let manual = read("../docs/metrics.md");
    let rows = manual
        .lines()
        .filter(|line| line.starts_with("| `faultgauge_"));
    let rows = rows.map(|row| {
        let cells: Vec<_> = row.split('|').collect();
        let quoted = |cell: &str| {
            cell.split('`')
                .skip(1)
                .step_by(2)
                .map(str::to_owned)
                .collect::<Vec<_>>()
        };
        let labels = if cells[1].contains("_signal_") {
            Vec::new()
        } else {
            quoted(cells[3])
        };
        (quoted(cells[1]).remove(0), labels.into_iter().collect())
    });
    rows.collect()
}

#[test]
fn the_manual_lists_exactly_the_metrics_that_exist() {
    let history = read(crate::history::exported().0.path().join("metrics.om"));
    let mut hunt = crate::hunt::made_up();
    hunt.findings[0].known = Some("https://example.org/1".into());
    let hunt = faultgauge_dashboards::hunt_metrics(&hunt);
    let pages = page_of(&Story::new().until(20)) + &page_of(&Story::new()) + &history + &hunt;
    assert_documented(&pages);

    let mut documented = documented();
    documented.retain(|name, _| !name.starts_with("faultgauge_signal_"));
    let source: String = files_in("src/metrics").iter().map(read).collect();
    for name in metrics_in(&source.replace("use faultgauge_", "")) {
        assert!(documented.contains_key(name), "{name} is not documented");
    }
    let label = regex::Regex::new(r#"(\w+)="(?:[^"\\]|\\.)*""#).unwrap();
    for (name, mut labels) in documented {
        let starts = [format!("{name}{{"), format!("{name}_count{{")];
        let line = pages
            .lines()
            .find(|line| starts.iter().any(|s| line.starts_with(s)));
        let line = line.unwrap_or_else(|| panic!("{name} is documented, but not served"));
        let names = label.captures_iter(line);
        let seen = names.map(|it| it[1].replace("label_git_ref", "label_KEY"));
        labels.extend(match name.split('_').nth(1) {
            Some("history") => ["suite".into(), "cell".into()],
            Some("hunt") => ["scenario".into(), "shard".into()],
            _ => ["run".into(), "scenario".into()],
        });
        assert_eq!(seen.collect::<BTreeSet<_>>(), labels, "{name}");
    }
}

#[test]
fn dashboards_and_alerts_use_only_documented_metrics() {
    let documented = documented();
    let mut files = files_in("grafana/dashboards");
    files.extend(RULE_FOLDERS.map(|folder| Path::new(folder).join("alerts.yml")));
    for name in metrics_in(&files.iter().map(read).collect::<String>()) {
        let name = name.replace("faultgauge_node_", "faultgauge_signal_");
        assert!(
            documented.contains_key(name.trim_end_matches("_bucket")),
            "{name}"
        );
    }
}

#[test]
fn every_panel_has_a_unit_a_description_and_the_chosen_data_source() {
    for file in files_in("grafana/dashboards") {
        let dashboard: Value = serde_json::from_str(&read(&file)).unwrap();
        let name = file.file_stem().unwrap().to_str().unwrap();
        assert_eq!(dashboard["uid"], format!("faultgauge-{name}"));
        assert_eq!(dashboard["templating"]["list"][0]["name"], "datasource");
        let mut ids = BTreeSet::new();
        for panel in dashboard["panels"].as_array().unwrap() {
            assert!(ids.insert(panel["id"].as_u64().unwrap()), "{panel}");
            if panel["type"] != "row" {
                assert!(panel["description"].is_string(), "{panel}");
                assert!(
                    panel["fieldConfig"]["defaults"]["unit"].is_string(),
                    "{panel}"
                );
                assert_eq!(panel["datasource"]["uid"], "${datasource}");
            }
        }
    }
}

#[test]
#[ignore = "needs FAULTGAUGE_TEST_DATA"]
fn dashboards_match_the_schemas_of_grafana() {
    let data = std::env::var_os("FAULTGAUGE_TEST_DATA").expect("FAULTGAUGE_TEST_DATA is not set");
    // Debian's python3-jsonschema is not seen by another python3 on the PATH.
    let mut python = Command::new("/usr/bin/python3");
    python
        .arg("tests/validate_dashboards.py")
        .arg(Path::new(&data).join("grafana-schemas"));
    assert_succeeds(python.args(files_in("grafana/dashboards")));
}

#[test]
fn each_alert_fires_and_stays_quiet() {
    promtool(["check", "config", "prometheus/prometheus.yml"]);
    RULE_FOLDERS.into_iter().for_each(assert_rules_are_tested);
}

fn promtool(arguments: [&str; 3]) {
    assert_succeeds(Command::new("promtool").args(arguments));
}

fn assert_rules_are_tested(folder: &str) {
    let (rules, tests) = (
        format!("{folder}/alerts.yml"),
        format!("{folder}/alerts.test.yml"),
    );
    promtool(["check", "rules", &rules]);
    promtool(["test", "rules", &tests]);

    let (rules, tests) = (read(rules), read(tests));
    for alert in rules
        .lines()
        .filter_map(|line| line.trim().strip_prefix("- alert: "))
    {
        let quiet = |line: &str| line.contains(alert) && line.contains("exp_alerts: []");
        assert!(tests.lines().any(quiet), "{alert} is never shown quiet");
        assert!(
            tests.contains(&format!("- alertname: {alert}\n")),
            "{alert} never fires"
        );
        assert!(
            read("../docs/grafana.md").contains(alert),
            "{alert} is not documented"
        );
    }
}
