//! `sweep`, on the fixture server.

use serde_json::{Value, json};

use crate::common::{FIXTURE, Sandbox, assert_has, faultgauge, number};

/// The server loses writes only while its setting `delay` is from 230 to 610 ms.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    let band = r#"
delay = SETTINGS.get("delay", "0s")
if 230 <= (int(delay[:-2]) if delay.endswith("ms") else 1000 * int(delay[:-1])) <= 610:
    SETTINGS["defect"] = "forget"
STORE = "#;
    sandbox.write(
        "server.py",
        sandbox.read("server.py").replace("\nSTORE = ", band),
    );
    sandbox.write("kv.toml", format!("duration = \"500ms\"\n{FIXTURE}"));
    sandbox
}

fn runs(sweep: &Value) -> Vec<&str> {
    let points = sweep["points"].as_array().unwrap().iter();
    points
        .flat_map(|it| it["runs"].as_array().unwrap())
        .map(|it| it.as_str().unwrap())
        .collect()
}

#[test]
fn both_edges_of_a_band_are_found_after_a_resume() {
    let sandbox = sandbox();
    let line = "sweep kv.toml --vary cluster.config.delay=10ms..2s --out out";
    let stopped = faultgauge(&sandbox, &format!("{line} --for 1ms"), 3);
    assert_has(&stopped.stderr, "runs: 9. That will take about");
    assert_has(
        &faultgauge(&sandbox, &line.replace("2s", "3s"), 2).stderr,
        "cannot be resumed",
    );

    let ran = faultgauge(&sandbox, line, 1);
    assert_has(&ran.stderr, "runs kept: 1");
    assert_has(&ran.stdout, "no-lost-writes");
    let sweep = sandbox.json("out/sweep.json");
    let millis = |it: &Value| {
        humantime::parse_duration(it.as_str().unwrap())
            .unwrap()
            .as_millis()
    };
    let edges = sweep["edges"].as_array().unwrap().iter();
    let edges = Vec::from_iter(edges.map(|it| (millis(&it["passes"]), millis(&it["fails"]))));
    assert!(
        matches!(edges[..], [(207..230, 230..=253), (611..=671, 549..=610)]),
        "{edges:?}"
    );
    assert!(runs(&sweep).len() <= 25);
}

#[test]
fn a_grid_in_two_shards_is_joined_into_one_report() {
    let sandbox = sandbox();
    let line = "sweep kv.toml --vary load.writes.rate=40/s,120/s,80/s --vary cluster.config.defect=none,forget --seed 5";
    for shard in 1..=2 {
        let args = format!("{line} --shard {shard}/2 --out shards/{shard}");
        let ran = sandbox.faultgauge(&Vec::from_iter(args.split(' ')));
        assert!(ran.code <= 1, "{}", ran.stderr);
    }
    assert_has(
        &faultgauge(&sandbox, "report shards/2 --out part", 4).stdout,
        "Shard 1 of 2 is missing",
    );
    assert_has(
        &faultgauge(&sandbox, "report shards", 1).stdout,
        "Of 6 points: 3 passed, 3 failed.",
    );

    let sweep = sandbox.json("shards/sweep.json");
    let point = &sweep["points"][2];
    assert_eq!(
        point["values"],
        json!({"load.writes.rate": "80/s", "cluster.config.defect": "none"})
    );
    assert_eq!(point["verdicts"], json!(["pass"]));
    let summary = sandbox.json(&format!(
        "shards/{}/summary.json",
        point["runs"][0].as_str().unwrap()
    ));
    assert_eq!(
        point["measures"]["metadata_writes"],
        summary["signals"]["metadata_writes"]["total"]
    );
    let rate = number(&point["measures"]["throughput_per_second/writes"]);
    assert_eq!(
        rate,
        number(&summary["loads"][0]["ok"]) / number(&summary["duration_seconds"])
    );
    assert_eq!(sweep["edges"].as_array().unwrap().len(), 3);
    assert_eq!(sandbox.read("shards/sweep.csv").lines().count(), 7);
    assert_has(
        &sandbox.read("shards/index.html"),
        "class=\"number heat h5\"",
    );
}

#[test]
fn a_point_that_does_not_start_is_an_error_and_the_rest_still_run() {
    let sandbox = sandbox();
    let ran = faultgauge(
        &sandbox,
        "sweep kv.toml --vary cluster.config.defect=stillborn,none --out out --json",
        4,
    );
    let sweep: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(
        [0, 1].map(|it| &sweep["points"][it]["verdicts"][0]),
        ["error", "pass"]
    );
    assert_eq!(
        (&sweep["points"][0]["measures"], &sweep["edges"]),
        (&json!({}), &json!([]))
    );
}

#[test]
fn every_point_is_checked_before_the_first_runs() {
    let sandbox = sandbox();
    for (vary, message) in [
        (
            "load.writes.rate=40/s,fast",
            "--vary load.writes.rate=fast: ",
        ),
        ("load.writs.rate=40/s,80/s", "did you mean `writes`"),
        ("load.writes.rate=40..80/s", "each has its unit"),
        (
            "duration=1s,2s --set duration=3s",
            "--set duration=3s sets the same thing",
        ),
        (
            "duration=1s..2s --vary load.writes.rate=1/s..9/s",
            "only one key can have a range",
        ),
        ("duration=1s,2s --shard 3/3", "would have no run"),
    ] {
        let ran = faultgauge(
            &sandbox,
            &format!("sweep kv.toml --out out --vary {vary}"),
            2,
        );
        assert_has(&ran.stderr, message);
        assert!(!sandbox.path("out").exists());
    }
}
