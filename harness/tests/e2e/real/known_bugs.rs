//! Runs on real Fluss and OpenSearch: the tour, and one red and one green for each known bug that
//! released artifacts can show.

use crate::common::{Sandbox, assert_has, entry, failed_checks, total};
use serde_json::Value;

#[track_caller]
fn red(sandbox: &Sandbox, args: &[&str], checks: &[&str]) -> Value {
    let summary = sandbox.run(args, 1);
    assert_eq!(failed_checks(&summary), checks, "{summary:#}");
    assert!(
        summary["faults"]
            .as_array()
            .unwrap()
            .iter()
            .all(|fault| fault["confirmed"] == true)
    );
    summary
}

/// `explain` shows, within a screenful, what the upstream report names as the cause.
#[track_caller]
fn assert_explains(sandbox: &Sandbox, patterns: &[&str]) {
    let told = sandbox.faultgauge(&["explain", "out"]).expect(1).stdout;
    for pattern in patterns.iter().map(|it| regex::Regex::new(it).unwrap()) {
        assert!(
            told.lines().take(40).any(|line| pattern.is_match(line)),
            "{pattern} is not in:\n{told}"
        );
    }
}

/// A control: the run passes, and has the checks that the bug fails.
#[track_caller]
pub fn green(sandbox: &Sandbox, args: &[&str], checks: &[&str]) -> Value {
    let summary = sandbox.run(args, 0);
    for check in checks {
        assert_eq!(entry(&summary["checks"], "name", check)["verdict"], "pass");
    }
    summary
}

#[test]
fn the_tour_passes() {
    let sandbox = Sandbox::new();
    let summary = sandbox.run(&["fluss/tour"], 0);
    let faults = summary["faults"].as_array().unwrap();
    assert_eq!(
        faults
            .iter()
            .map(|fault| &fault["confirmed"])
            .collect::<Vec<_>>(),
        [true; 3]
    );
    for signal in [
        "isr_shrinks",
        "isr_expands",
        "isr_removals",
        "metadata_writes",
        "metadata_updates",
        "adjust_isr_requests",
    ] {
        assert!(total(&summary, signal) > 0.0, "{signal}");
    }
    assert!(
        summary["signals"]["isr_shrinks_per_second"]["max"]
            .as_f64()
            .unwrap()
            > 0.0
    );
    for recovery in summary["recoveries"].as_array().unwrap() {
        assert!(
            recovery["state"] == "recovered" || recovery["state"] == "unaffected",
            "{recovery}"
        );
        // The scenario bounds it from above. A 6 s session, renewed every 2 s, cannot expire sooner.
        if recovery["load"] == "writes" && recovery["step"] == "kill" {
            assert!(
                recovery["from_injection_seconds"].as_f64().unwrap() > 4.0,
                "{recovery}"
            );
        }
    }
    assert!(summary["writes"]["acknowledged"].as_u64().unwrap() > 10_000);
    assert_eq!(summary["writes"]["lost"], 0);
}

#[test]
fn a_real_loss_is_found_and_its_keys_are_listed() {
    let sandbox = Sandbox::new();
    let ran = sandbox
        .faultgauge(&["run", "fluss/lost-writes", "--out", "out"])
        .expect(1);
    assert_eq!(
        failed_checks(&sandbox.json("out/summary.json")),
        ["no-lost-writes"]
    );
    assert_has(&ran.stdout.to_lowercase(), "lost keys");
    assert_explains(
        &sandbox,
        &[
            "will not find .* on orders/0",
            "orders/0 .* leader changes from",
        ],
    );
    let control = ["fluss/lost-writes", "--set", "load.writes.acks=-1"];
    green(&sandbox, &control, &["no-lost-writes"]);
}

#[test]
fn every_operation_works_and_every_point_delays() {
    // Cold JVMs on a busy machine fall behind a fixed rate, until the queue outlasts the time-out.
    // So the loops are closed, and each step lasts until it has caught a call.
    let sandbox = Sandbox::new();
    let scenario = r#"
        duration = "e.end"
        cluster.system = "fluss"
        data.plain = { buckets = 2, replicas = 2 }
        data.parted = { buckets = 2, replicas = 2, partitions = ["a", "b"] }
        load.plain = { op = { put = 1, lookup = 1, list-offsets = 1, table-info = 1, list-tables = 1 }, data = "plain", rate = "max", in_flight = 3, timeout = "10s" }
        load.parted = { op = { put = 1, lookup = 1, list-offsets = 1, list-partitions = 1 }, data = "parted", rate = "max", in_flight = 3, timeout = "10s" }
        load.java = { op = { put = 1, lookup = 1, list-offsets = 1 }, data = "parted", rate = "max", in_flight = 3, timeout = "10s", client = "java:1.0.0" }
        load.admin = { op = { create-database = 1, drop-database = 1, create-table = 1, drop-table = 1, create-partition = 1, drop-partition = 1 }, data = "parted", rate = "3/s", timeout = "10s" }
        step.a = { at = "1s", fault = "slow-apply", point = "follower-apply", nodes = "tablet", delay = "10ms", once = true }
        step.b = { at = "a.end", fault = "slow-apply", point = "follower-fetch", nodes = "tablet", delay = "10ms", once = true }
        step.c = { at = "b.end", fault = "slow-apply", point = "leader-apply", nodes = "tablet", delay = "10ms", once = true }
        step.d = { at = "c.end", fault = "slow-apply", point = "kv-flush", nodes = "tablet", delay = "10ms", once = true }
        step.e = { at = "d.end", fault = "slow-apply", point = "coordinator-event", nodes = "leader:coordinator", delay = "10ms", once = true }
        check.no-errors = { measure = "errors", max = 0 }"#;
    sandbox.write("all.toml", scenario);
    let ran = sandbox
        .faultgauge(&["run", "all.toml", "--out", "out"])
        .expect(0);
    let summary = sandbox.json("out/summary.json");
    // The native driver read the Java client's rows back, so the two agree on the encoding.
    assert_has(&ran.stderr, "load java: read back ");
    assert!(!ran.stderr.contains("load java: read back 0 "));
    assert_eq!(summary["writes"]["lost"], 0);
    assert_eq!(summary["faults"].as_array().unwrap().len(), 5);
}

#[test]
fn a_slow_apply_on_a_method_that_does_not_exist_is_inconclusive() {
    let sandbox = Sandbox::new();
    let point = r#"step.hold.point={ class = "org.apache.fluss.server.replica.Replica", method = "noSuchMethod" }"#;
    let summary = sandbox.run(
        &[
            "fluss/spurious-isr-shrink",
            "--set",
            point,
            "--set",
            "step.create.skip=true",
        ],
        3,
    );
    assert_eq!(summary["faults"][0]["confirmed"], false);
    assert_has(
        summary["reason"].as_str().unwrap(),
        "is no method of any loaded class",
    );
}

#[test]
fn spurious_isr_shrink() {
    let sandbox = Sandbox::new();
    let summary = red(&sandbox, &["fluss/spurious-isr-shrink"], &["no-eviction"]);
    assert_eq!(total(&summary, "isr_shrinks"), 6.0);
    assert_has(&sandbox.read("out/report.html"), "leader notification");
    assert_explains(
        &sandbox,
        &["becomes leader for bucket", "Shrink ISR From", "ISR loses"],
    );
    sandbox.run(
        &[
            "fluss/spurious-isr-shrink",
            "--set",
            "step.create.skip=true",
        ],
        0,
    );
}

#[test]
fn spurious_isr_shrink_after_an_election_or_a_coordinator_restart() {
    let sandbox = Sandbox::new();
    let election = "fluss/spurious-isr-shrink-election";
    red(&sandbox, &[election], &["no-eviction"]);
    sandbox.run(&[election, "--set", "step.stop.skip=true"], 0);
    let restart = "fluss/spurious-isr-shrink-restart";
    red(&sandbox, &[restart], &["no-eviction"]);
    sandbox.run(
        &[
            restart,
            "--set",
            "step.restart.skip=true",
            "--set",
            "step.starting.skip=true",
        ],
        0,
    );
}

#[test]
fn stale_admin_reads() {
    let sandbox = Sandbox::new();
    let summary = red(&sandbox, &["fluss/stale-admin-reads"], &["reads-recover"]);
    let reason = summary["reason"].as_str().unwrap();
    assert_has(reason, "this client never recovered");
    assert_has(reason, "although a fresh one worked after");
    assert_explains(
        &sandbox,
        &[
            r"tablet-1 .* moves from 127.77.0.3",
            r"table-info ends with .* 127.77.0.[345]:",
        ],
    );
    assert_has(
        &sandbox.read("out/clients/java-1/threads.txt"),
        "FlussProbe",
    );
    assert_has(
        &sandbox.read("out/nodes/tablet-1/threads.txt"),
        "fluss-netty",
    );
    assert_has(&sandbox.read("out/nodes/tablet-1/sockets.txt"), "LISTEN");
    sandbox.run(&["fluss/stale-admin-reads", "--client", "java:1.0.0"], 0);
    assert!(!sandbox.path("out/clients/java-1/threads.txt").exists());
}

#[test]
fn reused_endpoint() {
    let sandbox = Sandbox::new();
    red(
        &sandbox,
        &["fluss/reused-endpoint"],
        &["offsets-recover", "writes-recover", "lookups-recover"],
    );
    assert_explains(
        &sandbox,
        &[
            "moves from .*, which tablet-. had before",
            "is not leader or follower",
        ],
    );
    sandbox.run(&["fluss/reused-endpoint", "--client", "native"], 0);
}

#[test]
fn coordinator_failover() {
    let sandbox = Sandbox::new();
    red(
        &sandbox,
        &["fluss/coordinator-failover", "--client", "java:1.0.0"],
        &["after-move", "after-swap"],
    );
    assert_explains(
        &sandbox,
        &[
            "coordinator-1 .* moves from 127.77.0.2",
            r"127.77.0.2:9123 \(id: cs-0",
            "Server type mismatch",
        ],
    );
    sandbox.run(&["fluss/coordinator-failover", "--client", "native"], 0);
}

#[test]
fn standby_takeover_is_refused_on_a_release_without_standbys() {
    let sandbox = Sandbox::new();
    let ran = sandbox
        .faultgauge(&["run", "fluss/standby-takeover"])
        .expect(2);
    assert_has(&ran.stderr, "needs standby coordinators");
}

#[test]
fn a_lost_reply_is_unknown_and_no_second_write() {
    let sandbox = Sandbox::new();
    let summary = sandbox.run(&["fluss/lost-reply"], 0);
    assert!(summary["loads"][0]["unknown"].as_u64().unwrap() > 0);
    assert_eq!(
        entry(&summary["checks"], "name", "no-write-applied-twice")["verdict"],
        "pass"
    );
}

#[test]
fn endless_retries() {
    let sandbox = Sandbox::new();
    red(&sandbox, &["fluss/endless-retries"], &["no-retry-storm"]);
    assert_has(
        &sandbox.read("out/nodes/tablet-1/server.log"),
        "OutOfOrderSequenceException",
    );
    // The cut still makes the client reconnect, but there is no lost reply to retry.
    green(
        &sandbox,
        &["fluss/endless-retries", "--set", "step.lose.skip=true"],
        &["no-retry-storm"],
    );
}

#[test]
fn leader_before_ready() {
    let sandbox = Sandbox::new();
    red(&sandbox, &["fluss/leader-before-ready"], &["leader-serves"]);
    // The server still restarts, and takes up its buckets at once.
    green(
        &sandbox,
        &["fluss/leader-before-ready", "--set", "step.slow.skip=true"],
        &["leader-serves"],
    );
}

#[test]
fn stranded_rebalance() {
    let sandbox = Sandbox::new();
    red(&sandbox, &["fluss/stranded-rebalance"], &["rebalance-ends"]);
    assert_has(
        &sandbox.read("out/nodes/coordinator-1/server.log"),
        "addingReplicas=[3]",
    );
    green(
        &sandbox,
        &["fluss/stranded-rebalance", "--set", "step.blip.skip=true"],
        &["rebalance-ends"],
    );
}

#[test]
fn join_leave_loop() {
    let sandbox = Sandbox::new();
    red(&sandbox, &["opensearch/join-leave-loop"], &["no-loop"]);
    assert_explains(
        &sandbox,
        &[
            "removed .*data-2",
            "added .*data-2",
            "NodeNotConnectedException",
        ],
    );
    let fixed = sandbox.run(&["opensearch/join-leave-loop", "--version", "2.18.0"], 0);
    // The pattern still matches on this release, so its pass is no silence.
    assert!(total(&fixed, "leaves") >= 1.0 && total(&fixed, "metadata_writes") >= 2.0);
}

/// The page's Python driver carries the load while the data nodes roll from one release to the next.
#[test]
fn the_documented_driver_serves_a_rolling_upgrade() {
    let sandbox = Sandbox::new();
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/drivers.md"))
        .unwrap();
    sandbox.write(
        "driver.py",
        page.split("```python")
            .nth(1)
            .unwrap()
            .split("```")
            .next()
            .unwrap(),
    );
    let scenario = r#"
        duration = "roll.end + 1s"
        cluster.system = "opensearch"
        data.docs = { buckets = 2, replicas = 2 }
        load.writes = { op = "put", data = "docs", rate = "10/s" }
        step.roll = { at = "2s", fault = "rolling-restart", nodes = "data", onto = "2.18.0" }"#;
    sandbox.write("upgrade.toml", scenario);
    let summary = sandbox.run(&["upgrade.toml", "--client", "exec:python3 driver.py"], 0);
    assert!(summary["writes"]["acknowledged"].as_u64().unwrap() >= 10);
    let onto = &summary["other_builds"][0];
    assert_eq!(onto["version"], "2.18.0");
    assert_ne!(onto["sha256"], summary["system"]["sha256"]);
    assert_has(
        &sandbox.read("out/report.html"),
        &onto["sha256"].as_str().unwrap()[..12],
    );
    let log = sandbox.read("out/nodes/data-2/server.log");
    assert!(log.find("version[2.17.1]").unwrap() < log.find("version[2.18.0]").unwrap());
}

#[test]
fn three_ways_to_lose_writes_are_found_and_explained() {
    let sandbox = Sandbox::new();
    for (scenario, check, cause) in [
        (
            "fluss/missing-snapshot",
            "no-lost-writes",
            "Fail to init kv tablet",
        ),
        ("fluss/crash-truncation", "no-lost-writes", "Truncating"),
        ("fluss/divergent-follower", "replicas-agree", "Truncat"),
    ] {
        red(&sandbox, &[scenario], &[check]);
        assert_explains(&sandbox, &[cause]);
    }
}

#[test]
fn a_leader_outside_its_isr_is_found() {
    red(
        &Sandbox::new(),
        &["fluss/leader-outside-isr"],
        &["no-empty-isr", "leader-in-isr"],
    );
}
