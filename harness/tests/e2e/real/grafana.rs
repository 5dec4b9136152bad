//! One real Fluss run, as Prometheus, the dashboard and an OTLP collector see it.

#[path = "../../../../dashboards/tests/tools/mod.rs"]
mod tools;

use std::fs::File;
use std::net::SocketAddr;
use std::process::{Child, Stdio};

use crate::common::{Sandbox, entry, number, total};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tools::collector::Collector;
use tools::dashboard::{Dashboard, assert_documented};
use tools::prometheus::{Prometheus, assert_lint_is_clean};
use tools::{LOOPBACK, get, until};

const SCENARIO: &str = r#"
about = "A slow follower is evicted and comes back."
duration = "back.end + 8s"

[cluster]
system = "fluss"
config = { "log.replica.max-lag-time" = "4s" }

[data]
orders = { buckets = 3, replicas = 3 }

[load]
writes = { op = "put", data = "orders", rate = "100/s", timeout = "2s" }

[step]
slow = { at = "3s", fault = "slow-apply", point = "follower-apply", nodes = "follower:orders/0", delay = "10s", for = "1s" }
back = { at = "slow.end", wait = "settled" }

[check]
evicted = { measure = "isr_shrinks", min = 1 }
"#;
const OUTCOMES: [&str; 3] = ["ok", "failed", "unknown"];
const SECRET: &str = "not-for-any-file";

#[test]
fn prometheus_and_a_collector_agree_with_the_summary() {
    let sandbox = Sandbox::new();
    let collector = Collector::start();
    let (mut run, address) = start(&sandbox, &collector);
    let live = Prometheus::scraping(address);

    let page = until("a server's own meter shows", || {
        assert!(
            run.0.try_wait().unwrap().is_none(),
            "{}",
            sandbox.read("stderr")
        );
        let (_, page) = get(address, "/metrics").ok()?;
        let ready = [
            "fluss_tabletserver_isrShrinksPerSecond{",
            "faultgauge_recovery_state{",
        ];
        ready.iter().all(|name| page.contains(name)).then_some(page)
    });
    assert_lint_is_clean(&page);
    assert_documented(&page);

    run.0.wait().unwrap();
    let (summary, stderr) = (sandbox.json("out/summary.json"), sandbox.read("stderr"));
    assert_eq!(
        entry(&summary["checks"], "name", "evicted")["verdict"],
        "pass",
        "{stderr}"
    );
    assert!(!stderr.contains("OTLP"), "{stderr}");

    let exported = sandbox
        .faultgauge(&["export", "out", "--to", "view"])
        .expect(0);
    let mut words = exported.stdout.split_whitespace();
    let link = words.find(|word| word.starts_with("http://")).unwrap();
    let view = sandbox.path("view");
    let backfilled = Prometheus::backfilled(&[&view]);
    assert_agrees(&Dashboard::open(&backfilled, &view, link), &summary);

    // The last scrape came after the run's end, and on a busy machine after the link's.
    let now = std::time::UNIX_EPOCH.elapsed().unwrap();
    until("Prometheus has stored its last scrape", || {
        let verdict = "last_over_time(faultgauge_run_verdict[10m])";
        live.instant(verdict, now.as_secs_f64()).pop()
    });
    let link = format!("{link}&to={}", now.as_millis());
    assert_agrees(&Dashboard::open(&live, &view, &link), &summary);

    assert_collected(&collector, &summary);
    for file in walkdir::WalkDir::new(sandbox.path(""))
        .into_iter()
        .flatten()
    {
        let content = std::fs::read(file.path()).unwrap_or_default();
        assert!(
            !String::from_utf8_lossy(&content).contains(SECRET),
            "{file:?}"
        );
    }
}

/// Interrupts the run when a failed test leaves it behind.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        if let Ok(None) = self.0.try_wait() {
            kill(Pid::from_raw(self.0.id() as i32), Signal::SIGINT).ok();
            self.0.wait().ok();
        }
    }
}

fn start(sandbox: &Sandbox, collector: &Collector) -> (Running, SocketAddr) {
    sandbox.write("slow.toml", SCENARIO);
    let mut command = sandbox.command(&["run", "slow.toml", "--out", "out", "--listen", LOOPBACK]);
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("OTEL_")) {
        command.env_remove(name);
    }
    let child = command
        .env(
            "OTEL_EXPORTER_OTLP_ENDPOINT",
            format!("http://{}", collector.address),
        )
        .env("OTEL_EXPORTER_OTLP_HEADERS", format!("x-key={SECRET}"))
        .env("OTEL_METRIC_EXPORT_INTERVAL", "5000")
        .stdout(Stdio::null())
        .stderr(File::create(sandbox.path("stderr")).unwrap())
        .spawn();
    let mut run = Running(child.unwrap());
    let address = until("the endpoint is announced", || {
        let stderr = sandbox.read("stderr");
        assert!(run.0.try_wait().unwrap().is_none(), "{stderr}");
        let (_, rest) = stderr.split_once("metrics: http://")?;
        rest.split_once("/metrics")?.0.parse().ok()
    });
    (run, address)
}

fn assert_agrees(dashboard: &Dashboard, summary: &Value) {
    dashboard.assert_every_query_has_data();

    let operations = dashboard.values("Operations");
    for outcome in OUTCOMES {
        assert_eq!(
            operations[outcome],
            number(&summary["loads"][0][outcome]),
            "{outcome}"
        );
    }
    assert_eq!(
        dashboard.values("ISR shrinks")["shrinks"],
        total(summary, "isr_shrinks")
    );
    assert_eq!(
        dashboard.values("ISR changes")["expands"],
        total(summary, "isr_expands")
    );
    assert_eq!(
        dashboard.values("Metadata writes")["writes"],
        total(summary, "metadata_writes")
    );
    assert_eq!(
        dashboard.values("Recovery time")["writes after slow"],
        number(&summary["recoveries"][0]["from_injection_seconds"])
    );
    let meters = dashboard.values("isrShrinksPerSecond");
    assert!(
        meters
            .iter()
            .any(|(name, value)| name.starts_with("shrinks tablet") && *value > 0.0)
    );

    // Readings lag the record a little, and more on a busy machine.
    let window = &dashboard.annotation("Fault windows")["slow"].points;
    let start = dashboard.annotation("Fault starts")["slow"].points[0].1 / 1000.0;
    let (from, to) = fault_seconds(summary);
    let drawn = (window[0].0 - start, window.last().unwrap().0 - start);
    assert!(
        (-0.01..4.0).contains(&drawn.0) && (drawn.1 - (to - from)).abs() < 4.0,
        "{drawn:?}"
    );
}

fn assert_collected(collector: &Collector, summary: &Value) {
    let operations = OUTCOMES.map(|outcome| number(&summary["loads"][0][outcome]));
    let totals = [
        ("faultgauge_operations_total", operations.iter().sum()),
        (
            "faultgauge_signal_isr_shrinks_total",
            total(summary, "isr_shrinks"),
        ),
        (
            "faultgauge_signal_metadata_writes_total",
            total(summary, "metadata_writes"),
        ),
    ];
    for (name, expected) in totals {
        assert_eq!(collector.total(name), expected, "{name}");
    }
    assert!(collector.metrics().len() > 1);

    let [spans] = &collector.traces()[..] else {
        panic!("not one trace")
    };
    let micros = |name: &str| {
        let span = spans.iter().find(|span| span.name == name).expect(name);
        (
            span.start_time_unix_nano / 1000,
            span.end_time_unix_nano / 1000,
        )
    };
    assert_eq!(
        spans[0].start_time_unix_nano / 1000,
        summary["started_unix_micros"].as_u64().unwrap()
    );
    let after_set_up = |seconds: f64| micros("set-up").1 + (seconds * 1e6).round() as u64;
    let (from, to) = fault_seconds(summary);
    assert_eq!(micros("fault slow"), (after_set_up(from), after_set_up(to)));
    assert_eq!(micros("recovery writes after slow").0, after_set_up(from));
    assert_eq!(micros("check evicted"), micros("running"));
}

fn fault_seconds(summary: &Value) -> (f64, f64) {
    let fault = entry(&summary["faults"], "step", "slow");
    (
        number(&fault["start_seconds"]),
        number(&fault["end_seconds"]),
    )
}
