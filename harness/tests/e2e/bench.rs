//! Benchmarks, and the honesty of the load generator when a server or the harness stalls.

use std::process::Stdio;
use std::time::Duration;

use crate::common::{FIXTURE, Sandbox, assert_has, number, processes_of, wait_until};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

const ONE_SERVER: &str = r#"
    cluster = { system = "fluss", nodes.tablet = 1 }
    data.rows = { buckets = 2, replicas = 1 }
"#;

fn operations(load: &Value) -> f64 {
    ["ok", "failed", "unknown"]
        .iter()
        .map(|outcome| number(&load[outcome]))
        .sum()
}

#[test]
fn a_server_that_never_answers_costs_no_more_memory_over_time() {
    let sandbox = Sandbox::new();
    let rest = "[step]\nstop = { at = '0s', fault = 'pause', nodes = 'server' }";
    sandbox.write(
        "mute.toml",
        format!("duration = \"1s\"\n{FIXTURE}{rest}\n[check]\nno-lost-writes = false"),
    );
    let [short, long] = [3.0, 12.0].map(|seconds| {
        let duration = &format!("duration={seconds}s");
        let summary = sandbox.run(
            &[
                "mute.toml",
                "--set",
                duration,
                "--set",
                "load.writes.rate=10000/s",
            ],
            0,
        );
        let planned = seconds * 10_000.0;
        let load = &summary["loads"][0];
        assert!(
            (operations(load) / planned - 1.0).abs() < 0.02,
            "{planned}: {load}"
        );
        assert!(number(&load["ok"]) < planned / 10.0, "{load}");
        number(&summary["harness"]["peak_rss_bytes"])
    });
    assert!(long < short * 1.2, "{short} and then {long}");
}

#[test]
fn a_starved_harness_says_so_and_does_not_blame_the_server() {
    let sandbox = Sandbox::new();
    let bench = "[bench]\nto = \"40/s\"\nstat = \"p50\"\nlatency = \"150ms\"\nhold = \"900ms\"\nwarm_up = \"1s\"\n";
    sandbox.write("fed.toml", format!("{FIXTURE}{bench}"));
    assert_eq!(
        sandbox.run(&["fed.toml"], 0)["ladders"][0]["limit"],
        "ceiling"
    );

    let args = ["bench", "fed.toml", "--out", "starved"];
    let mut run = sandbox
        .command(&args)
        .stderr(Stdio::null())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the run has begun", || {
        sandbox.path("starved/record.bin").exists()
    });
    let harness = processes_of(&sandbox.path("starved"));
    let signal = |signal| {
        harness
            .iter()
            .for_each(|pid| _ = kill(Pid::from_raw(*pid), signal))
    };
    while run.try_wait().unwrap().is_none() {
        // This is the fault: the harness gets a sixth of the time.
        signal(Signal::SIGSTOP);
        std::thread::sleep(Duration::from_millis(600));
        signal(Signal::SIGCONT);
        std::thread::sleep(Duration::from_millis(120));
    }
    assert_eq!(run.wait().unwrap().code(), Some(3));
    let summary = sandbox.json("starved/summary.json");
    assert_has(
        summary["reason"].as_str().unwrap(),
        "the harness was the limit",
    );
}

#[test]
fn servers_and_load_stay_on_their_cores_in_a_closed_loop_of_several_threads() {
    let sandbox = Sandbox::new();
    let cores = |pid: i32| {
        procfs::process::Process::new(pid)
            .ok()?
            .status()
            .ok()?
            .cpus_allowed_list
    };
    let own = cores(std::process::id() as i32).unwrap();
    let (first, last) = (own[0].0, own.last().unwrap().1);
    let pinned = format!(
        "duration = \"2s\"\ncores = {{ servers = \"{first}\", load = \"{last}\" }}\n{FIXTURE}"
    );
    sandbox.write(
        "pinned.toml",
        pinned.replace(
            "rate = \"40/s\"",
            "rate = \"max\", threads = 2, in_flight = 4",
        ),
    );
    let mut run = sandbox
        .command(&["run", "pinned.toml", "--out", "out"])
        .stderr(Stdio::null())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let threads = |path: &str, name: &str| {
        let processes = processes_of(&sandbox.path(path)).into_iter();
        let tasks =
            processes.filter_map(|pid| procfs::process::Process::new(pid).ok()?.tasks().ok());
        let statuses = tasks.flatten().filter_map(|task| task.ok()?.status().ok());
        Vec::from_iter(
            statuses
                .filter(|it| it.name == name)
                .filter_map(|it| it.cpus_allowed_list),
        )
    };
    let on = |core| vec![(core, core)];
    wait_until("the server and both clients are pinned", || {
        threads("server.py", "python3").contains(&on(first))
            && threads("out", "client") == [on(last), on(last)]
    });
    assert_eq!(threads("out", "loads"), [on(last)]);
    // The rest of the harness is not confined to the load's core, unless there is no other.
    let [recorder] = &threads("out", "recorder")[..] else {
        panic!("not one recorder")
    };
    assert!(first == last || *recorder != on(last), "{recorder:?}");
    assert!(run.wait().unwrap().success());
    assert!(number(&sandbox.json("out/summary.json")["writes"]["acknowledged"]) > 20.0);
    assert_has(&sandbox.read("out/report.html"), "closed loop");
}

#[test]
fn a_benchmark_that_could_not_be_judged_is_refused() {
    let sandbox = Sandbox::new();
    for (scenario, setting, says) in [
        (
            "fluss/tour",
            "client=native",
            "a benchmark's steps are lasting faults",
        ),
        (
            "fluss/steady",
            "load.writes.rate=50/s",
            "needs 1000 operations in each 5s",
        ),
        (
            "fluss/steady",
            "load.writes.rate=max",
            "a ladder starts from a rate",
        ),
        (
            "fluss/steady",
            "bench.latency=5s",
            "below the load's `timeout`",
        ),
        (
            "fluss/steady",
            "bench.to=10/s",
            "it is below the load's `rate`",
        ),
        (
            "fluss/steady",
            "load.writes.key_order=zipfian",
            "how many `keys`",
        ),
        (
            "fluss/steady",
            "cores={ servers = 1000, load = 0 }",
            "core 1000 is not available",
        ),
    ] {
        assert_has(
            &sandbox
                .faultgauge(&["bench", scenario, "--set", setting])
                .expect(2)
                .stderr,
            says,
        );
    }
}

mod real {
    use super::*;

    #[test]
    fn a_stop_of_the_server_counts_for_every_operation_that_was_due_in_it() {
        let sandbox = Sandbox::new();
        let rest = r#"
            duration = "30s"
            load.writes = { op = "put", data = "rows", rate = "1000/s", timeout = "10s" }
            step.stop = { at = "20s", fault = "pause", nodes = "tablet", for = "1.4s" }"#;
        sandbox.write("stop.toml", format!("{ONE_SERVER}{rest}"));
        let load = &sandbox.run(&["stop.toml"], 0)["loads"][0];
        // The slowest 1% are the 300 that were due first. A closed loop would show a few milliseconds.
        let p99 = number(&load["latency_seconds"]["p99"]);
        assert!((1.08..1.35).contains(&p99), "{load}");
        assert!(number(&load["ok"]) >= 30_000.0, "{load}");
    }

    #[test]
    fn a_ladder_finds_the_limit_that_a_fault_sets() {
        let sandbox = Sandbox::new();
        // Each row is a request of its own, and each connection is served in order: under 100 a second.
        let rest = r#"
            load.writes = { op = "put", data = "rows", rate = "40/s", batch_rows = 1, timeout = "4s" }
            bench = { to = "160/s", stat = "p50", latency = "400ms", hold = "2s", warm_up = "2s", precision = "50%" }
            step.slow = { fault = "slow-apply", point = "leader-apply", nodes = "tablet", delay = "10ms" }"#;
        sandbox.write("ladder.toml", format!("{ONE_SERVER}{rest}"));
        let ran = sandbox
            .faultgauge(&["bench", "ladder.toml", "--out", "out"])
            .expect(0);
        let summary = sandbox.json("out/summary.json");
        let [healthy, slowed] = [0, 1].map(|index| &summary["ladders"][index]);
        assert_eq!(healthy["sustained_per_second"], 160.0, "{}", ran.stdout);
        assert_eq!([&healthy["limit"], &slowed["limit"]], ["ceiling", "server"]);
        assert!((40.0..160.0).contains(&number(&slowed["sustained_per_second"])));
        let rung = &healthy["rungs"][2];
        assert!(number(&rung["server_cores"]["tablet-1"]) > 0.0, "{rung}");
        assert_eq!(rung["signals"]["isr_shrinks"], 0.0);
        assert!(
            !sandbox
                .read("out/nodes/tablet-1/server.yaml")
                .contains("server.buffer")
        );
        assert_has(&sandbox.read("out/report.html"), "Rates under the faults");
        sandbox
            .faultgauge(&["export", "out", "--to", "export"])
            .expect(0);
        assert_has(&sandbox.read("export/latency.hlog"), "Tag=writes,");
    }
}
