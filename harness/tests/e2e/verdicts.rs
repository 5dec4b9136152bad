//! Runs that must not pass, and runs in which nobody is to blame.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::common::{Sandbox, assert_has, failed_checks, observed};

const WRITES: &str = r#"w = { op = "put", data = "d", rate = "50/s" }"#;
const MIXED: &str = r#"w = { op = { put = 1, get = 3 }, data = "d", rate = "50/s", keys = 5 }"#;

/// `rest` follows the head of the table `[load]`.
fn sandbox_with(duration: &str, rest: &str) -> Sandbox {
    let (sandbox, cluster) = (
        Sandbox::new(),
        "cluster.system = \"store.toml\"\ndata.d = {}",
    );
    let scenario = format!("duration = \"{duration}\"\n{cluster}\n[load]\n{rest}\n");
    sandbox.write("test.toml", scenario);
    sandbox
}

#[track_caller]
fn run(sandbox: &Sandbox, defect: &str, sets: &[&str], code: i32) -> Value {
    let defect = format!("cluster.config.defect={defect}");
    let sets = sets.iter().copied().chain([defect.as_str()]);
    let words = ["test.toml"]
        .into_iter()
        .chain(sets.flat_map(|set| ["--set", set]));
    sandbox.run(&Vec::from_iter(words), code)
}

fn planned(load: &Value) -> u64 {
    let counts = ["ok", "failed", "unknown"].map(|outcome| load[outcome].as_u64().unwrap());
    counts.iter().sum()
}

#[test]
fn nothing_is_planned_while_the_last_readings_time_out() {
    let step = r#"[step]
        x = { at = "1s", fault = "pause", nodes = "server" }"#;
    let summary = run(
        &sandbox_with("2s", &format!("{WRITES}\n{step}")),
        "none",
        &[],
        0,
    );
    assert_eq!(planned(&summary["loads"][0]), 101);
    assert!(summary["duration_seconds"].as_f64().unwrap() < 3.0);
}

#[test]
fn quick_errors_meet_no_limit_on_latency_and_pass_no_run() {
    let check = r#"[check]
        quick = { measure = "latency", stat = "p50", max = "1500ms" }"#;
    let sandbox = sandbox_with("1s", &format!("{WRITES}\n{check}"));
    run(&sandbox, "none", &["load.w.op=get"], 0);
    let summary = run(&sandbox, "cannot-read", &["load.w.op=get"], 1);
    assert_has(
        observed(&summary, "quick"),
        "counting 51 quick errors as timed out",
    );
    assert_has(
        &summary["problems"].to_string(),
        "no fault to explain it: 51 of 51",
    );
}

#[test]
fn a_load_that_stops_working_cannot_pass_and_one_that_stumbles_is_told_of() {
    let sandbox = sandbox_with("3s", WRITES);
    let summary = run(&sandbox, "tires", &[], 3);
    assert_has(&summary["reason"].to_string(), "Load w did not work");

    let cold = [
        "run",
        "test.toml",
        "--out",
        "cold",
        "--set",
        "cluster.config.defect=cold",
    ];
    let ran = sandbox.faultgauge(&cold).expect(0);
    let (top, _) = ran.stdout.split_once("\nload ").unwrap();
    assert_has(top, "of 151 operations of load w failed");
    assert_has(
        &sandbox.read("cold/report.html"),
        "of 151 operations of load w failed",
    );
}

#[test]
fn a_server_without_the_keys_is_named_whichever_is_asked_first() {
    let summary = run(&sandbox_with("1s", WRITES), "blind", &[], 1);
    assert_eq!(summary["writes"]["lost"], 51);
    assert_eq!(summary["writes"]["lost_by_server"], json!({"server-2": 51}));
    assert_has(&summary["reason"].to_string(), "server-2 lacks 51");
}

#[test]
fn a_server_that_is_left_down_is_not_asked_for_its_keys() {
    let step = r#"[step]
        x = { at = "300ms", fault = "kill", nodes = "server-2", restart = false }"#;
    let summary = run(
        &sandbox_with("1s", &format!("{WRITES}\n{step}")),
        "none",
        &[],
        0,
    );
    assert!(!observed(&summary, "no-lost-writes").contains("server-2"));
}

#[test]
fn wrong_data_fails_without_being_asked_for() {
    let sandbox = sandbox_with("2s", MIXED);
    assert_has(
        observed(&run(&sandbox, "none", &[], 0), "no-wrong-reads"),
        "0 of ",
    );
    for (defect, words) in [
        ("junk", "had a value that nobody wrote"),
        (
            "applies-refused",
            "had the value of a write that was refused",
        ),
        ("overlooks", "was reported missing"),
    ] {
        let summary = run(&sandbox, defect, &["check.no-lost-writes=false"], 1);
        assert_eq!(failed_checks(&summary), ["no-wrong-reads"]);
        assert_has(observed(&summary, "no-wrong-reads"), words);
    }
}

#[test]
fn the_read_back_finds_a_refused_write_that_no_load_read() {
    let summary = run(&sandbox_with("1s", WRITES), "applies-refused", &[], 1);
    assert_eq!(failed_checks(&summary), ["no-wrong-reads"]);
    let refused = &summary["loads"][0]["failed"];
    assert_has(
        observed(&summary, "no-wrong-reads"),
        &format!("{refused} wrong reads"),
    );
}

#[test]
fn a_system_says_which_of_its_reads_may_be_stale() {
    let sandbox = sandbox_with("2s", MIXED);
    let system = sandbox.read("store.toml");
    let with = |line: &str| sandbox.write("store.toml", format!("{line}\n{system}"));
    let no_read_back = "check.no-lost-writes=false";
    with(r#"stale_reads.get = "always""#);
    run(&sandbox, "overlooks", &[no_read_back], 0);
    run(&sandbox, "junk", &[no_read_back], 1);
    with(r#"stale_reads.get = "under-faults""#);
    run(&sandbox, "overlooks", &[no_read_back], 1);
    let kill = r#"step.x={ at = "1s", fault = "kill", nodes = "server-1" }"#;
    run(&sandbox, "overlooks", &[no_read_back, kill], 0);
    with(r#"stale_reads.put = "always""#);
    let ran = sandbox.faultgauge(&["check", "test.toml"]).expect(2);
    assert_has(&ran.stderr, "store.toml:1");
}

#[test]
fn a_roll_is_judged_server_by_server_and_cannot_hide_a_stall() {
    let rest = r#"w = { op = "put", data = "d", rate = "20/s", timeout = "5s" }
        [step]
        roll = { at = "1s", fault = "rolling-restart", nodes = "server" }
        [check]
        back = { measure = "recovery", max = "2s" }
        gap = { measure = "outage", max = "2s" }"#;
    let sandbox = sandbox_with("roll.end + 4s", rest);
    let healthy = run(&sandbox, "none", &[], 0);
    let restarts = healthy["recoveries"][0]["restarts"].as_array().unwrap();
    let servers = Vec::from_iter(restarts.iter().map(|it| it["servers"][0].clone()));
    assert_eq!(servers, ["server-1", "server-2", "server-3"]);
    let stalled = run(&sandbox, "stalls", &[], 1);
    assert_eq!(failed_checks(&stalled), ["back", "gap"]);
    assert_has(observed(&stalled, "back"), "no success for");
}

#[test]
fn faults_that_follow_at_once_are_judged_together() {
    let rest = r#"[step]
        first = { at = "500ms", fault = "kill", nodes = "server" }
        second = { at = "first.end", fault = "pause", nodes = "server", for = "500ms" }
        [check]
        back = { measure = "recovery", max = "3s" }"#;
    let sandbox = sandbox_with("second.end + 5s", &format!("{WRITES}\n{rest}"));
    let summary = run(&sandbox, "none", &[], 0);
    assert_eq!(summary["recoveries"].as_array().unwrap().len(), 1);
    assert_eq!(
        summary["recoveries"][0]["steps"],
        json!(["first", "second"])
    );
}

#[test]
fn no_fresh_client_works_on_a_cluster_that_is_gone() {
    let rest = r#"[step]
        x = { at = "100ms", fault = "kill", nodes = "server", restart = false }"#;
    let summary = run(&sandbox_with("500ms", rest), "none", &[], 1);
    assert_eq!(failed_checks(&summary), ["fresh-client-works"]);
}

#[test]
fn a_check_on_outages_that_could_not_fail_is_refused() {
    let check = r#"[check]
        gap = { measure = "outage", max = "5s" }"#;
    let sandbox = sandbox_with("5s", &format!("{WRITES}\n{check}"));
    let ran = sandbox.faultgauge(&["check", "test.toml"]).expect(2);
    assert_has(&ran.stderr, "even a load that never works would pass");
}

#[test]
fn a_starved_machine_is_told_of_where_the_kernel_can_tell() {
    let (sandbox, is_done) = (sandbox_with("3s", WRITES), AtomicBool::new(false));
    let ran = std::thread::scope(|threads| {
        for _ in 0..3 * std::thread::available_parallelism().unwrap().get() {
            threads.spawn(|| {
                while !is_done.load(Ordering::Relaxed) {
                    std::hint::spin_loop();
                }
            });
        }
        let ran = sandbox.faultgauge(&["run", "test.toml", "--out", "out"]);
        is_done.store(true, Ordering::Relaxed);
        ran
    });
    let is_told = ran.stdout.contains("WARNING: The machine was starved");
    assert_eq!(is_told, std::fs::read("/proc/pressure/cpu").is_ok());
}
