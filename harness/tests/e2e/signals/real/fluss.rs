use std::fs::File;

use faultgauge_record::{Entry, Event, Mark, Reader};

use crate::common::{Sandbox, total};
use crate::signals::{Canaries, value_of};

pub(in crate::signals) const REPLICATION: Canaries<4> = Canaries {
    quiet: "..apart.start",
    signals: [
        ("isr_shrinks", "apart.start..kill.start"),
        ("isr_expands", "apart.start..kill.start"),
        ("leaves", "apart.start.."),
        ("joins", "apart.start.."),
    ],
};

/// The pauses are for the servers' meters, which are refreshed every 5 s.
const UNDER_ANOTHER_ROOT: &str = r#"
    duration = "back.end"
    data.orders = { buckets = 3, replicas = 3 }
    data.single = { buckets = 3, replicas = 1, log = true }
    load.writes = { op = "put", data = "orders", rate = "30/s" }

    [cluster]
    system = "fluss"
    config = { "zookeeper.path.root" = "/a/b/", "log.replica.max-lag-time" = "6s" }

    [step]
    apart = { at = "6s", fault = "partition", mode = "reset", nodes = "tablet-3", peers = "tablet", until = "evicted.end" }
    evicted = { at = "apart.start", wait = { measure = "isr_shrinks", min = 3 } }
    whole = { at = "apart.end", wait = "settled" }
    kill = { at = "whole.end + 6s", fault = "kill", nodes = "tablet-1" }
    back = { at = "kill.end", wait = "settled" }

    [check]
    led = { measure = "offline", over = "..kill.start", max = 0 }
    full = { measure = "under_replicated", over = "..apart.start", max = 0 }
    short = { measure = "under_replicated", over = "apart.start..kill.start", min = 1 }
    written = { measure = "metadata_updates", over = "3s..whole.end + 3s", min = 1 }
    transactions = { measure = "metadata_writes", over = "3s..whole.end + 3s", min = 1 }
    asked = { measure = "adjust_isr_requests", over = "3s..whole.end + 3s", min = 1 }
    metered = { measure = "isr_shrinks_per_second", over = "apart.start..kill.start", min = 0.01 }
    calm = { measure = "isr_shrinks_per_second", over = "whole.end..kill.start", max = 0 }
    # Its session, renewed every 2 s, lasts for 4 s more, and its next process starts at once.
    leaderless = { measure = "offline", stat = "min", over = "kill.on + 500ms..kill.on + 3s", min = 1 }
    lacking = { measure = "under_replicated", stat = "min", over = "kill.on + 500ms..kill.on + 3s", min = 1 }
"#;

/// The events behind one of the tablet servers' own meters, between the starts of two steps.
fn metered(sandbox: &Sandbox, series: &str, steps: [&str; 2]) -> f64 {
    let (_, mut record) =
        Reader::open(File::open(sandbox.path("out/record.bin")).unwrap()).unwrap();
    let (mut last, mut is_between) = (std::collections::HashMap::new(), false);
    let mut risen = 0.0;
    for entry in record.entries() {
        match entry {
            Entry::Event {
                event:
                    Event::Step {
                        step,
                        mark: Mark::Start,
                        ..
                    },
                ..
            } => {
                is_between ^= steps.contains(&step.as_str());
            }
            Entry::Event {
                event: Event::Scraped { node, samples, .. },
                ..
            } => {
                for sample in samples.iter().filter(|sample| sample.name == series) {
                    let before = last.insert(node.clone(), sample.value).unwrap_or(0.0);
                    risen += f64::from(is_between) * (sample.value - before).max(0.0);
                }
            }
            _ => {}
        }
    }
    (risen * 60.0).round()
}

#[test]
fn replication_is_followed_under_any_root_and_ahead_of_a_dead_servers_session() {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", UNDER_ANOTHER_ROOT);
    let summary = REPLICATION.run(&sandbox, &["s.toml"], 0);
    let [shrinks, expands] = ["Shrinks", "Expands"].map(|way| {
        let series = format!("fluss_tabletserver_isr{way}PerSecond");
        metered(&sandbox, &series, ["apart", "kill"])
    });
    REPLICATION.assert_counts(&summary, [shrinks, expands, 1.0, 1.0]);
    let value = |check| value_of(&summary, check);
    assert_eq!((value("metered") * 60.0).round(), shrinks);
    assert_eq!(value("short"), 3.0);
    // Each change is one znode, and a request or a transaction may hold several.
    assert_eq!(value("written"), shrinks + expands);
    assert!(value("transactions") <= shrinks + expands);
    assert!(value("asked") >= value("transactions"));
    // The killed server led one bucket of each table, and was in the three ISRs of `orders`.
    assert_eq!([value("leaderless"), value("lacking")], [2.0, 2.0]);
    assert_eq!(total(&summary, "isr_removals"), 3.0);
}

pub(in crate::signals) const MAINTENANCE: Canaries<6> = Canaries {
    quiet: "..row.start",
    signals: [
        ("snapshots", "row.start..tablet.start"),
        ("segment_rolls", "row.start..files.start"),
        ("rebalances", "row.start.."),
        ("snapshot_restores", "row.start..coordinator.start"),
        ("leader_changes", "row.start..zookeeper.start"),
        ("zookeeper_elections", "row.start.."),
    ],
};

const ONE_OF_EACH: &str = r#"
    duration = "end.end"
    data.orders = { buckets = 1, replicas = 1 }
    data.logged = { buckets = 1, replicas = 1, log = true }

    [cluster]
    system = "fluss"
    nodes.tablet = 1
    # Tiering is off: it first runs at a random moment, and 0.9.1 can lose rows if that is during a restart.
    config = { "kv.snapshot.interval" = "2s", "log.segment.file-size" = "16kb", "zookeeper.client.session-timeout" = "20s", "remote.log.task-interval-duration" = "0s" }

    [step]
    stale = { at = "1500ms", fault = "exec", nodes = "tablet", inject = ["/usr/bin/python3", "stale.py", "{host}", "{port}"], confirm = ["true"], heal = ["true"] }
    row = { at = "stale.end + 12s", op = "put", data = "orders", timeout = "20s" }
    saved = { at = "row.start", wait = { measure = "snapshots", min = 1 } }
    balance = { at = "saved.end", op = "rebalance", timeout = "20s" }
    rolled = { at = "balance.end", wait = { measure = "segment_rolls", min = 3 } }
    rest = { at = "rolled.end", idle = ["appends"] }
    files = { at = "rest.on + 2s", fault = "exec", nodes = "tablet", inject = ["sh", "-c", "find /dev/shm -name '*.log' -o -name 'snap-*' > files"], confirm = ["true"], heal = ["true"] }
    tablet = { at = "files.end", fault = "kill", signal = "SIGTERM", nodes = "tablet" }
    back = { at = "tablet.end", wait = "settled" }
    coordinator = { at = "back.end", fault = "kill", signal = "SIGTERM", nodes = "coordinator" }
    zookeeper = { at = "coordinator.end + 2s", fault = "kill", nodes = "zookeeper" }
    end = { at = "zookeeper.end", wait = "settled" }

    [load]
    appends = { op = "append", data = "logged", rate = "20/s", value_bytes = 1000, at = "saved.end", client = "java:1.0.0", timeout = "10s" }

    [check]
    # A meter is first refreshed 10 s after its server starts.
    refused = { measure = "client_requests", over = "..stale.end + 11s", min = 1 }
"#;

/// Asks 50 times for the metadata of partition 99, which does not exist. Each request fails whole.
const STALE_CLIENT: &str = r#"
import socket, struct, sys
with socket.create_connection((sys.argv[1], int(sys.argv[2]))) as server:
    answers = server.makefile("rb")
    for number in range(50):
        server.sendall(struct.pack(">ihhi", 11, 1012, 0, number) + bytes([0x1A, 1, 99]))
        assert answers.read(*struct.unpack(">i", answers.read(4)))[0] == 1
"#;

#[test]
fn each_chore_of_a_server_counts_once() {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", ONE_OF_EACH);
    sandbox.write("stale.py", STALE_CLIENT);
    let summary = MAINTENANCE.run(&sandbox, &["s.toml"], 0);
    let files = sandbox.read("files");
    let count = |part: &str| files.lines().filter(|file| file.contains(part)).count() as f64;
    let (snapshots, rolls) = (count("/snap-"), count("/logged-") - 1.0);
    MAINTENANCE.assert_counts(&summary, [snapshots, rolls, 1.0, 1.0, 1.0, 1.0]);
    assert_eq!(value_of(&summary, "refused"), 50.0);
    // The coordinator that restarted has replayed the rebalance.
    let log = sandbox.read("out/nodes/coordinator-1/server.log");
    assert_eq!(log.matches("Rebalance complete").count(), 2);
}

#[test]
fn many_buckets_are_copied_again_over_a_slow_link_without_a_transaction() {
    let sandbox = Sandbox::new();
    let scenario = r#"
        duration = "kill.on + 3s"
        cluster = { system = "fluss", nodes.tablet = 1 }
        data.wide = { buckets = 5000, replicas = 1, log = true }

        [step]
        far = { at = "0s", fault = "delay", nodes = "zookeeper", peers = "clients", delay = "1ms" }
        cut = { at = "far.on + 1s", fault = "cut", nodes = "zookeeper", peers = "clients" }
        away = { at = "cut.end + 6s", fault = "partition", nodes = "zookeeper", peers = "clients", for = "9s" }
        kill = { at = "away.end + 7s", fault = "kill", nodes = "tablet", restart = false }

        [check]
        after-the-cut = { measure = "offline", over = "cut.end + 3s..away.start", max = 0 }
        after-the-partition = { measure = "offline", over = "away.end + 4s..kill.start", max = 0 }
        no-writes = { measure = "metadata_writes", over = "..kill.start", max = 0 }
        all-seen = { measure = "offline", over = "kill.on..", min = 5000, max = 5000 }
        fresh-client-works = false
    "#;
    sandbox.write("s.toml", scenario);
    sandbox.run(&["s.toml"], 0);
}
