//! How much each fault does, measured by gauges inside the fixture servers: before, during, beside
//! another, across a restart, and after.

use std::ops::Range;

use crate::common::{Sandbox, assert_has, entry, failed_checks};
use serde_json::Value;

const EIO: Range<f64> = 5.0..6.0;
const ENOSPC: Range<f64> = 28.0..29.0;
const NO_ERROR: Range<f64> = 0.0..1.0;

/// So many servers, which carry this gauge. The run ends 2 s after the step `last`.
fn sandbox(servers: u8, gauge: &str, rest: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let script = sandbox.write("gauges.py", include_str!("fixture/gauges.py"));
    let system = sandbox
        .read("fixture.toml")
        .replace("\"-S\",", &format!("\"-S\", {script:?},"))
        .replace(
            "[config]",
            "[config]\ndata = '{data}'\nhosts = '{ips.server}'",
        );
    sandbox.write("fixture.toml", system);
    let head = format!(
        "duration = 'last.end + 2s'
        cluster.system = 'fixture.toml'
        cluster.nodes.server = {servers}
        cluster.config.gauge = '{gauge}'"
    );
    sandbox.write("test.toml", format!("{head}\n{rest}"));
    sandbox
}

fn run(servers: u8, gauge: &str, rest: &str) -> (Sandbox, Value) {
    let sandbox = sandbox(servers, gauge, rest);
    let summary = sandbox.run(&["test.toml"], 0);
    (sandbox, summary)
}

/// A gauge's readings on one server, for each of its processes.
fn lives(sandbox: &Sandbox, server: u8, gauge: &str) -> Vec<Vec<f64>> {
    let log = sandbox.read(&format!("out/nodes/server-{server}/server.log"));
    let prefix = format!("gauge {gauge} ");
    let readings = |life: &str| {
        let values = life.lines().filter_map(|line| line.strip_prefix(&prefix));
        values.map(|value| value.parse().unwrap()).collect()
    };
    log.split("gauges started").skip(1).map(readings).collect()
}

fn readings(sandbox: &Sandbox, server: u8, gauge: &str) -> Vec<f64> {
    lives(sandbox, server, gauge).concat()
}

/// The readings must stay in each band, `length` in a row, one band after the other. A busy machine
/// adds outliers, but no such plateaus.
#[track_caller]
fn assert_stages(readings: &[f64], length: usize, bands: &[Range<f64>]) {
    let mut rest = readings;
    for band in bands {
        let mut windows = rest.windows(length);
        let found = windows.position(|window| window.iter().all(|value| band.contains(value)));
        let start =
            found.unwrap_or_else(|| panic!("no stage {band:?} of {bands:?} in {readings:.1?}"));
        rest = &rest[start + length..];
    }
}

#[test]
fn delays_add_up_heal_one_by_one_and_outlive_a_restart() {
    let (sandbox, _) = run(
        3,
        "echo",
        r#"[step]
        one = { at = "1s", fault = "delay", nodes = "server-1", peers = "server-2", delay = "100ms", direction = "out", until = "two.on + 1500ms" }
        two = { at = "one.on + 1500ms", fault = "delay", nodes = "server-1", peers = "server-2", delay = "100ms", until = "kill.end + 1500ms" }
        kill = { at = "one.end + 1500ms", fault = "kill", nodes = "server-1" }
        last = { at = "two.end + 1s", fault = "delay", nodes = "server-1", peers = "server-3", delay = "200ms", jitter = "150ms", direction = "in", for = "2s" }"#,
    );
    let [before, after] = &lives(&sandbox, 1, "round-trip-2")[..] else {
        panic!("it did not start twice");
    };
    assert_stages(
        before,
        10,
        &[0.0..50.0, 100.0..150.0, 300.0..350.0, 200.0..250.0],
    );
    assert_stages(after, 10, &[200.0..250.0, 0.0..50.0]);

    let [untouched, jittered] = &lives(&sandbox, 1, "round-trip-3")[..] else {
        panic!("it did not start twice");
    };
    assert!(untouched.iter().filter(|trip| **trip >= 100.0).count() * 5 < untouched.len());
    assert_stages(jittered, 10, &[0.0..50.0, 50.0..500.0, 0.0..50.0]);
    // Packets stay in order, so each waits for the slowest ahead of it: most take longer than the mean.
    assert!(
        jittered
            .iter()
            .filter(|trip| (250.0..350.0).contains(*trip))
            .count()
            > 20
    );
    let mut numbers = lives(&sandbox, 1, "number-3").remove(1);
    numbers.sort_by(f64::total_cmp);
    assert!(
        numbers.windows(2).all(|pair| pair[1] == pair[0] + 1.0),
        "a delay lost or doubled a packet"
    );
}

#[test]
fn clients_feel_a_delay_both_ways() {
    let (_, summary) = run(
        1,
        "clock",
        r#"data.things = { buckets = 1, replicas = 1 }
        load.writes = { at = "last.on", op = "put", data = "things", rate = "20/s" }
        step.last = { at = "0s", fault = "delay", nodes = "server", peers = "clients", delay = "100ms", for = "4s" }"#,
    );
    let median = summary["loads"][0]["latency_seconds"]["p50"]
        .as_f64()
        .unwrap();
    assert!((0.199..0.39).contains(&median), "{median}");
}

#[test]
fn loss_takes_its_share_and_then_no_more() {
    let (sandbox, _) = run(
        2,
        "echo",
        r#"step.last = { at = "1s", fault = "loss", nodes = "server-1", share = "30%", direction = "in", for = "5s" }"#,
    );
    let (mut lost, mut sent) = (0.0, 0.0);
    for (server, gauge) in [(1, "number-2"), (2, "number-1")] {
        let numbers = readings(&sandbox, server, gauge);
        let is_gap = |pair: &[f64]| pair[1] > pair[0] + 1.0;
        let first = numbers.windows(2).position(is_gap).unwrap();
        let last = numbers.windows(2).rposition(is_gap).unwrap() + 1;
        sent += numbers[last] - numbers[first];
        lost += numbers[last] - numbers[first] - (last - first) as f64;
        assert!(numbers.len() - last > 40, "it did not heal");
    }
    // Five standard deviations, which a fair draw leaves once in a million runs.
    let margin = 5.0 * (0.3 * 0.7 / sent).sqrt();
    assert!(
        sent > 300.0 && (lost / sent - 0.3).abs() < margin,
        "{lost} of {sent}"
    );
}

#[test]
fn bandwidth_is_limited_one_way_and_data_stays_intact() {
    let (sandbox, _) = run(
        2,
        "stream",
        r#"step.limit = { at = "1500ms", fault = "bandwidth", nodes = "server-1", rate = "500kB/s", direction = "in", for = "5s" }
        step.last = { at = "limit.end + 1s", wait = "settled" }"#,
    );
    let (limited, free) = (350.0..600.0, 1000.0..f64::MAX);
    assert_stages(
        &readings(&sandbox, 1, "rate"),
        2,
        std::slice::from_ref(&limited),
    );
    assert_stages(
        &readings(&sandbox, 1, "rate"),
        1,
        &[free.clone(), limited, free.clone()],
    );
    assert_stages(&readings(&sandbox, 2, "rate"), 4, &[free]);
    assert!(
        readings(&sandbox, 1, "intact")
            .iter()
            .all(|intact| *intact == 1.0)
    );
}

#[test]
fn syncs_slow_down_add_up_fail_and_recover() {
    let (sandbox, _) = run(
        2,
        "disk",
        r#"[step]
        one = { at = "500ms", fault = "slow-fsync", nodes = "server-1", delay = "100ms", until = "two.on + 1500ms" }
        two = { at = "one.on + 1s", fault = "slow-fsync", nodes = "server-1", delay = "200ms", until = "kill.end + 1500ms" }
        kill = { at = "one.end + 1500ms", fault = "kill", nodes = "server-1" }
        hang = { at = "two.end + 500ms", fault = "slow-fsync", nodes = "server-1", delay = "1h", for = "1s" }
        last = { at = "hang.end + 500ms", fault = "failing-fsync", nodes = "server-1", for = "1s" }"#,
    );
    let syncs = lives(&sandbox, 1, "sync");
    assert_stages(
        &syncs[0],
        2,
        &[0.0..50.0, 100.0..180.0, 300.0..380.0, 200.0..280.0],
    );
    assert_stages(&syncs[1], 2, &[200.0..280.0, 0.0..50.0]);
    assert_stages(&syncs[1], 1, &[500.0..5000.0, 0.0..50.0]);
    assert_stages(
        &readings(&sandbox, 1, "error"),
        5,
        &[NO_ERROR, EIO, NO_ERROR],
    );
    assert!(
        readings(&sandbox, 2, "error")
            .iter()
            .all(|error| *error == 0.0)
    );
}

#[test]
fn a_server_that_gives_up_on_a_failing_sync_is_reported_and_restarted() {
    let step = r#"cluster.config.defect = "give-up"
        step.last = { at = "500ms", fault = "failing-fsync", nodes = "server", for = "2s" }"#;
    let sandbox = sandbox(1, "disk", step);
    assert_eq!(
        failed_checks(&sandbox.run(&["test.toml"], 1)),
        ["no-server-fails"]
    );
    let errors = lives(&sandbox, 1, "error");
    assert_eq!(errors[0].last(), Some(&EIO.start));
    assert_stages(&errors[1], 5, &[NO_ERROR]);
}

#[test]
fn a_server_that_gives_up_just_after_the_healing_is_restarted_too() {
    let steps = r#"cluster.config.defect = "give-up"
        step.met = { at = "0s", wait = { log = "gauge error 5" } }
        step.last = { at = "met.start + 100ms", fault = "failing-fsync", nodes = "server", until = "met.end" }"#;
    let sandbox = sandbox(1, "disk", steps);
    let slow_to_exit = r#"["sh", "-c", "\"$@\"; sleep 0.3; exit 1", "sh", "/usr"#;
    sandbox.write(
        "fixture.toml",
        sandbox
            .read("fixture.toml")
            .replace("[\"/usr", slow_to_exit),
    );
    let summary = sandbox.run(&["test.toml"], 1);
    assert_eq!(failed_checks(&summary), ["no-server-fails"]);
    assert_eq!(lives(&sandbox, 1, "error").len(), 2);
}

#[test]
fn a_disk_stays_full_until_its_last_fault_heals_and_a_wipe_empties_it() {
    let (sandbox, _) = run(
        2,
        "disk",
        r#"[step]
        one = { at = "500ms", fault = "full-disk", nodes = "server-1", until = "two.on + 500ms" }
        two = { at = "one.on + 500ms", fault = "full-disk", nodes = "server-1", until = "kill.end + 1s" }
        kill = { at = "one.end", fault = "kill", nodes = "server-1" }
        last = { at = "two.end + 1s", fault = "wipe", nodes = "server-1" }"#,
    );
    let errors = lives(&sandbox, 1, "error");
    assert_stages(&errors[0], 5, &[NO_ERROR, ENOSPC]);
    assert_stages(&errors[1], 5, &[ENOSPC, NO_ERROR]);
    assert_eq!(readings(&sandbox, 1, "files"), [0.0, 1.0, 0.0]);
    assert!(
        readings(&sandbox, 2, "error")
            .iter()
            .all(|error| *error == 0.0)
    );
}

#[test]
fn clock_offsets_add_up_outlive_a_restart_and_leave_sleeps_alone() {
    let (sandbox, _) = run(
        2,
        "clock",
        r#"[step]
        one = { at = "500ms", fault = "clock-skew", nodes = "server-1", by = "+60s", until = "two.on + 1s" }
        two = { at = "one.on + 1s", fault = "clock-skew", nodes = "server-1", by = "-10m 2500ms", until = "kill.end + 1s" }
        kill = { at = "one.end + 1s", fault = "kill", nodes = "server-1" }
        last = { at = "two.end", wait = "settled" }"#,
    );
    let (clocks, bystander) = (lives(&sandbox, 1, "clock"), readings(&sandbox, 2, "clock"));
    let truth = bystander.iter().copied().fold(f64::MAX, f64::min);
    let off_by = |seconds: f64| truth + seconds - 0.2..truth + seconds + 0.2;
    assert_stages(&clocks[0], 3, &[0.0, 60.0, -542.5, -602.5].map(off_by));
    assert_stages(&clocks[1], 3, &[-602.5, 0.0].map(off_by));
    assert!(bystander.iter().all(|clock| *clock < truth + 30.0));
    assert!(
        readings(&sandbox, 1, "slept")
            .iter()
            .all(|slept| (0.049..30.0).contains(slept))
    );
}

#[test]
fn clock_skew_is_refused_for_a_program_that_would_not_feel_it() {
    for (program, why) in [
        ("promtool", "is a Go program"),
        ("ldconfig", "is linked statically"),
    ] {
        let sandbox = sandbox(
            1,
            "clock",
            "step.last = { at = '0s', fault = 'clock-skew', nodes = 'server', by = '1s', for = '1s' }",
        );
        sandbox.write(
            "fixture.toml",
            sandbox
                .read("fixture.toml")
                .replace("/usr/bin/python3", program),
        );
        let ran = sandbox
            .faultgauge(&["run", "test.toml", "--out", "out"])
            .expect(2);
        assert_has(&ran.stderr, &format!("{program} {why}"));
        assert!(!sandbox.path("out").exists());
    }
}

#[test]
fn a_wrapper_that_reads_the_clock_does_not_confirm_a_skew_of_its_server() {
    let step =
        "step.last = { at = '0s', fault = 'clock-skew', nodes = 'server', by = '1m', for = '2s' }";
    let sandbox = sandbox(1, "clock", step);
    let wrapper =
        r#"["sh", "-c", "while date; do sleep 0.1; done & env -u LD_PRELOAD \"$@\"", "sh", "/usr"#;
    sandbox.write(
        "fixture.toml",
        sandbox.read("fixture.toml").replace("[\"/usr", wrapper),
    );
    let summary = sandbox.run(&["test.toml"], 3);
    assert_has(
        summary["reason"].as_str().unwrap(),
        "without its LD_PRELOAD",
    );
}

#[test]
fn a_full_disk_is_confirmed_by_the_files_of_a_server_that_says_nothing() {
    let sandbox = sandbox(
        1,
        "clock",
        r#"data.things = { buckets = 1, replicas = 1 }
        load.writes = { op = "put", data = "things", rate = "40/s" }
        step.last = { at = "0s", fault = "full-disk", nodes = "server", for = "2s" }
        check.no-lost-writes = false"#,
    );
    sandbox.write(
        "fixture.toml",
        sandbox.read("fixture.toml").replace("{shared}", "{data}"),
    );
    let summary = sandbox.run(&["test.toml"], 0);
    assert_has(
        &summary["faults"][0]["evidence"].to_string(),
        "files that it made stayed empty",
    );
}

#[test]
fn two_pauses_hold_a_server_until_the_later_one_heals() {
    let (sandbox, _) = run(
        1,
        "clock",
        r#"step.one = { at = "500ms", fault = "pause", nodes = "server", until = "last.on + 200ms" }
        step.last = { at = "one.on + 200ms", fault = "pause", nodes = "server", until = "one.end + 2s" }"#,
    );
    assert_stages(&readings(&sandbox, 1, "slept"), 1, &[2.3..30.0, 0.0..0.5]);
}

#[test]
fn a_fault_that_meets_nothing_is_inconclusive() {
    for (step, why) in [
        ("'delay', delay = '1s', for = '200ms'", "no packet to delay"),
        (
            "'bandwidth', rate = '1MB/s', for = '200ms'",
            "no traffic to limit",
        ),
        (
            "'loss', share = '100%', for = '200ms'",
            "no packet was lost",
        ),
        (
            "'slow-fsync', delay = '1s', for = '200ms'",
            "no target called fsync",
        ),
        ("'failing-fsync', for = '200ms'", "no target called fsync"),
        (
            "'full-disk', for = '500ms'",
            "no target was seen to need more room",
        ),
        (
            "'partition', peers = 'clients', for = '500ms'",
            "no packet tried to cross",
        ),
        ("'remove-files', files = '*.log'", "nothing was removed"),
        (
            "'truncate-files', files = '*', by = '1B'",
            "nothing was cut short",
        ),
    ] {
        let step = format!("step.last = {{ at = '0s', nodes = 'server-1', fault = {step} }}");
        let summary = sandbox(2, "clock", &step).run(&["test.toml"], 3);
        assert_eq!(
            entry(&summary["faults"], "step", "last")["confirmed"],
            false
        );
        assert_has(summary["reason"].as_str().unwrap(), why);
    }
}

#[test]
fn settings_that_make_no_sense_are_refused_with_their_key() {
    for (step, message) in [
        (
            "'delay', delay = '1ms', jitter = '2ms'",
            "jitter: it cannot be more",
        ),
        ("'loss', share = '0.3'", "is not a share"),
        ("'bandwidth', rate = '1MB'", "is not a rate"),
        ("'clock-skew', by = '0s'", "by: give a millisecond"),
        ("'partition', shape = 'bridge'", "at least three servers"),
        (
            "'partition', shape = 'majority', peers = 'clients'",
            "among themselves",
        ),
        ("'remove-files', files = '../*'", "not a path inside"),
        (
            "'truncate-files', files = '/a', by = '1B'",
            "not a path inside",
        ),
    ] {
        let step = format!("step.last = {{ at = '0s', nodes = 'server', fault = {step} }}");
        let ran = sandbox(2, "clock", &step)
            .faultgauge(&["check", "test.toml"])
            .expect(2);
        assert_has(&ran.stderr, message);
    }
}
