//! The logs of servers and clients, grouped by template.

use std::collections::{BTreeSet, HashMap};

use faultgauge_record::{Level, LogEntry, Micros, clipped};
use serde::{Deserialize, Serialize};

use crate::analysis::samples::Samples;
use crate::analysis::timeline::{Span, Timeline};
use crate::words::LONGEST_LINE;

const MOST_LINES: usize = 20_000;
const MOST_NODES: usize = 200;
const MOST_SUMMARIES: usize = 500;

/// Warnings or errors of one template, none of which came during set-up.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LogSummary {
    pub template: String,
    pub level: Level,
    pub count: u64,
    pub nodes: Vec<String>,
    pub first_seconds: f64,
}

pub struct Template {
    pub level: Level,
    pub text: String,
    pub count: u64,
    pub nodes: BTreeSet<String>,
    pub first: Micros,
}

pub struct Line {
    pub at: Micros,
    pub node: String,
    pub text: String,
    pub cause: Option<String>,
}

/// The lines that a second reading of a long record is for.
pub struct Wanted {
    pub spans: Vec<Span>,
    /// How logs spell the one bucket that was asked about.
    pub key: Option<String>,
}

pub struct Logs {
    pub templates: Vec<Template>,
    pub places: HashMap<(Level, String), usize>,
    /// By template.
    pub lines: Samples<Line>,
    pub wanted: Option<Wanted>,
    /// How many templates there are below a warning, and how many others.
    counts: [usize; 2],
}

impl Default for Logs {
    fn default() -> Self {
        Self {
            templates: Vec::new(),
            places: HashMap::new(),
            lines: Samples::new(MOST_LINES),
            wanted: None,
            counts: [0; 2],
        }
    }
}

/// Whether the text has this key as a whole, and not as the start or the end of another.
pub fn mentions(text: &str, key: &str) -> bool {
    let joins = |one: Option<char>, other: Option<char>| {
        one.zip(other)
            .is_some_and(|(a, b)| a.is_alphanumeric() && b.is_alphanumeric())
    };
    text.match_indices(key).any(|(at, _)| {
        !joins(text[..at].chars().next_back(), key.chars().next())
            && !joins(
                key.chars().next_back(),
                text[at + key.len()..].chars().next(),
            )
    })
}

impl Logs {
    pub fn push(&mut self, entry: &LogEntry) {
        let place = self.place_of(entry);
        let template = &mut self.templates[place];
        template.count = template.count.saturating_add(entry.count);
        template.first = template.first.min(entry.at);
        let node = || clipped(&entry.node, LONGEST_LINE);
        if template.nodes.len() < MOST_NODES && !template.nodes.contains(&entry.node) {
            template.nodes.insert(node());
        }
        let is_wanted = |text: &&String| {
            self.wanted.as_ref().is_none_or(|wanted| {
                wanted.spans.iter().any(|span| span.contains(entry.at))
                    && (entry.level >= Level::Warn
                        || wanted.key.as_ref().is_none_or(|key| mentions(text, key)))
            })
        };
        if let Some(text) = entry.text.as_ref().filter(is_wanted) {
            self.lines.push(place, || Line {
                at: entry.at,
                node: node(),
                text: clipped(text, LONGEST_LINE),
                cause: entry.cause.as_ref().map(|it| clipped(it, LONGEST_LINE)),
            });
        }
    }

    fn place_of(&mut self, entry: &LogEntry) -> usize {
        let mut key = (entry.level, clipped(&entry.template, LONGEST_LINE));
        let count = &mut self.counts[usize::from(entry.level >= Level::Warn)];
        if *count >= LogEntry::MOST_TEMPLATES && !self.places.contains_key(&key) {
            key.1 = LogEntry::OTHERS.to_owned();
        }
        *self.places.entry(key).or_insert_with_key(|(level, text)| {
            *count += 1;
            self.templates.push(Template {
                level: *level,
                text: text.clone(),
                count: 0,
                nodes: BTreeSet::new(),
                first: entry.at,
            });
            self.templates.len() - 1
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Template, &[Line])> {
        let templates = self.templates.iter().enumerate();
        templates.map(|(place, template)| (template, self.lines.of(place)))
    }

    /// The warnings and errors that are new since set-up, first seen first.
    pub fn news(&self, timeline: &Timeline) -> Vec<(&Template, &[Line])> {
        let is_news = |(it, _): &(&Template, _)| it.level >= Level::Warn && it.is_new(timeline);
        let mut news = Vec::from_iter(self.iter().filter(is_news));
        news.sort_by_key(|(template, _)| template.first);
        news
    }

    pub fn summaries(&self, timeline: &Timeline) -> Vec<LogSummary> {
        let news = self.news(timeline).into_iter().take(MOST_SUMMARIES);
        let summaries = news.map(|(template, _)| LogSummary {
            template: template.text.clone(),
            level: template.level,
            count: template.count,
            nodes: template.nodes.iter().cloned().collect(),
            first_seconds: timeline.seconds_at(template.first),
        });
        summaries.collect()
    }
}

impl Template {
    /// Where set-up never ended, all of it is news.
    pub fn is_new(&self, timeline: &Timeline) -> bool {
        self.first >= timeline.start().unwrap_or(0) || self.text == LogEntry::OTHERS
    }
}
