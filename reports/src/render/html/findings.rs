//! The sections that carry the verdict: checks, lost writes, causes and faults.

use faultgauge_record::{Mark, SignalKind, Window};

use super::blocks::{Block, Cell, Section};
use super::clock;
use super::digest::{MOST_OPEN_ROWS, WORST_ROWS, digest};
use crate::analysis::signal::{Causes, Effects, Scope, Signal};
use crate::analysis::{Analysis, Explanation, Summary, Verdict};
use crate::render::timeline::View;
use crate::words::{count, counted, length, quantity};

const MOST_LOST_KEYS: usize = 200;
/// Of one fault.
const MOST_EVIDENCE: usize = 8;

pub fn checks(summary: &Summary, explanation: &Explanation) -> Option<Section> {
    let rows = summary.checks.iter().map(|check| {
        let story = explanation
            .stories
            .iter()
            .find(|it| it.checks.contains(&check.name));
        vec![
            Cell::judged(check.verdict.name(), check.verdict),
            match story {
                Some(story) => Cell::name(&check.name).linked(View::of(story).href()),
                None => Cell::name(&check.name),
            },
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
    let servers = writes.lost_by_server.iter();
    let servers =
        servers.map(|(server, lost)| vec![Cell::name(server), Cell::number(count(*lost))]);
    let servers = Block::table(&["Server", "Writes that it lacks"], servers);
    let mut buckets = Vec::from_iter(&writes.lost_by_bucket);
    buckets.sort_by_key(|(_, lost)| std::cmp::Reverse(**lost));
    let buckets = buckets.into_iter().take(MOST_OPEN_ROWS);
    let buckets =
        buckets.map(|(bucket, lost)| vec![Cell::text(bucket), Cell::number(count(*lost))]);
    let buckets = Block::table(&["Bucket", "Writes that it lost"], buckets);
    Section::new(
        "Lost writes",
        vec![Block::Text(text), buckets, servers, keys],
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
        _ => format!(", {}.", causes.finding(effects)),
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
