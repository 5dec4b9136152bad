//! The native driver and Fluss's own client: they agree on keys, and each is blamed only for what it did.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::common::{Sandbox, assert_has, entry, failed_checks, finish, observed};

const LAKE_PLUGINS: &str = "META-INF/services/org.apache.fluss.lake.lakestorage.LakeStoragePlugin";

/// A run whose servers only print their version leaves the probe's command in its plan.
fn probe_command(sandbox: &Sandbox) -> Vec<String> {
    let line = "run fluss/steady --client java:1.0.0 --set cluster.jvm=-version --out jars";
    sandbox.faultgauge(&Vec::from_iter(line.split(' ')));
    let plan = sandbox.json("jars/plan.json");
    serde_json::from_value(plan["software"]["clients"][0]["words"].clone()).unwrap()
}

fn client_class_path(sandbox: &Sandbox) -> String {
    probe_command(sandbox).into_iter().nth_back(1).unwrap()
}

fn jdk(sandbox: &Sandbox, tool: &str, args: &[&str]) {
    finish(Command::new(tool).args(args).current_dir(sandbox.path(""))).expect(0);
}

/// Into the folder `classes`.
fn compile(sandbox: &Sandbox, class_path: &str, sources: &[(&str, &str)]) {
    let mut args = vec!["-proc:none", "-d", "classes", "-cp", class_path];
    for (name, text) in sources {
        sandbox.write(name, text);
        args.push(name);
    }
    jdk(sandbox, "javac", &args);
}

/// The native driver reads back all puts, and the kill makes the servers encode each key again.
#[test]
fn tables_with_a_lake_format_are_keyed_and_bucketed_as_by_the_java_client() {
    let sandbox = Sandbox::new();
    let class_path = client_class_path(&sandbox);
    let sources = [
        ("NoLake.java", include_str!("fluss_clients/NoLake.java")),
        ("Reader.java", include_str!("fluss_clients/Reader.java")),
    ];
    compile(&sandbox, &class_path, &sources);
    std::fs::create_dir_all(sandbox.path("classes/META-INF/services")).unwrap();
    sandbox.write(&format!("classes/{LAKE_PLUGINS}"), "NoLake");
    let with_plugin = format!(
        "{{artifact.reporter}}:{}:",
        sandbox.path("classes").display()
    );
    let system = include_str!("../../../../plan/systems/fluss.toml");
    sandbox.write(
        "lake.toml",
        system.replace("{artifact.reporter}:", &with_plugin),
    );
    let scenario = r#"
        duration = "gone.end + 3s"

        [cluster]
        system = "lake.toml"
        nodes = { tablet = 2 }
        config = { "datalake.format" = "iceberg" }

        [data]
        inherits = { buckets = 3, replicas = 2 }
        paimon = { buckets = 3, replicas = 2, config = { "table.datalake.format" = "paimon" } }
        lance = { buckets = 3, replicas = 2, config = { "table.datalake.format" = "lance" } }
        parted = { buckets = 3, replicas = 2, partitions = ["a", "b"], config = { "table.datalake.format" = "PAIMON" } }
        events = { buckets = 3, replicas = 2, log = true }

        [load]
        a = { op = "put", data = "inherits", rate = "5/s", preload = 200 }
        b = { op = "put", data = "paimon", rate = "5/s", preload = 200 }
        c = { op = "put", data = "lance", rate = "5/s", preload = 200 }
        d = { op = "put", data = "parted", rate = "5/s", preload = 200 }
        java-a = { op = "put", data = "inherits", rate = "5/s", preload = 200, client = "java:1.0.0" }
        java-b = { op = "put", data = "paimon", rate = "5/s", preload = 200, client = "java:1.0.0" }
        java-c = { op = "put", data = "lance", rate = "5/s", preload = 200, client = "java:1.0.0" }
        java-d = { op = "put", data = "parted", rate = "5/s", preload = 200, client = "java:1.0.0" }
        java-e = { op = "append", data = "events", rate = "5/s", preload = 200, client = "java:1.0.0" }

        [step]
        kill = { at = "read.end", fault = "kill", nodes = "leader:paimon/0", restart = false }
        gone = { at = "kill.on", wait = { measure = "leaves", min = 1 } }

        [step.read]
        at = "1s"
        fault = "exec"
        nodes = "coordinator"
        inject = ["java", "-XX:TieredStopAtLevel=1", "-cp", "classes:JARS", "Reader", "{host}:{port}", "inherits", "paimon", "lance"]
        confirm = ["true"]
        heal = ["true"]
    "#;
    sandbox.write("scenario.toml", scenario.replace("JARS", &class_path));
    let summary = sandbox.run(&["scenario.toml"], 0);
    assert!(summary["writes"]["acknowledged"].as_u64().unwrap() >= 9 * 200);
    assert_eq!(summary["writes"]["lost"], 0);
    assert_has(
        &sandbox.read("out/commands/read/coordinator-1.log"),
        "iceberg: 20 of 20\npaimon: 20 of 20\nlance: 20 of 20\n",
    );
}

/// The coordinator gives the first two loads the answer that it gives after it has retried a write
/// to ZooKeeper. The third load's client earns that answer by itself.
#[test]
fn only_a_client_that_resends_a_create_is_blamed_for_it() {
    let sandbox = Sandbox::new();
    let class_path = client_class_path(&sandbox);
    let defect = include_str!("fluss_clients/GatewayClientProxy.java");
    compile(
        &sandbox,
        &class_path,
        &[("GatewayClientProxy.java", defect)],
    );
    let client = class_path.split(':').next().unwrap().replace(' ', "%20");
    sandbox.write("manifest", format!("Class-Path: {client}\n"));
    let pack = ["cfm", "resends.jar", "manifest", "-C", "classes", "."];
    jdk(&sandbox, "jar", &pack);
    let scenario = r#"
        duration = "trip.on + 4s"
        cluster = { system = "fluss", nodes = { tablet = 1 } }

        [load]
        a = { op = "create-database", rate = "3/s", timeout = "10s" }
        b = { op = "create-database", rate = "3/s", timeout = "10s", client = "java:0.9.1-incubating" }
        c = { op = "create-database", rate = "3/s", timeout = "10s", client = "java:./resends.jar" }

        [step.trip]
        at = "1s"
        fault = "slow-apply"
        nodes = "coordinator"
        point = { class = "org.apache.fluss.server.coordinator.MetadataManager", method = "createDatabase" }
        when = '$1.startsWith("fg_0_") || $1.startsWith("fg_1_")'
        throw = "org.apache.fluss.exception.DatabaseAlreadyExistException"
    "#;
    sandbox.write("scenario.toml", scenario);
    let summary = sandbox.run(&["scenario.toml"], 1);
    assert!(failed_checks(&summary).contains(&"no-write-applied-twice"));
    assert_has(observed(&summary, "no-write-applied-twice"), "resends.jar");
    for (load, error) in [
        ("a", "AlreadyExists"),
        ("b", "AlreadyExists"),
        ("c", "applied-twice"),
    ] {
        let load = entry(&summary["loads"], "name", load);
        let errors = load["errors"].as_object().unwrap();
        assert_eq!(Vec::from_iter(errors.keys()), [error], "{load}");
        assert_eq!(load["unknown"], errors[error], "{load}");
    }
}

#[test]
fn a_first_client_that_is_closed_as_it_opens_leaves_the_probe_working() {
    let sandbox = Sandbox::new();
    let words = probe_command(&sandbox);
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).current_dir(sandbox.path(""));
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut probe = piped.spawn().unwrap();
    let mut input = probe.stdin.take().unwrap();
    let mut output = BufReader::new(probe.stdout.take().unwrap()).lines();
    let mute = TcpListener::bind("127.0.0.1:0").unwrap();
    // One client after the other, so that the second finds whatever the first has left.
    for client in [1, 2] {
        let open = json!({
            "type": "open", "client": client, "bootstrap": [mute.local_addr().unwrap()],
            "acks": -1, "batch_delay_ms": 0, "config": {}, "ops": [],
        });
        let close = json!({"type": "close", "client": client});
        writeln!(input, "{open}\n{close}").unwrap();
        let answer = output.next().expect("the probe has ended").unwrap();
        let answer: Value = serde_json::from_str(&answer).unwrap();
        assert_eq!(answer["type"], "open-failed");
        assert_eq!(answer["client"], client);
    }
    drop(input);
    assert!(probe.wait().unwrap().success());
}
