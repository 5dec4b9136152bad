//! The sections to look things up in: loads, signals, events, files, servers and the harness.

use std::slice;

use faultgauge_record::{Event, Phase, SERVER_CPU, SERVER_MEMORY, Unit};

use super::blocks::{Block, Cell, Section, Table};
use super::clock;
use crate::analysis::journal::Noted;
use crate::analysis::signal::Scope;
use crate::analysis::{Analysis, SignalSummary, Summary, describe};
use crate::render::signal_figures;
use crate::words::{count, counted, length, number, quantity, time};

/// A longer list of events is folded, so that it does not bury what follows.
const MOST_OPEN_EVENTS: usize = 80;

pub fn loads(analysis: &Analysis, summary: &Summary) -> Option<Section> {
    let specs = || analysis.header.loads.iter();
    let rows = specs().zip(&summary.loads).map(|(spec, load)| {
        let latency = load.latency_seconds;
        vec![
            Cell::name(&load.name),
            Cell::text(&load.client),
            Cell::text(spec.ops.join(", ")),
            Cell::number(spec.rate.map_or("closed loop".to_owned(), |rate| {
                quantity(rate, Unit::PerSecond)
            })),
            Cell::number(length(spec.timeout)),
            Cell::number(count(load.ok)),
            Cell::number(count(load.failed)),
            Cell::number(count(load.unknown)),
            Cell::number(latency.map(|latency| time(latency.p50))),
            Cell::number(latency.map(|latency| time(latency.p99))),
            Cell::number(latency.map(|latency| time(latency.max))),
        ]
    });
    let headings = [
        "Load",
        "Client",
        "Operations",
        "Rate",
        "Time-out",
        "Ok",
        "Failed",
        "Unknown",
        "p50",
        "p99",
        "Max",
    ];
    let errors = specs().zip(&analysis.loads).flat_map(|(spec, load)| {
        let errors = load.errors.iter().filter(|error| error.count > 0);
        errors.map(|error| {
            vec![
                Cell::name(&spec.name),
                Cell::number(count(error.count)),
                Cell::text(&error.kind.name).quoting(slice::from_ref(&error.kind.example)),
            ]
        })
    });
    let errors = Block::table(&["Load", "Count", "Error, with an example"], errors);
    Section::new("Loads", vec![Block::table(&headings, rows), errors])
}

pub fn signals(analysis: &Analysis, summary: &Summary) -> Option<Section> {
    analysis.timeline.start()?;
    let rows = analysis.header.signals.iter().map(|spec| {
        let figures = summary.signals.get(&spec.name).copied().flatten();
        let figures = signal_figures(figures, spec.unit);
        vec![
            Cell::name(&spec.name),
            Cell::text(&spec.title),
            Cell::text(match summary.incomplete_signals.get(&spec.name) {
                Some(why) => format!("{figures}: {why}"),
                None => figures,
            }),
        ]
    });
    let (mut gaps, mut unreadable) = (Vec::new(), Vec::new());
    for source in analysis.sources.iter() {
        let latest = &source.latest;
        let name = match &latest.node {
            Some(node) => format!("{} of {node}", latest.source),
            None => latest.source.clone(),
        };
        if latest.failed_scrapes > 0 {
            let when = source.gaps.iter().map(|gap| match gap.length() {
                0 => clock(gap.from, analysis),
                _ => format!(
                    "{} to {}",
                    clock(gap.from, analysis),
                    clock(gap.to, analysis)
                ),
            });
            let when = when.collect::<Vec<_>>().join(", ");
            gaps.push(vec![
                Cell::name(&name),
                Cell::number(count(latest.failed_scrapes)),
                Cell::text(when).quoting(slice::from_ref(&source.last_error)),
            ]);
        }
        if latest.unreadable_lines > 0 {
            unreadable.push(vec![
                Cell::name(&name),
                Cell::number(count(latest.unreadable_lines)),
                Cell::text("").quoting(slice::from_ref(&source.unreadable_example)),
            ]);
        }
    }
    let blocks = vec![
        Block::table(&["Signal", "What it is", "Over the run"], rows),
        Block::table(
            &[
                "Source",
                "Failed readings",
                "The first gaps, and the last error",
            ],
            gaps,
        ),
        Block::table(&["Source", "Unreadable lines", "Example"], unreadable),
    ];
    Section::new("Signals", blocks)
}

pub fn events(analysis: &Analysis) -> Option<Section> {
    let table = |events: Vec<&Noted>| {
        let rows = events.into_iter().filter_map(|noted| {
            let lines = match &noted.event {
                Event::Log { line, .. } => slice::from_ref(line),
                Event::NodeFailed { log_tail, .. } | Event::ClientFailed { log_tail, .. } => {
                    log_tail
                }
                _ => &[],
            };
            let text = Cell::text(describe(&analysis.header, &noted.event)?);
            Some(vec![
                Cell::number(clock(noted.at, analysis)),
                text.quoting(lines),
            ])
        });
        Table::new(&["Time", "Event"], rows)
    };
    let has_run = analysis.timeline.start().is_some();
    let all = analysis.journal.events.iter();
    let (set_up, run): (Vec<_>, Vec<_>) = all.partition(|n| has_run && n.phase == Phase::SetUp);
    let mut blocks = vec![Block::Folded("Set-up".to_owned(), table(set_up))];
    if run.len() > MOST_OPEN_EVENTS {
        let is_line = |noted: &&Noted| matches!(noted.event, Event::Log { .. });
        let outline: Vec<_> = run.iter().copied().filter(|n| !is_line(n)).collect();
        blocks.push(Block::Folded(
            "The run, with the servers' log lines".to_owned(),
            table(run),
        ));
        if outline.len() <= MOST_OPEN_EVENTS {
            blocks.push(Block::Table(table(outline)));
        }
    } else {
        blocks.push(Block::Table(table(run)));
    }
    if analysis.journal.omitted > 0 {
        let omitted = counted(analysis.journal.omitted, "more event");
        blocks.push(Block::Note(format!(
            "The record holds {omitted}, all of which were counted."
        )));
    }
    Section::new("Events", blocks)
}

pub fn attachments(analysis: &Analysis) -> Option<Section> {
    let rows = analysis.journal.iter().filter_map(|event| match event {
        Event::Attached { path, about } => Some(vec![Cell::file(path), Cell::text(about)]),
        _ => None,
    });
    let table = Block::table(&["File in the run folder", "What it holds"], rows);
    Section::new("Attachments", vec![table])
}

pub fn servers(analysis: &Analysis) -> Option<Section> {
    let rows =
        analysis.header.nodes.iter().map(|node| {
            let addresses = analysis.journal.iter().filter_map(|event| match event {
                Event::NodeStarted {
                    node: name,
                    address,
                } if *name == node.name => Some(address.as_str()),
                _ => None,
            });
            let mut addresses: Vec<&str> = addresses.collect();
            addresses.dedup();
            let figure = |name: &str| {
                let signal = analysis.signal(name)?;
                let (SignalSummary::Counter { total: value, .. }
                | SignalSummary::Gauge { max: value }) =
                    signal.summary(&Scope::node(&node.name), &analysis.timeline)?;
                Some(quantity(value, signal.spec.unit))
            };
            vec![
                Cell::name(&node.name),
                Cell::name(&node.role),
                Cell::text(addresses.join(", then ")),
                Cell::number(figure(SERVER_CPU)),
                Cell::number(figure(SERVER_MEMORY)),
            ]
        });
    let headings = ["Server", "Role", "Address", "CPU under load", "Peak memory"];
    Section::new("Servers", vec![Block::table(&headings, rows)])
}

pub fn harness(analysis: &Analysis, summary: &Summary) -> Option<Section> {
    /// Beyond this share of a load's median latency, lag visibly colours the figures.
    const TELLING_SHARE: f64 = 0.5;
    /// Ordinary scheduling on a busy machine stays under this many seconds.
    const ORDINARY_LAG: f64 = 0.02;
    let harness = summary.harness;
    let held_up: u64 = analysis.loads.iter().map(|load| load.held_up).sum();
    let latencies = summary.loads.iter().filter_map(|load| load.latency_seconds);
    let quickest = latencies.map(|latency| latency.p50).reduce(f64::min);
    let text = match harness.lag_seconds_p99.zip(quickest) {
        None => "It sent no operations.".to_owned(),
        Some(_) if held_up > 0 => format!(
            "At times the harness was the limit: it was so late with {} that it may have decided \
             the outcome. A check that turns on those is inconclusive.",
            counted(held_up, "operation")
        ),
        Some((lag, p50)) if lag > ORDINARY_LAG && lag > p50 * TELLING_SHARE => format!(
            "The harness decided no outcome, but it added {} or more to one latency in a hundred. \
             A check that turns on that is inconclusive.",
            time(lag)
        ),
        Some(_) => "The harness kept up with its plan, and was not the limit.".to_owned(),
    };
    let row = vec![
        Cell::number(harness.cpu_seconds.map(|cpu| format!("{} s", number(cpu)))),
        Cell::number(
            harness
                .peak_rss_bytes
                .map(|bytes| quantity(bytes as f64, Unit::Bytes)),
        ),
        Cell::number(harness.lag_seconds_p99.map(time)),
        Cell::number(harness.lag_seconds_max.map(time)),
    ];
    let headings = [
        "CPU",
        "Peak memory",
        "Lag behind the plan, p99",
        "Longest lag",
    ];
    Section::new(
        "Harness",
        vec![Block::Text(text), Block::table(&headings, [row])],
    )
}
