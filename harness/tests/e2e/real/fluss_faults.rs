//! The faults that reach inside a server, on real Fluss, judged by what its clients and logs show.

use crate::common::{Sandbox, assert_has, entry, failed_checks};
use serde_json::Value;

/// One tablet server holds the only copy, so that nothing hides a fault.
fn run(scenario: &str, code: i32) -> (Sandbox, Value) {
    let cluster = r#"
        cluster.system = "fluss"
        cluster.nodes.tablet = 1
        data.orders = { buckets = 1, replicas = 1 }"#;
    let sandbox = Sandbox::new();
    sandbox.write("test.toml", format!("{cluster}\n{scenario}"));
    let summary = sandbox.run(&["test.toml"], code);
    (sandbox, summary)
}

fn evidence(summary: &Value, step: &str) -> String {
    let fault = entry(&summary["faults"], "step", step);
    assert_eq!(fault["confirmed"], true, "{fault}");
    fault["evidence"].to_string()
}

fn count(summary: &Value, load: &str, outcome: &str) -> u64 {
    entry(&summary["loads"], "name", load)[outcome]
        .as_u64()
        .unwrap()
}

#[test]
fn one_call_throws_and_one_reply_each_is_lost() {
    let replica = r#"class = "org.apache.fluss.server.replica.Replica""#;
    let scenario = format!(
        r#"
        duration = "put.end + 3s"
        load.lookups = {{ op = "lookup", data = "orders", rate = "2/s", timeout = "8s" }}
        load.creates = {{ op = "create-database", rate = "2/s", timeout = "8s" }}
        load.writes = {{ at = "applied.on", op = "put", data = "orders", rate = "1/s", timeout = "8s" }}
        [step]
        throw = {{ at = "0s", fault = "slow-apply", nodes = "tablet", point = {{ {replica}, method = "lookups" }}, throw = "java.lang.IllegalStateException", once = true }}
        who = {{ at = "throw.end", fault = "pause", nodes = "caught:throw", for = "10ms" }}
        create = {{ at = "throw.end", fault = "lost-reply", nodes = "coordinator", point = "admin-reply", when = "$2.getApiKey() == 1001" }}
        put = {{ at = "create.end", fault = "lost-reply", nodes = "tablet", point = "put-reply" }}
        applied = {{ at = "put.on", fault = "slow-apply", nodes = "tablet", point = {{ {replica}, method = "putRecordsToLeader", at_exit = true }}, delay = "1ms" }}"#
    );
    let (sandbox, summary) = run(&scenario, 0);
    assert_eq!(count(&summary, "lookups", "failed"), 1);
    assert_has(&evidence(&summary, "who"), "tablet-1");
    assert_has(
        &sandbox.read("out/nodes/tablet-1/server.log"),
        "IllegalStateException: thrown by faultgauge",
    );
    for load in ["creates", "writes"] {
        assert_eq!(
            (
                count(&summary, load, "unknown"),
                count(&summary, load, "failed")
            ),
            (1, 0)
        );
        assert!(count(&summary, load, "ok") >= 2);
    }
    // The create that got no answer was applied like the others.
    let created = sandbox
        .read("out/nodes/coordinator-1/server.log")
        .matches("Registered database fg_1_")
        .count();
    assert_eq!(created as u64, count(&summary, "creates", "ok") + 1);
    let log = sandbox.read("out/nodes/tablet-1/server.log");
    assert!(log.find("step applied released").unwrap() < log.find("step put caught").unwrap());
}

#[test]
fn a_rule_is_in_force_at_each_start_and_a_torn_log_loses_writes() {
    let starts = r#"fault = "slow-apply", nodes = "tablet", point = { class = "org.apache.fluss.server.tablet.TabletServer", method = "startServices" }"#;
    let scenario = format!(
        r#"
        duration = "settled.end"
        cluster.config."zookeeper.client.session-timeout" = "4s"
        # A lone replica falls back to its last checkpoint, so a kill alone could lose writes too.
        cluster.config."log.replica.high-watermark.checkpoint-interval" = "100ms"
        load.writes = {{ op = "put", data = "orders", rate = "50/s", timeout = "10s" }}
        [step]
        each = {{ at = "0s", {starts}, delay = "10ms", from = "first-start", until = "tear.end" }}
        first = {{ at = "0s", {starts}, delay = "10ms", from = "first-start", once = true }}
        next = {{ at = "0s", {starts}, delay = "10ms", until = "tear.end" }}
        written = {{ at = "next.on + 2s", wait = {{ outcome = "ok", of = "writes" }} }}
        rest = {{ at = "written.end + 1s", idle = "writes" }}
        tear = {{ at = "rest.on + 2s", fault = "truncate-files", nodes = "tablet", files = "**/*.log", by = "10B", signal = "SIGKILL" }}
        settled = {{ at = "tear.end", wait = "settled" }}"#
    );
    let (sandbox, summary) = run(&scenario, 1);
    let log = sandbox.read("out/nodes/tablet-1/server.log");
    for (step, starts) in [("each", 2), ("first", 1), ("next", 1)] {
        assert_eq!(log.matches(&format!("step {step} caught")).count(), starts);
        assert_has(&evidence(&summary, step), &format!("on tablet-1: {starts}"));
    }
    assert_has(
        &evidence(&summary, "tear"),
        "orders-0/log-0/00000000000000000000.log from",
    );
    assert_has(&log, "Corruption found in segment 0");
    assert_eq!(failed_checks(&summary), ["no-lost-writes"]);
    let writes = |field: &str| summary["writes"][field].as_u64().unwrap();
    assert!(writes("lost") < writes("acknowledged"));
}

#[test]
fn a_snapshot_that_is_removed_from_the_shared_folder_is_missed_at_the_next_start() {
    let (sandbox, summary) = run(
        r#"
        duration = "missed.end"
        cluster.config."kv.snapshot.interval" = "1s"
        cluster.config."zookeeper.client.session-timeout" = "4s"
        load.writes = { op = "put", data = "orders", rate = "20/s" }
        check = { no-lost-writes = false, fresh-client-works = false, fully-replicated = false }
        [step]
        taken = { at = "0s", wait = { log = 'snapshot \d+ finished successfully', nodes = "tablet" } }
        remove = { at = "taken.end + 2s", fault = "remove-files", nodes = "tablet", folder = "shared", files = "kv/**/shared/*", signal = "SIGKILL" }
        missed = { at = "remove.on", wait = { log = 'FileNotFoundException|NoSuchFileException', nodes = "tablet" } }"#,
        0,
    );
    assert_has(
        &evidence(&summary, "remove"),
        "removed in the shared folder: kv/",
    );
    assert_has(
        &sandbox.read("out/nodes/tablet-1/server.log"),
        "/dev/shm/shared/kv/",
    );
}
