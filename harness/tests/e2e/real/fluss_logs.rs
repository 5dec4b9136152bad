//! Log tables, the Java writer and scanner, and servers with a past, on real Fluss.

use crate::common::{Sandbox, assert_has, entry, failed_checks, observed, total};
use serde_json::Value;

fn run(sandbox: &Sandbox, scenario: &str, code: i32) -> Value {
    sandbox.write("scenario.toml", scenario);
    sandbox.run(&["scenario.toml"], code)
}

/// The second tablet server stays up, which spares the writers the bug of the next test.
#[test]
fn a_server_with_a_past_restarts_under_a_scanner_and_nothing_is_amiss() {
    let sandbox = Sandbox::new();
    let scenario = r#"
        duration = "back.end + 6s"
        client = "java:1.0.0"

        [cluster]
        system = "fluss"
        nodes = { tablet = 2 }
        config = { "kv.snapshot.interval" = "2s", "log.segment.file-size" = "128kb" }

        [data]
        events = { buckets = 2, replicas = 1, log = true, partitions = ["old"] }
        orders = { buckets = 1, replicas = 1 }

        [load]
        appends = { op = "append", data = "events", rate = "40/s", preload = 3000 }
        spreads = { op = "append", data = "events", rate = "20/s", new_partitions = ["new"] }
        reader = { op = "scan", data = "events", rate = "10/s" }
        puts = { op = "put", data = "orders", rate = "50/s", preload = 5000, value_bytes = 1000, client = "native" }
        ask = { op = "latest-snapshots", data = "orders", rate = "2/s" }
        ask-natively = { op = "latest-snapshots", data = "orders", rate = "2/s", client = "native" }

        [step]
        balance = { at = "0s", op = "rebalance", via = "ask", timeout = "20s" }
        roll = { at = "balance.end", wait = { measure = "segment_rolls", min = 1 } }
        snapshot = { at = "roll.end", wait = { measure = "snapshots", min = 1 } }
        # The waits may end at once, and `no-storm` needs a few readings.
        stop = { at = "snapshot.end + 4s", fault = "kill", signal = "SIGTERM", nodes = "leader:orders/0", for = "3s" }
        back = { at = "stop.end", wait = "settled" }

        [check]
        restored = { measure = "snapshot_restores", over = "stop.start..", min = 1 }
        rebalanced = { measure = "rebalances", min = 1 }
        no-storm = { measure = "client_requests", stat = "per-op", over = "..stop.start", max = 3 }
    "#;
    let summary = run(&sandbox, scenario, 0);
    assert_has(
        observed(&summary, "scans-are-exact"),
        "each once and in order",
    );
    assert_has(observed(&summary, "no-write-applied-twice"), "in the log");
    assert!(summary["writes"]["acknowledged"].as_u64().unwrap() > 8000);
    assert!(total(&summary, "client_requests") > 0.0);
    for load in summary["loads"].as_array().unwrap() {
        assert!(load["ok"].as_u64().unwrap() > 0, "{load}");
    }
    // The server was away for 3 s, and the scanner that outlived it got to the end.
    let recovery = entry(&summary["recoveries"], "load", "reader");
    assert!(recovery["outage_seconds"].as_f64().unwrap() > 3.0);
    assert_has(&sandbox.read("out/nodes/tablet-1/server.log"), "/new-p");
}

/// A client that has lost every tablet server starts again from empty metadata. Its writer then
/// asks only for partitions, and cannot use the answer without their table.
///
/// The server stays up. With none alive, the writer may die sooner, of failing to create the partition.
#[test]
fn a_java_writer_that_forgets_its_partitioned_table_cannot_pass() {
    let sandbox = Sandbox::new();
    let scenario = r#"
        duration = "back.end + 8s"
        client = "java:1.0.0"
        cluster = { system = "fluss", nodes = { tablet = 1 } }
        data.events = { buckets = 1, replicas = 1, log = true, partitions = ["old"] }
        load.appends = { op = "append", data = "events", rate = "20/s" }

        [step]
        apart = { at = "2s", fault = "partition", mode = "reset", nodes = "tablet", peers = "clients", for = "3s" }
        back = { at = "apart.end", wait = "settled" }
    "#;
    let summary = run(&sandbox, scenario, 3);
    assert_has(summary["reason"].as_str().unwrap(), "appends did not work");
    assert!(failed_checks(&summary).is_empty());
    assert_has(
        &sandbox.read("out/clients/java-1/client.log"),
        "table path not found",
    );
}

#[test]
fn a_scanner_misses_the_appends_that_a_killed_leader_took_with_it() {
    let sandbox = Sandbox::new();
    let scenario = r#"
        duration = "gone.end + 3s"
        client = "java:1.0.0"

        [cluster]
        system = "fluss"
        nodes = { tablet = 2 }
        config = { "log.replica.max-lag-time" = "60s" }

        [data]
        events = { buckets = 1, replicas = 2, log = true }

        [load]
        appends = { op = "append", data = "events", rate = "100/s", acks = 1 }
        reader = { op = "scan", data = "events", rate = "5/s" }

        [step]
        hold = { at = "1s", fault = "partition", nodes = "leader:events/0", peers = "follower:events/0", until = "kill.on" }
        kill = { at = "hold.on + 2s", fault = "kill", nodes = "step:hold", restart = false }
        gone = { at = "kill.start", wait = { measure = "leaves", min = 1 } }
    "#;
    let summary = run(&sandbox, scenario, 1);
    assert_eq!(
        failed_checks(&summary),
        ["no-lost-writes", "scans-are-exact"]
    );
    // A fresh scanner and the long-lived one miss the same rows.
    let missing = format!(": {} missing", summary["writes"]["lost"]);
    assert_has(observed(&summary, "scans-are-exact"), &missing);
}

/// The client retries all that was in flight at the cut, and the server had applied it.
#[test]
fn only_a_writer_without_idempotence_appends_twice() {
    let sandbox = Sandbox::new();
    let scenario = r#"
        duration = "cut.end + 2s"
        client = "java:1.0.0"

        [cluster]
        system = "fluss"
        nodes = { tablet = 1 }

        [data]
        once = { buckets = 1, replicas = 1, log = true }
        twice = { buckets = 1, replicas = 1, log = true }

        [load]
        careful = { op = "append", data = "once", rate = "20/s", timeout = "20s" }
        careless = { op = "append", data = "twice", rate = "20/s", timeout = "20s", config = { "client.writer.enable-idempotence" = false } }

        [step]
        mute = { at = "2s", fault = "partition", nodes = "tablet", peers = "clients", direction = "out", until = "cut.end" }
        cut = { at = "mute.on + 2s", fault = "cut", nodes = "tablet", peers = "clients" }
    "#;
    sandbox.write("scenario.toml", scenario);
    let ran = sandbox.faultgauge(&["run", "scenario.toml", "--out", "out"]);
    let progress = ran.expect(1).stderr;
    let summary = sandbox.json("out/summary.json");
    assert_eq!(failed_checks(&summary), ["no-write-applied-twice"]);
    for (load, repeats) in [("careful", false), ("careless", true)] {
        let read_back = format!("load {load}: a fresh scanner got");
        let line = progress.lines().find(|line| line.contains(&read_back));
        assert_eq!(line.unwrap().contains("repeated"), repeats, "{progress}");
    }
}

#[test]
fn what_cannot_work_on_a_log_is_refused_before_anything_starts() {
    let sandbox = Sandbox::new();
    let good = r#"duration = "5s"
        client = "java:1.0.0"
        cluster.system = "fluss"
        data.events = { buckets = 1, replicas = 1, log = true, partitions = ["a"] }
        load.it = { op = "append", data = "events", rate = "5/s" }
    "#;
    sandbox.write("my.toml", good);
    sandbox.faultgauge(&["check", "my.toml"]).expect(0);
    let step = "step.s = { at = \"1s\", op = \"scan\", data = \"events\" }\nload.it";
    for (right, wrong, message) in [
        ("log = true, ", "", "needs data with `log = true`"),
        ("\"append\"", "\"put\"", "needs data with keys"),
        ("rate =", "keys = 5, rate =", "a key of its own"),
        ("rate =", "threads = 2, rate =", "for one client"),
        ("\"append\"", "\"scan\", preload = 5", "a load that writes"),
        (
            "rate =",
            "preload = 5, at = \"1s\", rate =",
            "during set-up",
        ),
        ("rate =", "new_partitions = [\"a\"], rate =", "listed twice"),
        (
            "\"append\"",
            "\"scan\", new_partitions = [\"b\"]",
            "only a write",
        ),
        ("load.it", step, "only a load can scan"),
    ] {
        sandbox.write("my.toml", good.replacen(right, wrong, 1));
        let ran = sandbox.faultgauge(&["check", "my.toml"]).expect(2);
        assert_has(&ran.stderr, "my.toml:5: ");
        assert_has(&ran.stderr, message);
    }
}

/// Each pause ends soon after the client has given up one connection for another.
#[test]
fn appends_that_a_paused_server_takes_from_two_connections_are_not_out_of_order() {
    let scenario = r#"
        duration = "22s"
        cluster = { system = "fluss", nodes = { tablet = 1 }, config = { "zookeeper.client.session-timeout" = "30s" } }
        data.events = { buckets = 1, replicas = 1, log = true }
        load.appends = { op = "append", data = "events", rate = "100/s", batch_delay = "50ms" }
        load.scans = { op = "scan", data = "events", rate = "5/s" }
        step.freeze = { at = "1s", fault = "pause", nodes = "tablet", for = "4s", every = "5s", times = 4 }"#;
    let summary = run(&Sandbox::new(), scenario, 0);
    assert_has(observed(&summary, "scans-are-exact"), "in order");
}
