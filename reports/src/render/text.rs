//! The verdict and the short tables that end a run in a terminal.

use faultgauge_record::{CLIENT_REQUESTS, clipped};

use super::terminal::{MOST_ROWS, Page, Row, WIDTH};
use super::{bench, signal_figures, worst_recoveries};
use crate::analysis::{Analysis, SignalSummary, Summary, Verdict};
use crate::words::{clock, count, number, or_dash, sentence, some_of, time};

const MOST_KEYS: usize = 10;
const MOST_LOGS: usize = 5;

pub fn text(analysis: &Analysis, colour: bool) -> String {
    let summary = analysis.summary();
    let mut out = Page {
        text: String::new(),
        colour,
    };
    out.verdict(summary.verdict, &summary.reason);
    out.text.push('\n');
    headlines(analysis, &summary, &mut out);
    for warning in &summary.warnings {
        out.statement("WARNING", Verdict::Inconclusive, &sentence(warning));
        out.text.push('\n');
    }
    let headings = [
        "load", "ok", "failed", "unknown", "p50", "p99", "max", "client",
    ];
    if analysis.ladders.is_empty() {
        out.table(&headings, loads(&summary));
    }
    for (headings, rows) in analysis.ladders.iter().map(bench::rows) {
        out.table(&headings, rows);
    }
    out.table(&["fault", "kind", "confirmed", "nodes"], faults(&summary));
    let headings = [
        "recovery of",
        "after",
        "from injection",
        "from healing",
        "outage",
        "fresh",
    ];
    out.table(&headings, recoveries(&summary));
    out.table(&["signal", "observed"], signals(analysis, &summary));
    out.metadata_paths(&summary.metadata_paths);
    out.table(
        &["first", "count", "level", "new in the logs"],
        logs(&summary),
    );
    out.table(&["check", "verdict", "observed"], checks(&summary));
    out.table(&["load", "first lost keys"], lost_keys(&summary));
    out.table(&["lost", "in buckets"], lost_buckets(&summary));
    out.text
        .extend(analysis.witness().map(|witness| witness + "\n\n"));
    out.text
}

fn headlines(analysis: &Analysis, summary: &Summary, out: &mut Page) {
    if analysis.timeline.start().is_none() {
        return;
    }
    for it in summary.headlines() {
        let remark = (!it.remark.is_empty()).then(|| format!(" ({})", it.remark));
        out.paragraph(&format!(
            "{}: {}{}",
            it.title,
            it.value,
            remark.unwrap_or_default()
        ));
    }
    summary
        .sizing_note()
        .iter()
        .for_each(|it| out.paragraph(it));
    out.text.push('\n');
}

fn logs(summary: &Summary) -> Vec<Row> {
    let mut rows = Vec::from_iter(summary.logs.iter().take(MOST_LOGS).map(|log| {
        let template = clipped(&log.template, WIDTH * 3 / 4);
        vec![
            clock(log.first_seconds),
            count(log.count),
            log.level.name().to_owned(),
            template,
        ]
    }));
    if let Some(more @ 1..) = summary.logs.len().checked_sub(MOST_LOGS) {
        let more = format!("and {more} more in the report");
        rows.push(vec![String::new(), String::new(), String::new(), more]);
    }
    rows
}

fn lost_buckets(summary: &Summary) -> Vec<Row> {
    let writes = summary
        .writes
        .iter()
        .filter(|it| !it.lost_by_bucket.is_empty());
    let rows = writes.map(|writes| {
        let buckets = Vec::from_iter(writes.lost_by_bucket.keys());
        vec![
            count(writes.lost_by_bucket.values().sum()),
            some_of(&buckets, MOST_KEYS),
        ]
    });
    rows.collect()
}

fn loads(summary: &Summary) -> Vec<Row> {
    let rows = summary.loads.iter().map(|load| {
        let latency = load.latency_seconds;
        vec![
            load.name.clone(),
            count(load.ok),
            count(load.failed),
            count(load.unknown),
            or_dash(latency.map(|latency| time(latency.p50))),
            or_dash(latency.map(|latency| time(latency.p99))),
            or_dash(latency.map(|latency| time(latency.max))),
            load.client.clone(),
        ]
    });
    rows.collect()
}

/// A table that will be cut has the unconfirmed ones first.
fn faults(summary: &Summary) -> Vec<Row> {
    let mut faults = Vec::from_iter(&summary.faults);
    if faults.len() > MOST_ROWS {
        faults.sort_by_key(|fault| fault.confirmed);
    }
    let rows = faults.into_iter().map(|fault| {
        let confirmed = if fault.confirmed { "yes" } else { "no" };
        let nodes = fault.nodes.join(", ");
        vec![
            fault.step.clone(),
            fault.kind.clone(),
            confirmed.to_owned(),
            nodes,
        ]
    });
    rows.collect()
}

/// A table that will be cut has the worst first.
fn recoveries(summary: &Summary) -> Vec<Row> {
    let all = summary.each_recovery();
    let mut places = worst_recoveries(&all);
    if places.len() <= MOST_ROWS {
        places.sort_unstable();
    }
    let rows = places.into_iter().map(|place| {
        let recovery = all[place];
        vec![
            recovery.load.clone(),
            recovery.title(),
            recovery.time(),
            or_dash(recovery.from_healing_seconds.map(time)),
            or_dash(recovery.outage_seconds.map(time)),
            or_dash(recovery.fresh_seconds.map(time)),
        ]
    });
    rows.collect()
}

/// The key signals are those that the system's file puts on a chart.
fn signals(analysis: &Analysis, summary: &Summary) -> Vec<Row> {
    if analysis.timeline.start().is_none() {
        return Vec::new();
    }
    let charted = analysis.header.signals.iter().filter(|s| s.chart.is_some());
    let rows = charted.map(|spec| {
        let figures = summary.signals.get(&spec.name).copied().flatten();
        let mut observed = signal_figures(figures, spec.unit);
        let ops: u64 = (summary.loads.iter())
            .map(|load| load.ok + load.failed + load.unknown)
            .sum();
        if let Some(SignalSummary::Counter { total, .. }) = figures
            && spec.name == CLIENT_REQUESTS
            && ops > 0
        {
            observed += &format!(", {} per operation", number(total / ops as f64));
        }
        if figures.is_some() && summary.incomplete_signals.contains_key(&spec.name) {
            observed += " (incomplete)";
        }
        vec![spec.name.clone(), observed]
    });
    rows.collect()
}

/// The worst come first, so that a long table loses only checks that passed.
fn checks(summary: &Summary) -> Vec<Row> {
    let mut checks: Vec<_> = summary.checks.iter().collect();
    checks.sort_by_key(|check| std::cmp::Reverse(check.verdict));
    let rows = checks.into_iter().map(|check| {
        let observed = match (check.verdict, &check.measure) {
            (Verdict::Fail, Some(_)) => format!("{} (expected {})", check.observed, check.expected),
            _ => check.observed.clone(),
        };
        vec![check.name.clone(), check.verdict.to_string(), observed]
    });
    rows.collect()
}

fn lost_keys(summary: &Summary) -> Vec<Row> {
    let loads = summary.writes.iter().flat_map(|writes| &writes.lost_keys);
    let rows = loads.map(|(load, keys)| {
        let keys: Vec<String> = keys.iter().take(MOST_KEYS).map(u64::to_string).collect();
        vec![load.clone(), keys.join(", ")]
    });
    rows.collect()
}
