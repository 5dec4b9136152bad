//! The short table that ends a run in a terminal.

use faultgauge_record::{CLIENT_REQUESTS, clipped, plain};

use super::{bench, recovery_time, signal_figures, worst_recoveries};
use crate::analysis::{Analysis, SignalSummary, Summary, Verdict};
use crate::words::{count, number, or_dash, sentence, time};

const WIDTH: usize = 100;
/// Of any cell but the last of a row, which wraps.
const WIDEST_CELL: usize = 28;
const MOST_ROWS: usize = 24;
const MOST_KEYS: usize = 10;

type Row = Vec<String>;

pub fn text(analysis: &Analysis, colour: bool) -> String {
    let summary = analysis.summary();
    let mut out = Page {
        text: String::new(),
        colour,
    };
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
    out.table(&["check", "verdict", "observed"], checks(&summary));
    out.table(&["load", "first lost keys"], lost_keys(&summary));
    out.text
        .extend(analysis.witness().map(|witness| witness + "\n\n"));
    let label = summary.verdict.name().to_uppercase();
    out.statement(&label, summary.verdict, &summary.reason);
    out.text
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
            recovery_time(recovery),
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

fn style(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Pass => "1;32",
        Verdict::Inconclusive => "1;33",
        Verdict::Fail | Verdict::Error => "1;31",
    }
}

struct Page {
    text: String,
    colour: bool,
}

impl Page {
    fn painted(&self, text: &str, style: &str) -> String {
        match self.colour {
            true => format!("\x1b[{style}m{text}\x1b[0m"),
            false => text.to_owned(),
        }
    }

    /// A label in the colour of a verdict, and its text beside it.
    fn statement(&mut self, label: &str, colour: Verdict, text: &str) {
        let label = format!("{label}: ");
        let lines = wrapped(text, WIDTH - label.len());
        self.text += &self.painted(&label, style(colour));
        self.text += &lines.join(&format!("\n{}", " ".repeat(label.len())));
        self.text.push('\n');
    }

    fn table(&mut self, headings: &[&str], rows: Vec<Row>) {
        if rows.is_empty() {
            return;
        }
        let widths = widths(headings, &rows);
        let indent: usize = widths.iter().map(|width| width + 2).sum();
        let headings: Row = headings.iter().map(|&heading| heading.to_owned()).collect();
        for (number, row) in [&headings]
            .into_iter()
            .chain(&rows)
            .take(MOST_ROWS + 1)
            .enumerate()
        {
            let mut line = String::new();
            for ((cell, &width), heading) in row.iter().zip(&widths).zip(&headings) {
                let padded = format!("{:width$}  ", clipped(&plain(cell), width));
                let verdict = Verdict::ALL.into_iter().find(|v| v.name() == cell);
                line += &match verdict.filter(|_| heading == "verdict") {
                    Some(verdict) => self.painted(&padded, style(verdict)),
                    None => padded,
                };
            }
            let last = wrapped(&row[widths.len()], WIDTH - indent);
            line += &last.join(&format!("\n{}", " ".repeat(indent)));
            self.text += &match number {
                0 => self.painted(&line, "1"),
                _ => line.trim_end().to_owned(),
            };
            self.text.push('\n');
        }
        if rows.len() > MOST_ROWS {
            self.text += &format!("and {} more\n", rows.len() - MOST_ROWS);
        }
        self.text.push('\n');
    }
}

/// Of all columns but the last, for which they leave some room.
fn widths(headings: &[&str], rows: &[Row]) -> Vec<usize> {
    const ROOM: usize = 10;
    let columns = headings[..headings.len() - 1].iter().enumerate();
    let mut widths: Vec<usize> = columns
        .map(|(column, heading)| {
            let cells = rows.iter().map(|row| row[column].chars().count());
            cells.fold(heading.len(), usize::max).min(WIDEST_CELL)
        })
        .collect();
    while widths.iter().map(|width| width + 2).sum::<usize>() > WIDTH - ROOM {
        if let Some(widest) = widths.iter_mut().max() {
            *widest -= 1;
        }
    }
    widths
}

fn wrapped(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in plain(text).split_whitespace() {
        let word: Vec<char> = word.chars().collect();
        for piece in word.chunks(width) {
            match lines.last_mut() {
                Some(line) if line.chars().count() + 1 + piece.len() <= width => {
                    line.push(' ');
                    line.extend(piece);
                }
                _ => lines.push(piece.iter().collect()),
            }
        }
    }
    lines
}
