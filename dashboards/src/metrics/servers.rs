//! The metrics of the servers: signals, the health of their sources, and their own series.

use faultgauge_record::SignalKind;
use faultgauge_reports::{SignalSnapshot, SourceSnapshot};

use super::{Builder, Kind, Value, names};
use crate::run::Run;

/// The harness's readings of each server's process. They are signals already.
const PROCESS_SOURCE: &str = "process";

pub fn add(run: &Run, out: &mut Builder) {
    for (each, spec) in run.snapshot.signals.iter().zip(&run.header.signals) {
        coverage(each, run, out);
        // An ended run stays on show for a while, but its servers are gone.
        if each.kind == SignalKind::Counter || !run.has_ended() {
            signal(each, &spec.title, out);
        }
    }
    for source in &run.snapshot.sources {
        health(source, out);
        if source.source != PROCESS_SOURCE && !run.has_ended() {
            pass_through(source, out);
        }
    }
}

fn signal(signal: &SignalSnapshot, title: &str, out: &mut Builder) {
    let name = names::of_signal(&signal.name, signal.kind, signal.unit);
    let kind = match signal.kind {
        SignalKind::Counter => Kind::Counter,
        SignalKind::Gauge => Kind::Gauge,
    };
    if let Some(value) = signal.value {
        let name = format!("faultgauge_signal_{name}");
        let help = format!("{title}, for the whole cluster.");
        out.add(kind, &name, &help, &[], Value::Number(value));
    }
    let name = format!("faultgauge_node_{name}");
    let help = format!("{title}, for each node.");
    for (node, &value) in &signal.nodes {
        out.add(kind, &name, &help, &[("node", node)], Value::Number(value));
    }
}

/// A counter can turn out not to be observed after zeros were scraped, which only this shows.
fn coverage(signal: &SignalSnapshot, run: &Run, out: &mut Builder) {
    let labels = [("signal", signal.name.as_str())];
    let observed = match &run.summary {
        Some(summary) => matches!(summary.signals.get(&signal.name), Some(Some(_))),
        None => signal.value.is_some(),
    };
    let help = "1 when the signal is observed. At 0, its earlier values say nothing of now.";
    out.gauge("faultgauge_observed", help, &labels, observed);
    if let Some(summary) = &run.summary {
        out.gauge(
            "faultgauge_incomplete",
            "1 when part of the signal was missed, so that its total or maximum may be too low.",
            &labels,
            summary.incomplete_signals.contains_key(&signal.name),
        );
    }
}

fn health(source: &SourceSnapshot, out: &mut Builder) {
    let labels = [("source", source.source.as_str()), node(source)];
    out.counter(
        "faultgauge_source_failures_total",
        "Readings of a server that failed.",
        &labels,
        source.failed_scrapes as f64,
    );
    out.counter(
        "faultgauge_source_unreadable_lines_total",
        "Lines from a server that could not be parsed.",
        &labels,
        source.unreadable_lines as f64,
    );
}

fn pass_through(source: &SourceSnapshot, out: &mut Builder) {
    let help = format!("As the server gave it, in the source {}.", source.source);
    for sample in source.samples.iter() {
        let renamed: Vec<_> = sample
            .labels
            .keys()
            .map(|n| names::of_server_label(n))
            .collect();
        let labels = renamed.iter().zip(sample.labels.values());
        let labels = labels.map(|(name, value)| (name.as_str(), value.as_str()));
        let labels: Vec<_> = labels.chain([node(source)]).collect();
        let name = names::of_server_series(&sample.name);
        out.add(
            Kind::Untyped,
            &name,
            &help,
            &labels,
            Value::Number(sample.value),
        );
    }
}

fn node(source: &SourceSnapshot) -> (&str, &str) {
    ("node", source.node.as_deref().unwrap_or(""))
}
