//! What a release wrote must open, whole, in every later one. `harness/tests/formats/` holds real
//! output of each format, which is never edited or made again.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::common::{Desk, FIXTURE, assert_has};

/// Each run folder, with the exit code of its verdict.
const RUNS: [(&str, i32); 3] = [("fluss", 1), ("etcd-stale-reads", 1), ("etcd-bench", 0)];

fn desk_with_format_1() -> Desk {
    let desk = Desk::new();
    let kept = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/1/.");
    let mut copy = Command::new("cp");
    assert!(
        copy.arg("-r")
            .arg(kept)
            .arg(desk.path(""))
            .status()
            .unwrap()
            .success()
    );
    desk
}

/// A later release may add fields, and may reword sentences.
#[track_caller]
fn assert_kept(old: &Value, new: &Value, path: &str) {
    const SENTENCES: [&str; 5] = ["reason", "observed", "expected", "finding", "evidence"];
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for (name, value) in old {
                let path = format!("{path}/{name}");
                let kept = new.get(name).unwrap_or_else(|| panic!("{path} is gone"));
                if !SENTENCES.contains(&name.as_str()) {
                    assert_kept(value, kept, &path);
                }
            }
        }
        (Value::Array(old), Value::Array(new)) => {
            assert_eq!(old.len(), new.len(), "{path}");
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                assert_kept(old, new, &format!("{path}/{index}"));
            }
        }
        _ => assert_eq!(old, new, "{path}"),
    }
}

#[test]
fn a_run_of_format_1_gives_the_summary_that_it_gave_then() {
    let desk = desk_with_format_1();
    for (run, code) in RUNS {
        let summary = format!("{run}/summary.json");
        let then = desk.json(&summary);
        fs::remove_file(desk.path(&summary)).unwrap();
        desk.faultgauge(&["report", run]).expect(code);
        assert_kept(&then, &desk.json(&summary), run);

        let to = format!("{run}-export");
        desk.faultgauge(&["export", run, "--to", &to]).expect(0);
        assert_has(
            &desk.read(&format!("{to}/metrics.om")),
            "faultgauge_operations",
        );
    }
    desk.faultgauge(&["verify", "etcd-stale-reads-export/history.jsonl"])
        .expect(1);
}

#[test]
fn a_night_of_format_1_gives_the_index_that_it_gave_then() {
    let desk = desk_with_format_1();
    let then = desk.json("night/results.json");
    fs::remove_file(desk.path("night/results.json")).unwrap();
    desk.faultgauge(&["report", "night"]).expect(0);
    assert_kept(&then, &desk.json("night/results.json"), "night");
}

#[test]
fn a_history_of_format_1_is_read_and_added_to() {
    let desk = desk_with_format_1();
    let trend = || -> Value {
        let ran = desk.faultgauge(&["trend", "history", "--json"]);
        serde_json::from_str(&ran.stdout).unwrap()
    };
    assert_kept(&desk.json("trend.json"), &trend(), "trend");
    desk.faultgauge(&["export", "history", "--to", "export"])
        .expect(0);
    assert_has(&desk.read("export/metrics.om"), "leader-kill");

    desk.write("tonight.toml", format!("duration = \"300ms\"\n{FIXTURE}"));
    desk.faultgauge(&["nightly", "tonight.toml", "--history", "history"])
        .expect(0);
    let both = trend().to_string();
    assert_has(&both, "leader-kill");
    assert_has(&both, "tonight");
}
