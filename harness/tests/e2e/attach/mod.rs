//! Runs that attach to a cluster which the test has started, and the user's own commands as faults.

mod clusters;
mod heals;

use std::process::{Child, Command, Stdio};

use crate::common::{FIXTURE, Sandbox, assert_has, entry, finish, processes_of, total, wait_until};
use clusters::{Etcd, Fluss, fixture};

/// Each command adds a line to the file `trail`. The heal is slow, so that it has to be waited for.
const TRAIL: &str = r#"
[step.own]
at = "0s"
for = "200ms"
fault = "exec"
nodes = "server"
inject = ["sh", "-c", 'echo "inject $1" >> trail', "-", "{name} {role} {id} {host} $(id) ${name}; *"]
confirm = ["sh", "-c", "echo confirm >> trail; echo it is down"]
heal = ["sh", "-c", "sleep 0.3; echo heal >> trail"]
"#;

fn write_scenario(sandbox: &Sandbox, cluster: &str) {
    sandbox.write(
        "test.toml",
        format!("duration = \"own.end\"\n{cluster}\n{TRAIL}"),
    );
}

/// Runs faultgauge where no further user namespace may be made.
fn without_namespaces(sandbox: &Sandbox, args: &[&str]) -> Command {
    let forbid = r#"echo 0 > /proc/sys/user/max_user_namespaces && exec "$@""#;
    let mut command = Command::new("unshare");
    command.args([
        "-Ur",
        "sh",
        "-c",
        forbid,
        "-",
        env!("CARGO_BIN_EXE_faultgauge"),
    ]);
    command.args(args).current_dir(sandbox.path(""));
    command
}

/// Starts a run, and returns once its progress has this line.
fn run_until(sandbox: &Sandbox, settings: &[&str], line: &str) -> Child {
    let _ = std::fs::remove_dir_all(sandbox.path("out"));
    let mut command = sandbox.command(&["run", "test.toml", "--out"]);
    command
        .arg(sandbox.path("out"))
        .args(settings.iter().flat_map(|setting| ["--set", setting]));
    let progress = std::fs::File::create(sandbox.path("progress")).unwrap();
    let run = command
        .stdout(Stdio::null())
        .stderr(progress)
        .spawn()
        .unwrap();
    wait_until(line, || sandbox.read("progress").contains(line));
    run
}

#[test]
fn commands_run_without_namespaces_and_what_cannot_be_seen_is_not_zero() {
    let sandbox = Sandbox::new();
    let (_server, cluster) = fixture(&sandbox);
    write_scenario(&sandbox, &cluster);
    let ran = finish(&mut without_namespaces(
        &sandbox,
        &["run", "test.toml", "--out", "out"],
    ))
    .expect(0);
    assert_has(&ran.stderr, "not observed from outside: refusals, silences");
    assert_eq!(
        sandbox.read("trail"),
        "inject server-7 server 7 localhost $(id) ${name}; *\nconfirm\nheal\n"
    );
    let summary = sandbox.json("out/summary.json");
    assert_has(
        &entry(&summary["faults"], "step", "own")["evidence"].to_string(),
        "it is down",
    );
    assert_eq!(total(&summary, "metadata_writes"), 0.0);
    for unseen in ["refusals", "server_cpu", "server_memory"] {
        assert!(
            summary["signals"].get(unseen).unwrap().is_null(),
            "{unseen}"
        );
    }
    assert!(!summary["checks"].to_string().contains("no-server-fails"));

    let blind = r#"check = { quiet = { measure = "refusals", max = 0 } }"#;
    let summary = sandbox.run(&["test.toml", "--set", blind], 3);
    assert_has(summary["reason"].as_str().unwrap(), "not observed");

    write_scenario(&sandbox, "[cluster]\nsystem = \"fixture.toml\"");
    let ran = finish(&mut without_namespaces(&sandbox, &["run", "test.toml"])).expect(4);
    assert_has(&ran.stderr, "cannot run a lab");
}

#[test]
fn what_an_attached_run_cannot_do_is_refused_before_it_starts() {
    let sandbox = Sandbox::new();
    let held = tokio::net::TcpSocket::new_v4().unwrap();
    held.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let port = held.local_addr().unwrap().port();
    let cluster = format!("[cluster]\nsystem = \"fluss\"\nattach.tablet-0 = \"127.0.0.1:{port}\"");
    sandbox.write(
        "test.toml",
        format!(
            "duration = \"1s\"\n{cluster}\n{}",
            TRAIL.replace("\"server\"", "\"tablet\"")
        ),
    );
    let twin = format!("cluster.attach.tablet-1=127.0.0.1:{port}");
    for (setting, fix) in [
        (
            r#"step.own={ at = "0s", fault = "kill", nodes = "tablet" }"#,
            "needs the lab",
        ),
        (
            r#"step.own={ at = "0s", wait = { log = "x" } }"#,
            "logs of an attached cluster",
        ),
        (
            r#"step.own={ at = "0s", wait = { measure = "offline", max = 0 } }"#,
            "cannot be observed",
        ),
        (
            r#"step.own={ at = "0s", op = "drop-database", name = "theirs" }"#,
            "outside the run's own database",
        ),
        (
            r#"load={ more = { op = "create-database", rate = "1/s" } }"#,
            "outside the run's own database",
        ),
        ("check.no-server-fails=true", "cannot be observed"),
        ("step.own.nodes=leader:tablet", "name a server"),
        ("step.own.heal=kubectl get pods", "expected a list"),
        (
            r#"step.own.heal=["no such program"]"#,
            "there is no program",
        ),
        ("step.own.heal=[]", "the command is empty"),
        (
            r#"step.own.heal=["true", "{pod}"]"#,
            "unknown placeholder `{pod}`",
        ),
        ("cluster.version=1.0.0", "is not launched"),
        ("cluster.attach.tablet=localhost:1", "ROLE-ID"),
        ("cluster.attach.tablet-0=$(id):1", "write HOST:PORT"),
        ("cluster.attach={}", "a server that clients can contact"),
        (&twin, "list each server once"),
    ] {
        assert_has(
            &sandbox
                .faultgauge(&["run", "test.toml", "--set", setting])
                .expect(2)
                .stderr,
            fix,
        );
    }
    // The port is held, and nothing listens on it.
    let summary = sandbox.run(&["test.toml"], 4);
    assert_has(summary["reason"].as_str().unwrap(), "cannot reach tablet-0");
    assert!(!sandbox.path("trail").exists());
}

const ON_FLUSS: &str = r#"
[data]
orders = { buckets = 2, replicas = 1 }

[load]
native = { op = "put", data = "orders", rate = "40/s", timeout = "2s" }
java = { op = "put", data = "orders", rate = "10/s", timeout = "20s", client = "java:1.0.0" }

[step]
table = { at = "0s", op = "create-table", data = "orders", name = "extra", timeout = "20s" }

[step.freeze]
at = "table.end + 1s"
for = "4s"
fault = "exec"
nodes = "leader:orders/0"
inject = ["sh", "-c", 'kill -STOP "$(cat "$1/pid")"', "-", "tablet-{id}"]
confirm = ["sh", "-c", 'grep "T (stopped)" "/proc/$(cat "$1/pid")/status"', "-", "{name}"]
heal = ["sh", "-c", 'kill -CONT "$(cat "$1/pid")"', "-", "{name}"]

[check]
hurt = { measure = "errors", of = "native", stat = "total", over = "freeze.on..freeze.end", min = 10 }
back = { measure = "recovery", of = "native", over = "freeze.end..", max = "4s" }
"#;

mod real {
    use super::*;

    #[test]
    fn on_fluss_only_its_own_database_is_touched_and_that_is_removed() {
        let sandbox = Sandbox::new();
        let fluss = Fluss::start(&sandbox);
        let before = fluss.foreign(&sandbox, "fill");
        assert_eq!(
            before,
            "faultgauge [orders]\nfluss []\ntheirs\ntheirs\ntheirs\nchanges 3\n"
        );
        sandbox.write(
            "test.toml",
            format!("duration = \"freeze.end + 8s\"\n{}{ON_FLUSS}", fluss.table),
        );

        let summary = sandbox.run(&["test.toml"], 0);
        assert!(summary["writes"]["acknowledged"].as_u64().unwrap() > 300);
        assert_eq!(
            entry(&summary["recoveries"], "load", "native")["stream"],
            "put, bucket 0"
        );
        assert_eq!(
            entry(&summary["checks"], "name", "fully-replicated")["verdict"],
            "pass"
        );
        assert!(total(&summary, "metadata_writes") >= 1.0);
        assert_eq!(summary["signals"]["isr_shrinks_per_second"]["max"], 0.0);
        for unseen in ["isr_shrinks", "isr_removals", "leaves", "server_cpu"] {
            assert!(
                summary["signals"].get(unseen).unwrap().is_null(),
                "{unseen}"
            );
        }

        assert!(total(&summary, "metadata_updates") >= 1.0);
        let told = sandbox
            .faultgauge(&["explain", "out", "--json"])
            .expect(0)
            .stdout;
        assert!(
            told.contains(r#""name": "faultgauge.orders/0""#)
                && told.contains(r#""leader": "tablet-"#),
            "{told}"
        );

        // Under the wrong root there is nothing to read, which is not the same as nothing offline.
        let system = sandbox.faultgauge(&["show", "fluss"]).stdout;
        sandbox.write("hasty.toml", system.replace("\nsettled =", "\n# settled ="));
        let check = "[check]\nnone = { measure = 'offline', max = 0 }";
        let astray = format!("duration = '1s'\n{}{check}", fluss.table);
        let astray = astray.replace("/prod", "/fluss");
        sandbox.write("astray.toml", astray.replace("\"fluss\"", "'hasty.toml'"));
        assert!(sandbox.run(&["astray.toml"], 3)["signals"]["offline"].is_null());

        // The outer process dies while a server is frozen.
        let mut run = run_until(
            &sandbox,
            &["step.freeze.for=10m", "load.java.client=native"],
            "freeze: injected",
        );
        run.kill().unwrap();
        run.wait().unwrap();
        wait_until("the run has gone", || {
            processes_of(&sandbox.path("out")).is_empty()
        });
        for tablet in ["tablet-0", "tablet-1"] {
            let pid = sandbox.read(&format!("{tablet}/pid")).parse().unwrap();
            assert_ne!(
                procfs::process::Process::new(pid)
                    .unwrap()
                    .stat()
                    .unwrap()
                    .state,
                'T'
            );
        }
        assert_eq!(fluss.foreign(&sandbox, "show"), before);
    }

    #[test]
    fn on_etcd_the_keys_of_others_stay_and_its_own_go() {
        let sandbox = Sandbox::new();
        let etcd = Etcd::start(&sandbox);
        // `things/0`, which is the first key that a run in the lab would write.
        let theirs = r#"{"key": "dGhpbmdzLzA=", "value": "dGhlaXJz"}"#;
        wait_until("etcd takes a write", || etcd.post("put", theirs).is_some());
        let all_keys = || {
            etcd.post("range", r#"{"key": "AA==", "range_end": "AA=="}"#)
                .unwrap()["kvs"]
                .take()
        };
        let before = all_keys();
        assert_eq!(before[0]["value"], "dGhlaXJz");

        sandbox.write("test.toml", format!("duration = \"1s\"\n{FIXTURE}"));
        let attach = |role: &str| format!("cluster.attach.{role}-1=127.0.0.1:{}", etcd.port);
        let settings = [
            "cluster.system=etcd",
            &attach("member"),
            "load.writes.timeout=10s",
        ];
        let summary = sandbox.run(
            &[
                &["test.toml"][..],
                &settings.map(|it| ["--set", it]).concat(),
            ]
            .concat(),
            0,
        );
        assert!(summary["writes"]["acknowledged"].as_u64().unwrap() >= 30);
        assert_eq!(all_keys(), before);

        // The fixture's driver could not take its data away again.
        let ran = sandbox.faultgauge(&["run", "test.toml", "--set", &attach("server")]);
        assert_has(&ran.expect(2).stderr, "has no `remove`");
    }
}
