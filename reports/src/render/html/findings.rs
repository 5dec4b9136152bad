//! The sections that carry the verdict: checks, lost writes, recovery, causes and faults.

use faultgauge_record::{LoadSpec, Mark, SignalKind, Window};

use super::blocks::{Block, Cell, Section, Table};
use super::clock;
use crate::compare::ranks::median;
use crate::recovery::Assessment;
use crate::render::{recovery_time, worst_recoveries};
use crate::signal::{Causes, Effects, Scope, Signal};
use crate::words::{count, counted, length, quantity, time};
use crate::{Analysis, RecoveryState, Summary, Verdict};

const MOST_LOST_KEYS: usize = 200;
const MOST_STREAMS: usize = 64;
/// A longer table shows its worst rows, and folds the rest away.
const MOST_OPEN_ROWS: usize = 30;
const WORST_ROWS: usize = 10;
const MOST_FOLDED_ROWS: usize = 1000;
/// Of one fault.
const MOST_EVIDENCE: usize = 8;

/// `worst_first` holds the places of the rows. `lead` introduces a table that is too long to show.
fn digest(
    headings: &[&str],
    lead: String,
    worst_first: &[usize],
    row: impl Fn(usize) -> Vec<Cell>,
) -> Vec<Block> {
    let all = worst_first.len();
    let mut kept = worst_first[..all.min(MOST_FOLDED_ROWS)].to_vec();
    kept.sort_unstable();
    let whole = Table::new(headings, kept.into_iter().map(&row));
    if all <= MOST_OPEN_ROWS {
        return vec![Block::Table(whole)];
    }
    let title = match all > MOST_FOLDED_ROWS {
        true => format!(
            "{} of them, in order of time. summary.json has all",
            count(MOST_FOLDED_ROWS as u64)
        ),
        false => "All of them, in order of time".to_owned(),
    };
    vec![
        Block::Text(lead),
        Block::table(headings, worst_first[..WORST_ROWS].iter().copied().map(row)),
        Block::Folded(title, whole),
    ]
}

pub fn checks(summary: &Summary) -> Option<Section> {
    let rows = summary.checks.iter().map(|check| {
        vec![
            Cell::judged(check.verdict.name(), check.verdict),
            Cell::name(&check.name),
            Cell::text(&check.observed),
            Cell::text(&check.expected),
        ]
    });
    let more = summary
        .problems
        .len()
        .checked_sub(MOST_OPEN_ROWS)
        .filter(|more| *more > 0);
    let more = more.map(|more| format!("and {} more in summary.json", count(more as u64)));
    let problems = summary.problems.iter().take(MOST_OPEN_ROWS).chain(&more);
    let problems = problems.map(|text| vec![Cell::text(text)]);
    let blocks = vec![
        Block::table(&["Verdict", "Check", "Observed", "Expected"], rows),
        Block::table(
            &["Whatever the checks say, this run cannot pass, because"],
            problems,
        ),
    ];
    Section::new("Checks", blocks)
}

pub fn lost_writes(summary: &Summary) -> Option<Section> {
    let writes = summary.writes.as_ref().filter(|writes| writes.lost > 0)?;
    let text = format!(
        "A fresh client did not find {} of {}.",
        count(writes.lost),
        counted(writes.acknowledged, "acknowledged write")
    );
    let rows = writes.lost_keys.iter().map(|(load, keys)| {
        let keys: Vec<String> = keys
            .iter()
            .take(MOST_LOST_KEYS)
            .map(u64::to_string)
            .collect();
        vec![Cell::name(load), Cell::text(keys.join(", "))]
    });
    let keys = Block::table(&["Load", "First lost keys"], rows);
    Section::new("Lost writes", vec![Block::Text(text), keys])
}

fn state_cell(text: &str, state: RecoveryState) -> Cell {
    match state {
        RecoveryState::Never => Cell::judged(text, Verdict::Fail),
        RecoveryState::Unobserved => Cell::judged(text, Verdict::Inconclusive),
        RecoveryState::Recovered | RecoveryState::Unaffected => Cell::name(text),
    }
}

pub fn recovery(analysis: &Analysis, summary: &Summary) -> Option<Section> {
    let row = |place: usize| {
        let recovery = &summary.recoveries[place];
        let stream = recovery.stream.as_ref();
        let stream = stream.map(|stream| format!("slowest: {stream}"));
        vec![
            Cell::name(recovery.steps.join(" + ")),
            Cell::name(&recovery.load),
            state_cell(&recovery_time(recovery), recovery.state),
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
    if summary.recoveries.len() > MOST_OPEN_ROWS {
        blocks.push(recoveries_by_load(summary));
    }
    let lead = format!(
        "The worst {WORST_ROWS} of {} recoveries:",
        count(summary.recoveries.len() as u64)
    );
    blocks.extend(digest(&headings, lead, &worst_recoveries(summary), row));
    let timeline = &analysis.timeline;
    let mut details = Vec::new();
    for (load, recoveries) in analysis.header.loads.iter().zip(&analysis.recoveries) {
        let assessments = recoveries.assess(&Window::default(), timeline);
        for (assessment, episode) in assessments.into_iter().zip(&timeline.episodes) {
            if assessment.streams.len() > 1 && assessment.state() != RecoveryState::Unaffected {
                details.push((assessment, load, &timeline.steps[episode.steps[0]].name));
            }
        }
    }
    details.sort_by_key(|(a, ..)| std::cmp::Reverse((a.state(), a.at_least(a.span.from))));
    let is_long = summary.recoveries.len() > MOST_OPEN_ROWS;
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
            summary
                .recoveries
                .iter()
                .filter(move |it| it.load == load.name && it.state == state)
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
            Cell::name(stream.name(load)),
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

pub fn explanations(analysis: &Analysis) -> Vec<Option<Section>> {
    let signals = analysis.signals.iter();
    let explained = signals.filter_map(|signal| Some((signal, signal.causes.as_ref()?)));
    let sections = explained.map(|(signal, causes)| {
        let windows = causes.windows.iter();
        let blocks = windows.flat_map(|effects| explain(signal, causes, effects, analysis));
        let title = format!("{}: cause and cost", signal.spec.title);
        Section::new(&title, blocks.collect())
    });
    sections.collect()
}

fn explain(signal: &Signal, causes: &Causes, effects: &Effects, analysis: &Analysis) -> Vec<Block> {
    let (timeline, explanation) = (&analysis.timeline, &causes.explanation);
    let Ok(span) = timeline.elapsed(&effects.window) else {
        return Vec::new();
    };
    let mut text = format!(
        "From {} to {}",
        clock(span.from, analysis),
        clock(span.to, analysis)
    );
    if effects.window != Window::default() {
        text += &format!(" ({})", effects.window);
    }
    text += &match effects.total {
        0 => ", no line was counted.".to_owned(),
        total => format!(
            ", {} of {} came sooner after their {} than the {} of {} allows.",
            count(effects.too_soon),
            count(total),
            explanation.cause_title,
            explanation.limit_title,
            time(explanation.limit_seconds)
        ),
    };
    let costs = explanation
        .costs
        .iter()
        .filter_map(|name| analysis.signal(name));
    let costs = [signal].into_iter().chain(costs).map(|cost| {
        let estimate = cost.estimate(&Scope::window(&effects.window), cost.main_stat(), timeline);
        let (figure, remark) = match estimate {
            Ok(estimate) => (
                Some(quantity(estimate.value, cost.spec.unit)),
                estimate.caveat(),
            ),
            Err(why) => (None, Some(format!("not observed: {why}"))),
        };
        let title = match cost.spec.kind {
            SignalKind::Counter => cost.spec.title.clone(),
            SignalKind::Gauge => format!("{}, highest", cost.spec.title),
        };
        vec![
            Cell::name(title),
            Cell::number(figure),
            Cell::text(remark.unwrap_or_default()),
        ]
    });
    let lines = effects.first.iter().map(|effect| {
        vec![
            Cell::number(clock(effect.at, analysis)),
            Cell::name(&effect.node),
            Cell::text(effect.key.as_deref().unwrap_or_default()),
            Cell::number(effect.since_cause.map(length)),
            match effect.since_cause {
                Some(_) if effect.too_soon => Cell::judged("too soon", Verdict::Fail),
                Some(_) => Cell::name("past the limit"),
                None if causes.overflowed => Cell::name("not known"),
                None => Cell::name("no cause logged"),
            },
        ]
    });
    let since = format!("Since {}", explanation.cause_title);
    let against = format!("Against the {}", explanation.limit_title);
    let mut blocks = vec![
        Block::Text(text),
        Block::table(&["Signal", "In the window", ""], costs),
        Block::table(&["Time", "Server", "About", &since, &against], lines),
    ];
    if causes.overflowed {
        blocks.push(Block::note("The servers logged too many causes to remember them all, so more may have come too soon."));
    }
    if effects.total > effects.first.len() as u64 {
        blocks.push(Block::Note(format!(
            "Only the first {} are listed.",
            effects.first.len()
        )));
    }
    blocks
}

pub fn faults(analysis: &Analysis, summary: &Summary) -> Option<Section> {
    let steps = analysis.header.steps.iter().zip(&analysis.timeline.steps);
    let faults = steps
        .filter(|(_, step)| step.fault.is_some())
        .zip(&summary.faults);
    let faults = Vec::from_iter(faults);
    let row = |place: usize| {
        let ((spec, step), fault) = faults[place];
        let time = |mark| Cell::number(step.marks.get(&mark).map(|&at| clock(at, analysis)));
        let what = match step.nodes.as_slice() {
            [] => spec.about.clone(),
            nodes => format!("{} ({})", spec.about, nodes.join(", ")),
        };
        let more = step.evidence.len() > MOST_EVIDENCE;
        let more = more.then(|| "and more in summary.json".to_owned());
        let evidence = step
            .evidence
            .iter()
            .take(MOST_EVIDENCE)
            .chain(&more)
            .chain(&step.failure);
        let evidence = Vec::from_iter(evidence.cloned());
        vec![
            Cell::name(&step.name),
            match fault.confirmed {
                true => Cell::judged("yes", Verdict::Pass),
                false => Cell::judged("no", Verdict::Inconclusive),
            },
            time(Mark::Start),
            time(Mark::End),
            Cell::text(what).quoting(&evidence),
        ]
    };
    let headings = [
        "Fault",
        "Confirmed",
        "Start",
        "Healed",
        "What it did, and the evidence",
    ];
    let mut order = Vec::from_iter(0..faults.len());
    order.sort_by_key(|&place| summary.faults[place].confirmed);
    let unconfirmed = summary
        .faults
        .iter()
        .filter(|fault| !fault.confirmed)
        .count() as u64;
    let lead = format!(
        "Of {} faults, {} had no confirmation. Here are {WORST_ROWS}, with any of those first.",
        count(faults.len() as u64),
        count(unconfirmed)
    );
    Section::new("Faults", digest(&headings, lead, &order, row))
}
