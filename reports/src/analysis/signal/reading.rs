//! What an event means for one signal on one node.

use std::collections::BTreeMap;

use faultgauge_record::{Combine, Event, Sample};

/// The name that stands for the whole cluster where a source belongs to no node.
pub const CLUSTER: &str = "the cluster";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reading {
    Started,
    Ready,
    Stopped,
    Value(f64),
    /// The source was read, and lacks a series that it should have.
    Absent,
    /// The source was read, and this node need not have the series.
    Exempt,
    Failed,
    /// A log line was counted.
    Line,
}

impl Reading {
    /// What an event says of a source. `value_in` picks a value from the samples of a reading.
    pub fn of<'a>(
        event: &'a Event,
        wanted: &str,
        value_in: impl FnOnce(&str, &[Sample]) -> Option<f64>,
    ) -> Option<(&'a str, Self)> {
        let named = |node: &'a Option<String>| node.as_deref().unwrap_or(CLUSTER);
        Some(match event {
            Event::NodeStarted { node, .. } => (node, Self::Started),
            Event::NodeReady { node } => (node, Self::Ready),
            Event::NodeStopped { node, .. }
            | Event::NodeFailed {
                node, exited: true, ..
            } => (node, Self::Stopped),
            Event::ScrapeFailed { node, source, .. } if source == wanted => {
                (named(node), Self::Failed)
            }
            Event::Scraped {
                node,
                source,
                samples,
            } if source == wanted => {
                let value = value_in(named(node), samples);
                (named(node), value.map_or(Self::Absent, Self::Value))
            }
            _ => return None,
        })
    }
}

/// The values of the samples that have this name and these labels.
pub fn values<'a>(
    samples: &'a [Sample],
    name: &'a str,
    labels: &'a BTreeMap<String, String>,
) -> impl Iterator<Item = f64> + 'a {
    let named = samples.iter().filter(move |sample| sample.name == name);
    named
        .filter(|sample| labels.iter().all(|(key, any)| has_label(sample, key, any)))
        .map(|sample| sample.value)
}

fn has_label(sample: &Sample, key: &str, alternatives: &str) -> bool {
    let value = sample.labels.get(key);
    value.is_some_and(|value| alternatives.split('|').any(|one| one == value))
}

pub fn combined(combine: Combine, values: impl Iterator<Item = f64>) -> Option<f64> {
    values.reduce(match combine {
        Combine::Sum => |a, b| a + b,
        Combine::Max => f64::max,
    })
}

/// Whether a node has a part in a signal. Nothing says so in advance: its readings show it.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Part {
    #[default]
    NeverAsked,
    /// It was asked, but has never given a value.
    Unknown,
    No,
    Yes,
}

impl Part {
    pub fn learn(&mut self, reading: Reading) {
        *self = match (*self, reading) {
            (_, Reading::Value(_)) => Self::Yes,
            (Self::NeverAsked | Self::Unknown, Reading::Exempt) => Self::No,
            (Self::NeverAsked | Self::No, Reading::Absent) => Self::Unknown,
            (Self::NeverAsked, Reading::Failed) => Self::Unknown,
            (known, _) => known,
        };
    }

    /// Whether the signal lacks something while this node is not read.
    pub fn matters(self) -> bool {
        matches!(self, Self::Unknown | Self::Yes)
    }
}
