//! From a server's own output to `explain`, on the fixture server.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::common::{FIXTURE, Sandbox, assert_has, number};

const HISTORY: &str = r#"
[log.led]
about = "leads a shard"
pattern = 'shard (?<key>(?<data>\w+)-(?<bucket>\d+)) is led by (?<leader>\d+), with (?<isr>.*) in sync, in term (?<epoch>\d+)'

[buckets]
logs = ["led"]
"#;

#[test]
fn a_loss_is_explained_by_the_history_and_the_logs_that_a_users_own_system_gives() {
    let sandbox = Sandbox::new();
    let system = sandbox
        .read("fixture.toml")
        .replace("[role.server]", "[role.server]\nholds_data = true");
    sandbox.write("fixture.toml", system + HISTORY);
    sandbox.write("s.toml", format!("duration = '1s'\n{FIXTURE}"));
    assert_eq!(sandbox.run(&["s.toml"], 0)["logs"], json!([]));
    fs::rename(sandbox.path("out"), sandbox.path("passing")).unwrap();
    let summary = sandbox.run(&["s.toml", "--set", "cluster.config.defect=forget"], 1);
    let first = number(&summary["logs"][0]["first_seconds"]);
    let template = "attempt * on * failed [IOException at B.c]";
    let expected = json!([{"template": template, "level": "WARN", "count": 3, "nodes": ["server-1"], "first_seconds": first}]);
    assert_eq!(summary["logs"], expected);
    assert!(first > 0.0 && sandbox.path("out/timeline.html").exists());

    let explain = |args: &[&str], code| {
        sandbox
            .faultgauge(&[&["explain"], args].concat())
            .expect(code)
    };
    let told = explain(&["out", "--against", "passing"], 1).stdout;
    for part in [
        "read-back will not find",
        "things/0",
        "led by server-1",
        "IOException: no",
    ] {
        assert_has(&told, part);
    }
    let json: Value =
        serde_json::from_str(&explain(&["out", "--json", "--at", "0.5"], 1).stdout).unwrap();
    let change = &json["buckets"][0]["changes"][0];
    assert_eq!(
        (&change["leader"], &change["isr"], &change["epoch"]),
        (&json!("server-1"), &json!(["server-1"]), &json!(4))
    );
    assert_has(&explain(&["passing"], 0).stdout, "PASS: ");

    for (args, why) in [
        (
            &["out", "--bucket", "things/1"][..],
            "Its buckets are: things/0",
        ),
        (
            &["passing", "--bucket", "things/0"],
            "no history of buckets",
        ),
        (&["out", "--at", "soon"], "is not a moment"),
        (
            &["out", "--against", "nowhere"],
            "cannot read nowhere/record.bin",
        ),
        (&["."], "holds runs: name one, such as ./out"),
    ] {
        assert_has(&explain(args, 2).stderr, why);
    }
}

#[test]
fn a_mistake_in_the_history_of_a_system_file_is_refused() {
    let sandbox = Sandbox::new();
    let opensearch = sandbox.faultgauge(&["show", "opensearch"]).stdout;
    let own = sandbox.read("fixture.toml") + HISTORY;
    for (system, right, wrong, why) in [
        (
            &own,
            r#"["led"]"#,
            r#"["lead"]"#,
            "unknown log pattern `lead`",
        ),
        (
            &own,
            r#"["led"]"#,
            r#"["lost"]"#,
            "has to capture `data` and `bucket`",
        ),
        (
            &own,
            r#"logs = ["led"]"#,
            r#"sources = ["metrics"]"#,
            "reads no buckets",
        ),
        (
            &opensearch,
            r#"sources = ["shards"]"#,
            "",
            "add `shards` to `sources`",
        ),
        (
            &opensearch,
            r#"data = "/index""#,
            r#"data = "index""#,
            "starts with a slash",
        ),
        (
            &opensearch,
            "/nodes/{server}/",
            "/nodes/{node}/",
            "it may hold {server}",
        ),
    ] {
        sandbox.write("mine.toml", system.replacen(right, wrong, 1));
        assert_has(
            &sandbox.faultgauge(&["check", "mine.toml"]).expect(2).stderr,
            why,
        );
    }
}

#[test]
fn sockets_are_listed_while_a_load_is_stuck_and_not_in_a_healthy_run() {
    let sandbox = Sandbox::new();
    let checks = "[check]\nworks = { measure = 'errors', max = 0 }";
    sandbox.write("s.toml", format!("duration = '1s'\n{FIXTURE}{checks}"));
    sandbox.run(&["s.toml"], 0);
    assert!(!sandbox.path("out/clients/sockets.txt").exists());

    let mut stuck = sandbox.command(&[
        "run",
        "s.toml",
        "--out",
        "stuck",
        "--set",
        "duration=1h",
        "--set",
        "cluster.config.defect=freeze",
    ]);
    let mut stuck = stuck
        .stderr(std::process::Stdio::null())
        .stdout(std::process::Stdio::null())
        .spawn()
        .unwrap();
    crate::common::wait_until("the sockets are listed", || {
        sandbox.path("stuck/nodes/server-1/sockets.txt").exists()
    });
    let pid = nix::unistd::Pid::from_raw(stuck.id() as i32);
    nix::sys::signal::kill(pid, nix::sys::signal::SIGINT).unwrap();
    stuck.wait().unwrap();
    assert_has(&sandbox.read("stuck/nodes/server-1/sockets.txt"), "LISTEN");
    assert_has(
        &sandbox.read("stuck/report.html"),
        "when load writes keeps failing:</p>",
    );
    assert_has(
        &sandbox.faultgauge(&["explain", "stuck"]).stdout,
        "clients/sockets.txt",
    );
}

#[test]
fn sockets_are_listed_when_a_server_does_not_stop_and_not_when_it_does() {
    let sandbox = Sandbox::new();
    let scenario = r#"
        duration = "stop.end"
        cluster.system = "fixture.toml"
        step.stop = { at = "0s", fault = "kill", signal = "SIGTERM", nodes = "server" }"#;
    sandbox.write("s.toml", scenario);
    sandbox.run(&["s.toml"], 0);
    assert!(!sandbox.path("out/nodes/server-1/sockets.txt").exists());
    sandbox.run(&["s.toml", "--set", "cluster.config.defect=deaf"], 0);
    assert_has(&sandbox.read("out/nodes/server-1/sockets.txt"), "LISTEN");
    assert_has(&sandbox.read("out/report.html"), "server-1 does not stop");
}

#[test]
fn a_run_of_format_1_is_explained_with_the_lines_of_its_log_files() {
    let sandbox = Sandbox::new();
    let old = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/1/fluss");
    fs::create_dir_all(sandbox.path("old/nodes/tablet-1")).unwrap();
    fs::copy(old.join("record.bin"), sandbox.path("old/record.bin")).unwrap();
    assert_has(
        &sandbox.faultgauge(&["explain", "old"]).expect(1).stdout,
        "This run has no logs.",
    );

    // The lines are this test's own.
    let summary: Value =
        serde_json::from_slice(&fs::read(old.join("summary.json")).unwrap()).unwrap();
    let started = std::time::UNIX_EPOCH
        + std::time::Duration::from_micros(summary["started_unix_micros"].as_u64().unwrap());
    let line = |seconds, text| {
        format!(
            "{} WARN {text}\n",
            humantime::format_rfc3339_millis(started + std::time::Duration::from_secs(seconds))
        )
    };
    sandbox.write(
        "old/nodes/tablet-1/server.log",
        line(1, "of set-up") + &line(40, "of the run") + &line(41, "of set-up"),
    );
    sandbox.faultgauge(&["report", "old"]).expect(1);
    let logs = &sandbox.json("old/summary.json")["logs"];
    assert_eq!(
        (logs.as_array().unwrap().len(), &logs[0]["template"]),
        (1, &json!("of the run"))
    );
    assert_has(&sandbox.read("old/timeline.html"), "of the run");
}
