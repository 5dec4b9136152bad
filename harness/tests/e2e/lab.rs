//! The run loop and the lab, tried on the fixture server: each detector fires on a planted defect,
//! and stays quiet without it.

use std::process::Stdio;

use crate::common::{FIXTURE, Sandbox, assert_has, failed_checks, finish, processes_of, total};

fn sandbox_with(duration: &str, rest: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "test.toml",
        format!("duration = \"{duration}\"\n{FIXTURE}\n{rest}"),
    );
    sandbox
}

#[test]
fn a_healthy_run_passes_and_its_report_can_be_made_again() {
    let sandbox = sandbox_with("1s", "");
    let summary = sandbox.run(
        &["test.toml", "--label", "commit=<b>c</b>", "--seed", "7"],
        0,
    );
    assert!(summary["writes"]["acknowledged"].as_u64().unwrap() >= 30);
    assert_eq!(
        (&summary["writes"]["lost"], &summary["seed"]),
        (&0.into(), &7.into())
    );
    assert!(total(&summary, "metadata_writes") >= 20.0);

    let files = ["out/report.html", "out/summary.json", "out/junit.xml"];
    let live = files.map(|file| sandbox.read(file));
    files
        .iter()
        .for_each(|file| std::fs::remove_file(sandbox.path(file)).unwrap());
    sandbox.faultgauge(&["report", "out"]).expect(0);
    assert!(live == files.map(|file| sandbox.read(file)));
    assert!(!live[0].contains("<b>c</b>"));
    assert!(!live[0].contains("not a metric"));
    assert_eq!(processes_of(&sandbox.path("")), [0; 0]);
}

#[test]
fn a_forgotten_write_fails_the_run_unless_that_check_is_off() {
    let sandbox = sandbox_with("1s", "");
    let forgetful = ["test.toml", "--set", "cluster.config.defect=forget"];
    assert_eq!(
        failed_checks(&sandbox.run(&forgetful, 1)),
        ["no-lost-writes"]
    );
    sandbox.run(
        &[&forgetful[..], &["--set", "check.no-lost-writes=false"]].concat(),
        0,
    );
}

#[test]
fn a_server_that_exits_with_status_0_or_logs_a_fatal_error_is_reported_with_its_log() {
    for (defect, reason, last_words) in [
        ("exit", "exited with status 0", "| my last words"),
        ("fatal", "logged a fatal error", "| FATAL: the disk"),
    ] {
        let sandbox = sandbox_with(
            "2s",
            "[check]\nfresh-client-works = false\nno-lost-writes = false",
        );
        let ran = sandbox
            .faultgauge(&[
                "run",
                "test.toml",
                "--out",
                "out",
                "--set",
                &format!("cluster.config.defect={defect}"),
            ])
            .expect(1);
        assert_has(&ran.stderr, &format!("server-1 {reason}"));
        assert_has(&ran.stderr, last_words);
        assert_eq!(
            failed_checks(&sandbox.json("out/summary.json")),
            ["no-server-fails"]
        );
    }
}

#[test]
fn a_server_that_cannot_start_is_an_error() {
    let sandbox = sandbox_with("1s", "");
    let ran = sandbox
        .faultgauge(&[
            "run",
            "test.toml",
            "--out",
            "out",
            "--set",
            "cluster.config.defect=stillborn",
        ])
        .expect(4);
    assert_has(&ran.stderr, "| cannot start: no such <b>luck</b>");
    let summary = sandbox.json("out/summary.json");
    assert_eq!(summary["verdict"], "error");
    assert_eq!(failed_checks(&summary), ["no-server-fails"]);
    assert!(!format!("{}{summary}", ran.stderr).contains("harness failed"));
    assert!(!sandbox.read("out/report.html").contains("<b>luck"));
}

#[test]
fn a_metrics_line_that_cannot_be_read_is_shown() {
    let sandbox = sandbox_with("500ms", "");
    sandbox.run(&["test.toml", "--set", "cluster.config.defect=garble"], 0);
    assert_has(&sandbox.read("out/report.html"), "not a metric");
}

#[test]
fn triggers_fire_on_a_line_a_signal_and_an_outcome() {
    let steps = r#"[step]
        busy = { at = "0s", wait = { measure = "metadata_writes", min = 5 } }
        once = { at = "busy.end", op = "get", data = "things" }
        again = { at = "once.end", op = "get", via = "writes" }
        kill = { at = "again.end", fault = "kill", nodes = "server", until = "hurt.end" }
        hurt = { at = "kill.on", wait = { outcome = "failed", of = "writes" } }
        up = { at = "kill.on", wait = { log = "listening on (\\S+)", nodes = "step:kill" } }"#;
    let sandbox = sandbox_with("up.end + 200ms", steps);
    let ran = sandbox.faultgauge(&["run", "test.toml"]).expect(0);
    for evidence in [
        "busy: metadata_writes rose by",
        "hurt: operations that ended",
        "up: server-1 logged: listening on 127.77.0.1:8000",
    ] {
        assert_has(&ran.stderr, evidence);
    }
}

#[test]
fn a_trigger_that_never_fires_is_inconclusive() {
    let sandbox = sandbox_with(
        "never.end",
        "[step]\nnever = { at = \"500ms\", wait = { log = \"listening\" }, timeout = \"300ms\" }",
    );
    assert_has(
        sandbox.run(&["test.toml"], 3)["reason"].as_str().unwrap(),
        "did not fire",
    );
}

#[test]
fn repeats_and_runs_at_once_do_not_collide() {
    let sandbox = sandbox_with("500ms", "");
    let runs: Vec<_> = (0..2)
        .map(|_| {
            sandbox
                .command(&["run", "test.toml", "--repeat", "2", "--json"])
                .stdout(Stdio::piped())
                .stderr(Stdio::null())
                .spawn()
                .unwrap()
        })
        .collect();
    for run in runs {
        let summaries: serde_json::Value =
            serde_json::from_slice(&run.wait_with_output().unwrap().stdout).unwrap();
        assert_eq!(
            [&summaries[0]["verdict"], &summaries[1]["verdict"]],
            ["pass"; 2]
        );
        assert_eq!(
            summaries[1]["seed"],
            summaries[0]["seed"].as_u64().unwrap() + 1
        );
    }
    assert_eq!(std::fs::read_dir(sandbox.path("runs")).unwrap().count(), 2);
}

#[test]
fn doctor_names_what_an_empty_path_lacks() {
    let sandbox = Sandbox::new();
    let ran = finish(
        sandbox
            .command(&["doctor"])
            .env("PATH", sandbox.path(""))
            .env_remove("JAVA_HOME"),
    )
    .expect(4);
    assert_has(&ran.stdout, "MISSING mvn");
    assert_has(&ran.stdout, "apt-get install maven");
}

/// It needs Java and Maven.
mod real {
    #[test]
    fn doctor_passes_here() {
        super::Sandbox::new().faultgauge(&["doctor"]).expect(0);
    }
}
