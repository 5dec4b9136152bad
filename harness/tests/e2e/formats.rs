//! What a release wrote must open, whole, in every later one. `harness/tests/formats/` holds real
//! output of each format, which is never edited or made again.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::common::{FIXTURE, Sandbox, assert_has};

/// Each run folder, with the exit code of its verdict.
const RUNS: [(&str, i32); 3] = [("fluss", 1), ("etcd-stale-reads", 1), ("etcd-bench", 0)];

fn sandbox_with_format_1() -> Sandbox {
    let sandbox = Sandbox::new();
    let kept = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/1/.");
    let mut copy = Command::new("cp");
    assert!(
        copy.arg("-r")
            .arg(kept)
            .arg(sandbox.path(""))
            .status()
            .unwrap()
            .success()
    );
    sandbox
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
    let sandbox = sandbox_with_format_1();
    for (run, code) in RUNS {
        let summary = format!("{run}/summary.json");
        let then = sandbox.json(&summary);
        fs::remove_file(sandbox.path(&summary)).unwrap();
        sandbox.faultgauge(&["report", run]).expect(code);
        assert_kept(&then, &sandbox.json(&summary), run);

        let to = format!("{run}-export");
        sandbox.faultgauge(&["export", run, "--to", &to]).expect(0);
        assert_has(
            &sandbox.read(&format!("{to}/metrics.om")),
            "faultgauge_operations",
        );
    }
    sandbox
        .faultgauge(&["verify", "etcd-stale-reads-export/history.jsonl"])
        .expect(1);
}

#[test]
fn a_night_of_format_1_gives_the_index_that_it_gave_then() {
    let sandbox = sandbox_with_format_1();
    let then = sandbox.json("night/results.json");
    fs::remove_file(sandbox.path("night/results.json")).unwrap();
    sandbox.faultgauge(&["report", "night"]).expect(0);
    assert_kept(&then, &sandbox.json("night/results.json"), "night");
}

#[test]
fn a_history_of_format_1_is_read_and_added_to() {
    let sandbox = sandbox_with_format_1();
    let trend = || -> Value {
        let ran = sandbox.faultgauge(&["trend", "history", "--json"]);
        serde_json::from_str(&ran.stdout).unwrap()
    };
    assert_kept(&sandbox.json("trend.json"), &trend(), "trend");
    sandbox
        .faultgauge(&["export", "history", "--to", "export"])
        .expect(0);
    assert_has(&sandbox.read("export/metrics.om"), "leader-kill");

    sandbox.write("tonight.toml", format!("duration = \"300ms\"\n{FIXTURE}"));
    sandbox
        .faultgauge(&["nightly", "tonight.toml", "--history", "history"])
        .expect(0);
    let both = trend().to_string();
    assert_has(&both, "leader-kill");
    assert_has(&both, "tonight");
}
