//! Rolls as Helm does them, repeated steps, and the choice of targets.

use serde_json::{Value, json};

use crate::common::{FIXTURE, Sandbox, assert_has, entry, failed_checks, number, total};

fn sandbox(duration: &str, rest: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let three = FIXTURE.replace("[data]", "nodes.server = 3\n[data]");
    sandbox.write(
        "test.toml",
        format!("duration = '{duration}'\n{three}\n{rest}"),
    );
    sandbox
}

fn starts(sandbox: &Sandbox) -> [usize; 3] {
    [1, 2, 3].map(|it| {
        sandbox
            .read(&format!("out/nodes/server-{it}/server.log"))
            .matches("listening on")
            .count()
    })
}

fn nodes<'a>(summary: &'a Value, step: &str) -> &'a Value {
    &entry(&summary["faults"], "step", step)["nodes"]
}

#[test]
fn a_server_that_exits_is_started_again_only_on_request_and_is_blamed_either_way() {
    let sandbox = sandbox("1500ms", "");
    let exits = [
        "test.toml",
        "--set",
        "cluster.config.defect=exit",
        "--set",
        "load.writes.bootstrap=server-1",
    ];
    assert!(failed_checks(&sandbox.run(&exits, 1)).contains(&"no-server-fails"));
    assert_eq!(starts(&sandbox)[0], 1);
    let summary = sandbox.run(
        &[&exits[..], &["--set", "cluster.restart=always"]].concat(),
        1,
    );
    assert!(failed_checks(&summary).contains(&"no-server-fails"));
    assert!(starts(&sandbox)[0] > 1);
}

#[test]
fn a_roll_behind_an_open_port_goes_on_before_a_server_is_ready_and_brings_its_config() {
    let step = "[step]\nroll = { at = '0s', fault = 'rolling-restart', nodes = 'server', gate = 'port-open', config = { warm-up = 2 } }";
    let sandbox = sandbox("roll.end + 500ms", step);
    let ready = "    log(f\"listening on";
    let slow = format!(
        "    time.sleep(float(SETTINGS.get('warm-up', 0)))\n    log(f'warm at {{time.time()}}')\n{ready}"
    );
    sandbox.serve_with(&sandbox.read("server.py").replace(ready, &slow), &[]);
    let spread = |gate: &str| {
        sandbox.run(
            &["test.toml", "--set", &format!("step.roll.gate={gate}")],
            0,
        );
        assert_eq!(starts(&sandbox), [2, 2, 2]);
        assert_has(
            &sandbox.read("out/nodes/server-3/server.conf"),
            "warm-up: 2",
        );
        let [first, last] = [1, 3].map(|it| {
            let log = sandbox.read(&format!("out/nodes/server-{it}/server.log"));
            log.lines()
                .filter_map(|it| it.strip_prefix("warm at ")?.parse::<f64>().ok())
                .next_back()
                .unwrap()
        });
        last - first
    };
    // Waiting for two more warm-ups cannot take less.
    assert!(spread("ready") >= 4.0);
    assert!(spread("port-open") < 4.0);
}

#[test]
fn a_repeated_step_comes_once_in_each_period_and_all_but_spares_one() {
    let steps = "[step]
        kill = { at = '0s', every = '700ms', times = 3, fault = 'kill', nodes = 'server-2' }
        rest = { at = 'kill.end', fault = 'kill', nodes = 'all-but:step:kill' }";
    let sandbox = sandbox("rest.end + 500ms", steps);
    let summary = sandbox.run(&["test.toml"], 0);
    assert_eq!(starts(&sandbox), [2, 4, 2]);
    assert!(number(&entry(&summary["faults"], "step", "kill-3")["start_seconds"]) >= 1.4);
    assert_eq!(nodes(&summary, "rest"), &json!(["server-1", "server-3"]));
}

#[test]
fn the_followers_of_a_role_are_those_that_do_not_lead_it() {
    let steps = "[step]
        one = { at = '0s', fault = 'pause', nodes = 'follower:server', for = '100ms' }
        all = { at = 'one.end', fault = 'pause', nodes = 'followers:server', for = '100ms' }";
    let sandbox = sandbox("all.end + 500ms", steps);
    let leads = "[log.leads]\nabout = 'leads'\npattern = 'listening on 127.77.0.2:'\n[log.refused]";
    sandbox.serve_with(
        &sandbox.read("server.py"),
        &[
            ("port = 8000", "port = 8000\nleader = 'leads'"),
            ("[log.refused]", leads),
        ],
    );
    let summary = sandbox.run(&["test.toml"], 0);
    assert_eq!(nodes(&summary, "all"), &json!(["server-1", "server-3"]));
    assert!([json!(["server-1"]), json!(["server-3"])].contains(nodes(&summary, "one")));
}

#[test]
fn a_partition_of_one_port_leaves_the_others_alone() {
    let step = "[step]\nit = { at = '500ms', fault = 'partition', mode = 'reset', nodes = 'server-1', port = 8000, for = '1s' }";
    let sandbox = sandbox("it.end + 500ms", step);
    sandbox.serve_with(
        &sandbox.read("server.py"),
        &[("[config]", "[config]\npeers = '{endpoints.server}'")],
    );
    assert!(total(&sandbox.run(&["test.toml"], 0), "refusals") >= 4.0);
    let elsewhere = sandbox.run(&["test.toml", "--set", "step.it.port=8001"], 3);
    assert_eq!(total(&elsewhere, "refusals"), 0.0);
    assert_eq!(elsewhere["faults"][0]["confirmed"], false);
}
