//! What can be said of Kubernetes without a cluster. The tests with one are in `kubernetes`.

use crate::common::{Sandbox, assert_has, faultgauge, finish};

const RELEASE: &str = r#"duration = "5s"
data.orders = { buckets = 3, replicas = 3 }
load.writes = { op = "put", data = "orders", rate = "5/s" }
step.it = { at = "1s", fault = "kill", nodes = "tablet-4" }
[cluster]
system = "fluss"
[cluster.attach.kubernetes]
context = "staging"
namespace = "fluss"
release = "fluss"
"#;

#[test]
fn a_file_is_checked_without_its_cluster_and_a_mistake_names_its_line() {
    let sandbox = Sandbox::new();
    sandbox.write("pods.toml", RELEASE);
    faultgauge(&sandbox, "check pods.toml", 0);
    let kill = r#""kill", nodes = "tablet-4""#;
    for (old, new, line, why) in [
        ("context = \"staging\"", "", 7, "missing key `context`"),
        ("\"staging\"", "\"\"", 8, "name a context"),
        (
            "namespace = \"fluss\"",
            "namespace = \"a/../b\"",
            9,
            "name a namespace",
        ),
        ("release = \"fluss\"", "", 7, "give the Helm `release`"),
        (
            "release = \"fluss\"",
            "release = \"a,b\"",
            10,
            "name a release",
        ),
        (
            "release = \"fluss\"",
            "roles.tablet = \"\"",
            10,
            "is not a label selector",
        ),
        (
            "release = \"fluss\"",
            "roles.tablets = \"a=b\"",
            10,
            "`tablet`",
        ),
        (
            "release = \"fluss\"",
            "roles.zookeeper = \"a=b\"",
            7,
            "`kubernetes.roles.coordinator`",
        ),
        (
            kill,
            "'pause', nodes = 'tablet'",
            4,
            "this fault needs the lab",
        ),
        (
            kill,
            "'kill', nodes = 'tablet-0', for = '3s'",
            4,
            "replaces a pod at once",
        ),
        (
            kill,
            "'kill', nodes = 'tablet-0', restart = false",
            4,
            "use `scale`",
        ),
        (
            kill,
            "'rolling-restart', nodes = 'tablet-0'",
            4,
            "name one role",
        ),
        (
            kill,
            "'rolling-restart', nodes = 'tablet', onto = '1.0.0'",
            4,
            "`image`",
        ),
        (
            kill,
            "'rolling-restart', nodes = 'tablet', gate = 'settled'",
            4,
            "rolls in its own way",
        ),
        (
            kill,
            "'partition', nodes = 'tablet-0'",
            4,
            "give its length with `for`",
        ),
        (
            kill,
            "'partition', nodes = 'tablet-0', for = '1s', mode = 'reset'",
            4,
            "only drops",
        ),
        (
            kill,
            "'partition', nodes = 'tablet-0', for = '1s', peers = 'clients'",
            4,
            "name servers",
        ),
    ] {
        sandbox.write("pods.toml", RELEASE.replace(old, new));
        let ran = faultgauge(&sandbox, "check pods.toml", 2);
        let said = ran.stdout + &ran.stderr;
        assert_has(&said, &format!("pods.toml:{line}"));
        assert_has(&said, why);
    }
}

#[test]
fn the_lab_refuses_what_only_kubernetes_does() {
    let sandbox = Sandbox::new();
    let lab = RELEASE
        .split("[cluster.attach")
        .next()
        .unwrap()
        .replace("tablet-4", "tablet");
    for fault in [
        "'evict'",
        "'scale', replicas = 2",
        "'rolling-restart', image = 'a'",
    ] {
        sandbox.write("lab.toml", lab.replace("\"kill\"", fault));
        assert_has(
            &faultgauge(&sandbox, "run lab.toml", 2).stderr,
            "Kubernetes",
        );
    }
}

#[test]
fn a_dry_run_in_the_lab_starts_nothing() {
    let sandbox = Sandbox::new();
    let step = "[step]\ncrash = { at = '1s', fault = 'kill', nodes = 'server' }";
    sandbox.write(
        "s.toml",
        format!("duration = '1h'{}{step}", crate::common::FIXTURE),
    );
    let said = faultgauge(&sandbox, "run s.toml --dry-run --out out", 0).stdout;
    assert_has(
        &said,
        "- step crash, at 1s: on server-1, end with SIGKILL, then restart",
    );
    assert!(!sandbox.path("out").exists());
}

#[test]
fn a_job_is_printed_only_for_work_that_can_be_planned() {
    let sandbox = Sandbox::new();
    let example = faultgauge(&sandbox, "nightly known-bugs --history history --job 3", 0);
    assert_eq!(example.stdout, include_str!("../../../deploy/job.yaml"));
    let line =
        "sweep fluss/roll --vary data.orders.buckets=1,2 --dist on/the/claim --job 2 --shard 2/2";
    let job = faultgauge(&sandbox, line, 0).stdout;
    assert_has(
        &job,
        r#""data.orders.buckets=1,2", "--dist", "on/the/claim"]"#,
    );
    assert_has(&job, "completions: 1\n");
    for (flags, why) in [
        ("--job 3 --shard 1/2", "write 1/3"),
        ("--job 3 --out /elsewhere", "a folder on the claim"),
        ("--job 3 --set cluster.nope=1", "nope"),
        ("--image mine", "--job"),
    ] {
        assert_has(
            &faultgauge(&sandbox, &format!("hunt fluss/explore {flags}"), 2).stderr,
            why,
        );
    }
}

#[test]
fn an_attached_run_with_the_native_client_downloads_nothing() {
    let sandbox = Sandbox::new();
    let head = RELEASE
        .split("step.it")
        .next()
        .unwrap()
        .replace("replicas = 3", "replicas = 1");
    sandbox.write(
        "s.toml",
        head + "cluster = { system = 'fluss', attach.tablet-1 = '127.0.0.1:1' }",
    );
    let mut command = sandbox.command(&["run", "s.toml", "--dry-run"]);
    finish(
        command
            .env("PATH", "")
            .env("FAULTGAUGE_CACHE", sandbox.path("cache")),
    )
    .expect(0);
}
