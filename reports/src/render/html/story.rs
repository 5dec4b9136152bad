//! The sections that explain: what led up to each failure, outages, metadata writes and logs.

use std::slice;

use faultgauge_record::Level;

use super::blocks::{Block, Cell, Section, Table, address_of};
use super::digest::{MOST_OPEN_ROWS, WORST_ROWS, digest};
use crate::analysis::explain::{Attachment, Happening, Story, TroubleSummary};
use crate::analysis::{Analysis, Explanation, Summary, Verdict};
use crate::render::timeline::View;
use crate::words::{clock, count, counted, or_dash, sentence, some_of};

const MOST_BUCKETS: usize = 24;
const MOST_SHARES: usize = 1000;

fn moment(seconds: f64) -> Cell {
    Cell::number(clock(seconds)).linked(View::at(seconds).href())
}

fn level(level: Level) -> Cell {
    match level {
        Level::Error => Cell::judged(level.name(), Verdict::Fail),
        Level::Warn => Cell::judged(level.name(), Verdict::Inconclusive),
        _ => Cell::name(level.name()),
    }
}

pub fn stories(explanation: &Explanation) -> Option<Section> {
    let of_checks = explanation
        .stories
        .iter()
        .filter(|it| !it.checks.is_empty());
    let note = "This is what was seen, in order. Of the logs it shows new lines, and lines that \
                name the buckets at stake. It does not claim that one thing caused the next.";
    let notes = explanation.notes.iter().map(String::as_str).chain([note]);
    let blocks = of_checks.flat_map(story).chain(notes.map(Block::note));
    Section::new("Why it failed", blocks.collect())
}

fn story(story: &Story) -> Vec<Block> {
    let row = |event: &Happening| {
        vec![
            moment(event.seconds),
            Cell::name(&event.subject),
            event.level.map_or(Cell::name(event.label()), level),
            Cell::text(event.text.clone() + &event.times()).quoting(event.cause.as_slice()),
        ]
    };
    let (from, to) = (clock(story.from_seconds), clock(story.to_seconds));
    let link = (
        format!("Open {from} to {to} in the timeline"),
        View::of(story).href(),
    );
    let mut blocks = vec![
        Block::Heading(story.title.clone()),
        Block::Links(vec![link]),
    ];
    blocks.extend(story.facts.iter().cloned().map(Block::Text));
    blocks.push(Block::table(
        &["Time", "Of", "Kind", "What was seen"],
        story.events.iter().map(row),
    ));
    let file = |it: &Attachment| Some((it.path.clone(), address_of(&it.path)?));
    let why = |it: &Attachment| {
        it.about
            .split_once(", when ")
            .map(|(_, why)| why.to_owned())
    };
    for taken in story.files.chunk_by(|a, b| why(a) == why(b)) {
        let why = why(&taken[0])
            .map(|why| format!(", when {why}"))
            .unwrap_or_default();
        blocks.push(Block::Text(format!(
            "Threads and sockets at {}{why}:",
            clock(taken[0].seconds)
        )));
        blocks.push(Block::Links(taken.iter().filter_map(file).collect()));
    }
    blocks
}

pub fn troubles(explanation: &Explanation) -> Option<Section> {
    let all = Vec::from_iter(explanation.losses.iter().chain(&explanation.outages));
    let row = |place: usize| {
        let trouble: &TroubleSummary = all[place];
        let told =
            |it: &Happening| format!("{:>8}  {}: {}", clock(it.seconds), it.subject, it.text);
        let from = trouble.from_seconds.max(0.0);
        let view = View {
            bucket: trouble
                .buckets
                .first()
                .filter(|_| trouble.buckets.len() == 1)
                .cloned(),
            ..View::around(from, trouble.to_seconds)
        };
        vec![
            Cell::number(clock(from)).linked(view.href()),
            Cell::name(&trouble.load),
            Cell::name(or_dash(
                Some(some_of(&trouble.buckets, MOST_BUCKETS)).filter(|it| !it.is_empty()),
            )),
            Cell::text(sentence(&trouble.text))
                .quoting(&Vec::from_iter(trouble.events.iter().map(told))),
        ]
    };
    let mut order = Vec::from_iter(0..all.len());
    let length = |place: usize| all[place].to_seconds - all[place].from_seconds;
    order[explanation.losses.len()..].sort_by(|&a, &b| length(b).total_cmp(&length(a)));
    let lead = format!("The worst {WORST_ROWS} of {}:", count(all.len() as u64));
    let headings = [
        "From",
        "Load",
        "Buckets",
        "What happened, with the steps and the changes around it",
    ];
    Section::new("Outages and losses", digest(&headings, lead, &order, row))
}

pub fn metadata(summary: &Summary) -> Option<Section> {
    let paths = &summary.metadata_paths;
    let rows = paths.iter().map(|path| {
        vec![
            Cell::text(&path.pattern),
            Cell::number(count(path.writes)),
            Cell::number(count(path.batched)),
            Cell::number(count(path.unbatched)),
            Cell::name(some_of(&path.writers(), 4)),
        ]
    });
    let shares = paths
        .iter()
        .flat_map(|path| path.shares.iter().map(move |it| (path, it)));
    let shares = shares.take(MOST_SHARES).map(|(path, share)| {
        vec![
            Cell::text(&path.pattern),
            Cell::name(share.step.as_deref().unwrap_or("before any step")),
            Cell::name(share.writer.as_deref().unwrap_or("not known")),
            Cell::number(count(share.writes)),
            Cell::number(count(share.unbatched)),
        ]
    });
    let note = "A write is batched when it shares its transaction with another. Each is put down \
                to the last fault or operation that had started.";
    let shares = Table::new(&["Path", "Step", "Writer", "Writes", "Unbatched"], shares);
    let blocks = vec![
        Block::table(&["Path", "Writes", "Batched", "Unbatched", "Writers"], rows),
        Block::Folded("By step and by writer".to_owned(), shares),
        Block::note(note),
    ];
    Section::new("Who wrote the metadata", blocks)
}

pub fn logs(analysis: &Analysis) -> Option<Section> {
    let news = analysis.logs.news(&analysis.timeline);
    let (first, rest) = news.split_at(news.len().min(MOST_OPEN_ROWS));
    let rows = [first, rest].map(|part| {
        let rows = part.iter().map(|(template, lines)| {
            let example = lines.iter().min_by_key(|line| line.at);
            let example = example
                .iter()
                .flat_map(|it| slice::from_ref(&it.text).iter().chain(&it.cause));
            let example = example.filter(|text| **text != template.text).cloned();
            vec![
                moment(analysis.timeline.seconds_at(template.first)),
                level(template.level),
                Cell::number(count(template.count)),
                Cell::name(some_of(&Vec::from_iter(&template.nodes), 3)),
                Cell::text(&template.text).quoting(&Vec::from_iter(example)),
            ]
        });
        Table::new(
            &[
                "First",
                "Level",
                "Count",
                "Logged by",
                "Template, and its first line",
            ],
            rows,
        )
    });
    let [first, more] = rows;
    let blocks = vec![
        Block::note(
            "These warnings and errors are new since set-up. In a template, * stands for a number, an id or an address.",
        ),
        Block::Table(first),
        Block::Folded(counted(rest.len() as u64, "later one"), more),
    ];
    Section::new("Logs", blocks)
}
