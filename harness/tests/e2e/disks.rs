//! Power loss, damaged bytes and deletes, on a server that keeps its own journal.

use crate::common::{FIXTURE, Sandbox, WRITTEN, assert_has, failed_checks, observed};

fn sandbox(rest: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let delete =
        "op.delete = { kind = 'delete', method = 'DELETE', path = '/{data}/{key}' }\nop.put =";
    let changes = [("{shared}", "{data}"), ("op.put =", delete)];
    sandbox.serve_with(include_str!("fixture/journal.py"), &changes);
    let system = sandbox.read("fixture.toml");
    sandbox.write(
        "fixture.toml",
        system.split("[log.refused]").next().unwrap(),
    );
    sandbox.write(
        "test.toml",
        format!("duration = 'it.end + 500ms'\n{FIXTURE}\n[step]\n{WRITTEN}\n{rest}"),
    );
    sandbox
}

#[test]
fn a_power_loss_takes_what_was_not_synced_and_a_kill_does_not() {
    let sandbox =
        sandbox("it = { at = 'written.end + 500ms', fault = 'power-loss', nodes = 'server' }");
    sandbox.run(&["test.toml"], 0);
    let careless = ["test.toml", "--set", "cluster.config.defect=never-syncs"];
    let summary = sandbox.run(&careless, 1);
    assert_eq!(failed_checks(&summary), ["no-lost-writes"]);
    assert_has(
        &summary["faults"][0]["evidence"].to_string(),
        "lost unsynced writes to journal",
    );
    sandbox.run(
        &[&careless[..], &["--set", "step.it.fault=kill"]].concat(),
        0,
    );
}

#[test]
fn damage_inside_a_journal_is_found_and_damage_after_it_is_harmless() {
    let step = "at = 'written.end + 1s', fault = 'corrupt-files', nodes = 'server', signal = 'SIGKILL', files = 'journal'";
    let inside = sandbox(&format!(
        "it = {{ {step}, mode = 'flip-bits', offset = '50%', bytes = '300B' }}"
    ));
    assert!(failed_checks(&inside.run(&["test.toml"], 1)).contains(&"no-lost-writes"));

    let quiet = "quiet = { at = 'written.end + 500ms', idle = ['writes'] }";
    let after = sandbox(&format!(
        "{quiet}\nit = {{ {step}, mode = 'append-zeros' }}\n[check]\nfresh-client-works = false"
    ));
    assert_has(
        &after.run(&["test.toml"], 0)["faults"][0]["evidence"].to_string(),
        "journal",
    );
}

#[test]
fn a_deleted_key_that_returns_fails_the_run() {
    let sandbox =
        sandbox("it = { at = 'written.end + 1s', wait = { outcome = 'ok', of = 'writes' } }");
    let mixed = [
        "test.toml",
        "--set",
        "load.writes.op={ put = 1, delete = 1, get = 1 }",
        "--set",
        "load.writes.keys=20",
        "--set",
        "load.writes.rate=150/s",
    ];
    sandbox.run(&mixed, 0);
    let summary = sandbox.run(
        &[
            &mixed[..],
            &["--set", "cluster.config.defect=keeps-deleted"],
        ]
        .concat(),
        1,
    );
    assert!(
        failed_checks(&summary).contains(&"no-lost-writes"),
        "{summary:#}"
    );
    assert_has(observed(&summary, "no-wrong-reads"), "delete");
}

#[test]
fn data_on_a_disk_is_there_for_the_run_and_gone_after_it() {
    use std::os::unix::fs::MetadataExt;

    let sandbox = sandbox("it = { at = '0s', fault = 'kill', nodes = 'server' }");
    std::fs::create_dir(sandbox.path("disk")).unwrap();
    let device = format!(
        "with device {}\n",
        sandbox.path("disk").metadata().unwrap().dev()
    );
    for (args, is_on_disk) in [
        (&["test.toml"][..], false),
        (&["test.toml", "--set", "cluster.disk=disk"], true),
    ] {
        sandbox.run(args, 0);
        assert_eq!(
            sandbox
                .read("out/nodes/server-1/server.log")
                .contains(&device),
            is_on_disk
        );
    }
    assert_eq!(sandbox.path("disk").read_dir().unwrap().count(), 0);
}

#[test]
fn a_run_whose_disk_fills_up_by_itself_stops_and_blames_no_server() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("disk")).unwrap();
    sandbox.write("small.toml", format!("duration = '1s'\n{FIXTURE}"));
    let run = |beside: &str, duration: &str, code| {
        let script = format!(
            "mount -t tmpfs -o size=16m tmpfs disk || exit; {beside} &
            exec \"$0\" run small.toml --set cluster.disk=disk --set duration={duration} --out {duration}"
        );
        let mut command = std::process::Command::new("unshare");
        command.args([
            "-Urm",
            "sh",
            "-c",
            &script,
            env!("CARGO_BIN_EXE_faultgauge"),
        ]);
        crate::common::finish(command.current_dir(sandbox.path(""))).expect(code);
        sandbox.json(&format!("{duration}/summary.json"))
    };
    run("true", "1s", 0);
    let fill = "{ timeout 60 sh -c 'until grep -qs . 60s/nodes/*/server.log; do sleep 0.05; done'; head -c 15800k /dev/zero >disk/fill; }";
    let reason = &run(fill, "60s", 3)["reason"];
    assert_has(reason.as_str().unwrap(), "nearly used up");
}
