//! The series of one entry of a history.

use faultgauge_reports::history::{Entry, Median};
use faultgauge_reports::{MetricKind, Verdict};

use super::Builder;

const TAKEN: [&str; 4] = [
    "timestamp_seconds",
    "verdict",
    "build_timestamp_seconds",
    "recovery_never",
];

pub fn add(entry: &Entry, out: &mut Builder) {
    let began = entry.time.timestamp() as f64;
    let help = "When the suite began, as Unix time.";
    out.gauge("faultgauge_history_timestamp_seconds", help, &[], began);
    for verdict in Verdict::ALL {
        out.gauge(
            "faultgauge_history_verdict",
            "1 for the suite's verdict on the cell.",
            &[("verdict", verdict.name())],
            verdict == entry.verdict,
        );
    }
    build(entry, began, out);
    entry.metrics.iter().for_each(|each| median(each, out));
}

fn build(entry: &Entry, began: f64, out: &mut Builder) {
    let Some(system) = &entry.system else { return };
    out.of_build(
        "faultgauge_history_build_timestamp_seconds",
        "When the suite began on this build, as Unix time.",
        (system, &entry.labels),
        &[],
        began,
    );
}

fn median(Median { metric, value, .. }: &Median, out: &mut Builder) {
    let labels = [
        ("load", metric.load.as_deref().unwrap_or("")),
        ("step", metric.step.as_deref().unwrap_or("")),
    ];
    if metric.kind == MetricKind::Recovery {
        let help = "1 when the median run never recovered.";
        let never = value.is_never();
        out.gauge("faultgauge_history_recovery_never", help, &labels, never);
    }
    if !value.is_never() {
        let name = metric.kind.name();
        // A signal must not add to one of the series above.
        let is_taken = metric.kind.signal().is_some() && TAKEN.contains(&name.as_str());
        let name = format!(
            "faultgauge_history_{}{name}",
            if is_taken { "signal_" } else { "" }
        );
        out.gauge(&name, "The median of the sound runs.", &labels, value.0);
    }
}
