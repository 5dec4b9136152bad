//! The metrics of the run itself: its loads and verdicts, and the harness.

use faultgauge_record::seconds;
use faultgauge_reports::{HarnessLoad, LoadSnapshot, Summary, Verdict};

use super::{Builder, Kind, Value};
use crate::run::{PHASES, Run};

pub fn add(run: &Run, out: &mut Builder) {
    identity(run, out);
    for each in &run.snapshot.loads {
        load(each, run.has_ended(), out);
    }
    harness(&run.snapshot.harness, out);
    if let Some(summary) = &run.summary {
        result(summary, out);
    }
}

fn identity(run: &Run, out: &mut Builder) {
    let header = &run.header;
    let seed = header.seed.to_string();
    let help = "Always 1. Its labels say what was tested.";
    let labels = [("seed", seed.as_str())];
    out.of_build(
        "faultgauge_run_info",
        help,
        (&header.system, &header.labels),
        &labels,
        1.0,
    );

    for (phase, name) in PHASES {
        let now = !run.has_ended() && phase == run.snapshot.phase;
        let help = "1 for the phase that the run is in. All are 0 once it has ended.";
        out.gauge("faultgauge_run_phase", help, &[("phase", name)], now);
    }
}

fn load(load: &LoadSnapshot, ended: bool, out: &mut Builder) {
    let of_load = ("load", load.name.as_str());
    let labels = [of_load, ("client", &load.client)];
    let help = "1 while the load plans operations.";
    out.gauge(
        "faultgauge_load_active",
        help,
        &labels,
        load.active && !ended,
    );

    for op in &load.ops {
        let counts = [
            ("ok", op.ok),
            ("failed", op.failed),
            ("unknown", op.unknown),
        ];
        for (outcome, count) in counts {
            let labels = [of_load, ("op", &op.op), ("outcome", outcome)];
            let help = "Operations that have ended.";
            out.counter("faultgauge_operations_total", help, &labels, count as f64);
        }
    }
    for (error, &count) in &load.errors {
        out.counter(
            "faultgauge_operation_errors_total",
            "Operations that were not ok, by the name of their error.",
            &[of_load, ("error", error)],
            count as f64,
        );
    }
    out.add(
        Kind::Histogram,
        "faultgauge_operation_latency_seconds",
        "From an operation's planned time to its end, whatever the outcome.",
        &[of_load],
        Value::Histogram(Box::new(load.latency.clone())),
    );
    // Before its first operation ends, nothing says that a load works.
    if !ended && load.latency.count > 0 {
        out.gauge(
            "faultgauge_load_failing_seconds",
            "How long the load's worst stream has been failing. 0 when none is.",
            &[of_load],
            load.failing_for.map_or(0.0, seconds),
        );
    }
}

fn harness(harness: &HarnessLoad, out: &mut Builder) {
    if let Some(time) = harness.cpu_seconds {
        let help = "CPU time of the harness's own processes.";
        out.counter("faultgauge_harness_cpu_seconds_total", help, &[], time);
    }
    let gauges = [
        (
            "faultgauge_harness_peak_rss_bytes",
            "Peak resident memory of the harness's own processes.",
            harness.peak_rss_bytes.map(|bytes| bytes as f64),
        ),
        (
            "faultgauge_harness_lag_p99_seconds",
            "The 99th percentile so far of how late operations were handed to their client.",
            harness.lag_seconds_p99,
        ),
        (
            "faultgauge_harness_lag_max_seconds",
            "The most so far by which an operation was handed to its client late.",
            harness.lag_seconds_max,
        ),
    ];
    for (name, help, value) in gauges {
        if let Some(value) = value {
            out.gauge(name, help, &[], value);
        }
    }
}

fn result(summary: &Summary, out: &mut Builder) {
    for verdict in Verdict::ALL {
        let label = ("verdict", verdict.name());
        let holds = summary.verdict == verdict;
        let help = "1 for the run's verdict.";
        out.gauge("faultgauge_run_verdict", help, &[label], holds);
        for check in &summary.checks {
            out.gauge(
                "faultgauge_check_verdict",
                "1 for the check's verdict.",
                &[("check", &check.name), label],
                check.verdict == verdict,
            );
        }
    }
    if let Some(writes) = &summary.writes {
        let counts = [
            (
                "faultgauge_writes_acknowledged",
                "Acknowledged writes that were to be read back.",
                writes.acknowledged,
            ),
            (
                "faultgauge_writes_lost",
                "Acknowledged writes that were not there when read back.",
                writes.lost,
            ),
            (
                "faultgauge_writes_unreadable",
                "Acknowledged writes for which reading back gave no answer.",
                writes.unreadable,
            ),
        ];
        for (name, help, count) in counts {
            out.gauge(name, help, &[], count as f64);
        }
    }
}
