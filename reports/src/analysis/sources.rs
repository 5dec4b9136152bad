//! The state of each scraped source: its latest samples, its gaps, and what could not be read.

use std::collections::BTreeMap;
use std::sync::Arc;

use faultgauge_record::{Event, Micros, SignalSource, clipped};

use crate::analysis::timeline::Span;
use crate::analysis::{Analysis, SourceSnapshot};
use crate::words::LONGEST_LINE;

const MOST_GAPS: usize = 20;

#[derive(Default)]
pub struct Source {
    pub latest: SourceSnapshot,
    /// The first runs of failed readings, each from its first failure to its last.
    pub gaps: Vec<Span>,
    extends_last_gap: bool,
    is_failing: bool,
    pub last_error: String,
    pub unreadable_example: String,
}

#[derive(Default)]
pub struct Sources(BTreeMap<(Option<String>, String), Source>);

impl Sources {
    pub fn push(&mut self, at: Micros, event: &Event) {
        match event {
            Event::Scraped {
                node,
                source,
                samples,
            } => {
                let state = self.entry(node, source);
                state.latest.samples = samples.as_slice().into();
                (state.extends_last_gap, state.is_failing) = (false, false);
            }
            Event::ScrapeFailed {
                node,
                source,
                error,
            } => self.entry(node, source).fail(at, error),
            Event::UnreadableLines {
                node,
                source,
                count,
                example,
            } => {
                let state = self.entry(node, source);
                state.latest.unreadable_lines =
                    state.latest.unreadable_lines.saturating_add(*count);
                state.unreadable_example = clipped(example, LONGEST_LINE);
            }
            Event::NodeStopped { node, .. }
            | Event::NodeFailed {
                node, exited: true, ..
            } => {
                let states = self.0.values_mut();
                for state in states.filter(|state| state.latest.node.as_ref() == Some(node)) {
                    state.latest.samples = Arc::default();
                }
            }
            _ => {}
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Source> {
        self.0.values()
    }

    fn entry(&mut self, node: &Option<String>, source: &str) -> &mut Source {
        let entry = self.0.entry((node.clone(), source.to_owned()));
        entry.or_insert_with(|| Source {
            latest: SourceSnapshot {
                node: node.clone(),
                source: source.to_owned(),
                ..SourceSnapshot::default()
            },
            ..Source::default()
        })
    }
}

impl Analysis {
    /// The error of a source of this signal whose last reading failed.
    pub fn why_unread(&self, signal: &str) -> Option<&str> {
        let spec = self.header.signals.iter().find(|own| own.name == signal)?;
        let SignalSource::Series { source, .. } = &spec.source else {
            return None;
        };
        let mut all = self.sources.iter();
        let failing = all.find(|own| own.is_failing && own.latest.source == *source)?;
        Some(&failing.last_error)
    }
}

impl Source {
    fn fail(&mut self, at: Micros, error: &str) {
        self.latest.samples = Arc::default();
        self.latest.failed_scrapes += 1;
        self.is_failing = true;
        self.last_error = clipped(error, LONGEST_LINE);
        if let (true, Some(gap)) = (self.extends_last_gap, self.gaps.last_mut()) {
            gap.to = at;
        } else if self.gaps.len() < MOST_GAPS {
            self.gaps.push(Span { from: at, to: at });
            self.extends_last_gap = true;
        }
    }
}
