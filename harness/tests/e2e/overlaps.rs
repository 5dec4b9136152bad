//! Steps that meet on one server. The harness's own races must blame nobody, and hide nothing.

use crate::common::{Sandbox, assert_has, entry, failed_checks};
use serde_json::Value;

/// Three fixture servers and no load. The run ends with the step `last`.
fn sandbox(rest: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let head = "duration = 'last.end'\ncluster.system = 'fixture.toml'\ncluster.nodes.server = 3";
    sandbox.write("test.toml", format!("{head}\n{rest}"));
    sandbox
}

fn change_system(sandbox: &Sandbox, from: &str, to: &str) {
    sandbox.write(
        "fixture.toml",
        sandbox.read("fixture.toml").replace(from, to),
    );
}

fn log(sandbox: &Sandbox, server: u8) -> String {
    sandbox.read(&format!("out/nodes/server-{server}/server.log"))
}

/// The host and port of each of its starts that got as far as listening, without the lab's prefix.
fn endpoints(sandbox: &Sandbox, server: u8) -> String {
    let log = log(sandbox, server);
    let starts = log.lines();
    let starts = starts.filter_map(|line| line.strip_prefix("listening on 127.77.0."));
    starts.collect::<Vec<_>>().join(" ")
}

fn fault<'a>(summary: &'a Value, step: &str) -> &'a Value {
    entry(&summary["faults"], "step", step)
}

fn evidence(summary: &Value, step: &str) -> String {
    fault(summary, step)["evidence"].to_string()
}

#[test]
fn restarts_of_one_server_become_one_and_none_waits_for_another() {
    let sandbox = sandbox(
        r#"[step]
        down = { at = "0s", fault = "kill", nodes = "server-1", until = "port.end" }
        again = { at = "0s", fault = "kill", nodes = "server-1", signal = "SIGTERM" }
        swap = { at = "0s", fault = "swap-ip", nodes = ["server-1", "server-2"] }
        move = { at = "swap.end", fault = "move-ip", nodes = "server-1" }
        port = { at = "move.end", fault = "move-port", nodes = "server-1" }
        brief = { at = "down.end", fault = "kill", nodes = "server-3" }
        starting = { at = "brief.on + 5ms", fault = "kill", nodes = "server-3" }
        last = { at = "starting.end", wait = "settled" }"#,
    );
    let summary = sandbox.run(&["test.toml"], 0);
    assert_eq!(endpoints(&sandbox, 1), "1:8000 4:8001");
    assert_eq!(endpoints(&sandbox, 2), "2:8000 1:8000");
    assert_has(&evidence(&summary, "move"), "already, and is kept down");
    assert_has(&evidence(&summary, "port"), "listens on 127.77.0.4:8001");
}

#[test]
fn a_pause_yields_to_sigterm_and_waits_for_a_server_that_is_down() {
    let sandbox = sandbox(
        r#"[step]
        freeze = { at = "0s", fault = "pause", nodes = "server-1" }
        term = { at = "freeze.on", fault = "kill", nodes = "server-1", signal = "SIGTERM" }
        down = { at = "term.end", fault = "kill", nodes = "server-2", until = "last.on + 1s" }
        last = { at = "down.on", fault = "pause", nodes = "server-2", for = "100ms" }"#,
    );
    let summary = sandbox.run(&["test.toml"], 0);
    assert!(evidence(&summary, "term").ends_with("was ended by SIGTERM\"]"));
    assert_eq!(endpoints(&sandbox, 1), "1:8000 1:8000");
    assert_has(&evidence(&summary, "last"), "is in state T");
}

#[test]
fn a_start_into_another_steps_fault_is_not_held_against_the_server() {
    for alone in ["wait", "exit", "fatal"] {
        let sandbox = sandbox(&format!(
            r#"cluster.config = {{ needs = "127.77.0.1:8000", alone = "{alone}" }}
            [step]
            apart = {{ at = "0s", fault = "partition", nodes = "server-1", until = "stuck.end + 4s" }}
            last = {{ at = "apart.on", fault = "kill", nodes = "server-2" }}
            stuck = {{ at = "0s", wait = {{ log = "cannot start", nodes = "server-2" }} }}"#
        ));
        change_system(&sandbox, "count = 1", "ready_within = '3s'");
        let summary = sandbox.run(&["test.toml"], 0);
        assert_eq!(endpoints(&sandbox, 2), "2:8000 2:8000", "{alone}");
        let end = |step| fault(&summary, step)["end_seconds"].as_f64().unwrap();
        assert!(end("last") > 4.0, "{alone}");
    }
}

#[test]
fn a_server_that_cannot_start_on_a_healed_cluster_is_blamed_and_its_fault_confirmed() {
    let sandbox = sandbox(
        r#"cluster.config.defect = "one-start"
        [step]
        freeze = { at = "0s", fault = "pause", nodes = "server-1", until = "crash.end + 500ms" }
        last = { at = "freeze.on", fault = "move-ip", nodes = "server-2" }
        crash = { at = "0s", wait = { log = "FileExistsError", nodes = "server-2" } }"#,
    );
    let summary = sandbox.run(&["test.toml"], 1);
    assert_eq!(failed_checks(&summary), ["no-server-fails"]);
    assert_eq!(log(&sandbox, 2).matches("FileExistsError").count(), 2);
    assert_eq!(fault(&summary, "last")["confirmed"], true);
}

#[test]
fn a_selector_waits_for_live_servers() {
    let sandbox = sandbox(
        r#"[step]
        first = { at = "0s", fault = "kill", nodes = "server-1", restart = false }
        second = { at = "0s", fault = "kill", nodes = "server-2", for = "1s" }
        last = { at = "second.on", fault = "pause", nodes = "2:server", for = "100ms" }"#,
    );
    let summary = sandbox.run(&["test.toml"], 0);
    let last = fault(&summary, "last");
    assert!(!last["nodes"].to_string().contains("server-1"));
    assert!(last["start_seconds"].as_f64().unwrap() >= 1.0);
}

#[test]
fn a_roll_goes_round_other_steps_and_the_end_of_the_run() {
    // At `roll.on` the roll lets server-1 start, and a kill only then would race with that start.
    let sandbox = sandbox(
        r#"[step]
        roll = { at = "0s", fault = "rolling-restart", nodes = "server", addresses = "renew" }
        gone = { at = "roll.on", fault = "kill", nodes = "server-3", restart = false }
        down = { at = "roll.start", fault = "kill", nodes = "server-1", until = "last.end" }
        last = { at = "roll.on", fault = "pause", nodes = "server-2", for = "500ms" }"#,
    );
    let summary = sandbox.run(&["test.toml"], 0);
    let expected = ["1:8000 4:8000", "2:8000 5:8000", "3:8000"];
    assert_eq!(
        [1, 2, 3].map(|server| endpoints(&sandbox, server)),
        expected
    );
    assert_has(&evidence(&summary, "roll"), "server-3 stays down for good");
}

#[test]
fn a_fault_is_held_until_it_has_had_its_chance_and_without_one_is_not_confirmed() {
    let sandbox = sandbox(
        r#"cluster.config.peers = "127.77.0.1:8000"
        [step]
        down = { at = "0s", fault = "kill", nodes = "server-1", for = "1s" }
        cut = { at = "down.on", fault = "cut", nodes = "server-1" }
        outer = { at = "cut.end", fault = "partition", nodes = "server-1", until = "inner.end" }
        inner = { at = "outer.on", fault = "partition", nodes = "server-1", for = "1ms" }
        last = { at = "outer.end", wait = "settled" }"#,
    );
    assert_has(&evidence(&sandbox.run(&["test.toml"], 0), "cut"), "aborted");

    let sandbox = self::sandbox(
        r#"[step]
        gone = { at = "0s", fault = "kill", nodes = "server-1", restart = false }
        freeze = { at = "gone.on", fault = "pause", nodes = "server-1", for = "100ms" }
        last = { at = "freeze.end", fault = "kill", nodes = "server-2" }"#,
    );
    let summary = sandbox.run(&["test.toml"], 3);
    assert_has(summary["reason"].as_str().unwrap(), "ended for good");
    assert_eq!(fault(&summary, "freeze")["confirmed"], false);
    assert_eq!(fault(&summary, "last")["confirmed"], true);
}

#[test]
fn a_rule_against_clients_follows_a_server_to_its_new_port() {
    let sandbox = sandbox(
        r#"data.things = { buckets = 1, replicas = 1 }
        load.writes = { at = "move.end + 1s", op = "put", data = "things", rate = "20/s" }
        step.last = { at = "0s", fault = "delay", nodes = "server", peers = "clients", delay = "100ms", until = "move.end + 4s" }
        step.move = { at = "last.on", fault = "move-port", nodes = "server" }"#,
    );
    let summary = sandbox.run(&["test.toml"], 0);
    let median = &summary["loads"][0]["latency_seconds"]["p50"];
    assert!(median.as_f64().unwrap() >= 0.199, "{median}");
}
