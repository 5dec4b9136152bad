//! Checks on log lines, files and replicas, and a scenario's own signals: each on a planted defect
//! and on a healthy run.

use crate::common::{FIXTURE, Sandbox, assert_has, entry, failed_checks, observed, total};

fn sandbox(rest: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("test.toml", format!("duration = '1s'\n{FIXTURE}\n{rest}"));
    sandbox
}

#[test]
fn log_lines_are_counted_on_the_servers_that_a_check_or_a_signal_names() {
    let sandbox = sandbox(
        r"[log]
        attempts = { about = 'tries again', pattern = 'attempt \d' }
        [signal]
        attempts = { title = 'attempts', kind = 'counter', log = 'attempts' }
        [check]
        no-lost-writes = false
        here = { log = 'attempt [01] on', nodes = 'server-1', max = 0 }
        there = { log = 'attempt [01] on', nodes = 'server-2', max = 0 }
        own = { measure = 'attempts', max = 0 }",
    );
    let two = [
        "test.toml",
        "--set",
        "cluster.nodes.server=2",
        "--set",
        "load.writes.bootstrap=server-1",
    ];
    assert_eq!(total(&sandbox.run(&two, 0), "attempts"), 0.0);
    let summary = sandbox.run(
        &[&two[..], &["--set", "cluster.config.defect=forget"]].concat(),
        1,
    );
    assert_eq!(failed_checks(&summary), ["here", "own"]);
    assert_eq!(entry(&summary["checks"], "name", "here")["value"], 2.0);
    assert_eq!(total(&summary, "attempts"), 3.0);
}

#[test]
fn files_are_counted_and_weighed() {
    let sandbox = sandbox(
        "[check]
        few = { files = 'things-*', folder = 'shared', max = 10 }
        small = { disk = '**', folder = 'shared', max = '2KiB' }
        enough = { files = 'things-*', folder = 'shared', min = 30 }
        roomy = { disk = '**', folder = 'shared', max = '1MiB' }
        at-first = { files = 'things-*', folder = 'shared', over = '..100ms', max = 29 }
        none = { files = '**/*.tmp', nodes = 'server', max = 0 }",
    );
    assert_eq!(
        failed_checks(&sandbox.run(&["test.toml"], 1)),
        ["few", "small"]
    );
}

#[test]
fn no_lost_writes_can_be_asked_of_some_loads_only() {
    // The server forgets every tenth write, so the load that writes once before that loses nothing.
    let sandbox = sandbox(
        "early = { op = 'put', data = 'things', rate = '1/m' }
        [check]
        no-lost-writes = { of = 'early' }",
    );
    let forgetful = [
        "test.toml",
        "--set",
        "cluster.config.defect=forget",
        "--set",
        "load.writes.at=300ms",
        "--set",
        "check.fresh-client-works=false",
    ];
    assert_eq!(sandbox.run(&forgetful, 0)["writes"]["acknowledged"], 1);
    let both = ["--set", "check.no-lost-writes.of=['early', 'writes']"];
    assert_eq!(
        failed_checks(&sandbox.run(&[&forgetful[..], &both].concat(), 1)),
        ["no-lost-writes"]
    );
}

#[test]
fn replicas_agree_only_if_their_digests_do() {
    let sandbox = Sandbox::new();
    let digest = "[replicas.digest]\npath = '/digest'\nat = ['/hash']\n";
    sandbox.write("store.toml", sandbox.read("store.toml") + digest);
    sandbox.write(
        "test.toml",
        format!(
            "duration = '500ms'\n{}",
            FIXTURE.replace("fixture.toml", "store.toml")
        ),
    );
    assert_has(
        observed(&sandbox.run(&["test.toml"], 0), "replicas-agree"),
        "they do",
    );
    let summary = sandbox.run(&["test.toml", "--set", "cluster.config.defect=diverges"], 1);
    assert_eq!(failed_checks(&summary), ["replicas-agree"]);
    assert_has(
        observed(&summary, "replicas-agree"),
        "/hash is 0 on server-1 and 1 on server-2",
    );
}
