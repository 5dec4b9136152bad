//! The section on recovery: each load after each fault, and the streams of the worst.

use faultgauge_record::LoadSpec;

use super::blocks::{Block, Cell, Section, Table};
use super::digest::{MOST_OPEN_ROWS, WORST_ROWS, digest};
use crate::analysis::recovery::Assessment;
use crate::analysis::{Analysis, RecoveryState, Summary, Verdict};
use crate::comparison::compare::ranks::median;
use crate::render::timeline::View;
use crate::render::worst_recoveries;
use crate::words::{count, length, time};

const MOST_STREAMS: usize = 64;

fn state_cell(text: &str, state: RecoveryState) -> Cell {
    match state {
        RecoveryState::Never => Cell::judged(text, Verdict::Fail),
        RecoveryState::Unobserved => Cell::judged(text, Verdict::Inconclusive),
        RecoveryState::Recovered | RecoveryState::Unaffected => Cell::name(text),
    }
}

pub fn section(analysis: &Analysis, summary: &Summary) -> Option<Section> {
    let all = summary.each_recovery();
    let row = |place: usize| {
        let recovery = all[place];
        let stream = recovery.stream.as_ref();
        let stream = stream.map(|stream| format!("slowest: {stream}"));
        vec![
            Cell::name(recovery.title())
                .linked(View::around(recovery.start_seconds, recovery.end_seconds).href()),
            Cell::name(&recovery.load),
            state_cell(&recovery.time(), recovery.state),
            Cell::number(recovery.from_healing_seconds.map(time)),
            Cell::number(recovery.outage_seconds.map(time)),
            Cell::number(recovery.fresh_seconds.map(time)),
            Cell::text(&recovery.finding).quoting(stream.as_slice()),
        ]
    };
    let headings = [
        "Fault",
        "Load",
        "From injection",
        "From healing",
        "Outage",
        "Fresh client",
        "Finding",
    ];
    let note = "A stream is one operation on one bucket. It has recovered at the first of the \
                successes that last until the next fault or the end. The outage is the longest \
                gap between successes. Each row shows the worst stream, without idle time.";
    let mut blocks = vec![Block::note(note)];
    if all.len() > MOST_OPEN_ROWS {
        blocks.push(recoveries_by_load(summary));
    }
    let lead = format!(
        "The worst {WORST_ROWS} of {} recoveries:",
        count(all.len() as u64)
    );
    blocks.extend(digest(&headings, lead, &worst_recoveries(&all), row));
    let timeline = &analysis.timeline;
    let mut details = Vec::new();
    for (load, recoveries) in analysis.header.loads.iter().zip(&analysis.recoveries) {
        for judged in recoveries.by_episode(timeline) {
            let title = judged.summary(load, None, timeline).title();
            let assessment = judged.assessment;
            if assessment.streams.len() > 1 && assessment.state() != RecoveryState::Unaffected {
                details.push((assessment, load, title));
            }
        }
    }
    details.sort_by_key(|(a, ..)| std::cmp::Reverse((a.state(), a.at_least(a.span.from))));
    let is_long = all.len() > MOST_OPEN_ROWS;
    details.truncate(if is_long { WORST_ROWS } else { MOST_OPEN_ROWS });
    for (assessment, load, step) in &details {
        let all = assessment.streams.len();
        let which = match all > MOST_STREAMS {
            true => format!("the worst {MOST_STREAMS} of {all} streams"),
            false => format!("all {all} streams"),
        };
        let title = format!("{} after {step}: {which}", load.name);
        blocks.push(Block::Folded(title, streams(assessment, load)));
    }
    Section::new("Recovery", blocks)
}

fn recoveries_by_load(summary: &Summary) -> Block {
    use RecoveryState::{Never, Recovered, Unaffected, Unobserved};
    let rows = summary.loads.iter().map(|load| {
        let those = |state| {
            let all = summary.each_recovery().into_iter();
            all.filter(move |it| it.load == load.name && it.state == state)
        };
        let times = Vec::from_iter(those(Recovered).filter_map(|it| it.from_injection_seconds));
        let counts = [Unaffected, Recovered, Unobserved, Never]
            .map(|state| Some(count(those(state).count() as u64)));
        let times = [median(&times), times.iter().copied().reduce(f64::max)]
            .map(|seconds| seconds.map(time));
        let figures = counts.into_iter().chain(times).map(Cell::number);
        [Cell::text(&load.name)]
            .into_iter()
            .chain(figures)
            .collect()
    });
    let headings = [
        "Load",
        "Unaffected",
        "Recovered",
        "Unobserved",
        "Never",
        "Median of the recovered",
        "Longest",
    ];
    Block::table(&headings, rows)
}

fn streams(assessment: &Assessment, load: &LoadSpec) -> Table {
    let rows = assessment.streams.iter().take(MOST_STREAMS).map(|stream| {
        let took = length(
            assessment
                .activity
                .between(assessment.span.from, stream.not_before),
        );
        let took = stream.last_bad.map(|_| match stream.state {
            RecoveryState::Recovered => took,
            _ => format!("not within {took}"),
        });
        vec![
            Cell::name(stream.id.name(load)),
            state_cell(stream.state.name(), stream.state),
            Cell::number(took),
            Cell::number(stream.outage.map(length)),
            Cell::number(count(stream.operations)),
            Cell::number(count(stream.bad)),
        ]
    });
    Table::new(
        &[
            "Stream",
            "State",
            "From injection",
            "Outage",
            "Operations",
            "Bad",
        ],
        rows,
    )
}
