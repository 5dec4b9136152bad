//! A benchmark's tables and charts.

mod plot;

use faultgauge_record::Header;

use crate::analysis::Verdict;
use crate::analysis::bench::{Holding, Ladder, Rung, RungSummary, rate, stat_name};
use crate::render::html::blocks::{Block, Cell, Section};
use crate::render::html::plot::{BLUE, GREEN, INK, ORANGE, PURPLE, SKY, VERMILION};
use crate::words::{count, number, or_dash, quantity, time};
use plot::{Curve, Plot, Scale};

const PERCENTILES: [(&str, &str); 4] = [
    ("p50", "p50"),
    ("p99", "p99"),
    ("p999", "p99.9"),
    ("max", "max"),
];
/// The percentile plot stays readable with this many rungs.
const COLOURS: [plotters::style::RGBColor; 6] = [SKY, BLUE, GREEN, ORANGE, PURPLE, VERMILION];

impl Holding {
    pub fn words(self) -> &'static str {
        match self {
            Self::Held => "held",
            Self::Broke => "broke",
            Self::HarnessBehind => "harness behind",
        }
    }

    fn verdict(self) -> Verdict {
        match self {
            Self::Held => Verdict::Pass,
            Self::Broke => Verdict::Fail,
            Self::HarnessBehind => Verdict::Inconclusive,
        }
    }
}

/// The rungs of the result, and those of the warm-up that lie below them all.
fn by_rate(ladder: &Ladder) -> Vec<(&Rung, RungSummary)> {
    let mut rungs: Vec<_> = ladder.judged().collect();
    let counted = rungs.split_off(ladder.warm_up_rungs(rungs.len()));
    let is_below = |rate: f64| counted.iter().all(|(_, it)| rate < it.rate_per_second);
    rungs.retain(|(_, it)| it.holding == Holding::Held && is_below(it.rate_per_second));
    rungs.extend(counted);
    rungs.sort_by(|(_, a), (_, b)| a.rate_per_second.total_cmp(&b.rate_per_second));
    rungs
}

fn latency(rung: &RungSummary, key: &str) -> Option<String> {
    rung.latency_seconds.get(key).copied().map(time)
}

fn errors(rung: &RungSummary) -> String {
    format!("{}%", number(rung.error_share * 100.0))
}

fn cores(cores: Option<f64>) -> Option<String> {
    cores.map(|cores| format!("{cores:.2}"))
}

/// The tries at each rate, in the order in which they ran.
fn tries<R>(rungs: &[(R, RungSummary)]) -> impl Iterator<Item = &[(R, RungSummary)]> {
    rungs.chunk_by(|(_, a), (_, b)| a.rate_per_second == b.rate_per_second)
}

/// The try that stands for its rate: the last one that agrees with the result, if any does.
fn typical<R>(tries: &[(R, RungSummary)], sustained: f64) -> &(R, RungSummary) {
    let agrees =
        |it: &RungSummary| (it.holding == Holding::Held) == (it.rate_per_second <= sustained);
    let last = &tries[tries.len() - 1];
    tries.iter().rfind(|(_, it)| agrees(it)).unwrap_or(last)
}

/// For a terminal: the headings, and a row for each rate.
pub fn rows(ladder: &Ladder) -> (Vec<&str>, Vec<Vec<String>>) {
    let headings = [
        &ladder.step,
        "throughput",
        "p50",
        "p99",
        "errors",
        "server cores",
        "harness",
        "result",
    ];
    let (rungs, sustained) = (by_rate(ladder), ladder.summary().sustained_per_second);
    let rows = tries(&rungs).map(|tries| {
        let (_, rung) = typical(tries, sustained);
        let alike = tries.iter().filter(|(_, it)| it.holding == rung.holding);
        let result = match (rung.holding.words(), tries.len()) {
            (words, 1) => words.to_owned(),
            (words, all) => format!("{words} in {} of {all}", alike.count()),
        };
        let servers = rung.server_cores.values().copied().reduce(|a, b| a + b);
        vec![
            rate(rung.rate_per_second),
            rate(rung.throughput_per_second),
            or_dash(latency(rung, "p50")),
            or_dash(latency(rung, "p99")),
            errors(rung),
            or_dash(cores(servers)),
            or_dash(cores(rung.harness_cores)),
            result,
        ]
    });
    (headings.into(), rows.collect())
}

pub fn sections(ladders: &[Ladder], header: &Header) -> Vec<Option<Section>> {
    let section = |(index, ladder): (usize, &Ladder)| {
        let rungs = by_rate(ladder);
        if rungs.is_empty() {
            return None;
        }
        let title = if index == 0 {
            "Rates"
        } else {
            "Rates under the faults"
        };
        let summary = ladder.summary();
        let charted = tries(&rungs).map(|it| typical(it, summary.sustained_per_second).clone());
        let charted = Vec::from_iter(charted);
        let blocks = vec![
            Block::Text(format!(
                "Load {}. A rate holds with {}.",
                summary.finding,
                ladder.limits()
            )),
            Block::Figure(against_throughput(ladder, &charted).figure()),
            Block::Figure(percentiles(&charted).figure()),
            latency_table(&rungs),
            Block::note(
                "The charts show one try at each rate: the last that held up to the result, and the last that broke above it. Rates that were tried near the limit while it still moved are left out. A dash stands for a percentile with fewer than ten operations above it. Latency counts from the planned time, and includes failures and time-outs.",
            ),
            cpu_table(&rungs, header),
            signal_table(&rungs, header),
        ];
        Section::new(title, blocks)
    };
    ladders.iter().enumerate().map(section).collect()
}

fn latency_table(rungs: &[(&Rung, RungSummary)]) -> Block {
    let mut headings = vec!["Rate", "Result", "Operations", "Throughput", "Errors"];
    headings.extend(PERCENTILES.map(|(_, name)| name));
    headings.push("Harness lag");
    let rows = rungs.iter().map(|(_, rung)| {
        let mut row = vec![
            Cell::number(rate(rung.rate_per_second)),
            Cell::judged(rung.holding.words(), rung.holding.verdict()),
            Cell::number(count(rung.operations)),
            Cell::number(rate(rung.throughput_per_second)),
            Cell::number(errors(rung)),
        ];
        row.extend(PERCENTILES.map(|(key, _)| Cell::number(latency(rung, key))));
        row.push(Cell::number(time(rung.lag_seconds)));
        row
    });
    Block::table(&headings, rows)
}

fn cpu_table(rungs: &[(&Rung, RungSummary)], header: &Header) -> Block {
    let nodes = || header.nodes.iter().map(|node| node.name.as_str());
    let headings = Vec::from_iter(["Cores at", "harness"].into_iter().chain(nodes()));
    let rows = rungs.iter().map(|(_, rung)| {
        let servers = nodes().map(|name| rung.server_cores.get(name).copied());
        row(
            rung,
            [rung.harness_cores].into_iter().chain(servers).map(cores),
        )
    });
    Block::table(&headings, rows)
}

fn signal_table(rungs: &[(&Rung, RungSummary)], header: &Header) -> Block {
    let is_seen = |name: &String| rungs.iter().any(|(_, it)| it.signals.contains_key(name));
    let signals = || (header.signals.iter()).filter(|it| it.chart.is_some() && is_seen(&it.name));
    let names = signals().map(|signal| signal.name.as_str());
    let rows = rungs.iter().map(|(_, rung)| {
        let rises = signals().map(|it| Some(quantity(*rung.signals.get(&it.name)?, it.unit)));
        row(rung, rises)
    });
    Block::table(&Vec::from_iter(["Count at"].into_iter().chain(names)), rows)
}

fn row(rung: &RungSummary, figures: impl Iterator<Item = Option<String>>) -> Vec<Cell> {
    let rate = Some(rate(rung.rate_per_second));
    [rate]
        .into_iter()
        .chain(figures)
        .map(Cell::number)
        .collect()
}

fn against_throughput(ladder: &Ladder, rungs: &[(&Rung, RungSummary)]) -> Plot {
    let curves =
        PERCENTILES
            .into_iter()
            .zip([BLUE, VERMILION, PURPLE])
            .map(|((key, name), colour)| {
                let point = |(_, rung): &(_, RungSummary)| {
                    Some((rung.throughput_per_second, *rung.latency_seconds.get(key)?))
                };
                Curve {
                    name: name.to_owned(),
                    colour,
                    points: rungs.iter().filter_map(point).collect(),
                    is_limit: false,
                }
            });
    let widest = rungs
        .iter()
        .map(|(_, rung)| rung.throughput_per_second)
        .fold(1.0, f64::max);
    let limit = Curve {
        name: format!("limit for {}", stat_name(&ladder.spec)),
        colour: INK,
        points: [0.0, widest]
            .map(|x| (x, ladder.spec.max_latency_seconds))
            .into(),
        is_limit: true,
    };
    Plot {
        title: "Latency against throughput",
        scale: Scale::Throughput,
        curves: curves.chain([limit]).collect(),
    }
}

/// Of the highest rates that held, and the lowest that did not.
fn percentiles(rungs: &[(&Rung, RungSummary)]) -> Plot {
    let after_held = rungs
        .iter()
        .rposition(|(_, rung)| rung.holding == Holding::Held);
    let shown = &rungs[..rungs.len().min(after_held.map_or(1, |last| last + 2))];
    let shown = &shown[shown.len().saturating_sub(COLOURS.len())..];
    let colours = &COLOURS[COLOURS.len() - shown.len()..];
    let curves = shown.iter().zip(colours).map(|((rung, summary), &colour)| {
        let nines = (0..).map(|tenths| f64::from(tenths) / 10.0);
        let points = nines
            .map_while(|nines| Some((nines, rung.latencies.supported(1.0 - 10f64.powf(-nines))?)));
        Curve {
            name: format!(
                "{}, {}",
                rate(summary.rate_per_second),
                summary.holding.words()
            ),
            colour,
            points: points.collect(),
            is_limit: false,
        }
    });
    Plot {
        title: "Latency by percentile",
        scale: Scale::Nines,
        curves: curves.collect(),
    }
}
