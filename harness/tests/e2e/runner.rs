//! What the runner gives every strategy: shards, a time budget and resuming.

use serde_json::Value;

use crate::common::{FIXTURE, Sandbox, assert_has};

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("kv.toml", format!("duration = \"300ms\"\n{FIXTURE}"));
    sandbox
}

#[test]
fn a_shard_of_repeats_runs_out_of_time_and_then_resumes() {
    let sandbox = sandbox();
    let run = |more: &str, code| {
        let line = format!("run kv.toml --repeat 5 --shard 2/3 --out out --json {more}");
        sandbox
            .faultgauge(&Vec::from_iter(line.split_whitespace()))
            .expect(code)
    };
    assert_has(
        &run("--seed 10 --for 1ms", 3).stderr,
        "The time is up. The same command with --out out resumes",
    );
    let first = sandbox.read("out/run-2/summary.json");
    assert_has(&run("--set duration=400ms", 2).stderr, "cannot be resumed");

    let resumed = run("", 0);
    assert_has(&resumed.stderr, "runs kept: 1");
    let summaries: Vec<Value> = serde_json::from_str(&resumed.stdout).unwrap();
    assert_eq!(
        Vec::from_iter(summaries.iter().map(|it| &it["seed"])),
        [11, 14]
    );
    assert_eq!(sandbox.read("out/run-2/summary.json"), first);
    let left = std::fs::read_dir(sandbox.path("out")).unwrap();
    let mut left = Vec::from_iter(left.map(|it| it.unwrap().file_name()));
    left.sort();
    assert_eq!(left, ["run-2", "run-5"]);
    assert_has(&run("", 2).stderr, "already holds files");
}

#[test]
fn a_suite_that_runs_out_of_time_has_not_passed_until_it_is_resumed() {
    let sandbox = sandbox();
    let args = [
        "nightly", "kv.toml", "--repeat", "2", "--out", "out", "--for", "1ms",
    ];
    assert_has(&sandbox.faultgauge(&args).expect(3).stdout, "not finished");
    assert_has(&sandbox.faultgauge(&args).expect(0).stderr, "runs kept: 1");
}

#[test]
fn a_shard_without_a_run_is_refused() {
    let ran = sandbox()
        .faultgauge(&["run", "kv.toml", "--shard", "2/2"])
        .expect(2);
    assert_has(&ran.stderr, "give --repeat 2 or more");
}
