//! Holds the histories of buckets and the metadata writes against what the servers say themselves.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;
use serde_json::{Value, json};

use crate::common::{Sandbox, entry, number, total};

/// A leader's number, the numbers of an ISR, and an epoch.
type State = (i64, BTreeSet<i64>, u64);

fn roll(sandbox: &Sandbox, system: &str, role: &str, data: &str) -> Value {
    let scenario = format!(
        "duration = 'roll.end + 2s'\ncluster.system = '{system}'\ndata.orders = {data}\n\
         step.roll = {{ at = '1s', fault = 'rolling-restart', nodes = '{role}', signal = 'SIGTERM' }}"
    );
    sandbox.write("roll.toml", scenario);
    sandbox.run(&["roll.toml"], 0)
}

/// Of the data `orders`, by bucket.
fn histories(sandbox: &Sandbox) -> BTreeMap<String, Vec<State>> {
    let told = sandbox
        .faultgauge(&["explain", "out", "--json"])
        .expect(0)
        .stdout;
    let told: Value = serde_json::from_str(&told).unwrap();
    let id = |name: &Value| {
        name.as_str()
            .map_or(-1, |it| it.rsplit('-').next().unwrap().parse().unwrap())
    };
    let buckets = told["buckets"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|bucket| {
            let changes = bucket["changes"].as_array().unwrap().iter();
            let states = changes.map(|it| {
                (
                    id(&it["leader"]),
                    it["isr"].as_array().unwrap().iter().map(id).collect(),
                    it["epoch"].as_u64().unwrap(),
                )
            });
            Some((
                bucket["name"].as_str()?.strip_prefix("orders/")?.to_owned(),
                states.collect(),
            ))
        });
    buckets.collect()
}

/// The states that these servers logged, by bucket and in the order of their version.
fn logged(sandbox: &Sandbox, servers: &[&str], pattern: &str) -> BTreeMap<String, Vec<State>> {
    let (pattern, mut all) = (Regex::new(pattern).unwrap(), BTreeMap::new());
    for server in servers {
        for found in pattern.captures_iter(&sandbox.read(&format!("out/nodes/{server}/server.log")))
        {
            let isr = found["isr"]
                .split([',', ' '])
                .filter_map(|it| it.parse().ok())
                .collect();
            let state: State = (
                found["leader"].parse().unwrap(),
                isr,
                found["epoch"].parse().unwrap(),
            );
            let own: &mut BTreeMap<u64, State> = all.entry(found["bucket"].to_owned()).or_default();
            own.insert(found["version"].parse().unwrap(), state);
        }
    }
    let in_order = all.into_iter().map(|(bucket, states)| {
        let mut states = Vec::from_iter(states.into_values());
        states.dedup();
        (bucket, states)
    });
    in_order.collect()
}

#[test]
fn a_roll_of_fluss_agrees_with_the_coordinators_log_and_with_zookeepers_own_count() {
    let sandbox = Sandbox::new();
    let witness = "[signal.counted]\ntitle = ''\nkind = 'counter'\nseries = 'zk_cnt_fluss_write_per_namespace'";
    sandbox.write(
        "mine.toml",
        sandbox.faultgauge(&["show", "fluss"]).stdout + witness,
    );
    let summary = roll(
        &sandbox,
        "mine.toml",
        "tablet",
        "{ buckets = 24, replicas = 3 }",
    );
    let pattern = r"ZooKeeperClient - .*LeaderAndIsr\{leader=(?<leader>-?\d+), leaderEpoch=(?<epoch>\d+), isr=\[(?<isr>.*?)\], .*bucketEpoch=(?<version>\d+)\} for bucket TableBucket\{tableId=0, bucket=(?<bucket>\d+)";
    let histories = histories(&sandbox);
    assert_eq!(histories, logged(&sandbox, &["coordinator-1"], pattern));
    assert!(histories.len() == 24 && histories.values().all(|states| states.len() >= 7));

    let paths = summary["metadata_paths"].as_array().unwrap();
    let sum: f64 = paths.iter().map(|path| number(&path["writes"])).sum();
    assert_eq!(
        [
            total(&summary, "metadata_updates"),
            total(&summary, "counted")
        ],
        [sum; 2]
    );
    let states = entry(
        &summary["metadata_paths"],
        "pattern",
        "/fluss/tabletservers/tables/*/buckets/*/leader_isr",
    );
    let log = sandbox.read("out/nodes/coordinator-1/server.log");
    let (_, during) = log.split_once("controlled shutdown").unwrap();
    let [alone, in_batches] = [" - Updated LeaderAndIsr", " - Batch Update LeaderAndIsr"]
        .map(|it| during.matches(it).count() as f64);
    assert_eq!(number(&states["writes"]), alone + in_batches);
    // A batch of one is no batch.
    assert!(number(&states["unbatched"]) >= alone && number(&states["batched"]) > 0.0);
    let shares = states["shares"].as_array().unwrap();
    assert!(
        shares.iter().any(|it| it["step"] == "roll")
            && shares.iter().all(|it| it["writer"] == "coordinator-1")
    );
    assert_eq!(
        summary["small_timeouts"]["zookeeper.client.session-timeout"],
        json!("6s")
    );
}

#[test]
fn a_roll_of_kafka_agrees_with_what_the_brokers_were_told() {
    let sandbox = Sandbox::new();
    roll(
        &sandbox,
        "kafka",
        "broker",
        "{ buckets = 4, replicas = 3, log = true }",
    );
    let pattern = r"orders-(?<bucket>\d+) with topic id .*?PartitionRegistration\(.*?isr=\[(?<isr>.*?)\].*?leader=(?<leader>-?\d+).*?leaderEpoch=(?<epoch>\d+), partitionEpoch=(?<version>\d+)";
    let (histories, logged) = (
        histories(&sandbox),
        logged(&sandbox, &["broker-1", "broker-2", "broker-3"], pattern),
    );
    assert_eq!(logged.len(), 4);
    for (bucket, states) in logged {
        // A broker does not log every state in full.
        let mut history = histories[&bucket].iter();
        assert!(
            states.len() >= 3 && states.iter().all(|state| history.any(|it| it == state)),
            "{states:?} {histories:?}"
        );
        assert!(histories[&bucket].len() >= 7);
    }
}

#[test]
fn a_roll_of_opensearch_shows_each_node_leaving_and_each_primary_moving_to_a_new_term() {
    let sandbox = Sandbox::new();
    roll(
        &sandbox,
        "opensearch",
        "data",
        "{ buckets = 2, replicas = 2 }",
    );
    let histories = histories(&sandbox);
    assert_eq!(histories.len(), 2);
    for states in histories.values() {
        let whole = states
            .iter()
            .position(|(_, isr, _)| isr.len() == 2)
            .unwrap();
        let mut isrs = Vec::from_iter(
            states[whole..]
                .iter()
                .map(|(_, isr, _)| Vec::from_iter(isr.clone())),
        );
        isrs.dedup();
        assert_eq!(isrs, [vec![1, 2], vec![2], vec![1, 2], vec![1], vec![1, 2]]);
        assert!(
            states[whole..]
                .windows(2)
                .all(|it| (it[0].0 != it[1].0) == (it[0].2 < it[1].2)),
            "{states:?}"
        );
    }
}
