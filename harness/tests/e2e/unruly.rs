//! Servers, probes and commands that flood, stall or talk nonsense. None may earn a pass or a wrong number.

use std::fs;

use serde_json::Value;

use crate::common::{FIXTURE, Sandbox, assert_has, entry, total};

const MIB: u64 = 1 << 20;
/// The run ends a while after the server has turned unruly, which it does at its tenth write.
const TURNED: &str =
    r#"step.turned = { at = "0s", wait = { measure = "metadata_writes", min = 10 } }"#;

/// `system` is added to the end of the system file, and `scenario` before the scenario's tables.
fn sandbox_with(system: &str, length: &str, scenario: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("unruly.py", include_str!("fixture/unruly.py"));
    let fixture = sandbox
        .read("fixture.toml")
        .replace("server.py", "unruly.py");
    sandbox.write("fixture.toml", format!("{fixture}\n{system}"));
    let duration = format!("duration = 'turned.end + {length}'");
    sandbox.write(
        "test.toml",
        format!("{duration}\n{TURNED}\n{scenario}\n{FIXTURE}"),
    );
    sandbox
}

#[track_caller]
fn assert_small(summary: &Value) {
    let peak = summary["harness"]["peak_rss_bytes"].as_u64().unwrap();
    assert!(peak < 400 * MIB, "{peak}");
}

#[track_caller]
fn assert_shortened(sandbox: &Sandbox, log: &str) {
    let log = fs::read(sandbox.path(log)).unwrap();
    assert!(log.len() as u64 <= 257 * MIB);
    let seam = String::from_utf8_lossy(&log[64 << 20..][..67]);
    assert_has(&seam, "lines are missing here");
}

#[test]
fn lines_count_despite_bad_bytes_rotation_and_a_missing_end() {
    let kill = "step.kill = { at = 'turned.end + 300ms', fault = 'kill', nodes = 'server' }";
    let sandbox = sandbox_with("", "0s", kill);
    let summary = sandbox.run(
        &[
            "test.toml",
            "--set=cluster.config.log=rough",
            "--set=duration=kill.end",
        ],
        0,
    );
    assert_eq!(total(&summary, "silences"), 4.0);
    // The bad bytes may reach the file before or after the server rotates it.
    let log = fs::read(sandbox.path("out/nodes/server-1/server.log")).unwrap();
    assert_has(&String::from_utf8_lossy(&log), "listening on");
}

#[test]
fn a_line_too_long_to_match_lets_no_log_signal_pass() {
    let sandbox = sandbox_with("", "2s", "check.quiet = { measure = 'silences', max = 0 }");
    let summary = sandbox.run(&["test.toml", "--set=cluster.config.log=endless"], 3);
    let check = entry(&summary["checks"], "name", "quiet");
    assert_eq!(check["verdict"], "inconclusive");
    assert_has(
        &check["observed"].to_string(),
        "more than 1 MiB in one line",
    );
}

#[test]
fn floods_from_a_server_and_a_command_fill_neither_disk_nor_memory() {
    let step = r#"
        step.loud.at = "turned.end"
        step.loud.fault = "exec"
        step.loud.nodes = "server"
        step.loud.inject = ["sh", "-c", "truncate -s 1G /dev/stdout"]
        step.loud.confirm = ["sh", "-c", "until [ $(stat -Lc %s /proc/$$/fd/2) -lt 100000000 ]; do sleep 0.1; done"]
        step.loud.heal = ["true"]"#;
    let sandbox = sandbox_with("", "0s", step);
    let summary = sandbox.run(
        &[
            "test.toml",
            "--set=cluster.config.log=flood",
            "--set=duration=loud.end+1s",
        ],
        0,
    );
    assert_eq!(total(&summary, "silences"), 1.0);
    assert_small(&summary);
    assert_shortened(&sandbox, "out/nodes/server-1/server.log");
    assert_shortened(&sandbox, "out/commands/loud/server-1.log");
}

#[test]
fn the_log_of_a_client_is_kept_short_too() {
    let sandbox = Sandbox::new();
    let probe = r#"
import json, os, sys, time
os.ftruncate(2, 1 << 30)
while os.fstat(2).st_size > 1e8:
    time.sleep(0.05)
answers = {"hello": "hello", "ping": "pong", "open": "opened", "request": "ok"}
for message in map(json.loads, sys.stdin):
    if message["type"] in answers:
        print(json.dumps(message | {"type": answers[message["type"]]}), flush=True)
"#;
    sandbox.write("probe.py", probe);
    let head = "duration = '300ms'\ncheck.no-lost-writes = false";
    sandbox.write("test.toml", format!("{head}{FIXTURE}"));
    sandbox.run(&["test.toml", "--client", "exec:python3 probe.py"], 0);
    assert_shortened(&sandbox, "out/clients/exec-1/client.log");
}

#[test]
fn a_source_that_stalls_or_talks_nonsense_leaves_a_gap() {
    let ways = [
        ("slow", "no answer within 2s"),
        ("endless-body", ""),
        ("endless-head", ""),
        ("nan", "is not a usable number"),
        ("infinite", "is not a usable number"),
        ("negative", "is below 0"),
        ("garbled", "cannot read the line"),
        ("page", "holds no metrics"),
        ("json-deep", "recursion limit"),
        ("json-type", "is not a usable number"),
    ];
    let (mut system, mut checks) = (String::new(), String::new());
    for (index, (way, _)) in ways.iter().enumerate() {
        let path = format!("path = '/unruly/{way}/n{index}'");
        let read = match way.starts_with("json") {
            true => format!("json = {{ {path}, series.n{index}.at = '/n' }}"),
            false => format!("prometheus = {{ {path}, series = ['n{index}'] }}"),
        };
        system += &format!(
            "[source.{way}]\nroles = ['server']\nread.{read}\n\
             [signal.n{index}]\ntitle = 'n'\nkind = 'counter'\nseries = 'n{index}'\nabsent_is_zero = true\n"
        );
        checks += &format!("check.{way} = {{ measure = 'n{index}', max = 100 }}\n");
    }
    let sandbox = sandbox_with(&system, "0s", &checks);
    let summary = sandbox.run(&["test.toml"], 3);
    let report = sandbox.read("out/report.html");
    for (way, why) in ways {
        assert_eq!(
            entry(&summary["checks"], "name", way)["verdict"],
            "inconclusive",
            "{way}"
        );
        assert_has(&report, why);
    }
    assert_small(&summary);
}

#[test]
fn a_port_that_babbles_is_no_source_and_costs_little() {
    let system = r#"
        [source.words]
        roles = ["server"]
        port = 9000
        read.text = { send = "hello", series.words = 'word' }
        [source.zookeeper]
        roles = ["server"]
        port = 9000
        read.fluss-buckets.root = "/fluss"
        [signal.words]
        title = "words"
        kind = "gauge"
        series = "words"
        [signal.offline]
        title = "offline"
        kind = "gauge"
        series = "fluss_buckets_offline""#;
    let sandbox = sandbox_with(
        system,
        "0s",
        "check.online = { measure = 'offline', max = 0 }",
    );
    let summary = sandbox.run(&["test.toml"], 3);
    assert_eq!(
        [&summary["signals"]["words"], &summary["signals"]["offline"]],
        [&Value::Null; 2]
    );
    assert_small(&summary);
}

#[test]
fn answers_that_never_end_leave_operations_unknown() {
    let ways = ["slow", "endless-body", "endless-head"];
    let op = |way| {
        format!(
            "[driver.http.op.{way}]\nkind = 'update'\nmethod = 'GET'\npath = '/unruly/{way}/n'\n"
        )
    };
    let sandbox = sandbox_with(
        &ways.map(op).concat(),
        "1s",
        "check.fresh-client-works = false",
    );
    let load = |way| format!("{way} = {{ op = '{way}', rate = '10/s', timeout = '1s' }}\n");
    sandbox.write(
        "test.toml",
        sandbox.read("test.toml") + &ways.map(load).concat(),
    );
    let summary = sandbox.run(&["test.toml"], 3);
    assert_has(summary["reason"].as_str().unwrap(), "did not work");
    for way in ways {
        let load = entry(&summary["loads"], "name", way);
        assert!(load["unknown"].as_u64().unwrap() >= 8, "{load}");
    }
    assert_small(&summary);
}

#[test]
fn a_source_command_leaves_no_child_behind() {
    // Each reading says whether the child of an earlier one still holds the lock.
    let system = r#"
        [source.tool]
        roles = ["server"]
        every = "100ms"
        command = ["sh", "-c", "exec 3>lock; flock -w 1 3 && echo left 0 || echo left 1; sleep 600 >&- 2>&- &"]
        read.text.series.left = 'left (?<value>\d)'
        [signal.left]
        title = "left"
        kind = "gauge"
        series = "left""#;
    let sandbox = sandbox_with(system, "500ms", "");
    assert_eq!(
        sandbox.run(&["test.toml"], 0)["signals"]["left"]["max"],
        0.0
    );
}

#[test]
fn a_file_fault_does_not_follow_a_data_folder_that_is_a_link() {
    let sandbox = sandbox_with(
        "",
        "0s",
        "step.wipe = { at = '0s', fault = 'wipe', nodes = 'server' }",
    );
    fs::create_dir(sandbox.path("precious")).unwrap();
    let file = sandbox.write("precious/file", "mine");
    let link = r#"initialize = ["sh", "-c", 'rmdir "$1" && ln -s "$2" "$1"', "-", "{data}", "{here}/precious"]"#;
    let system = sandbox
        .read("fixture.toml")
        .replace("count = 1", &format!("count = 1\n{link}"));
    sandbox.write("fixture.toml", system);
    let summary = sandbox.run(
        &[
            "test.toml",
            "--set=duration=1s",
            "--set=step.turned.skip=true",
        ],
        3,
    );
    assert_has(summary["reason"].as_str().unwrap(), "it is a link");
    assert!(file.exists());
}
