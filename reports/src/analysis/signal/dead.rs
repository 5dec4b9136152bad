//! What dead servers held, while their cluster still takes them for alive.

use std::collections::BTreeMap;

use faultgauge_record::{Event, WhileDead};

use super::reading::{Reading, combined, values};

#[derive(Default)]
struct Server {
    held: Option<f64>,
    is_dead: bool,
    has_left: bool,
}

pub struct Dead {
    spec: WhileDead,
    servers: BTreeMap<String, Server>,
}

impl Dead {
    pub fn new(spec: WhileDead) -> Self {
        Self {
            spec,
            servers: BTreeMap::new(),
        }
    }

    /// Returns the least that the gauge can be, when the event has changed that.
    pub fn push(&mut self, event: &Event) -> Option<Option<f64>> {
        let before = self.least();
        match event {
            Event::Log {
                pattern,
                key: Some(key),
                ..
            } if [&self.spec.left, &self.spec.joined].contains(&pattern) => {
                let is_it = |name: &str| name == key || name.ends_with(&format!("-{key}"));
                for (_, server) in self.servers.iter_mut().filter(|(name, _)| is_it(name)) {
                    server.has_left = *pattern == self.spec.left;
                    // Only a new process can join, and it holds nothing of the old one's.
                    server.held.take_if(|_| server.is_dead && !server.has_left);
                }
            }
            _ => self.follow(event)?,
        }
        Some(self.least()).filter(|now| *now != before)
    }

    fn follow(&mut self, event: &Event) -> Option<()> {
        let (node, reading) = Reading::of(event, &self.spec.source, |_, samples| {
            values(samples, &self.spec.series, &BTreeMap::new()).reduce(|a, b| a + b)
        })?;
        let server = self.servers.entry(node.to_owned()).or_default();
        match reading {
            Reading::Value(held) if !server.is_dead => server.held = Some(held),
            Reading::Stopped => server.is_dead = true,
            Reading::Ready => *server = Server::default(),
            _ => {}
        }
        Some(())
    }

    fn least(&self) -> Option<f64> {
        let unnoticed = (self.servers.values()).filter(|own| own.is_dead && !own.has_left);
        combined(self.spec.combine, unnoticed.filter_map(|own| own.held))
    }
}
