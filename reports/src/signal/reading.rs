//! What an event means for one signal on one node.

use faultgauge_record::{Combine, Event, Sample, SignalSource};

/// The name that stands for the whole cluster where a source belongs to no node.
pub const CLUSTER: &str = "the cluster";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reading {
    Started,
    Ready,
    Stopped,
    Value(f64),
    /// The source was read, and has no such series.
    Absent,
    Failed,
    /// A log line was counted.
    Line,
}

impl Reading {
    pub fn of<'a>(signal: &SignalSource, event: &'a Event) -> Option<(&'a str, Self)> {
        let SignalSource::Series {
            source: wanted,
            name,
            labels,
            scale,
            combine,
            absent_is_zero,
        } = signal
        else {
            return None;
        };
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
                let values = samples
                    .iter()
                    .filter(|sample| sample.name == *name)
                    .filter(|sample| labels.iter().all(|(key, any)| has_label(sample, key, any)))
                    .map(|sample| sample.value * scale)
                    .filter(|value| value.is_finite());
                let value = combined(*combine, values).or(absent_is_zero.then_some(0.0));
                (named(node), value.map_or(Self::Absent, Self::Value))
            }
            _ => return None,
        })
    }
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
    /// It was asked, but has never answered.
    Unknown,
    No,
    Yes,
}

impl Part {
    pub fn learn(&mut self, reading: Reading) {
        *self = match (*self, reading) {
            (_, Reading::Value(_)) => Self::Yes,
            (Self::NeverAsked | Self::Unknown, Reading::Absent) => Self::No,
            (Self::NeverAsked, Reading::Failed) => Self::Unknown,
            (known, _) => known,
        };
    }

    /// Whether the signal lacks something while this node is not read.
    pub fn matters(self) -> bool {
        matches!(self, Self::Unknown | Self::Yes)
    }
}
