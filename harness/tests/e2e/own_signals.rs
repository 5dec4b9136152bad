//! A signal of a user's own system is compared and trended like a built-in one.

use serde_json::Value;

use crate::common::{FIXTURE, Sandbox, assert_has, entry};

/// Each is the server's setting `depth`.
const SIGNALS: &str = r#"
backlog = { title = "backlog of the queue", kind = "gauge", unit = "bytes", series = "depth" }
headroom = { title = "headroom", kind = "gauge", series = "depth", compare = { better = "higher" } }
coarse = { title = "coarse", kind = "gauge", series = "depth", compare = { noise = 50 } }
hidden = { title = "hidden", kind = "gauge", series = "depth", compare = false }

[source.queue]
roles = ["server"]
every = "100ms"
command = ["cat", "server.conf"]
read.text.series.depth = 'depth: (?<value>\d+)'
"#;

#[test]
fn it_shows_in_compare_and_in_trend_with_its_own_direction_and_noise() {
    let sandbox = Sandbox::new();
    sandbox.write("fixture.toml", sandbox.read("fixture.toml") + SIGNALS);
    sandbox.write("kv.toml", format!("duration = \"300ms\"\n{FIXTURE}"));
    let run = |line: &str| sandbox.faultgauge(&Vec::from_iter(line.split(' ')));
    let json = |line: &str| serde_json::from_str::<Value>(&run(line).stdout).unwrap();
    for (side, depth) in [("before", 10), ("after", 30)] {
        std::fs::create_dir(sandbox.path(side)).unwrap();
        for night in 1..=7 {
            run(&format!(
                "nightly kv.toml --set cluster.config.depth={depth} --history history --out night"
            ));
            std::fs::rename(
                sandbox.path("night/01-kv/run-1"),
                sandbox.path(&format!("{side}/{night}")),
            )
            .unwrap();
            std::fs::remove_dir_all(sandbox.path("night")).unwrap();
        }
    }

    let compared = run("compare before after").expect(1).stdout;
    assert_has(&compared, "backlog of the queue");
    assert!(!compared.contains("hidden"), "{compared}");
    let metrics = &json("compare before after --signal hidden --json")["metrics"];
    for (name, status) in [
        ("backlog_bytes", "regression"),
        ("headroom", "improvement"),
        ("coarse", "negligible"),
        ("hidden", "regression"),
    ] {
        let metric = entry(metrics, "name", name);
        assert_eq!(metric["status"], status, "{metric}");
        assert_eq!(
            [
                &metric["baseline"]["median"],
                &metric["candidate"]["median"]
            ],
            [10.0, 30.0]
        );
    }

    let trend = run("trend history").expect(0).stdout;
    assert_has(&trend, "backlog_bytes: 10 B -> 30 B (+200%), a regression");
    assert_has(&trend, "headroom: 10 -> 30 (+200%), an improvement");
    assert!(
        !trend.contains("hidden") && !trend.contains("coarse:"),
        "{trend}"
    );
    let changes = &json("trend history --signal hidden --json")["changes"];
    assert_eq!(entry(changes, "metric", "hidden")["index"], 7);

    for misspelt in [
        "compare before after --signal hiden",
        "trend history --signal hiden",
    ] {
        assert_has(
            &run(misspelt).expect(2).stderr,
            "no run has the signal `hiden`",
        );
    }
    run("export history --to view").expect(0);
    assert_has(
        &sandbox.read("view/metrics.om"),
        "faultgauge_history_backlog_bytes{",
    );
}
