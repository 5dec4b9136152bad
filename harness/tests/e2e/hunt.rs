//! `hunt` and `shrink`, on the fixture store with and without a defect that only a restart shows.

use std::process::Stdio;

use serde_json::json;

use crate::common::{Sandbox, assert_has, failed_checks, faultgauge, wait_until};

const HEAD: &str = r#"
patience = "6s"
cluster = { system = "store.toml", nodes = { server = 2 }, config = { defect = "none" } }
data.things = { buckets = 1, replicas = 2 }
load.writes = { op = "put", data = "things", rate = "40/s", timeout = "500ms" }
"#;
const DEFECT: &str = "--set cluster.config.defect=drops-at-restart";
const SIGNATURE: &str = "no-lost-writes: acknowledged writes are lost";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    let pool = "duration = '1s'\ntimeouts = ['400ms']\npool.crash = { fault = 'kill', nodes = '1:server' }";
    sandbox.write("pool.toml", format!("{HEAD}{pool}"));
    sandbox
}

#[test]
fn shards_on_a_healthy_store_play_other_plans_and_join_into_a_pass() {
    let sandbox = sandbox();
    let shard = |n| {
        faultgauge(
            &sandbox,
            &format!("hunt pool.toml --seed 5 --repeat 2 --shard {n}/2 --out all/{n}"),
            0,
        )
    };
    shard(1);
    assert_has(
        &faultgauge(&sandbox, "report all", 3).stdout,
        "Missing shards: 2/2",
    );
    shard(2);
    let shown = faultgauge(&sandbox, "show pool.toml --seed 5", 0).stdout;
    assert_eq!(sandbox.read("all/1/plans/5.toml").trim(), shown.trim());
    assert_ne!(
        sandbox.read("all/2/plans/1000005.toml").trim(),
        shown.trim()
    );
    faultgauge(&sandbox, "report all", 0);
    let hunt = sandbox.json("all/hunt.json");
    assert_eq!(
        (&hunt["episodes"], &hunt["findings"]),
        (&json!(2), &json!([]))
    );
    assert!(!sandbox.path("all/1/trial").exists());
}

#[test]
fn a_defect_is_recorded_once_it_is_confirmed_and_a_killed_hunt_resumes() {
    let sandbox = sandbox();
    let line = format!("hunt pool.toml --seed 1 --repeat 1 --out out {DEFECT}");
    let mut command = sandbox.command(&Vec::from_iter(line.split_whitespace()));
    let mut first = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("it is confirmed", || {
        sandbox.path("out/hunt.json").exists()
            && sandbox.json("out/hunt.json")["findings"] != json!([])
    });
    first.kill().unwrap();
    first.wait().unwrap();

    assert_has(
        &faultgauge(&sandbox, &format!("{line} --for 1ms"), 1).stdout,
        SIGNATURE,
    );
    let hunt = sandbox.json("out/hunt.json");
    let finding = &hunt["findings"][0];
    assert_eq!(hunt["reach"]["clusters"], 1);
    assert_eq!(
        (&finding["checks"], &finding["known"]),
        (&json!(["no-lost-writes"]), &json!(null))
    );
    let scenario = format!("out/{}", finding["scenario"].as_str().unwrap());
    faultgauge(&sandbox, &format!("run {scenario} --out again"), 1);
    let summary = sandbox.json("again/summary.json");
    assert_eq!(failed_checks(&summary), ["no-lost-writes"]);
    assert_has(&sandbox.read("out/junit.xml"), "<failure");
    assert_has(
        &sandbox.read("out/findings/1/bug-report.md"),
        "## What led up to it",
    );
}

#[test]
fn a_known_bug_is_reported_and_fails_nothing() {
    let sandbox = sandbox();
    let link = "https://example.org/<1>";
    sandbox.write(
        "known.toml",
        format!("known.ours = {{ link = '{link}', signature = 'no-lost' }}"),
    );
    let line = format!("hunt pool.toml --seed 1 --repeat 1 --known known.toml --out out {DEFECT}");
    faultgauge(&sandbox, &line, 0);
    let finding = &sandbox.json("out/hunt.json")["findings"][0];
    assert_eq!(
        (&finding["known"], &finding["confirmed"]),
        (&json!(link), &json!({"failed": 1, "runs": 1}))
    );
    assert!(!sandbox.read("out/index.html").contains("<1>"));
}

#[test]
fn a_system_alone_gets_a_pool() {
    let sandbox = sandbox();
    sandbox.write("plain.toml", format!("duration = '1s'{HEAD}"));
    let plan = faultgauge(&sandbox, "show plain.toml --seed 1", 0).stdout;
    assert!(plan.matches("fault = ").count() > 10, "{plan}");
    faultgauge(&sandbox, "hunt store.toml --seed 1 --for 1s --out out", 0);
    assert_eq!(sandbox.json("out/hunt.json")["episodes"], 1);
}

#[test]
fn shrink_keeps_the_one_fault_that_matters() {
    let sandbox = sandbox();
    let steps = "[step]
        a = { at = '100ms', fault = 'pause', nodes = 'server-1', for = '100ms' }
        b = { at = 'a.end + 300ms', fault = 'kill', nodes = 'server-1' }
        c = { at = 'b.end', fault = 'pause', nodes = 'server-1', for = '100ms' }";
    sandbox.write(
        "long.toml",
        format!("duration = 'c.end + 200ms'{HEAD}{steps}"),
    );
    let passed = "run long.toml --out passed";
    faultgauge(&sandbox, passed, 0);
    assert_has(
        &faultgauge(&sandbox, "shrink passed", 2).stderr,
        "name a run that failed",
    );
    faultgauge(&sandbox, &format!("run long.toml --out failed {DEFECT}"), 1);
    faultgauge(&sandbox, "shrink failed --repeat 2 --out small", 1);
    let small = sandbox.read("small/scenario.toml");
    assert_has(&small, "fault = \"kill\"");
    assert!(
        !small.contains("pause") && small.contains("\nfailure_rate = \""),
        "{small}"
    );
}

#[test]
fn an_optional_step_may_miss_and_a_wait_for_a_line_gives_a_target() {
    let sandbox = sandbox();
    let steps = "[step]
        never = { at = '0s', wait = { log = 'never logged' }, timeout = '100ms', optional = true }
        crash = { at = 'never.end', fault = 'kill', nodes = 'server-2' }
        aim = { at = 'crash.start', wait = { statements = '100%' } }
        freeze = { at = 'aim.end', fault = 'pause', nodes = 'step:aim', for = '200ms' }
        calm = { at = 'freeze.on', wait = 'recovered' }";
    sandbox.write("aimed.toml", format!("duration = 'calm.end'{HEAD}{steps}"));
    let told = faultgauge(&sandbox, "run aimed.toml --out out", 0).stderr;
    assert_has(&told, "never missed: ");
    assert_has(&told, "server-2 logged: ");
    assert_eq!(
        sandbox.json("out/summary.json")["faults"][1]["nodes"],
        json!(["server-2"])
    );
    faultgauge(
        &sandbox,
        "run aimed.toml --set step.never.optional=false --out strict",
        3,
    );
    let stuck =
        "run aimed.toml --set cluster.config.defect=never-repairs --set patience=1s --out stuck";
    assert_has(&faultgauge(&sandbox, stuck, 1).stderr, "calm failed: ");
}
