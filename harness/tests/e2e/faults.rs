//! Each fault, judged by what the fixture servers and their client see, and not by its own evidence.

use crate::common::{FIXTURE, Sandbox, assert_has, entry, total};
use serde_json::Value;

/// Runs three servers that do not talk to each other, with one step named `it`.
fn run(step: &str, code: i32) -> (Sandbox, Value) {
    run_on(|system| system, step, code)
}

/// The same, with servers that keep a connection to each other.
fn run_meshed(step: &str) -> Value {
    run_on(meshed, step, 0).1
}

fn meshed(system: String) -> String {
    let system = system.replace("[config]", "[config]\npeers = \"{endpoints.server}\"");
    format!("settled = [\"apart\"]\n{system}")
}

fn run_on(change: fn(String) -> String, step: &str, code: i32) -> (Sandbox, Value) {
    let sandbox = Sandbox::new();
    let steps = format!("[step]\nit = {{ at = \"500ms\", {step} }}");
    sandbox.write(
        "test.toml",
        format!("duration = \"it.end + 1s\"\n{FIXTURE}\n{steps}"),
    );
    sandbox.write(
        "fixture.toml",
        change(
            sandbox
                .read("fixture.toml")
                .replace("count = 1", "count = 3"),
        ),
    );
    let summary = sandbox.run(&["test.toml"], code);
    assert_eq!(
        entry(&summary["faults"], "step", "it")["confirmed"],
        code == 0
    );
    (sandbox, summary)
}

fn log(sandbox: &Sandbox, server: u8) -> String {
    sandbox.read(&format!("out/nodes/server-{server}/server.log"))
}

/// For each server, the host and port of each of its starts, without the lab's prefix.
fn endpoints(sandbox: &Sandbox) -> [String; 3] {
    [1, 2, 3].map(|server| {
        let log = log(sandbox, server);
        log.lines()
            .filter_map(|line| line.strip_prefix("listening on 127.77.0."))
            .collect::<Vec<_>>()
            .join(" ")
    })
}

fn writes(summary: &Value, outcome: &str) -> u64 {
    summary["loads"][0][outcome].as_u64().unwrap()
}

#[test]
fn kill_ends_a_server_with_either_signal_and_restarts_it() {
    for signal in ["SIGKILL", "SIGTERM"] {
        let (sandbox, summary) = run(
            &format!(r#"fault = "kill", nodes = "server", signal = "{signal}", for = "500ms""#),
            0,
        );
        assert_has(
            &summary["faults"][0]["evidence"].to_string(),
            &format!("was ended by {signal}"),
        );
        assert_eq!(
            endpoints(&sandbox),
            ["1:8000 1:8000", "2:8000 2:8000", "3:8000 3:8000"]
        );
        assert!(writes(&summary, "failed") >= 10);
    }
}

#[test]
fn pause_makes_writes_time_out_and_restarts_nothing() {
    let (sandbox, summary) = run(r#"fault = "pause", nodes = "server", for = "2s""#, 0);
    assert!(writes(&summary, "unknown") >= 20);
    assert_eq!(endpoints(&sandbox), ["1:8000", "2:8000", "3:8000"]);
}

#[test]
fn servers_come_back_where_each_fault_puts_them() {
    for (fault, expected) in [
        (
            r#""swap-ip", nodes = "server""#,
            ["1:8000 2:8000", "2:8000 3:8000", "3:8000 1:8000"],
        ),
        (
            r#""move-ip", nodes = ["server-1", "server-3"]"#,
            ["1:8000 4:8000", "2:8000", "3:8000 5:8000"],
        ),
        (
            r#""move-port", nodes = "server-2""#,
            ["1:8000", "2:8000 2:8001", "3:8000"],
        ),
    ] {
        assert_eq!(endpoints(&run(&format!("fault = {fault}"), 0).0), expected);
    }
}

#[test]
fn a_rolling_restart_keeps_renews_or_reuses_addresses() {
    for (addresses, expected) in [
        ("keep", ["1:8000 1:8000", "2:8000 2:8000", "3:8000"]),
        ("renew", ["1:8000 4:8000", "2:8000 5:8000", "3:8000"]),
        ("reuse", ["1:8000 4:8000", "2:8000 1:8000", "3:8000"]),
    ] {
        let step = format!(
            r#"fault = "rolling-restart", nodes = ["server-1", "server-2"], addresses = "{addresses}""#
        );
        assert_eq!(endpoints(&run(&step, 0).0), expected);
    }
}

#[test]
fn cut_breaks_only_the_named_connections() {
    let summary = run_meshed(r#"fault = "cut", nodes = "server-1", peers = "server-2""#);
    assert_eq!(
        (total(&summary, "refusals"), total(&summary, "silences")),
        (2.0, 0.0)
    );
    assert_eq!(writes(&summary, "failed") + writes(&summary, "unknown"), 0);
}

#[test]
fn a_partition_drops_or_resets_between_servers_and_then_heals() {
    let dropped = run_meshed(r#"fault = "partition", nodes = "server-1", for = "2s""#);
    assert_eq!(
        (total(&dropped, "silences"), total(&dropped, "refusals")),
        (4.0, 0.0)
    );
    assert_eq!(writes(&dropped, "failed") + writes(&dropped, "unknown"), 0);
    let reset = run_meshed(
        r#"fault = "partition", nodes = "server-1", peers = "server-2", mode = "reset", for = "1s""#,
    );
    assert_eq!(
        (total(&reset, "silences"), total(&reset, "refusals")),
        (0.0, 2.0)
    );
    // The default check saw every server back in touch.
    for summary in [dropped, reset] {
        assert_eq!(
            entry(&summary["checks"], "name", "fully-replicated")["verdict"],
            "pass"
        );
    }
}

#[test]
fn each_shape_cuts_its_own_pairs() {
    for (shape, nodes, silent_peers) in [
        (
            "isolate",
            r#"["server-1", "server-2"]"#,
            ["2 3", "1 3", "1 2"],
        ),
        ("majority", r#"["server-2", "server"]"#, ["2", "1 3", "2"]),
        ("bridge", r#"["server-2", "server"]"#, ["3", "", "1"]),
    ] {
        let step =
            format!(r#"fault = "partition", shape = "{shape}", nodes = {nodes}, for = "2s""#);
        let (sandbox, summary) = run_on(meshed, &step, 0);
        let lost = [1, 2, 3].map(|server| {
            let log = log(&sandbox, server);
            let peers = ["1", "2", "3"]
                .into_iter()
                .filter(|peer| log.contains(&format!("lost peer 127.77.0.{peer}:")));
            peers.collect::<Vec<_>>().join(" ")
        });
        assert_eq!(lost, silent_peers, "{shape}");
        assert_eq!(
            entry(&summary["checks"], "name", "fully-replicated")["verdict"],
            "pass"
        );
    }
}

#[test]
fn a_one_way_partition_stops_one_direction() {
    for (direction, receiver) in [("in", "server-1"), ("out", "the clients")] {
        let step = format!(
            r#"fault = "partition", nodes = "server-1", peers = "clients", direction = "{direction}", for = "2s""#
        );
        let summary = run_meshed(&step);
        let evidence = summary["faults"][0]["evidence"].to_string();
        assert_eq!(evidence.matches("on the way to").count(), 1);
        assert_has(&evidence, &format!("on the way to {receiver}"));
        assert!(writes(&summary, "unknown") > 0);
        assert_eq!(total(&summary, "silences"), 0.0);
    }
}

#[test]
fn a_network_fault_that_meets_no_traffic_is_inconclusive() {
    run("fault = 'cut', nodes = 'server-1'", 3);
    run("fault = 'partition', nodes = 'server-1', for = '300ms'", 3);
}

#[test]
fn signals_reach_a_server_in_another_session_and_one_that_forks_away() {
    for wrapper in [r#""setsid", "--fork", "--wait""#, r#""setsid", "--fork""#] {
        let sandbox = Sandbox::new();
        let command = format!("command = [{wrapper}, ");
        sandbox.write(
            "fixture.toml",
            sandbox
                .read("fixture.toml")
                .replace("command = [", &command),
        );
        let rest = r#"[step]
            pause = { at = "500ms", fault = "pause", nodes = "server", for = "2s" }
            kill = { at = "pause.end + 500ms", fault = "kill", nodes = "server", for = "500ms" }
            term = { at = "kill.end + 500ms", fault = "kill", nodes = "server", signal = "SIGTERM", for = "500ms" }
            [check]
            frozen = { measure = "throughput", stat = "total", over = "pause.on + 300ms..pause.on + 700ms", max = 0 }
            python = { measure = "server_memory", stat = "max", min = 5_000_000 }"#;
        sandbox.write(
            "test.toml",
            format!("duration = 'term.end + 500ms'\n{FIXTURE}\n{rest}"),
        );
        let summary = sandbox.run(&["test.toml"], 0);
        // A server that had lived on would have kept its port from the next.
        assert_eq!(log(&sandbox, 1).matches("listening on").count(), 3);
        assert!(writes(&summary, "failed") >= 20);
    }
}

#[test]
fn a_selector_that_could_never_be_resolved_is_refused_with_its_line() {
    let sandbox = Sandbox::new();
    let holder = sandbox
        .read("fixture.toml")
        .replace("count = 1", "holds_data = true");
    sandbox.write("holder.toml", &holder);
    sandbox.write(
        "led.toml",
        holder.replace("holds_data", "leader = 'lost'\nholds_data"),
    );
    for (system, selector, fix) in [
        ("holder.toml", "leader:things/0", "`placements`"),
        ("holder.toml", "leader:server", "give it a `leader`"),
        ("holder.toml", "2:server", "`cluster.nodes.server`"),
        ("led.toml", "follower:things/0", "no follower"),
        ("led.toml", "step:it", "never has targets"),
        ("led.toml", "step:off", "never has targets"),
    ] {
        let scenario = format!(
            "duration = '1s'
            step.it = {{ at = '0s', fault = 'pause', nodes = '{selector}' }}
            step.off = {{ at = '0s', fault = 'pause', nodes = 'server', skip = true }}
            cluster.system = '{system}'
            data.things = {{}}"
        );
        sandbox.write("test.toml", scenario);
        let ran = sandbox.faultgauge(&["check", "test.toml"]).expect(2);
        assert_has(&ran.stderr, "test.toml:2: step.it.nodes");
        assert_has(&ran.stderr, fix);
    }
}

mod real {
    use super::*;

    #[test]
    fn on_etcd_a_buckets_leader_is_the_live_leader_of_the_role() {
        let sandbox = Sandbox::new();
        let scenario = r#"duration = "next.end"
            cluster.system = "etcd"
            data.keys = {}
            [step]
            role = { at = "1s", fault = "delay", nodes = "leader:member", delay = "1ms", for = "300ms" }
            one = { at = "1s", fault = "delay", nodes = "follower:keys/0", delay = "1ms", for = "300ms" }
            both = { at = "1s", fault = "delay", nodes = "followers:keys/0", delay = "1ms", for = "300ms" }
            kill = { at = "role.end", fault = "kill", nodes = "leader:keys/0", until = "next.on" }
            next = { at = "kill.on", fault = "pause", nodes = "leader:member", for = "100ms" }"#;
        sandbox.write("test.toml", scenario);
        let summary = sandbox.run(&["test.toml"], 0);
        let nodes = |step| {
            entry(&summary["faults"], "step", step)["nodes"]
                .as_array()
                .unwrap()
        };
        let leader = &nodes("role")[0];
        assert_eq!(nodes("kill"), nodes("role"));
        for (step, count) in [("one", 1), ("both", 2), ("next", 1)] {
            assert!(
                nodes(step).len() == count && !nodes(step).contains(leader),
                "{step}"
            );
        }
    }
}
