//! Runs on Kafka, a ZooKeeper ensemble, and the Redis of the guide.

use super::known_bugs::green;
use crate::common::{Sandbox, assert_has, entry, failed_checks, number, total};

#[test]
fn writes_that_only_a_killed_kafka_leader_had_are_found_lost() {
    let sandbox = Sandbox::new();
    let summary = sandbox.run(&["kafka/lost-writes"], 1);
    assert_eq!(failed_checks(&summary), ["no-lost-writes"]);
    let safe = [
        "--set",
        "load.writes.acks=all",
        "--set",
        "load.writes.config={}",
    ];
    let control = [&["kafka/lost-writes"], &safe[..]].concat();
    green(&sandbox, &control, &["no-lost-writes", "leader-in-isr"]);
}

#[test]
fn signals_stay_right_when_zookeeper_changes_its_leader() {
    let sandbox = Sandbox::new();
    let stop = r#"step.stop={ at = "kill.end", fault = "kill", signal = "SIGTERM", nodes = "tablet-1", restart = false }"#;
    let (leave, end) = ("check.nobody-leaves.max=1", "duration=stop.on + 6s");
    let scenario = "fluss/zookeeper-failover";
    let summary = sandbox.run(&[scenario, "--set", stop, "--set", leave, "--set", end], 0);
    // The buckets are followed on the new leader: the stopped server was in all three ISRs.
    assert_eq!(total(&summary, "isr_removals"), 3.0);
    assert_eq!(number(&summary["signals"]["under_replicated"]["max"]), 3.0);
    // Each create is one transaction. Counting an epoch twice, or not at all, is 40 or more off.
    let admin = entry(&summary["loads"], "name", "admin");
    let (ok, unknown) = (number(&admin["ok"]), number(&admin["unknown"]));
    for signal in ["metadata_writes", "metadata_updates"] {
        let counted = total(&summary, signal);
        assert!(
            (ok - 20.0..ok + unknown + 35.0).contains(&counted),
            "{signal}: {counted} for {admin}"
        );
    }
}

#[test]
fn the_guides_redis_loses_writes_only_without_its_append_only_file() {
    let sandbox = Sandbox::new();
    let crash = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/redis/crash.toml");
    let durable = sandbox.run(&[crash], 0);
    assert_eq!(total(&durable, "links_lost"), 2.0);
    assert_eq!(total(&durable, "full_syncs"), 2.0);
    assert_eq!(number(&durable["signals"]["under_replicated"]["max"]), 2.0);
    let short = "duration=crash.end";
    let forgetful = ["--set", "cluster.config.appendonly=no", "--set", short];
    let summary = sandbox.run(&[&[crash], &forgetful[..]].concat(), 1);
    assert_eq!(failed_checks(&summary), ["no-lost-writes"]);
    assert!(number(&summary["writes"]["lost"]) > 100.0);
}

#[test]
fn deletes_and_a_watch_go_through_a_leader_kill_on_etcd() {
    let sandbox = Sandbox::new();
    let scenario = "duration = 'kill.end + 4s'
        cluster.system = 'etcd'
        data.keys = {}
        load.writes = { op = { put = 3, delete = 1, get = 1 }, data = 'keys', rate = '100/s' }
        load.changes = { op = 'watch', data = 'keys', rate = '5/s' }
        step.kill = { at = '1s', fault = 'power-loss', nodes = 'leader:member' }";
    sandbox.write("test.toml", scenario);
    green(
        &sandbox,
        &["test.toml"],
        &["no-lost-writes", "scans-are-exact", "replicas-agree"],
    );
}

#[test]
fn deletes_work_on_opensearch_nodes_that_both_manage_and_hold_data() {
    let sandbox = Sandbox::new();
    let scenario = "duration = '4s'
        cluster = { system = 'opensearch', nodes = { manager = 2, data = 0 } }
        data.docs = {}
        load.writes = { op = { put = 3, delete = 1, get = 1 }, data = 'docs', rate = '20/s', timeout = '10s' }";
    sandbox.write("test.toml", scenario);
    green(
        &sandbox,
        &["test.toml"],
        &["no-lost-writes", "no-wrong-reads"],
    );
}

#[test]
fn clock_skew_is_refused_at_once_for_a_server_that_hangs_under_it() {
    let sandbox = Sandbox::new();
    let system = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/redis/redis.toml");
    let step = "step.skew = { at = '0s', fault = 'clock-skew', nodes = 'primary', by = '1m' }";
    sandbox.write(
        "test.toml",
        format!("duration = '1s'\ncluster.system = {system:?}\n{step}"),
    );
    let ran = sandbox.faultgauge(&["run", "test.toml"]).expect(2);
    assert_has(&ran.stderr, "test.toml:3: step.skew.fault");
    assert_has(&ran.stderr, "hangs as it loads under libfaketime");
}
