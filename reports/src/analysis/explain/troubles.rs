//! Outages and losses, each with its buckets and with what happened to them.

use std::collections::BTreeSet;

use faultgauge_record::{Event, LoadSpec, Loss, Micros, SECOND};
use serde::Serialize;

use super::happenings;
use super::scope::Scope;
use super::story::{Happening, most_telling};
use crate::analysis::Analysis;
use crate::analysis::buckets::natural;
use crate::analysis::timeline::Span;
use crate::words::{clock, counted, some_of};

/// The outages of buckets that begin this close together are one.
const TOGETHER: Micros = 2 * SECOND;
/// An operation that a step caught in flight was planned up to this long before it.
const IN_FLIGHT: Micros = SECOND;
const MOST_SUMMARIES: usize = 1000;
const HAPPENINGS_OF_EACH: usize = 6;

pub struct Trouble {
    pub load: usize,
    /// For a loss, the span is when the lost writes were sent.
    pub is_loss: bool,
    pub span: Span,
    /// Empty when the driver cannot tell.
    pub buckets: Vec<String>,
    pub operations: u64,
    pub is_over: bool,
}

#[derive(Serialize)]
pub struct TroubleSummary {
    pub load: String,
    pub buckets: Vec<String>,
    pub from_seconds: f64,
    pub to_seconds: f64,
    pub operations: u64,
    pub text: String,
    /// The steps, and the changes of its buckets, from just before it.
    pub events: Vec<Happening>,
}

pub fn all(analysis: &Analysis) -> Vec<Trouble> {
    let mut all: Vec<Trouble> = Vec::new();
    let steps = analysis.timeline.disturbances();
    for (load, (spec, own)) in analysis
        .header
        .loads
        .iter()
        .zip(&analysis.loads)
        .enumerate()
    {
        let mut outages = own.course.outages.iter().peekable();
        while let Some(first) = outages.next() {
            let mut group = vec![first];
            let until = first.span.from.saturating_add(TOGETHER);
            group.extend(std::iter::from_fn(|| {
                outages.next_if(|it| it.span.from <= until)
            }));
            let mut span = group.iter().fold(first.span, |all, it| all.joined(it.span));
            let in_flight = span.from..span.to.min(span.from.saturating_add(IN_FLIGHT));
            let starts = steps
                .iter()
                .map(|step| step.from)
                .filter(|it| in_flight.contains(it));
            span.from = starts.min().unwrap_or(span.from);
            all.push(Trouble {
                load,
                is_loss: false,
                span,
                buckets: names(spec, group.iter().map(|it| it.bucket)),
                operations: group.iter().map(|it| it.operations).sum(),
                is_over: group.iter().all(|it| it.is_over),
            });
        }
        let losses = analysis.journal.iter().flat_map(|event| match event {
            Event::ReadBack {
                load: own, losses, ..
            } if *own == load => &losses[..],
            _ => &[],
        });
        all.extend(loss(load, spec, &Vec::from_iter(losses)));
    }
    all.sort_by_key(|trouble| trouble.span.from);
    all
}

fn loss(load: usize, spec: &LoadSpec, losses: &[&Loss]) -> Option<Trouble> {
    let spans = losses.iter().map(|it| Span {
        from: it.first,
        to: it.last,
    });
    Some(Trouble {
        load,
        is_loss: true,
        span: spans.reduce(Span::joined)?,
        buckets: names(spec, losses.iter().map(|it| it.bucket)),
        operations: losses
            .iter()
            .map(|it| it.writes)
            .fold(0, u64::saturating_add),
        is_over: true,
    })
}

fn names(load: &LoadSpec, buckets: impl Iterator<Item = Option<u16>>) -> Vec<String> {
    let buckets = BTreeSet::from_iter(buckets.flatten()).into_iter();
    let mut names = Vec::from_iter(buckets.map(|it| load.bucket_name(it)));
    names.sort_by_cached_key(|name| natural(name));
    names
}

impl Trouble {
    /// When it first showed. A write is lost at some time after it was sent.
    pub fn onset(&self, analysis: &Analysis) -> Micros {
        let at = if self.is_loss {
            self.span.to
        } else {
            self.span.from
        };
        at.max(analysis.timeline.start().unwrap_or(0))
    }

    /// Its own buckets, or else all of its load's data.
    pub fn suspects(&self, analysis: &Analysis) -> Vec<String> {
        let load = &analysis.header.loads[self.load];
        match self.buckets.is_empty() {
            true => Vec::from_iter((0..load.buckets.len()).map(|it| load.bucket_name(it as u16))),
            false => self.buckets.clone(),
        }
    }

    pub fn describe(&self, analysis: &Analysis) -> String {
        let timeline = &analysis.timeline;
        let time = |at: Micros| match timeline.start().is_some_and(|start| at < start) {
            true => "set-up".to_owned(),
            false => clock(timeline.seconds_at(at)),
        };
        let states = self
            .buckets
            .iter()
            .filter_map(|it| analysis.buckets.get(it));
        let leaders =
            states.filter_map(|it| it.state_before(self.onset(analysis))?.leader.as_ref());
        let leaders = Vec::from_iter(BTreeSet::from_iter(leaders));
        let place = match (some_of(&self.buckets, 3), some_of(&leaders, 3)) {
            (buckets, _) if buckets.is_empty() => buckets,
            (buckets, leaders) if leaders.is_empty() => format!(" on {buckets}"),
            (buckets, leaders) => format!(" on {buckets} (led by {leaders})"),
        };
        let (from, to) = (time(self.span.from), time(self.span.to));
        if self.is_loss {
            let writes = counted(self.operations, "acknowledged write");
            return format!("read-back will not find {writes}{place}, sent from {from} to {to}");
        }
        let operations = counted(self.operations, "operation");
        match self.is_over {
            true => format!("outage{place} until {to}, with {operations} failed or stalled"),
            false => {
                format!("outage{place} that does not end, with {operations} failed or stalled")
            }
        }
    }
}

/// Of too many, the longest are kept.
pub fn summaries(mut troubles: Vec<&Trouble>, analysis: &Analysis) -> Vec<TroubleSummary> {
    troubles.sort_by_key(|it| std::cmp::Reverse(it.span.length()));
    troubles.truncate(MOST_SUMMARIES);
    troubles.sort_by_key(|it| it.span.from);
    let summaries = troubles.into_iter().map(|trouble| {
        let offers = happenings::of_the_cluster(analysis, &Scope::of_trouble(analysis, trouble));
        TroubleSummary {
            load: analysis.header.loads[trouble.load].name.clone(),
            buckets: trouble.buckets.clone(),
            from_seconds: analysis.timeline.seconds_at(trouble.span.from),
            to_seconds: analysis.timeline.seconds_at(trouble.span.to),
            operations: trouble.operations,
            text: trouble.describe(analysis),
            events: most_telling(offers, HAPPENINGS_OF_EACH),
        }
    });
    summaries.collect()
}
