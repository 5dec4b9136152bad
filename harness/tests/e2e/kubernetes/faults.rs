//! Faults through the API, with the least rights.

use std::fs;

use super::cluster::{Cluster, ON_A_CLAIM, SHELF};
use crate::common::{assert_has, failed_checks, finish, number, observed, total};

#[test]
fn each_fault_leaves_evidence_and_all_is_restored() {
    let cluster = Cluster::with_a_shelf();
    cluster.add_shelf("bystander", ON_A_CLAIM);
    fs::create_dir(cluster.sandbox.path("volumes/shared/theirs")).unwrap();
    let state = || {
        let pods = cluster.list("pods -l app=bystander", "uid");
        (
            cluster.get("statefulset shelf")["spec"].take(),
            cluster.get("configmap shelf"),
            pods,
        )
    };
    let before = state();
    let steps = r#"
        [step]
        kill = { at = "1s", fault = "kill", nodes = "server-0" }
        stop = { at = "kill.end", fault = "kill", nodes = "1:server", signal = "SIGTERM" }
        evict = { at = "stop.end", fault = "evict", nodes = "server-2" }
        fewer = { at = "evict.end", fault = "scale", nodes = "server", replicas = 2, for = "1s" }
        more = { at = "fewer.end", fault = "scale", nodes = "server", replicas = 4, for = "1s" }
        roll = { at = "more.end", fault = "rolling-restart", nodes = "server", image = "shelf:2", config.mood = "bold" }

        [check]
        rolled = { log = "version 2 in the mood bold", min = 3, max = 3 }
        restarted = { log = "version 1 in the mood calm", min = 5, max = 5 }
    "#;
    let said = cluster
        .run(&format!("duration = 'roll.end + 2s'{SHELF}{steps}"), "", 0)
        .stderr;
    for part in [
        "server-0 is attached at shelf-0.shelf.test.svc.cluster.local:8000",
        "pod shelf-0: Killing: by the fixture node",
        "server-0 has moved from 10.77.1.",
        "the pod shelf-3 is ready, and server-3 takes connections on",
        "exited with status 0; at revision shelf-",
        r#"set spec.template.spec.containers.0.image of the StatefulSet shelf back to "shelf:1""#,
    ] {
        assert_has(&said, part);
    }
    assert!(
        !said.contains("bystander") && !said.contains("no step has asked"),
        "{said}"
    );
    let summary = cluster.sandbox.json("out/summary.json");
    assert_eq!(observed(&summary, "no-server-fails"), "none did");
    assert_eq!(summary["incomplete_signals"].get("stores"), None);

    assert_eq!(state(), before);
    assert_has(
        &cluster.kubectl("logs shelf-0"),
        "version 1 in the mood calm",
    );
    assert_eq!(cluster.data_sets(), ["theirs"]);
    cluster.until_nothing_of_a_run_is_left();
    assert_has(
        &cluster.sandbox.read("out/timeline.html"),
        "pod shelf-0: Killing",
    );

    // Its owner can still change the fields that the run has touched.
    let upgrade = include_str!("shelf.yaml")
        .replace("shelf:1", "shelf:2")
        .replace("replicas: 3", "replicas: 2");
    cluster.apply(upgrade.replace("NAME", "shelf").replace("DATA", ON_A_CLAIM));
}

#[test]
fn an_image_that_cannot_be_pulled_is_not_held_against_the_servers() {
    let cluster = Cluster::with_a_shelf();
    let roll = "roll = { at = '0s', fault = 'rolling-restart', nodes = 'server', image = 'shelf:missing' }";
    let scenario = format!("duration = 'roll.end'{SHELF}ready_within = '10s'\n[step]\n{roll}");
    let said = cluster.run(&scenario, "", 3).stdout;
    assert_has(
        &said,
        "the pod shelf-2 is not ready after 10s: ErrImagePull",
    );
    assert_has(&cluster.kubectl("logs shelf-2"), "version 1");
}

#[test]
fn a_crash_fails_the_run_and_a_budget_holds_an_eviction_back() {
    let cluster = Cluster::with_a_shelf();
    let run = cluster.run_until(
        "crash",
        &format!("duration = '4s'{SHELF}"),
        "the run begins",
    );
    let crash = cluster.sandbox.write("volumes/shared/crash-shelf-1", "");
    cluster.kubectl("wait --for=condition=Ready=false pod/shelf-1");
    fs::remove_file(crash).unwrap();
    cluster.finish("crash", run, 1);
    let summary = cluster.sandbox.json("crash/summary.json");
    assert_eq!(failed_checks(&summary), ["no-server-fails"]);
    let story = finish(&mut cluster.faultgauge("explain crash")).stdout;
    assert_has(&story, "server-1 exited with status 7");

    cluster.kubectl("create poddisruptionbudget all --selector app=shelf --min-available 3");
    let pods = cluster.list("pods", "uid");
    let evict = |timeout: &str| {
        let step = format!("at = '0s', fault = 'evict', nodes = 'server-0', timeout = '{timeout}'");
        format!("duration = 'evict.end + 1s'{SHELF}[step]\nevict = {{ {step} }}")
    };
    assert_has(
        &cluster.run(&evict("2s"), "", 3).stdout,
        "disruption budget",
    );
    assert_eq!(cluster.list("pods", "uid"), pods);
    let run = cluster.run_until("patient", &evict("60s"), "evict waits");
    cluster.kubectl(r#"patch poddisruptionbudget all --patch '{"spec": {"minAvailable": 2}}'"#);
    assert_has(
        &cluster.finish("patient", run, 0),
        "the pod shelf-0 is ready",
    );
}

#[test]
fn each_line_of_a_log_counts_once_though_its_stream_is_cut() {
    let cluster = Cluster::with_a_shelf();
    // The second run finds the lines of the first in the logs.
    for seconds in [1, 7] {
        cluster.run(&format!("duration = '{seconds}s'{SHELF}"), "", 0);
        let summary = cluster.sandbox.json("out/summary.json");
        let log = |id| {
            cluster
                .sandbox
                .read(&format!("out/nodes/server-{id}/server.log"))
        };
        let log = String::from_iter((0..3).map(log));
        let keys = log
            .lines()
            .map(|line| line["stored ".len()..].parse::<u64>().unwrap());
        // The keys of single attempts lie above those of a load.
        let stored = keys.filter(|key| *key < 1 << 52).count() as f64;
        assert_eq!(stored, number(&summary["loads"][0]["ok"]));
        assert!(
            (total(&summary, "stores") - stored).abs() < 10.0,
            "{summary:#}"
        );
    }
}

#[test]
fn a_run_outlasts_an_api_server_that_restarts_and_then_answers_429() {
    let mut cluster = Cluster::with_a_shelf();
    let steps = r#"
        [step]
        replaced = { at = "0s", wait = { log = "version 1", nodes = "server-2" }, timeout = "2m" }
        kill = { at = "replaced.end + 2s", fault = "kill", nodes = "server-0" }
    "#;
    let run = cluster.run_until(
        "rough",
        &format!("duration = 'kill.end'{SHELF}{steps}"),
        "the run begins",
    );
    cluster.restart_api_server();
    cluster.kubectl("delete pod shelf-2");
    let said = cluster.finish("rough", run, 0);
    assert_has(&said, "the watch on the pods of shelf broke off");
    assert_has(
        &said,
        "server-2 is being ended, though no step has asked for that",
    );

    // A level without seats turns every request away.
    cluster.apply(
        "{apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: PriorityLevelConfiguration, metadata: {name: none},
          spec: {type: Limited, limited: {nominalConcurrencyShares: 0, borrowingLimitPercent: 0, limitResponse: {type: Reject}}}}
---
{apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: FlowSchema, metadata: {name: none},
          spec: {priorityLevelConfiguration: {name: none}, matchingPrecedence: 500, rules: [{
            subjects: [{kind: ServiceAccount, serviceAccount: {name: faultgauge, namespace: test}}],
            resourceRules: [{verbs: ['*'], apiGroups: ['*'], resources: ['*'], namespaces: ['*'], clusterScope: true}]}]}}",
    );
    cluster.kubectl("wait --for=condition=Dangling=false flowschema/none");
    cluster.run(&format!("duration = '1s'{SHELF}"), "", 0);
    let metrics = cluster.kubectl("get --raw /metrics");
    assert_has(
        &metrics,
        r#"apiserver_flowcontrol_rejected_requests_total{flow_schema="none""#,
    );
}
