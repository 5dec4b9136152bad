use regex::Regex;
use serde_json::json;

use crate::common::{Sandbox, entry};
use crate::signals::{Canaries, value_of};

pub(in crate::signals) const MEMBERSHIP: Canaries<3> = Canaries {
    quiet: "..slow.start",
    signals: [
        ("leaves", "slow.start..bids.start"),
        ("joins", "slow.start..bids.start"),
        ("leader_changes", "bids.start.."),
    ],
};

/// Two data nodes leave while the manager is busy, and so in one change. Then the manager is
/// killed, and slow elections overturn each other.
const SCENARIO: &str = r#"
    duration = "whole.end + 1s"
    cluster = { system = "opensearch", nodes = { manager = 3, data = 3 } }
    data.docs = { buckets = 3, replicas = 1 }
    data.copied = { buckets = 1, replicas = 3 }
    load.survivor = { op = "health", rate = "2/s", timeout = "20s", bootstrap = "data-1" }

    [step]
    one = { at = "2s", op = "update-settings", timeout = "20s" }
    slow = { at = "one.end + 2s", fault = "slow-apply", point = "state-apply", nodes = "leader:manager", delay = "4s", once = true }
    busy = { at = "slow.on", op = "update-settings", via = "survivor", timeout = "20s" }
    kill = { at = "slow.on + 1s", fault = "kill", nodes = ["data-2", "data-3"], until = "busy.end + 2s" }
    back = { at = "kill.end", wait = "settled" }
    bids = { at = "back.end", fault = "slow-apply", nodes = "manager", point = { class = "org.opensearch.cluster.coordination.JoinTaskExecutor", method = "execute" }, delay = "1s", for = "6s" }
    depose = { at = "bids.on", fault = "kill", nodes = "leader:manager", restart = false }
    whole = { at = "bids.end", wait = "settled" }

    [check]
    published = { measure = "metadata_writes", over = "..slow.start", min = 1 }
    healthy = { measure = "offline", over = "..slow.start", max = 0 }
    lost = { measure = "offline", over = "kill.start..kill.end", min = 1 }
    lacking = { measure = "under_replicated", over = "kill.start..kill.end", min = 1 }
    waited = { measure = "control_queue_time", over = "kill.start..kill.end", min = "1s" }
"#;

#[test]
fn nodes_are_counted_one_by_one_and_managers_once_they_are_published() {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", SCENARIO);
    let summary = MEMBERSHIP.run(&sandbox, &["s.toml"], 0);

    // A data node hears only of managers that have published. The first is set-up's.
    let heard = Regex::new(r"node changed \{previous \[.*\], current \[\{(manager-\d)").unwrap();
    let log = sandbox.read("out/nodes/data-1/server.log");
    let managers: Vec<String> = heard.captures_iter(&log).map(|it| it[1].into()).collect();
    let killed = &entry(&summary["faults"], "step", "depose")["nodes"][0];
    let before = managers.iter().rposition(|name| json!(name) == *killed);
    let since = managers.len() - 1 - before.expect("the killed manager has led");
    MEMBERSHIP.assert_counts(&summary, [2.0, 2.0, since as f64]);

    let log = sandbox.read(&format!(
        "out/nodes/{}/server.log",
        killed.as_str().unwrap()
    ));
    let is_for_both = |line: &str| line.contains("{data-2}") && line.contains("{data-3}");
    let mut removals = log.lines().filter(|line| line.contains("removed {"));
    assert!(removals.any(is_for_both), "they left one at a time");
    assert_eq!(value_of(&summary, "published"), 1.0);
    assert_eq!(value_of(&summary, "lost"), 2.0);
    assert_eq!(value_of(&summary, "lacking"), 1.0);
}
