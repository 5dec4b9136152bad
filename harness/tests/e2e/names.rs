//! Clusters that are addressed by name: the resolver on the fixture server, and real Fluss.

use crate::common::{FIXTURE, Sandbox, assert_has, entry};
use serde_json::Value;

fn sandbox_with(duration: &str, rest: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "test.toml",
        format!("duration = \"{duration}\"\n{FIXTURE}\n{rest}"),
    );
    sandbox
}

fn evidence(summary: &Value, step: &str) -> String {
    entry(&summary["faults"], "step", step)["evidence"].to_string()
}

#[test]
fn a_name_follows_its_server_after_the_lag_and_the_host_is_untouched() {
    let host = || ["/etc/resolv.conf", "/etc/nsswitch.conf"].map(|file| std::fs::read(file).ok());
    let before = host();
    let sandbox = sandbox_with(
        "back.end + 300ms",
        r#"[step]
        move = { at = "300ms", fault = "move-ip", nodes = "server" }
        back = { at = "move.end", wait = { measure = "metadata_writes", min = 20 }, timeout = "20s" }
        [check]
        lagging = { measure = "throughput", stat = "total", over = "move.on..move.on + 1500ms", max = 0 }"#,
    );
    let ran = sandbox
        .faultgauge(&["run", "test.toml", "--set", "cluster.names.lag=3s"])
        .expect(0);
    assert_has(
        &ran.stderr,
        "server-1.faultgauge.test follows to 127.77.0.2 after 3s",
    );
    assert!(!ran.stderr.contains("meanwhile: 0"), "{}", ran.stderr);
    assert!(host() == before);

    let by_address = [
        "test.toml",
        "--set",
        "step.back.timeout=4s",
        "--set",
        "check.no-lost-writes=false",
    ];
    assert_has(
        sandbox.run(&by_address, 3)["reason"].as_str().unwrap(),
        "did not fire",
    );
}

#[test]
fn a_stale_or_missing_name_keeps_a_peer_away_until_it_is_healed() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "test.toml",
        r#"duration = "again.end"
        [cluster]
        system = "fixture.toml"
        nodes.server = 2
        names.lag = "0s"
        config.peers = "server-2.faultgauge.test:8000"
        [step]
        stuck = { at = "0s", fault = "dns", mode = "stale", nodes = "server-2", until = "move.end + 2500ms" }
        move = { at = "stuck.on", fault = "move-ip", nodes = "server-2" }
        found = { at = "stuck.end", wait = { measure = "apart", max = 0 } }
        gone = { at = "found.end", fault = "dns", mode = "missing", nodes = "server-2", until = "cut.end + 2500ms" }
        cut = { at = "gone.on", fault = "cut", nodes = "server-2" }
        again = { at = "gone.end", wait = { measure = "apart", max = 0 } }
        [check]
        stale = { measure = "apart", of = "server-1", stat = "min", over = "move.end + 1s..move.end + 2s", min = 1 }
        missing = { measure = "apart", of = "server-1", stat = "min", over = "cut.end + 1s..cut.end + 2s", min = 1 }"#,
    );
    let summary = sandbox.run(&["test.toml"], 0);
    assert_has(
        &evidence(&summary, "stuck"),
        "got its old address 127.77.0.2",
    );
    assert_has(&evidence(&summary, "gone"), "got no such name");

    let control = [
        "test.toml",
        "--set",
        "step.stuck.skip=true",
        "--set",
        "step.gone.skip=true",
    ];
    assert_eq!(
        crate::common::failed_checks(&sandbox.run(&control, 1)),
        ["stale", "missing"]
    );
}

#[test]
fn a_dns_fault_needs_names_and_a_query_that_it_misleads() {
    let step = r#"[step]
        stuck = { at = "0s", fault = "dns", mode = "stale", nodes = "server" }"#;
    let sandbox = sandbox_with("500ms", step);
    let summary = sandbox.run(&["test.toml", "--set", "cluster.names=true"], 3);
    assert_has(
        summary["reason"].as_str().unwrap(),
        "no query got a stale answer",
    );
    for (setting, fix) in [
        ("cluster.names=false", "set `names = true`"),
        ("cluster.names=yes", "expected true, false"),
        ("cluster.names.cache=1500ms", "whole seconds"),
        ("cluster.names.ttl=1s", "unknown key `ttl`"),
    ] {
        let ran = sandbox
            .faultgauge(&["run", "test.toml", "--set", setting])
            .expect(2);
        assert_has(&ran.stderr, fix);
    }
}

mod real {
    use super::*;

    /// While names are stale, each leads to another tablet server, which keeps the connection open.
    #[test]
    fn on_fluss_clients_find_swapped_servers_once_names_are_right() {
        let sandbox = Sandbox::new();
        sandbox.write(
            "test.toml",
            r#"duration = "stuck.end + 12s"
            [cluster]
            system = "fluss"
            nodes.tablet = 2
            names = true
            [data]
            single = { buckets = 2, replicas = 1 }
            [load]
            writes = { op = "put", data = "single", rate = "10/s" }
            # It fills the JVM's cache with the stale addresses, and the late client shares that JVM.
            early = { op = "list-offsets", data = "single", rate = "4/s", client = "java:1.0.0" }
            late = { op = "list-offsets", data = "single", rate = "4/s", client = "java:1.0.0", at = "stuck.end + 4s" }
            [step]
            stuck = { at = "1s", fault = "dns", mode = "stale", nodes = "tablet", until = "swap.end + 5s" }
            swap = { at = "stuck.on", fault = "swap-ip", nodes = "tablet" }
            [check]
            misled = { measure = "throughput", stat = "total", of = "writes", over = "swap.end..swap.end + 2s", max = 0 }
            native = { measure = "recovery", of = "writes", over = "stuck.end..", max = "8s" }
            java = { measure = "errors", of = "late", over = "stuck.end + 8s..", max = "50%" }"#,
        );
        let summary = sandbox.run(&["test.toml"], 0);
        assert_has(
            &evidence(&summary, "stuck"),
            "tablet-1.faultgauge.test that got its old address",
        );
        assert_eq!(summary["writes"]["lost"], 0);
        assert_has(
            &sandbox.read("out/nodes/tablet-1/server.yaml"),
            "advertised.listeners: CLIENT://tablet-1.faultgauge.test:9123",
        );
    }
}
