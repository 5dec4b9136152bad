//! Each guard refuses.

use std::collections::BTreeSet;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use super::cluster::{Cluster, SHELF};
use crate::common::{assert_has, processes_of};

fn with_step(step: &str) -> String {
    format!("duration = 'it.on + 1s'{SHELF}[step]\nit = {{ at = '0s', {step} }}\n")
}

const KILL: &str = "fault = 'kill', nodes = 'server-0'";
const ROLL: &str = "fault = 'rolling-restart', nodes = 'server'";
const ON_SCRATCH: &str = "--set cluster.attach.kubernetes.roles.server=app=scratch";

#[test]
fn what_is_not_safe_is_refused_before_the_run_and_a_dry_run_changes_nothing() {
    let cluster = Cluster::with_a_shelf();
    cluster.add_shelf("scratch", "emptyDir: {}");
    // Both are then on the second page of a list.
    let filler = |number| {
        let labels = json!({"app": format!("a{number}")});
        let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "c", "image": "none"}]}});
        let spec =
            json!({"replicas": 0, "selector": {"matchLabels": labels}, "template": template});
        json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": labels["app"]}, "spec": spec})
    };
    cluster.apply(
        json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter((0..101).map(filler))}),
    );
    let state = || {
        (
            cluster.list("pods,configmaps", "resourceVersion"),
            cluster.list("statefulsets", "generation"),
        )
    };
    let before = state();
    let refuses = |scenario: &str, flags: &str, why: &str| {
        assert_has(&cluster.run(scenario, flags, 2).stderr, why)
    };
    let set = |setting: &str| format!("--set cluster.attach.kubernetes.{setting}");

    // The kubeconfig's current context would allow all of this.
    let kill = with_step(KILL);
    refuses(
        &kill.replace("context = \"least\"", ""),
        "",
        "missing key `context`",
    );
    refuses(
        &kill.replace("namespace = \"test\"", ""),
        "",
        "missing key `namespace`",
    );
    refuses(
        &kill,
        &set("context=other"),
        "cannot use the context `other`",
    );
    refuses(
        &kill,
        &set("roles.server=app=none"),
        "matches the pods of no StatefulSet",
    );
    refuses(
        &kill,
        &set("roles.server=kind=shelf"),
        "several StatefulSets (scratch, shelf)",
    );
    for step in [
        KILL,
        ROLL,
        "fault = 'evict', nodes = '1:server'",
        "fault = 'scale', nodes = 'server', replicas = 2",
    ] {
        refuses(
            &with_step(step),
            ON_SCRATCH,
            "this would wipe the data of scratch, since its volume `data` is an emptyDir",
        );
    }
    for (step, why) in [
        (
            "fault = 'wipe', nodes = 'server-0'",
            "faultgauge deletes no volume",
        ),
        ("fault = 'kill', nodes = 'server-3'", "server-3"),
        (
            "fault = 'kill', nodes = '2:server'",
            "could have 2 down at once, and `max_down` is 1",
        ),
        (
            "fault = 'scale', nodes = 'server', replicas = 0",
            "could have 3 down at once",
        ),
        (
            "fault = 'loss', nodes = 'server-0', share = '5%', for = '1s'",
            "needs Chaos Mesh",
        ),
    ] {
        refuses(&with_step(step), "", why);
    }
    cluster.kubectl("label namespace test faultgauge/opt-in-");
    refuses(
        &kill,
        "",
        "kubectl --context least label namespace test faultgauge/opt-in=true",
    );
    cluster.kubectl("label namespace test faultgauge/opt-in=true");

    let steps = format!("{kill}roll = {{ at = 'it.on', {ROLL}, image = 'shelf:2' }}");
    let actions = cluster.run(&steps, "--dry-run", 0).stdout;
    assert_has(
        &actions,
        "step it, at 0s: delete shelf-0, with a grace period of 1 s",
    );
    assert_has(&actions, "change its image from shelf:1 to shelf:2");
    assert!(!cluster.sandbox.path("out").exists() && cluster.data_sets().is_empty());
    assert_eq!(state(), before);

    let wiped = cluster.run(
        &with_step("fault = 'wipe', nodes = 'server-0'"),
        ON_SCRATCH,
        0,
    );
    assert_has(&wiped.stderr, "the pod scratch-0 is ready");
}

#[test]
fn missing_rights_are_named_before_the_run_and_they_are_just_those_of_the_role() {
    let cluster = Cluster::with_a_shelf();
    cluster.kubectl("create serviceaccount nobody");
    cluster.add_context("nobody", "nobody");
    let steps = format!(
        "roll = {{ at = '0s', {ROLL}, config.mood = 'bold' }}
         evict = {{ at = '0s', fault = 'evict', nodes = 'server-0' }}
         loss = {{ at = '0s', fault = 'loss', nodes = 'server-0', share = '5%', for = '1s' }}"
    );
    let said = cluster
        .run(
            &(with_step(KILL) + &steps),
            "--set cluster.attach.kubernetes.context=nobody",
            2,
        )
        .stderr;
    let named = said
        .split_once("lacks rights")
        .unwrap()
        .1
        .split('`')
        .skip(1)
        .step_by(2);

    let mut granted = BTreeSet::new();
    for rule in cluster.get("role faultgauge")["rules"].as_array().unwrap() {
        let texts = |key: &str| -> Vec<String> {
            serde_json::from_value(rule[key].clone()).unwrap_or_default()
        };
        let group = String::from_iter(
            texts("apiGroups")
                .iter()
                .filter(|it| !it.is_empty())
                .map(|it| format!(".{it}")),
        );
        let name = String::from_iter(texts("resourceNames").iter().map(|it| format!(" {it}")));
        for resource in texts("resources") {
            granted.extend(
                texts("verbs")
                    .iter()
                    .map(|verb| format!("{verb} {resource}{group}{name}")),
            );
        }
    }
    assert_eq!(BTreeSet::from_iter(named.map(str::to_owned)), granted);

    let without_deletes = include_str!("../../../../deploy/rbac.yaml")
        .replace("[pods], verbs: [delete]", "[pods], verbs: [get]");
    cluster.apply(without_deletes);
    assert_has(
        &cluster.run(&with_step(KILL), "", 2).stderr,
        "in the namespace test: `delete pods`. ",
    );
}

#[test]
fn the_limit_on_servers_that_are_down_stops_the_run() {
    let cluster = Cluster::with_a_shelf();
    let (spec, pod) = (
        cluster.get("statefulset shelf")["spec"].take(),
        cluster.list("pods", "uid").remove(0),
    );
    let fewer = "fewer = { at = '0s', fault = 'scale', nodes = 'server', replicas = 2 }";
    let scenario = format!("duration = '10m'{SHELF}[step]\n{fewer}\n");

    let one_more = format!("{scenario}kill = {{ at = 'fewer.on', {KILL}, optional = true }}");
    assert_has(
        &cluster.run(&one_more, "", 3).stdout,
        "2 servers could be down at once",
    );
    assert_eq!(cluster.list("pods", "uid")[0], pod);

    let run = cluster.run_until(
        "halted",
        &(scenario + "[check]\nno-server-fails = false"),
        "exited with status 0",
    );
    let crash = cluster.sandbox.write("volumes/shared/crash-shelf-1", "");
    cluster.kubectl("wait --for=jsonpath={.spec.replicas}=3 statefulset/shelf");
    std::fs::remove_file(crash).unwrap();
    let said = cluster.finish("halted", run, 3);
    assert_has(
        &said,
        "run was stopped: 2 servers are down (server-1, server-2), and `max_down` is 1",
    );
    assert_eq!(cluster.get("statefulset shelf")["spec"], spec);
    assert_eq!(cluster.data_sets(), [""; 0]);
}

#[test]
fn a_second_run_is_kept_out_and_restores_what_a_killed_one_left() {
    let cluster = Cluster::with_a_shelf();
    cluster.add_shelf("scratch", "emptyDir: {}");
    std::fs::create_dir(cluster.sandbox.path("volumes/shared/theirs")).unwrap();
    let spec = || -> Value { cluster.get("statefulset shelf")["spec"].take() };
    let (before, quiet) = (spec(), format!("duration = '1s'{SHELF}"));
    let roll = with_step(&format!(
        "{ROLL}, image = 'shelf:missing', config.mood = 'bold'"
    ))
    .replace("it.on + 1s", "10m");
    let mut run = cluster.run_until("killed", &roll, "pod shelf-2: Scheduled");
    assert_has(
        &cluster.run(&quiet, "", 4).stdout,
        "nother run is at work in the namespace test",
    );

    let inner = processes_of(&cluster.sandbox.path("killed"));
    let both = Vec::from_iter(
        inner
            .into_iter()
            .chain([run.id() as i32])
            .map(Pid::from_raw),
    );
    // Either would clean up after the other.
    for signal in [Signal::SIGSTOP, Signal::SIGKILL] {
        both.iter().for_each(|pid| kill(*pid, signal).unwrap());
    }
    run.wait().unwrap();
    assert_ne!(spec(), before);
    assert_eq!(cluster.data_sets().len(), 2);

    assert_has(
        &cluster.run(&quiet, ON_SCRATCH, 2).stderr,
        "has not yet restored the StatefulSet shelf",
    );
    assert_has(
        &cluster.run(&quiet, "--dry-run", 0).stdout,
        "after an earlier run: remove the database faultgauge_",
    );
    assert_has(
        &cluster.run(&quiet, "", 0).stderr,
        "after an earlier run: set ",
    );
    assert_eq!(
        (spec(), cluster.data_sets()),
        (before, vec!["theirs".to_owned()])
    );
    cluster.until_nothing_of_a_run_is_left();
}
