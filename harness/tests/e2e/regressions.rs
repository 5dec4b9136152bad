//! `compare` and `trend` as a user runs them, on files made here.

use std::fs;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use faultgauge_record::{FORMAT, Header, RECORD_FILE, Writer};
use faultgauge_reports::history::{Entry, append};
use faultgauge_reports::{Analysis, SignalSummary, Summary, Verdict};
use serde_json::Value;

use crate::common::{FIXTURE, Sandbox, assert_has, finish};

/// The exit code, stdout and stderr.
fn faultgauge(folder: &Path, words: &str) -> (i32, String, String) {
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_faultgauge"));
    let ran = finish(command.current_dir(folder).args(words.split(' ')));
    (ran.code, ran.stdout, ran.stderr)
}

fn header(scenario: &str) -> Header {
    Header {
        format: FORMAT,
        scenario: scenario.into(),
        ..Header::default()
    }
}

fn passing_run(scenario: &str, metadata_writes: f64) -> Summary {
    let writes = SignalSummary::Counter {
        total: metadata_writes,
        peak_per_second: 1.0,
    };
    Summary {
        verdict: Verdict::Pass,
        problems: Vec::new(),
        signals: [("metadata_writes".to_owned(), Some(writes))].into(),
        signal_metrics: faultgauge_reports::SignalMetric::of_format_1(),
        ..Analysis::new(header(scenario)).summary()
    }
}

fn write_side(side: &Path, scenario: &str, runs: u32, level: f64) {
    for number in 1..=runs {
        let folder = side.join(format!("run-{number}"));
        fs::create_dir_all(&folder).unwrap();
        let run = passing_run(scenario, level + f64::from(number));
        fs::write(
            folder.join("summary.json"),
            serde_json::to_vec(&run).unwrap(),
        )
        .unwrap();
    }
}

fn sides() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (side, scenario, runs, level) in [
        ("base", "crash", 7, 100.0),
        ("near", "crash", 7, 102.0),
        ("slow", "crash", 7, 200.0),
        ("few", "crash", 2, 200.0),
        ("other", "steady", 7, 100.0),
    ] {
        write_side(&folder.path().join(side), scenario, runs, level);
    }
    folder
}

#[test]
fn compare_exits_with_its_verdict() {
    let folder = sides();
    fs::create_dir(folder.path().join("empty")).unwrap();
    for (words, code, expected) in [
        ("base near", 0, "PASS"),
        ("base slow", 1, "REGRESSION: Worse: metadata writes."),
        ("slow base", 0, "Better: metadata writes."),
        ("base near --tolerance 10%", 0, "within tolerance"),
        (
            "base near --tolerance 0.01",
            3,
            "more than 1% is not ruled out",
        ),
        ("base near --tolerance 5", 2, "such as 5%"),
        ("base few", 3, "each needs 4"),
        ("base/run-1 slow/run-1", 3, "Too few runs"),
        (
            "base other",
            2,
            "different scenarios: crash; steady. To compare",
        ),
        (
            "base other --allow-mismatch",
            0,
            "note: the runs are of different scenarios",
        ),
        ("base empty", 2, "empty holds no run"),
        ("base absent", 2, "cannot read the folder absent"),
        ("base near --out slow", 2, "already holds files"),
    ] {
        let (exit, out, err) = faultgauge(folder.path(), &format!("compare {words}"));
        assert!(
            exit == code && (out.clone() + &err).contains(expected),
            "{words}: {exit}\n{out}{err}"
        );
    }
}

#[test]
fn compare_writes_its_reports() {
    let folder = sides();
    let (_, out, _) = faultgauge(folder.path(), "compare base slow --json --out result");
    assert_eq!(
        serde_json::from_str::<Value>(&out).unwrap()["metrics"][0]["status"],
        "regression"
    );
    let read = |name| fs::read_to_string(folder.path().join("result").join(name)).unwrap();
    assert_eq!(read("comparison.json"), out);
    assert!(read("comparison.md").starts_with("### crash: regression"));
    assert!(read("comparison.html").contains("<svg"));
}

#[test]
fn compare_does_not_overlook_a_killed_or_damaged_run() {
    let folder = sides();
    let run = folder.path().join("near/run-3");
    fs::write(run.join("summary.json"), "{").unwrap();
    let (exit, _, err) = faultgauge(folder.path(), "compare base near");
    assert!(
        exit == 2 && err.contains("near/run-3/summary.json"),
        "{err}"
    );

    fs::remove_file(run.join("summary.json")).unwrap();
    let record = fs::File::create(run.join(RECORD_FILE)).unwrap();
    drop(Writer::create(record, &header("crash")).unwrap());
    let (exit, out, _) = faultgauge(folder.path(), "compare base near");
    assert!(
        exit == 3 && out.contains("set aside: the record ends before the run did"),
        "{out}"
    );
}

#[test]
fn trend_reads_a_history_and_a_csv_file_alike() {
    let folder = tempfile::tempdir().unwrap();
    let mut csv = String::from("time,metadata_writes,commit\n");
    for night in 0..20_u32 {
        let writes = f64::from(if night < 12 { 100 } else { 130 } + night % 3);
        let mut run = passing_run("crash", writes);
        run.labels.insert("commit".into(), format!("c{night}"));
        let time = UNIX_EPOCH + Duration::from_secs(86_400) * night;
        let entry = Entry::new(time, "nightly", "crash", Verdict::Pass, &[run]);
        append(&folder.path().join("history"), &entry).unwrap();
        csv += &format!("1970-01-{:02},{writes},c{night}\n", night + 1);
    }
    fs::write(folder.path().join("nights.csv"), csv).unwrap();
    for source in ["history", "nights.csv"] {
        let (exit, out, _) = faultgauge(folder.path(), &format!("trend {source} --json"));
        let changes = &serde_json::from_str::<Value>(&out).unwrap()["changes"];
        assert_eq!((exit, changes.as_array().unwrap().len()), (0, 1));
        assert_eq!(changes[0]["metric"], "metadata_writes");
        assert_eq!(changes[0]["index"], 12);
        assert_eq!(changes[0]["before"]["labels"]["commit"], "c11");
        assert_eq!(changes[0]["after"]["labels"]["commit"], "c12");
        let (_, out, _) = faultgauge(folder.path(), &format!("trend {source} --min-change 50%"));
        assert!(out.starts_with("No change"), "{out}");
    }
}

#[test]
fn trend_says_when_it_cannot_search() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("short.csv"), "time,rate\n1,5\n2,9\n").unwrap();
    fs::write(folder.path().join("bad.csv"), "time,rate\n1,5\n2,fast\n").unwrap();
    for (words, code, expected) in [
        ("short.csv", 3, "for want of 6 values: rate"),
        ("bad.csv", 2, "bad.csv, line 3: `fast`"),
        ("absent.csv", 2, "cannot read absent.csv"),
        (".", 2, "holds no history"),
        ("short.csv --max-p 2", 2, "between 0 and 1"),
        ("short.csv --window 1", 2, "--window"),
    ] {
        let (exit, out, err) = faultgauge(folder.path(), &format!("trend {words}"));
        assert!(
            exit == code && (out.clone() + &err).contains(expected),
            "{words}: {exit}\n{out}{err}"
        );
    }
}

#[test]
fn a_record_that_was_cut_or_changed_passes_nowhere() {
    let sandbox = Sandbox::new();
    sandbox.write("kv.toml", format!("duration = \"1500ms\"\n{FIXTURE}"));
    sandbox.run(&["kv.toml"], 0);
    let whole = fs::read(sandbox.path("out/record.bin")).unwrap();
    for run in (1..=5).flat_map(|number| ["base", "new"].map(|side| format!("{side}/{number}"))) {
        fs::create_dir_all(sandbox.path(&run)).unwrap();
        sandbox.write(&format!("{run}/record.bin"), &whole);
    }
    sandbox.faultgauge(&["compare", "base", "new"]).expect(0);
    let last = whole.len() - 1;
    let changed = [&whole[..last], &[!whole[last]]].concat();
    let longer = [&whole[..], &[0; 8]].concat();
    for (record, why) in [
        (&whole[..last], "ends before the run did"),
        (&changed, "is damaged"),
        (&longer, "is damaged"),
    ] {
        sandbox.write("new/1/record.bin", record);
        sandbox.write("new/1/summary.json", sandbox.read("out/summary.json"));
        assert_has(
            &sandbox
                .faultgauge(&["compare", "base", "new"])
                .expect(3)
                .stdout,
            why,
        );
        sandbox.faultgauge(&["report", "new"]).expect(3);
        sandbox.faultgauge(&["report", "new/1"]).expect(3);
        assert_has(&sandbox.read("new/1/junit.xml"), why);
        assert!(sandbox.json("new/1/summary.json")["loads"][0]["ok"].as_u64() > Some(0));
        let _ = fs::remove_dir_all(sandbox.path("view"));
        assert_has(
            &sandbox
                .faultgauge(&["export", "new/1", "--to", "view"])
                .expect(0)
                .stdout,
            why,
        );
        let metrics = sandbox.read("view/metrics.om");
        assert!(
            !metrics
                .lines()
                .any(|line| line.starts_with("faultgauge_run_verdict")
                    && line.contains("\"pass\"} 1"))
        );
    }

    // Killed before it had a record.
    fs::remove_dir_all(sandbox.path("new/1")).unwrap();
    fs::create_dir(sandbox.path("new/1")).unwrap();
    sandbox.write("new/1/plan.json", "");
    assert_has(
        &sandbox.faultgauge(&["report", "new"]).expect(4).stdout,
        "It left no result",
    );
    sandbox.faultgauge(&["compare", "base", "new"]).expect(2);
}
