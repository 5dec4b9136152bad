//! Chooses the charts of a run, and what goes on each.

use std::collections::BTreeMap;

use faultgauge_record::{
    LoadSpec, Mark, Micros, SERVER_CPU, SERVER_MEMORY, SignalKind, SignalSpec, Stat, Unit, clipped,
    seconds,
};
use plotters::style::RGBColor;

use super::blocks::{Block, Section};
use super::plot::{
    BLUE, Chart, GREEN, INK, ORANGE, PURPLE, SKY, Series, Style, TimeAxis, VERMILION,
};
use crate::analysis::bins::Point;
use crate::analysis::load::{Load, LoadBin};
use crate::analysis::signal::{Scope, Signal};
use crate::analysis::timeline::Span;
use crate::analysis::{Analysis, SignalSummary};
use crate::words::{MIB, count, quantity};

const MOST_SHADES: u64 = 150;
const LINES: [RGBColor; 7] = [BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, INK];
const ERRORS: [RGBColor; 6] = [VERMILION, ORANGE, PURPLE, BLUE, GREEN, INK];

pub fn section(analysis: &Analysis) -> Option<Section> {
    let axis = time_axis(analysis)?;
    let mut charts = signals(analysis);
    let common = common_errors(analysis);
    for (spec, load) in analysis.header.loads.iter().zip(&analysis.loads) {
        charts.push(throughput(spec, load, &axis));
        charts.extend(errors(spec, load, &common, &axis));
        charts.push(latency(spec, load, &axis));
    }
    charts.extend(processes(analysis));
    let note = "Each fault is shaded from its injection until it was healed. An operation is drawn \
                at the time for which it was planned. A break in a line means no data, not zero.";
    let figures = charts.into_iter().map(|c| Block::Figure(c.figure(&axis)));
    Section::new(
        "Charts",
        [Block::note(note)].into_iter().chain(figures).collect(),
    )
}

fn time_axis(analysis: &Analysis) -> Option<TimeAxis> {
    let timeline = &analysis.timeline;
    let (start, end) = (timeline.start()?, timeline.end());
    let steps = timeline.episodes.iter().flat_map(|episode| {
        // The roll itself is in the episode before.
        (episode.steps.iter()).skip(episode.continues_a_roll.into())
    });
    let faults = steps.filter_map(|&index| {
        let step = &timeline.steps[index];
        let from = end.min(*step.marks.get(&Mark::Start)?);
        let to = step.marks.get(&Mark::End).map_or(end, |&to| to.min(end));
        Some((step.name.clone(), Span { from, to }.since(start)))
    });
    (end > start).then(|| TimeAxis {
        end: end - start,
        faults: shades(faults.collect(), end - start),
    })
}

/// Faults that are too many to tell apart share a shade with their neighbours, and lose their names.
fn shades(faults: Vec<(String, Span)>, length: Micros) -> Vec<(String, Span)> {
    if faults.len() as u64 <= MOST_SHADES {
        return faults;
    }
    let mut shades: Vec<(String, Span)> = Vec::new();
    for (_, span) in faults {
        match shades.last_mut() {
            Some((_, last)) if span.from.saturating_sub(last.to) < length / MOST_SHADES => {
                last.to = last.to.max(span.to)
            }
            _ => shades.push((String::new(), span)),
        }
    }
    shades
}

fn points(
    load: &Load,
    axis: &TimeAxis,
    value: impl Fn(&LoadBin, Span) -> Option<f64>,
) -> Vec<Point> {
    let points = load.bins.until(axis.end).map(|(span, bin)| Point {
        span,
        value: value(bin, span),
        partial: false,
    });
    points.collect()
}

fn area(
    name: String,
    colour: RGBColor,
    load: &Load,
    axis: &TimeAxis,
    count: impl Fn(&LoadBin) -> u64,
) -> Series {
    let rate = |bin: &LoadBin, span: Span| Some(count(bin) as f64 / seconds(span.length()));
    Series {
        name,
        colour,
        style: Style::Area,
        points: points(load, axis, rate),
    }
}

fn throughput(spec: &LoadSpec, load: &Load, axis: &TimeAxis) -> Chart {
    let totals = load.summary(spec);
    let name = |outcome: &str, total| format!("{outcome}: {}", count(total));
    let mut series = vec![area(
        name("ok", totals.ok - totals.late),
        SKY,
        load,
        axis,
        |b| b.good,
    )];
    if totals.late > 0 {
        series.push(area(
            name("ok but late", totals.late),
            BLUE,
            load,
            axis,
            |b| b.late,
        ));
    }
    series.push(area(
        name("failed", totals.failed),
        VERMILION,
        load,
        axis,
        |b| b.failed,
    ));
    series.push(area(
        name("unknown", totals.unknown),
        ORANGE,
        load,
        axis,
        |b| b.unknown,
    ));
    Chart {
        title: format!("{}: throughput", spec.name),
        unit: "operations/s".to_owned(),
        series,
        ..Chart::default()
    }
}

/// The errors that keep one colour on the charts of all loads, in the order of [`ERRORS`].
fn common_errors(analysis: &Analysis) -> Vec<&str> {
    let mut totals: BTreeMap<&str, u64> = BTreeMap::new();
    for error in analysis.loads.iter().flat_map(|load| &load.errors) {
        *totals.entry(&error.kind.name).or_default() += error.count;
    }
    let mut names: Vec<&str> = totals.keys().copied().collect();
    names.sort_by_key(|name| std::cmp::Reverse(totals[name]));
    names.truncate(ERRORS.len() - 1);
    names
}

fn errors(spec: &LoadSpec, load: &Load, common: &[&str], axis: &TimeAxis) -> Option<Chart> {
    let mut groups: [Vec<usize>; ERRORS.len()] = Default::default();
    for (kind, error) in load.errors.iter().enumerate().filter(|(_, e)| e.count > 0) {
        let place = common.iter().position(|&name| name == error.kind.name);
        groups[place.unwrap_or(ERRORS.len() - 1)].push(kind);
    }
    let used = groups.iter().zip(ERRORS).filter(|(g, _)| !g.is_empty());
    let series = used.map(|(group, colour)| {
        let name = match group.as_slice() {
            [kind] => clipped(&load.errors[*kind].kind.name, 48),
            _ => "all others".to_owned(),
        };
        let total = group.iter().map(|&kind| load.errors[kind].count).sum();
        let in_bin = |bin: &LoadBin| group.iter().filter_map(|kind| bin.errors.get(kind)).sum();
        area(
            format!("{name}: {}", count(total)),
            colour,
            load,
            axis,
            in_bin,
        )
    });
    groups.iter().any(|group| !group.is_empty()).then(|| Chart {
        title: format!("{}: errors", spec.name),
        unit: "errors/s".to_owned(),
        series: series.collect(),
        ..Chart::default()
    })
}

fn latency(spec: &LoadSpec, load: &Load, axis: &TimeAxis) -> Chart {
    let stats = [
        ("p50", Stat::P50, BLUE),
        ("p99", Stat::P99, VERMILION),
        ("max", Stat::Max, ORANGE),
    ];
    let series = stats.map(|(name, stat, colour)| Series {
        name: name.to_owned(),
        colour,
        style: Style::Line,
        points: points(load, axis, |bin, _| bin.latencies.seconds(stat)),
    });
    Chart {
        title: format!("{}: latency of all outcomes", spec.name),
        unit: "latency (log)".to_owned(),
        is_latency: true,
        series: series.into(),
        ..Chart::default()
    }
}

/// What a signal's axis says, and what its values are multiplied by to suit that.
fn axis_unit(spec: &SignalSpec) -> (&'static str, f64) {
    match (spec.kind, spec.unit) {
        (SignalKind::Counter, Unit::Count) | (_, Unit::PerSecond) => ("per second", 1.0),
        (SignalKind::Counter, Unit::Seconds) => ("seconds/s", 1.0),
        (SignalKind::Counter, Unit::Bytes) => ("KiB/s", 1.0 / 1024.0),
        (SignalKind::Gauge, Unit::Count) => ("count", 1.0),
        (SignalKind::Gauge, Unit::Seconds) => ("milliseconds", 1e3),
        (SignalKind::Gauge, Unit::Bytes) => ("MiB", 1.0 / MIB),
    }
}

fn line(signal: &Signal, scope: &Scope, name: String, index: usize, analysis: &Analysis) -> Series {
    let mut points = signal.points(scope, &analysis.timeline);
    let (_, scale) = axis_unit(&signal.spec);
    for value in points.iter_mut().filter_map(|point| point.value.as_mut()) {
        *value *= scale;
    }
    let is_dashed = signal.spec.unit == Unit::PerSecond || index >= LINES.len();
    Series {
        name,
        colour: LINES[index % LINES.len()],
        style: if is_dashed {
            Style::Dashed
        } else {
            Style::Line
        },
        points,
    }
}

/// Signals that share a title share a chart, as long as they can share its axis too.
pub fn signals(analysis: &Analysis) -> Vec<Chart> {
    let (timeline, all) = (&analysis.timeline, Scope::default());
    let mut charts: Vec<Chart> = Vec::new();
    for signal in &analysis.signals {
        let spec = &signal.spec;
        let is_drawn_per_node = [SERVER_CPU, SERVER_MEMORY].contains(&spec.name.as_str());
        let Some(title) = spec.chart.as_ref().filter(|_| !is_drawn_per_node) else {
            continue;
        };
        let (unit, _) = axis_unit(spec);
        let known = charts
            .iter()
            .position(|c| c.title == *title && c.unit == unit);
        let index = known.unwrap_or_else(|| {
            charts.push(Chart {
                title: title.clone(),
                unit: unit.to_owned(),
                ..Chart::default()
            });
            charts.len() - 1
        });
        let figure = match signal.summary(&all, timeline) {
            Some(SignalSummary::Counter { total, .. }) => quantity(total, spec.unit),
            Some(SignalSummary::Gauge { max }) => format!("up to {}", quantity(max, spec.unit)),
            None => "not observed".to_owned(),
        };
        let chart = &mut charts[index];
        let name = format!("{}: {figure}", spec.title);
        chart
            .series
            .push(line(signal, &all, name, chart.series.len(), analysis));
        let shortfall = signal.shortfall(timeline);
        chart
            .notes
            .extend(shortfall.map(|why| format!("{}: {why}.", spec.title)));
    }
    charts
}

pub fn processes(analysis: &Analysis) -> impl Iterator<Item = Chart> {
    let cpu = per_node(analysis, SERVER_CPU, "CPU of each server", "cores");
    let memory = per_node(
        analysis,
        SERVER_MEMORY,
        "Memory of each server",
        "MiB resident",
    );
    cpu.into_iter().chain(memory)
}

fn per_node(analysis: &Analysis, signal: &str, title: &str, unit: &str) -> Option<Chart> {
    let signal = analysis.signal(signal)?;
    signal.summary(&Scope::default(), &analysis.timeline)?;
    let nodes = analysis.header.nodes.iter().enumerate();
    let series = nodes.map(|(index, node)| {
        line(
            signal,
            &Scope::node(&node.name),
            node.name.clone(),
            index,
            analysis,
        )
    });
    Some(Chart {
        title: title.to_owned(),
        unit: unit.to_owned(),
        series: series.collect(),
        ..Chart::default()
    })
}
