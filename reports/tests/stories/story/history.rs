//! The parts of a story that explain it.

use faultgauge_record::*;

use super::{Story, micros};

impl Story {
    /// The first member of the ISR leads, unless it is "-". Logs spell `orders/2` as `orders-2`.
    pub fn bucket(&mut self, time: f64, name: &str, isr: &[&str], epoch: u64) -> &mut Self {
        let members = isr.iter().filter(|it| **it != "-");
        let state = BucketState {
            at: micros(time),
            name: name.into(),
            key: Some(name.replace('/', "-")),
            leader: Some(isr[0].to_owned()).filter(|it| it != "-"),
            isr: members.map(|it| (*it).to_owned()).collect(),
            epoch: Some(epoch),
            dropped: false,
        };
        self.at(time, Event::Buckets(vec![state]))
    }

    /// Its template is its text without the digits.
    pub fn line(&mut self, time: f64, node: &str, level: Level, text: &str) -> &mut Self {
        self.line_with(time, node, level, text, None)
    }

    pub fn line_with(
        &mut self,
        time: f64,
        node: &str,
        level: Level,
        text: &str,
        cause: Option<&str>,
    ) -> &mut Self {
        let entry = LogEntry {
            at: micros(time),
            node: node.into(),
            level,
            template: text.replace(|c: char| c.is_ascii_digit(), ""),
            text: Some(text.into()),
            count: 1,
            cause: cause.map(Into::into),
        };
        self.at(time + 0.1, Event::Logged(entry))
    }

    pub fn written(&mut self, time: f64, session: &str, pattern: &str, writes: u64) -> &mut Self {
        let write = MetadataWrite {
            at: micros(time),
            pattern: pattern.into(),
            writes,
            batched: writes > 1,
            session: session.into(),
        };
        self.at(time, Event::MetadataWritten(vec![write]))
    }
}
