//! Turns scraped samples into the readings of one signal.

use std::collections::{BTreeMap, BTreeSet};

use faultgauge_record::{
    Combine, Corrections, Event, Header, Micros, NodeSpec, Sample, SignalSource, SignalSpec,
};

use super::average::Average;
use super::reading::{Reading, combined, values};
use crate::analysis::timeline::Span;

pub struct Series {
    source: String,
    picker: Picker,
    nodes: Vec<NodeSpec>,
    /// Once one server has given a value, every server of its role is expected to.
    roles_with_it: BTreeSet<String>,
}

struct Picker {
    name: String,
    labels: BTreeMap<String, String>,
    scale: f64,
    combine: Combine,
    absent_is_zero: bool,
    /// The source has series that are always there, so a reading with none is of something else.
    has_company: bool,
    corrections: Corrections,
    /// For each node's present process, the events behind an average.
    averages: BTreeMap<String, Average>,
    /// For each node, the last value of a counter that events are added to.
    counts: BTreeMap<String, f64>,
    /// For each node's present process, the count of the events that a gauge describes.
    events: BTreeMap<String, Events>,
}

#[derive(Clone, Copy)]
struct Events {
    count: f64,
    /// The reading that first gave this count. No event came later.
    since: Micros,
}

impl Series {
    /// `None` unless the signal comes from samples.
    pub fn new(spec: &SignalSpec, header: &Header) -> Option<Self> {
        let SignalSource::Series {
            source,
            name,
            labels,
            scale,
            combine,
            absent_is_zero,
            corrections,
        } = spec.source.clone()
        else {
            return None;
        };
        let has_company = header.signals.iter().any(|other| {
            matches!(&other.source,
                SignalSource::Series { source: own, absent_is_zero: false, .. } if *own == source)
        });
        Some(Self {
            source,
            picker: Picker {
                name,
                labels,
                scale,
                combine,
                absent_is_zero,
                has_company,
                corrections: *corrections,
                averages: BTreeMap::new(),
                counts: BTreeMap::new(),
                events: BTreeMap::new(),
            },
            nodes: header.nodes.clone(),
            roles_with_it: BTreeSet::new(),
        })
    }

    pub fn corrections(&self) -> &Corrections {
        &self.picker.corrections
    }

    pub fn push<'a>(&mut self, at: Micros, event: &'a Event) -> Option<(&'a str, Reading)> {
        let pick = |node: &str, samples: &[Sample]| self.picker.pick(at, node, samples);
        let (node, reading) = Reading::of(event, &self.source, pick)?;
        let own = self.nodes.iter().find(|own| own.name == node);
        let role = own.map_or(node, |own| &own.role);
        let is_expected = self.roles_with_it.contains(role);
        match reading {
            Reading::Started => {
                self.picker.averages.remove(node);
                self.picker.events.remove(node);
            }
            Reading::Value(_) if !is_expected => drop(self.roles_with_it.insert(role.to_owned())),
            Reading::Absent if !is_expected || self.corrections().on_some_servers => {
                return Some((node, Reading::Exempt));
            }
            _ => {}
        }
        Some((node, reading))
    }

    /// A log line tells of one of the events that this node's gauge is an average of.
    pub fn date_event(&mut self, at: Micros, node: &str) -> Option<Reading> {
        let average = self.picker.averages.get_mut(node)?;
        average.add_event(at);
        Some(Reading::Value(average.since(0, at)))
    }

    /// A gauge that looks back keeps only the events that came since the window began.
    pub fn within(&self, window: Option<Span>, at: Micros, node: &str, read: Reading) -> Reading {
        let is_average = self.corrections().average_over.is_some();
        let events = self.picker.events.get(node).zip(window);
        let has_none = events.is_some_and(|(events, window)| events.since <= window.from);
        match (read, self.picker.averages.get(node)) {
            (Reading::Value(_), _) if has_none => Reading::Value(0.0),
            (Reading::Value(_), Some(average)) if is_average => {
                Reading::Value(window.map_or(0.0, |window| average.since(window.from, at)))
            }
            _ => read,
        }
    }
}

impl Picker {
    fn value_of(&self, name: &str, samples: &[Sample]) -> Option<f64> {
        let scaled = values(samples, name, &self.labels).map(|value| value * self.scale);
        let is_zero = self.absent_is_zero && !(self.has_company && samples.is_empty());
        combined(self.combine, scaled.filter(|value| value.is_finite())).or(is_zero.then_some(0.0))
    }

    fn pick(&mut self, at: Micros, node: &str, samples: &[Sample]) -> Option<f64> {
        let value = self.value_of(&self.name, samples)?;
        if let Some(over) = self.corrections.average_over {
            self.average(node, over).hear(at, value);
        }
        self.count_events(at, node, samples);
        let Some(plus) = &self.corrections.plus else {
            return Some(value);
        };
        let (rate, over) = (self.value_of(&plus.series, samples)?, plus.over);
        // An attached server restarts unseen.
        if (self.counts.insert(node.to_owned(), value)).is_some_and(|last| value < last) {
            self.averages.remove(node);
        }
        let average = self.average(node, over);
        average.hear(at, rate);
        Some(value + average.total())
    }

    fn count_events(&mut self, at: Micros, node: &str, samples: &[Sample]) {
        let Some(series) = &self.corrections.counted_by else {
            return;
        };
        let before = self.events.remove(node);
        if let Some(count) = combined(Combine::Sum, values(samples, series, &BTreeMap::new())) {
            let since = before
                .filter(|it| it.count == count)
                .map_or(at, |it| it.since);
            self.events.insert(node.to_owned(), Events { count, since });
        }
    }

    fn average(&mut self, node: &str, over: Micros) -> &mut Average {
        (self.averages.entry(node.to_owned())).or_insert_with(|| Average::over(over))
    }
}
