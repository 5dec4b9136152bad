//! Bad input exits 2 before anything starts, points at its cause, and overwrites nothing.

use std::process::Command;

use crate::common::{FIXTURE, Sandbox, assert_has, finish};

const GOOD: &str = r#"duration = "10s"

[cluster]
system = "fluss"

[data]
orders = { buckets = 3, replicas = 3 }

[load]
writes = { op = "put", data = "orders", rate = "100/s" }

[step]
kill = { at = "2s", fault = "kill", nodes = "leader:orders/0" }
slow = { at = "kill.end", fault = "slow-apply", point = "kv-flush", nodes = "tablet", delay = "1s", for = "2s" }

[check]
back = { measure = "recovery", over = "kill.start..", max = "5s" }
"#;

#[test]
fn every_built_in_file_is_valid() {
    let sandbox = Sandbox::new();
    let listed = sandbox.faultgauge(&["list", "--json"]).expect(0);
    let listed: serde_json::Value = serde_json::from_str(&listed.stdout).unwrap();
    let names = ["scenarios", "systems"]
        .iter()
        .flat_map(|kind| listed[kind].as_object().unwrap().keys());
    for name in names {
        sandbox.write(
            "copy.toml",
            sandbox.faultgauge(&["show", name]).expect(0).stdout,
        );
        sandbox.faultgauge(&["check", name, "copy.toml"]).expect(0);
    }
    assert!(listed["scenarios"]["fluss/tour"].is_string());
}

#[test]
fn each_mistake_is_shown_at_its_line() {
    let mistakes = [
        ("duration =", "duraton =", 1, "unknown key `duraton`"),
        (r#""10s""#, r#""10 sekunden""#, 1, "is not a duration"),
        (r#""10s""#, "10", 1, "expected text in quotes"),
        (r#""10s""#, "“10s”", 1, "curly quotes"),
        (
            r#""fluss""#,
            r#""flus""#,
            4,
            "unknown system or file `flus`",
        ),
        (
            r#""fluss""#,
            "\"fluss\"\nnodes = { tablets = 3 }",
            5,
            "unknown role `tablets`",
        ),
        (
            r#""fluss""#,
            "\"fluss\"\nnodes = { tablet = 9999999999 }",
            5,
            "at most 64 servers",
        ),
        ("replicas = 3", "replicas = 4", 7, "from 1 to 3"),
        (r#""put""#, r#""putt""#, 10, "unknown op `putt`"),
        (
            r#""put""#,
            r#""create-partition""#,
            10,
            "needs data with `partitions`",
        ),
        ("100/s", "100", 10, "a rate such as"),
        ("writes =", r#""../writes" ="#, 10, "not a usable name"),
        (
            r#"fault = "kill""#,
            r#"fault = "kil""#,
            13,
            "unknown fault `kil`",
        ),
        (
            r#"fault = "kill""#,
            r#"fault = "kill", delay = "1s""#,
            13,
            "step.kill.delay: unknown key",
        ),
        (
            r#"fault = "kill""#,
            r#"fault = "swap-ip""#,
            13,
            "at least two servers",
        ),
        ("orders/0", "orders/3", 13, "unknown bucket `3`"),
        (r#"at = "2s""#, r#"at = "slow.on""#, 13, "in a circle"),
        (
            r#"at = "2s""#,
            r#"at = "20s""#,
            13,
            "after the end of the run",
        ),
        (
            r#"fault = "kill""#,
            r#"fault = "kill", restart = false"#,
            14,
            "does not end during the run",
        ),
        ("kv-flush", "flush", 14, "unknown point `flush`"),
        (r#""tablet""#, r#""4:tablet""#, 14, "4 of 3 servers"),
        ("kill.start..", "kil.start..", 17, "unknown step `kil`"),
        (r#""recovery""#, r#""isr_shrink""#, 17, "`isr_shrinks`"),
        (r#""5s""#, "5", 17, "a duration with its unit"),
        (r#", max = "5s""#, "", 17, "give a `min`, a `max` or both"),
    ];
    let sandbox = Sandbox::new();
    sandbox.write("my.toml", GOOD);
    sandbox.faultgauge(&["check", "my.toml"]).expect(0);
    for (right, wrong, line, message) in mistakes {
        sandbox.write("my.toml", GOOD.replacen(right, wrong, 1));
        let ran = sandbox.faultgauge(&["run", "my.toml"]).expect(2);
        assert_has(&ran.stderr, &format!("my.toml:{line}: "));
        assert_has(&ran.stderr, message);
    }
    assert!(!sandbox.path("runs").exists());
}

#[test]
fn a_mistake_in_a_flag_is_blamed_on_the_flag() {
    let sandbox = Sandbox::new();
    for (flag, value, message) in [
        ("--set", "load.write.rate=5/s", "unknown load `write`"),
        ("--set", "load.writes.rat=5/s", "unknown key `rat`"),
        ("--set", "lod.writes=1", "unknown key `lod`"),
        ("--set", "duration=soon", "is not a moment"),
        ("--client", "jav:1.0.0", "unknown client"),
        ("--dist", "nowhere", "cannot open nowhere"),
        ("--version", "1 0", "not a Maven version"),
    ] {
        let ran = sandbox
            .faultgauge(&["run", "fluss/steady", flag, value])
            .expect(2);
        assert_has(&ran.stderr, &format!("error: {flag} {value}: "));
        assert_has(&ran.stderr, message);
    }
}

/// Each of these settings, split at " & ", makes `GOOD` bad input with that message.
#[track_caller]
fn assert_refused(cases: &[(&str, &str)]) {
    let sandbox = Sandbox::new();
    sandbox.write("my.toml", GOOD);
    for (settings, message) in cases {
        let mut args = vec!["run", "my.toml"];
        args.extend(settings.split(" & ").flat_map(|setting| ["--set", setting]));
        assert_has(&sandbox.faultgauge(&args).expect(2).stderr, message);
    }
}

#[test]
fn a_check_or_a_wait_that_could_not_fail_is_refused() {
    let all_off = "check={ no-lost-writes = false, no-server-fails = false, \
                   fresh-client-works = false, fully-replicated = false, \
                   replicas-agree = false, leader-in-isr = false }";
    assert_refused(&[
        (
            "check.x={ measure = 'errors:NotLeaderOrFolower', max = 0 }",
            "did you mean `NotLeaderOrFollower`?",
        ),
        (
            "check.x={ measure = 'errors:NetworkException', max = 0 }",
            "unknown error `NetworkException`",
        ),
        (
            "check.x={ measure = 'errors:Timeout', max = 0 }",
            "No client of this check reports that name",
        ),
        (
            "client=java:1.0.0 & check.x={ measure = 'errors:Unreachable', max = 0 }",
            "No client of this check reports that name",
        ),
        (
            "check.x={ measure = 'errors:http-503', max = 0 }",
            "list it in `error_names`",
        ),
        (
            "check.x={ measure = 'isr_shrinks', of = 'coordinator', max = 0 }",
            "comes only from `tablet`",
        ),
        (
            "check.x={ measure = 'metadata_writes', of = 'tablet-1', max = 0 }",
            "of the whole cluster",
        ),
        (
            "check.x={ measure = 'latency', max = '2s' }",
            "no answer would pass",
        ),
        (
            "check.x={ measure = 'throughput', min = 0 }",
            "could not fail",
        ),
        (
            "check.x={ measure = 'errors', max = '100%' }",
            "could not fail",
        ),
        ("check.scans-are-exact=true", "no load scans"),
        (
            "check.no-write-applied-twice=true",
            "no load creates or appends",
        ),
        (
            "load.writes.op=lookup & check.no-lost-writes=true",
            "no load writes",
        ),
        (all_off, "nothing is left to check"),
        (
            "step.x={ at = '1s', wait = { measure = 'leaves', max = 3 } }",
            "would end at once",
        ),
        (
            "step.x={ at = '1s', wait = { log = 'Shrink|' } }",
            "matches even empty text",
        ),
        ("step.x={ at = '1s', idle = [] }", "name at least one load"),
        (
            "step.kill.fault=partition & step.kill.peers=[]",
            "name at least one server",
        ),
        (
            "data.orders.log=true & load.writes.op=latest-snapshots",
            "a log has no snapshots",
        ),
    ]);
}

#[test]
fn errors_are_known_by_the_driver_the_system_or_the_scenario() {
    let sandbox = Sandbox::new();
    let checks: String = ["timeout", "http-503", "connection-refused", "Mine"]
        .map(|name| format!("{name} = {{ measure = 'errors:{name}', max = 0 }}\n"))
        .concat();
    let head = "duration = '1s'\nerror_names = ['Mine']";
    sandbox.write("my.toml", format!("{head}{FIXTURE}[check]\n{checks}"));
    sandbox.faultgauge(&["check", "my.toml"]).expect(0);
}

#[test]
fn a_setting_that_would_be_passed_over_is_refused() {
    let etcd = "cluster.system=etcd & step={} & check={}";
    assert_refused(&[
        (
            "cluster.dist=. & cluster.version=1.0.0",
            "both name the servers' build",
        ),
        (
            "load.writes.client=native & client=java:1.0.0",
            "each load names its own client",
        ),
        (
            "load.writes.config.a.b=1",
            "the native client takes no settings",
        ),
        ("bench.latency=1s", "this scenario is no benchmark"),
        ("bench={} & duration=5s", "takes the place of a duration"),
        (
            &format!("{etcd} & cluster.jvm=-Xmx1g"),
            "no role of this system runs `{java}`",
        ),
        (
            &format!("{etcd} & load.writes.acks=1"),
            "would have no effect",
        ),
        (
            &format!("{etcd} & load.writes.batch_rows=5"),
            "sends no batches",
        ),
        (
            &format!(
                "{etcd} & step.x={{ at = '1s', fault = 'rolling-restart', nodes = 'member', onto = '3.6' }}"
            ),
            "no artifact that depends on a version",
        ),
    ]);
}

#[test]
fn numbers_and_names_have_limits() {
    let deep = format!("{}=1", vec!["a"; 30_000].join("."));
    assert_refused(&[
        ("load.writes.rate=0/s", "a rate such as"),
        ("load.writes.rate=-1/s", "a rate such as"),
        ("load.writes.rate=NaN/s", "a rate such as"),
        ("load.writes.rate=1e308/ns", "a rate such as"),
        ("load.writes.rate=1e-300/s", "a rate such as"),
        ("load.writes.rate=1,000/s", "no comma or `k`"),
        ("load.writes.threads=65", "up to 64"),
        (
            "load.writes.batch_rows=9223372036854775807",
            "up to 1000000",
        ),
        (
            "load.writes.value_bytes=1048577",
            "the limit is 1048576 bytes",
        ),
        (
            "load.writes.op={ put = 4294967295, lookup = 1 }",
            "weights of up to",
        ),
        (
            "load.writes.keys=60_000_000 & load.x={ op = 'put', data = 'orders', rate = '1/s', keys = 60_000_000 }",
            "all loads together",
        ),
        ("data.orders.buckets=10001", "from 1 to 10000 buckets"),
        ("duration=31d", "limit of 30 days"),
        (
            "check.x={ measure = 'server_memory', max = '1e308GiB' }",
            "the limit is 1e18",
        ),
        (
            "check.x={ measure = 'leaves', max = nan }",
            "write a number",
        ),
        (
            "check.x={ measure = 'leaves', max = inf }",
            "write a number",
        ),
        (
            "bench={} & step={} & load.writes.rate=500/s & bench.precision=0",
            "at least \"0.1%\"",
        ),
        ("cluster.version=../../x", "not a Maven version"),
        ("client=java:..", "not a Maven version"),
        ("data={ '../x' = {} }", "not a usable name"),
        (&deep, "write KEY=VALUE"),
    ]);
}

#[test]
fn a_file_past_a_limit_is_refused_in_little_memory_and_time() {
    let sandbox = Sandbox::new();
    let steps: String = (0..1001)
        .map(|n| format!("s{n} = {{ at = '1s', wait = 'settled' }}\n"))
        .collect();
    let list = format!(
        "[list.x]\nrole = 'server'\nitem = '{}'\n",
        "x".repeat(400_000)
    );
    let system = sandbox
        .read("fixture.toml")
        .replace("{config}", &"{list.x}".repeat(50_000));
    for (name, text, message) in [
        (
            "steps.toml",
            GOOD.replace("[step]\n", &format!("[step]\n{steps}")),
            "at most 1000 keys",
        ),
        (
            "list.toml",
            format!("requires = [{}]", "'a',".repeat(10_001)),
            "at most 10000 items",
        ),
        (
            "nested.toml",
            format!("a = {}", "[".repeat(500_000)),
            "nested.toml:1: ",
        ),
        (
            "dotted.toml",
            format!("{}a = 1", "a.".repeat(400_000)),
            "dotted.toml",
        ),
        (
            "template.toml",
            system + &list,
            "larger than the limit of 1 MiB",
        ),
        ("/dev/zero", String::new(), "larger than the limit of 1 MiB"),
        (".", String::new(), "Is a directory"),
    ] {
        if !text.is_empty() {
            sandbox.write(name, text);
        }
        let script = r#"ulimit -v 1000000; ulimit -t 10; exec "$0" check "$1""#;
        let mut command = Command::new("sh");
        command.args(["-c", script, env!("CARGO_BIN_EXE_faultgauge")]);
        let said = finish(command.arg(sandbox.path(name))).expect(2).stderr;
        assert_has(&said, message);
        assert!(said.len() < 1000, "{name} is quoted at length");
    }
}

#[test]
fn files_are_read_as_windows_saves_them() {
    let sandbox = Sandbox::new();
    let windows = format!("\u{feff}{}", GOOD.replace('\n', "\r\n"));
    sandbox.write("my.toml", &windows);
    sandbox.faultgauge(&["check", "my.toml"]).expect(0);
    sandbox.write("my.toml", windows.replace("100/s", "fast"));
    assert_has(
        &sandbox.faultgauge(&["check", "my.toml"]).expect(2).stderr,
        "my.toml:10: ",
    );
    sandbox.write(
        "my.toml",
        windows
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<u8>>(),
    );
    assert_has(
        &sandbox.faultgauge(&["check", "my.toml"]).expect(2).stderr,
        "save it as UTF-8",
    );
}

#[test]
fn a_system_file_is_checked_too() {
    let sandbox = Sandbox::new();
    let system = sandbox.read("fixture.toml");
    for (right, wrong, message) in [
        ("{ip}:", "{address}:", "unknown placeholder `{address}`"),
        ("\"server.conf\"", "\"../server.conf\"", "must stay inside"),
        ("\"server.conf\"", "\"{data}//etc/x\"", "must stay inside"),
        (
            "\"server.conf\"",
            "\"server.log\"",
            "taken by the server's log",
        ),
        ("[role.server]", "[role.'../server']", "not a usable name"),
        (
            "[role.server]",
            "[role.server-1]",
            "a selector could mean something else",
        ),
        (
            "[config]",
            "[artifact.a]\nmaven = '..:a:1'\n[config]",
            "write Maven coordinates",
        ),
        (
            "[config]",
            "[artifact.a]\nmaven = 'g:a:1'\nsha256.2 = ''\n[config]",
            "unknown version `2`",
        ),
        ("chart = ", "scale = 0, chart = ", "other than 0"),
        (
            "chart = ",
            "witness = 'apart', chart = ",
            "goes only with `log`",
        ),
        (
            "log = \"lost\"",
            "log = 'lost', labels.a = 'b'",
            "goes only with `series`",
        ),
        ("listening on", "listening (on", "unclosed group"),
        (
            "log = \"lost\"",
            "log = \"gone\"",
            "unknown log pattern `gone`",
        ),
    ] {
        sandbox.write("mine.toml", system.replacen(right, wrong, 1));
        assert_has(
            &sandbox.faultgauge(&["check", "mine.toml"]).expect(2).stderr,
            message,
        );
    }
}

#[test]
fn a_folder_with_files_is_left_alone() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("out")).unwrap();
    sandbox.write("out/summary.json", "precious");
    assert_has(
        &sandbox
            .faultgauge(&["run", "fluss/steady", "--out", "out"])
            .expect(2)
            .stderr,
        "already holds files",
    );
    assert_eq!(sandbox.read("out/summary.json"), "precious");
}

#[test]
fn the_tutorial_is_valid_after_each_of_its_steps() {
    let page = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/tutorial.md");
    let page = std::fs::read_to_string(page).unwrap();
    let (sandbox, mut scenario) = (Sandbox::new(), String::new());
    for block in page.split("```toml").skip(1) {
        scenario += block.split("```").next().unwrap();
        sandbox.write("stale.toml", &scenario);
        sandbox.faultgauge(&["check", "stale.toml"]).expect(0);
    }
    assert_has(&scenario, "[check]");
}

/// These need Java and Maven.
mod real {
    use super::*;

    #[test]
    fn a_version_that_maven_cannot_find_is_bad_input() {
        let sandbox = Sandbox::new();
        let ran = sandbox
            .faultgauge(&["run", "fluss/steady", "--version", "0.0.0"])
            .expect(2);
        assert_has(
            &ran.stderr,
            "do not offer org.apache.fluss:fluss-server:0.0.0",
        );
    }

    #[test]
    fn a_build_without_the_server_jar_is_bad_input() {
        let ran = Sandbox::new()
            .faultgauge(&["run", "fluss/steady", "--dist", "."])
            .expect(2);
        assert_has(&ran.stderr, "has no file like");
    }
}

#[test]
fn a_table_or_a_step_that_cannot_work_is_refused() {
    let own = |data: &str, load: &str| {
        format!("data.t={{ {data} }} & load.t={{ data = 't', rate = '9/s', {load} }}")
    };
    let (plain, put) = ("columns = { k = 'BIGINT', v = 'STRING' }", "op = 'put'");
    let cases = [
        (own("columns = { k = 'BIGINT', v = 'STRNG' }", put), "STRNG"),
        (
            own("columns = { k = 'BOOLEAN', v = 'STRING' }", put),
            "too few values",
        ),
        (
            own("columns = { k = 'BIGINT', v = 'BOOLEAN' }", put),
            "which write a row is from",
        ),
        (
            own(&format!("{plain}, primary_key = 'id'"), put),
            "unknown column `id`",
        ),
        (
            own("primary_key = 'k'", put),
            "give the data's `columns` too",
        ),
        (own(plain, "op = 'delete'"), "it has to write too"),
        (
            own(plain, "op = 'prefix-lookup'"),
            "the start of a longer `primary_key`",
        ),
        (
            own(plain, "op = 'row-count', client = 'python:1.0.0'"),
            "no call for `row-count`",
        ),
        ("cluster.tls=true".to_owned(), "has no TLS"),
        ("cluster.disk=nowhere".to_owned(), "cannot open"),
        (
            "check.x={ log = 'a', files = 'b', max = 0 }".to_owned(),
            "give only one of",
        ),
        (
            "check.x={ log = 'a', nodes = 'tablet-9', max = 0 }".to_owned(),
            "unknown role or server",
        ),
        (
            "step.x={ at = '0s', every = '1s', fault = 'pause', nodes = 'tablet-1', for = '2s' }"
                .to_owned(),
            "shorter than `every`",
        ),
    ];
    assert_refused(&Vec::from_iter(
        cases
            .iter()
            .map(|(settings, message)| (settings.as_str(), *message)),
    ));
}
