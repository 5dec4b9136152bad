//! What can happen to a run that is left alone: signals, a full disk, closed streams, a clock that jumps.

use std::fs::{self, File};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, UNIX_EPOCH};

use faultgauge_record::{Entry, Reader};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::common::{FIXTURE, Sandbox, assert_has, entry, finish, processes_of, wait_until};

const RUN: [&str; 4] = ["run", "test.toml", "--out", "out"];
const FREEZE: &str = "[step]\nfreeze = { at = \"500ms\", fault = \"pause\", nodes = \"server\" }";

fn sandbox_with(duration: &str, rest: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "test.toml",
        format!("duration = \"{duration}\"\n{FIXTURE}\n{rest}"),
    );
    sandbox
}

/// Makes the server's start run these shell commands first.
fn before_the_server(sandbox: &Sandbox, script: &str) {
    let wrapped = format!(r#"["sh", "-c", '{script}; exec "$@"', "-", "/usr/bin/python3","#);
    let system = sandbox.read("fixture.toml");
    sandbox.write(
        "fixture.toml",
        system.replace(r#"["/usr/bin/python3","#, &wrapped),
    );
}

fn start_until(sandbox: &Sandbox, command: &mut Command, line: &str) -> Child {
    let progress = File::create(sandbox.path("progress")).unwrap();
    let run = command
        .stdout(Stdio::null())
        .stderr(progress)
        .spawn()
        .unwrap();
    wait_until(line, || sandbox.read("progress").contains(line));
    run
}

fn signal(pid: i32, signal: Signal) {
    let _ = kill(Pid::from_raw(pid), signal);
}

fn runs_faultgauge(pid: i32) -> bool {
    let binary = fs::canonicalize(env!("CARGO_BIN_EXE_faultgauge")).unwrap();
    fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|exe| exe == binary)
}

/// Goes by the working folder too, which a process has before it has a command line.
fn wait_until_all_gone(sandbox: &Sandbox) {
    let folder = sandbox.path("");
    wait_until("the lab has gone", || {
        let mut all = procfs::process::all_processes().unwrap().flatten();
        !all.any(|process| process.cwd().is_ok_and(|cwd| cwd.starts_with(&folder)))
            && processes_of(&folder).is_empty()
    });
}

/// When the last event was recorded, since 1970.
fn recorded_until(sandbox: &Sandbox) -> Duration {
    let (header, mut reader) =
        Reader::open(File::open(sandbox.path("out/record.bin")).unwrap()).unwrap();
    let mut last = 0;
    while let Some(entry) = reader.next_entry().unwrap() {
        if let Entry::Event { at, .. } = entry {
            last = at;
        }
    }
    Duration::from_micros(header.started_unix_micros + last)
}

#[test]
fn nothing_outlives_sigkill_at_any_moment_and_the_record_is_never_a_pass() {
    let restart = "restart = { at = \"100ms\", fault = \"kill\", nodes = \"server\" }";
    let sandbox = sandbox_with(
        "5m",
        &format!("{FREEZE}\n{restart}").replace("500ms", "restart.end"),
    );
    let host = || {
        ["/proc/net/fib_trie", "/proc/self/mounts"].map(|file| fs::read_to_string(file).unwrap())
    };
    let before = host();
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..50 {
        let mut command = sandbox.command(&RUN);
        // The last rounds reach the scenario however slow the machine is.
        let (line, longest) = match round {
            ..45 => ("", 1.0),
            _ => ("restart: ", 0.5),
        };
        let mut run = start_until(&sandbox, &mut command, line);
        // This is the fault's moment: as often in the first 10 ms as in the rest.
        let moment = Duration::from_secs_f64(longest * 10_000_f64.powf(-random.f64()));
        std::thread::sleep(moment);
        let killed = UNIX_EPOCH.elapsed().unwrap();
        run.kill().unwrap();
        run.wait().unwrap();
        wait_until_all_gone(&sandbox);

        let report = sandbox.faultgauge(&["report", "out"]);
        if sandbox.path("out/record.bin").exists() {
            report.expect(3);
            assert!(
                recorded_until(&sandbox) + Duration::from_secs(1) > killed,
                "{moment:?}"
            );
        } else {
            assert!(line.is_empty());
            report.expect(2);
        }
        let _ = fs::remove_dir_all(sandbox.path("out"));
    }
    assert_eq!(host(), before);
}

#[test]
fn a_run_that_is_stopped_ends_its_cluster_and_writes_its_report() {
    // A terminal and most CI runners signal one process. A service manager signals all of them.
    for (how, everyone) in [
        (Signal::SIGINT, false),
        (Signal::SIGTERM, false),
        (Signal::SIGHUP, false),
        (Signal::SIGTERM, true),
    ] {
        let sandbox = sandbox_with("5m", FREEZE);
        let mut run = start_until(&sandbox, &mut sandbox.command(&RUN), "freeze: injected");
        let others = processes_of(&sandbox.path(""));
        assert!(others.len() > 1);
        signal(run.id() as i32, how);
        others
            .into_iter()
            .filter(|_| everyone)
            .for_each(|pid| signal(pid, how));
        assert_eq!(run.wait().unwrap().code(), Some(130));
        wait_until_all_gone(&sandbox);
        let summary = sandbox.json("out/summary.json");
        assert_eq!(summary["verdict"], "inconclusive");
        assert_has(summary["reason"].as_str().unwrap(), "interrupted");
        assert!(
            entry(&summary["loads"], "name", "writes")["ok"]
                .as_u64()
                .unwrap()
                > 0
        );
    }
}

#[test]
fn the_lab_ends_with_any_of_its_own_processes() {
    for which in 0..3 {
        let sandbox = sandbox_with("5m", FREEZE);
        let mut run = start_until(&sandbox, &mut sandbox.command(&RUN), "freeze: injected");
        let mut own = processes_of(&sandbox.path("out"));
        own.retain(|&pid| runs_faultgauge(pid));
        assert_eq!(own.len(), 3);
        signal(own[which], Signal::SIGKILL);
        assert_eq!(run.wait().unwrap().code(), Some(4));
        wait_until_all_gone(&sandbox);
        assert_eq!(sandbox.json("out/summary.json")["verdict"], "inconclusive");
    }
}

#[test]
fn what_a_server_orphans_is_reaped() {
    let sandbox = sandbox_with("300ms", "");
    // A process that nothing reaps stays in /proc, and the server would never start.
    before_the_server(
        &sandbox,
        "orphan=$(sleep 0.2 >/dev/null & echo $!); while [ -e /proc/$orphan ]; do sleep 0.1; done",
    );
    sandbox.run(&["test.toml"], 0);
}

#[test]
fn a_disk_that_fills_up_is_an_error_and_what_was_recorded_can_be_read() {
    let sandbox = sandbox_with("5m", "");
    fs::create_dir(sandbox.path("small")).unwrap();
    let script = r#"
        mount -t tmpfs -o size=1m small small || exit
        "$0" run test.toml --out small/out --set load.writes.rate=200/s 2> progress &
        until grep -q 'the run begins' progress || ! kill -0 $!; do sleep 0.1; done
        cat /dev/zero > small/filler
        wait $!
        code=$?
        cp -r small/out out
        exit $code"#;
    let mut command = Command::new("unshare");
    command.args(["-Urm", "sh", "-c", script, env!("CARGO_BIN_EXE_faultgauge")]);
    finish(command.current_dir(sandbox.path(""))).expect(4);
    assert_has(&sandbox.read("progress"), "No space left on device");
    assert!(!sandbox.path("out/summary.json").exists());
    assert_ne!(sandbox.faultgauge(&["report", "out"]).code, 0);
    assert_ne!(sandbox.json("out/summary.json")["verdict"], "pass");
    wait_until_all_gone(&sandbox);
}

#[test]
fn closed_streams_stop_nothing_and_a_result_that_cannot_be_written_is_an_error() {
    let sandbox = sandbox_with("300ms", "");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut run = sandbox.command(&RUN);
    run.stdout(writer.try_clone().unwrap()).stderr(writer);
    assert_eq!(run.status().unwrap().code(), Some(0));
    assert_eq!(sandbox.json("out/summary.json")["verdict"], "pass");

    let mut report = sandbox.command(&["report", "out", "--json"]);
    let ran = finish(report.stdout(File::create("/dev/full").unwrap())).expect(4);
    assert_has(&ran.stderr, "cannot write the result to stdout: No space");
}

#[test]
fn a_wall_clock_that_jumps_changes_no_figure() {
    let steps = r#"[step]
        back = { at = "200ms", wait = { log = "never" }, skip = true }
        forth = { at = "1500ms", wait = { log = "never" }, skip = true }
        [check]
        no-errors = { measure = "errors", max = 0 }"#;
    let sandbox = sandbox_with("3s", steps);
    let jump_to =
        |offset: &str| fs::rename(sandbox.write("draft", offset), sandbox.path("offset")).unwrap();
    jump_to("+365d");
    let mut command = sandbox.command(&RUN);
    command.envs([
        ("LD_PRELOAD", faultgauge_faults::Fault::faketime().unwrap()),
        ("FAKETIME_TIMESTAMP_FILE", sandbox.path("offset")),
    ]);
    command.envs([
        ("FAKETIME_NO_CACHE", "1"),
        ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
    ]);
    let mut run = start_until(&sandbox, &mut command, "back: ");
    jump_to("-30d");
    wait_until("it is half over", || {
        sandbox.read("progress").contains("forth: ")
    });
    jump_to("+700d");
    assert!(
        run.wait().unwrap().success(),
        "{}",
        sandbox.read("progress")
    );

    let a_month_ahead = UNIX_EPOCH.elapsed().unwrap() + Duration::from_secs(30 * 86_400);
    assert!(
        recorded_until(&sandbox) > a_month_ahead,
        "its clock was not shifted"
    );
    let summary = sandbox.json("out/summary.json");
    assert!((3.0..10.0).contains(&summary["duration_seconds"].as_f64().unwrap()));
    assert!(
        summary["loads"][0]["latency_seconds"]["max"]
            .as_f64()
            .unwrap()
            <= 1.0
    );
}

#[test]
fn the_environment_reaches_no_server_and_no_file() {
    let step = r#"[step]
        own = { at = "0s", fault = "exec", nodes = "server", inject = ["printenv", "KEPT"], confirm = ["true"], heal = ["sh", "-c", "echo $OTEL_EXPORTER_OTLP_HEADERS"] }"#;
    let sandbox = sandbox_with("own.end + 300ms", step);
    before_the_server(&sandbox, "env");
    let secrets = [
        ("SOME_TOKEN", "hunter2"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "key=hunter2"),
    ];
    finish(
        sandbox
            .command(&RUN)
            .envs(secrets)
            .env("KEPT", "for own commands"),
    )
    .expect(0);
    assert_has(
        &sandbox.read("out/nodes/server-1/server.log"),
        "LANG=C.UTF-8",
    );
    for file in walkdir::WalkDir::new(sandbox.path("out"))
        .into_iter()
        .flatten()
    {
        let text = fs::read(file.path()).unwrap_or_default();
        assert!(
            !String::from_utf8_lossy(&text).contains("hunter2"),
            "{file:?}"
        );
    }
}
