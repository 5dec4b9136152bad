//! Network faults, held against the CRD that Chaos Mesh publishes. Chaos Mesh itself does not run:
//! the test writes the status that it would.

use std::process::Command;

use serde_json::{Value, json};

use super::cluster::{Cluster, SHELF};
use crate::common::{assert_has, finish, wait_until};

const MODULE: &str = "github.com/chaos-mesh/chaos-mesh@v0.9.1-0.20260902003049-47411975a8cb";

#[test]
fn the_api_server_keeps_each_field_of_each_resource_and_only_an_injected_one_is_evidence() {
    let cluster = Cluster::with_a_shelf();
    let module = finish(Command::new("go").args(["mod", "download", "-json", MODULE])).expect(0);
    let module: Value = serde_json::from_str(&module.stdout).unwrap();
    let crd = format!(
        "{}/config/crd/bases/chaos-mesh.org_networkchaos.yaml",
        module["Dir"].as_str().unwrap()
    );
    cluster.apply(std::fs::read_to_string(crd).unwrap());
    cluster.kubectl("wait --for=condition=Established crd/networkchaos.chaos-mesh.org");

    let steps = r#"
        [step]
        a = { at = "0s", for = "1s", fault = "partition", nodes = "server-0" }
        b = { at = "a.end", for = "1s", fault = "delay", nodes = "server-0", delay = "1.5s", jitter = "10ms", direction = "in" }
        c = { at = "b.end", for = "1s", fault = "loss", nodes = "server-0", peers = "server", share = "2.5%", direction = "out" }
        d = { at = "c.end", for = "1s", fault = "bandwidth", nodes = "server-0", rate = "1MB/s" }
        never = { at = "d.end", for = "1s", fault = "partition", nodes = "server-0" }
    "#;
    let run = cluster.run_until(
        "chaos",
        &format!("duration = 'never.end'{SHELF}{steps}"),
        "the run begins",
    );
    for (action, direction, settings) in [
        ("partition", "both", Value::Null),
        (
            "delay",
            "from",
            json!({"latency": "1500000us", "jitter": "10000us"}),
        ),
        ("loss", "to", json!({"loss": "2.5"})),
        (
            "bandwidth",
            "both",
            json!({"rate": "1000000bps", "limit": 250_000, "buffer": 10_000}),
        ),
    ] {
        let mut found = Value::Null;
        wait_until(action, || {
            found = cluster.get("networkchaos")["items"]
                .get(0)
                .cloned()
                .unwrap_or_default();
            found["spec"]["action"] == action
        });
        let pods = |names: &[&str]| json!({"pods": {"test": names}});
        let mut expected = json!({
            "action": action, "direction": direction, "duration": "33s", "mode": "all", "selector": pods(&["shelf-0"]),
            "target": {"mode": "all", "selector": pods(&["shelf-1", "shelf-2"])},
        });
        if !settings.is_null() {
            expected[action] = settings;
        }
        assert_eq!(found["spec"], expected);
        let conditions =
            ["Selected", "AllInjected"].map(|name| json!({"type": name, "status": "True"}));
        let status = json!({"status": {"experiment": {}, "conditions": conditions}});
        cluster.kubectl(&format!(
            "patch networkchaos {} --type merge --patch '{status}'",
            found["metadata"]["name"]
        ));
    }
    let said = cluster.finish("chaos", run, 3);
    assert_eq!(
        said.matches("INCONCLUSIVE: Step never failed: Chaos Mesh did not inject")
            .count(),
        1,
        "{said}"
    );
    assert_has(&said, "-4 injected between shelf-0 and shelf-1, shelf-2");
    assert_eq!(cluster.list("networkchaos", "uid"), []);
}
