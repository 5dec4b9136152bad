//! Real Fluss processes in the fixture node's pods.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::cluster::Cluster;
use crate::common::{assert_has, download_fluss, entry, failed_checks, faultgauge, finish, total};

/// The layout of the console log in Fluss's own distribution.
const LOG_SETTINGS: &str = "rootLogger.level = info
rootLogger.appenderRef.out.ref = out
appender.out.type = Console
appender.out.name = out
appender.out.layout.type = PatternLayout
appender.out.layout.pattern = %d{yyyy-MM-dd HH:mm:ss,SSS} %-5p %-60c %x - %m%n
";
const JAVA: &str = "#!/bin/sh
exec /opt/java/bin/java -Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 --add-opens=java.base/java.nio=ALL-UNNAMED \
-Dzookeeper.4lw.commands.whitelist=srvr,mntr -Dzookeeper.admin.enableServer=false -Dlog4j.shutdownHookEnabled=false \
-Dlog4j.configurationFile=conf/log4j2.properties -cp 'lib/*' org.apache.fluss.";

/// With ZooKeeper, and an "image" of the released jars. Both clients are fetched while there is a network.
fn cluster_for_fluss() -> Cluster {
    let cluster = Cluster::start();
    let (sandbox, mut files) = (&cluster.sandbox, json!({}));
    faultgauge(sandbox, "run fluss/stale-admin-reads --dry-run", 0);
    let software = download_fluss(sandbox);
    for (name, jar) in software["servers"]["artifacts"].as_object().unwrap() {
        files[format!("/opt/fluss/lib/{name}.jar")] = jar.clone();
    }
    let java = fs::canonicalize(software["java"].as_str().unwrap()).unwrap();
    files["/opt/java"] = json!(java.ancestors().nth(2));
    files["/opt/fluss/conf/log4j2.properties"] =
        json!(sandbox.write("log4j2.properties", LOG_SETTINGS));
    for (name, class) in [
        (
            "tablet-server.sh",
            "server.tablet.TabletServer --configDir conf",
        ),
        (
            "coordinator-server.sh",
            "server.coordinator.CoordinatorServer --configDir conf",
        ),
        (
            "zookeeper.sh",
            "shaded.zookeeper3.org.apache.zookeeper.server.ZooKeeperServerMain 2181 /tmp/data",
        ),
    ] {
        let script = sandbox.write(name, format!("{JAVA}{class}\n"));
        fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
        files[format!("/opt/fluss/bin/{name}")] = json!(script);
    }
    let home = json!({"FLUSS_HOME": "/opt/fluss"});
    cluster.add_image("apache/fluss:0.9.1-incubating", "/opt/fluss", files, home);
    cluster.apply(include_str!("zookeeper.yaml"));
    cluster.until_rolled_out("zk-zookeeper");
    cluster
}

const STALE_READS: &str = r#"
link = "https://github.com/apache/fluss/issues/3389"
duration = "roll.end + 11s"
data.orders = { buckets = 3, replicas = 1 }
load.reads = { op = "table-info", data = "orders", rate = "5/s", timeout = "2s", bootstrap = "coordinator" }
step.roll = { at = "2s", fault = "rolling-restart", nodes = "tablet" }
check.reads-recover = { measure = "recovery", of = "reads", over = "roll.end..", max = "7s" }

[cluster]
system = "fluss"
attach.kubernetes = { context = "least", namespace = "test", release = "fluss" }
"#;

#[test]
fn a_roll_by_the_statefulset_strands_the_java_client_0_9_1_and_not_1_0_0() {
    let cluster = cluster_for_fluss();
    for (role, replicas) in [("coordinator", "1"), ("tablet", "3")] {
        cluster.apply(
            include_str!("fluss.yaml")
                .replace("ROLE", role)
                .replace("REPLICAS", replicas),
        );
        cluster.until_rolled_out(&format!("{role}-server"));
    }
    let said = cluster
        .run(STALE_READS, "--client java:0.9.1-incubating", 1)
        .stderr;
    assert_eq!(said.matches(" has moved from ").count(), 3, "{said}");
    let summary = cluster.sandbox.json("out/summary.json");
    assert_eq!(failed_checks(&summary), ["reads-recover"]);
    assert_eq!(
        [total(&summary, "leaves"), total(&summary, "joins")],
        [3.0, 3.0]
    );
    assert_has(
        &finish(&mut cluster.faultgauge("explain out")).stdout,
        "reads-recover",
    );

    cluster.run(STALE_READS, "--client java:1.0.0", 0);
}

#[test]
#[ignore = "needs Fluss's Helm chart under FAULTGAUGE_TEST_DATA"]
fn the_scenario_of_the_manual_runs_in_a_pod_against_the_helm_chart() {
    let cluster = cluster_for_fluss();
    let chart = std::env::var("FAULTGAUGE_TEST_DATA").unwrap() + "/fluss-helm/0.9.1";
    // The fixture node knows the names of pods, and not those of services.
    let zookeeper =
        r"configurationOverrides.zookeeper\.address=zk-zookeeper-0.zk.test.svc.cluster.local:2181";
    let mut helm = cluster.command("helm");
    helm.args([
        "install",
        "fluss",
        &chart,
        "--namespace",
        "test",
        "--set",
        zookeeper,
    ]);
    finish(helm.args([
        "--set",
        "metrics.reporters=prometheus,tablet.storage.enabled=true",
    ]))
    .expect(0);
    ["coordinator-server", "tablet-server"]
        .iter()
        .for_each(|set| cluster.until_rolled_out(set));

    let manual = include_str!("../../../../docs/kubernetes.md");
    let scenario = manual
        .split("```toml\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let scenario = scenario.replace("namespace = \"fluss\"", "namespace = \"test\"");
    let coordinator =
        "--set cluster.attach.kubernetes.context=least --set step.delete.nodes=coordinator-0";
    assert_has(
        &cluster.run(&scenario, coordinator, 2).stderr,
        "is an emptyDir",
    );

    fs::write(cluster.add_claim("work").join("pods.toml"), scenario).unwrap();
    cluster.add_own_image();
    cluster.apply(
        "{apiVersion: v1, kind: Pod, metadata: {name: faultgauge}, spec: {
          serviceAccountName: faultgauge, restartPolicy: Never,
          volumes: [{name: work, persistentVolumeClaim: {claimName: work}}],
          containers: [{name: it, image: faultgauge, command: [faultgauge, run, pods.toml, --out, first],
                        workingDir: /work, volumeMounts: [{name: work, mountPath: /work}]}]}}",
    );
    cluster.kubectl("wait --timeout 4m --for=jsonpath={.status.containerStatuses[0].state.terminated} pod/faultgauge");
    let said = cluster.kubectl("logs faultgauge");
    assert_has(&said, "Verdict: pass.");
    assert_has(
        &said,
        "tablet-0 is attached at tablet-server-0.tablet-server-hs.test.svc.cluster.local:9124",
    );
    let summary = cluster.sandbox.json("volumes/work/first/summary.json");
    assert_eq!(
        entry(&summary["checks"], "name", "fully-replicated")["verdict"],
        "pass"
    );
    assert!(total(&summary, "metadata_writes") > 0.0 && total(&summary, "client_requests") > 0.0);
}
