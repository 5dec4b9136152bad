//! Verdicts on real Fluss that depend on what its clients and its coordinator do.

use serde_json::Value;

use crate::common::{Sandbox, assert_has, failed_checks, observed};

fn run(scenario: &str, code: i32) -> Value {
    let sandbox = Sandbox::new();
    let cluster = r#"cluster = { system = "fluss", nodes = { tablet = 1 } }"#;
    sandbox.write("test.toml", format!("{cluster}\n{scenario}"));
    sandbox.run(&["test.toml"], code)
}

#[test]
fn what_is_due_while_a_client_cannot_connect_is_bad() {
    let scenario = r#"
        duration = "12s"
        data.orders = { replicas = 1 }
        [load]
        native = { op = "put", data = "orders", rate = "10/s", at = "2s" }
        java = { op = "put", data = "orders", rate = "10/s", at = "2s", client = "java:0.9.1-incubating" }
        [step.down]
        at = "1s"
        fault = "partition"
        mode = "reset"
        nodes = ["coordinator", "tablet"]
        peers = "clients"
        for = "4s"
        [check]
        no-errors = { measure = "errors", max = 0 }"#;
    let summary = run(scenario, 1);
    assert_eq!(failed_checks(&summary), ["no-errors"]);
    for load in summary["loads"].as_array().unwrap() {
        let [ok, failed, unknown] =
            ["ok", "failed", "unknown"].map(|it| load[it].as_u64().unwrap());
        assert_eq!(ok + failed + unknown, 101, "{load}");
        assert!(failed >= 10 && ok > 0, "{load}");
    }
}

#[test]
fn verification_asks_for_nothing_that_a_step_has_dropped() {
    let scenario = r#"
        duration = "table.end + 3s"
        [data]
        orders = { buckets = 1, partitions = ["old", "new"] }
        events = { buckets = 1, partitions = ["old", "new"], log = true }
        spare = { buckets = 1 }
        [load]
        writes = { op = { put = 1, lookup = 1 }, data = "orders", rate = "40/s" }
        appends = { op = "append", data = "events", rate = "20/s", client = "java:1.0.0" }
        [step]
        rest = { at = "2s", idle = "appends" }
        keyed = { at = "3s", op = "drop-partition", data = "orders", name = "old", timeout = "10s" }
        log = { at = "keyed.end", op = "drop-partition", data = "events", name = "old", timeout = "10s" }
        table = { at = "log.end", op = "drop-table", data = "spare", name = "spare", timeout = "10s" }"#;
    let summary = run(scenario, 0);
    assert!(summary["writes"]["acknowledged"].as_u64() > Some(40));
}

#[test]
fn no_fresh_client_works_without_a_coordinator() {
    let scenario = r#"
        duration = "2s"
        data.orders = {}
        load.writes = { op = "put", data = "orders", rate = "10/s" }
        step.kill = { at = "1s", fault = "kill", nodes = "coordinator", restart = false }"#;
    let summary = run(scenario, 1);
    assert_eq!(failed_checks(&summary), ["fresh-client-works"]);
    assert_has(
        observed(&summary, "fresh-client-works"),
        "cannot create-database",
    );
}
