//! Which log lines a signal counts, and whether the server's own meter agrees that there were any.

use std::collections::BTreeMap;

use faultgauge_record::{
    Event, Header, Micros, NodeSpec, Pairing, Phase, SECOND, SignalSource, SignalSpec,
};

use super::keyed::{Keyed, MOST_KEYS, digest};
use super::reading::{CLUSTER, Reading};
use super::series::Series;
use crate::analysis::timeline::Timeline;
use crate::words::count;

/// A witness is an average of the last minute that is refreshed every few seconds, so a line can
/// explain a rise that comes this much later.
const WITNESS_MEMORY: Micros = 70 * SECOND;
/// Lines are stamped on arrival, which can be after the reading that shows their effect.
const LOG_DELAY: Micros = 3 * SECOND;

/// What is remembered of the present process of a node.
#[derive(Default)]
struct Process {
    /// The digest of the value of the pending proposal for each key.
    proposals: Keyed,
    last_line: Option<Micros>,
    /// When the witness was last read, and its value.
    witness: (Micros, f64),
}

pub struct Lines {
    pattern: String,
    pairing: Option<Pairing>,
    /// Its name, and its readings.
    witness: Option<(String, Series)>,
    nodes: Vec<NodeSpec>,
    processes: BTreeMap<String, Process>,
    /// For each node, the first rise of the witness that no line explains.
    unexplained: BTreeMap<String, Micros>,
    /// Why some lines never reached the record.
    dropped: Option<String>,
    /// Why a proposal could not be remembered.
    forgotten: Option<String>,
}

impl Lines {
    /// `None` unless the signal comes from a log.
    pub fn new(spec: &SignalSpec, header: &Header) -> Option<Self> {
        let SignalSource::Log {
            pattern,
            pairing,
            witness,
        } = &spec.source
        else {
            return None;
        };
        let mut signals = header.signals.iter();
        Some(Self {
            pattern: pattern.clone(),
            pairing: pairing.clone(),
            witness: (signals.find(|s| Some(&s.name) == witness.as_ref()))
                .and_then(|own| Some((own.name.clone(), Series::new(own, header)?))),
            nodes: header.nodes.clone(),
            processes: BTreeMap::new(),
            unexplained: BTreeMap::new(),
            dropped: None,
            forgotten: None,
        })
    }

    /// Returns a reading when the event is a line that counts.
    pub fn push<'a>(&mut self, at: Micros, event: &'a Event) -> Option<(&'a str, Reading)> {
        match event {
            Event::NodeStarted { node, .. } => {
                self.processes.remove(node);
                self.witness.as_mut()?.1.push(at, event);
            }
            Event::LinesDropped { node, reason } => {
                self.dropped.get_or_insert(format!("{node} {reason}"));
            }
            Event::Log {
                node,
                pattern,
                key,
                value,
                ..
            } => {
                if self.counts(node, pattern, key, value) {
                    self.explain(at, node);
                    self.explain(at, CLUSTER);
                    // A line of one role, such as a controller, answers for the meters of the others.
                    for other in self.of_other_roles(node) {
                        self.explain(at, &other);
                    }
                    return Some((node, Reading::Line));
                }
            }
            _ => {
                if let (node, Reading::Value(value)) = self.witness.as_mut()?.1.push(at, event)? {
                    self.hear_witness(at, node, value);
                }
            }
        }
        None
    }

    fn of_other_roles(&self, node: &str) -> Vec<String> {
        let own = self.nodes.iter().find(|own| own.name == node);
        let others = (self.nodes.iter()).filter(|it| own.is_some_and(|own| own.role != it.role));
        others.map(|other| other.name.clone()).collect()
    }

    fn process(&mut self, node: &str) -> &mut Process {
        self.processes.entry(node.to_owned()).or_default()
    }

    fn counts(
        &mut self,
        node: &str,
        pattern: &str,
        key: &Option<String>,
        value: &Option<String>,
    ) -> bool {
        let Some(pairing) = &self.pairing else {
            return pattern == self.pattern;
        };
        let proposals = &mut self.processes.entry(node.to_owned()).or_default().proposals;
        if pattern == self.pattern {
            return (proposals.take(key) == Some(digest(value))) == pairing.answering;
        }
        if pattern == pairing.proposal {
            if !proposals.set(key, digest(value)) {
                let most = count(MOST_KEYS as u64);
                self.forgotten
                    .get_or_insert(format!("{node} left more than {most} proposals unanswered"));
            }
        } else if Some(pattern) == pairing.withdrawn_by.as_deref() {
            proposals.take(key);
        }
        false
    }

    fn explain(&mut self, at: Micros, node: &str) {
        self.process(node).last_line = Some(at);
        let is_recent = |rise: &Micros| at.saturating_sub(*rise) <= LOG_DELAY;
        if self.unexplained.get(node).is_some_and(is_recent) {
            self.unexplained.remove(node);
        }
    }

    fn hear_witness(&mut self, at: Micros, node: &str, value: f64) {
        let process = self.process(node);
        let (read_at, level) = std::mem::replace(&mut process.witness, (at, value));
        let explains = |line: Micros| read_at.saturating_sub(line) <= WITNESS_MEMORY;
        if value > level && !process.last_line.is_some_and(explains) {
            self.unexplained.entry(node.to_owned()).or_insert(at);
        }
    }

    /// Why the count may be too high as well: a line whose proposal is lost is told apart wrongly.
    pub fn confusion(&self) -> Option<String> {
        self.pairing.as_ref()?;
        self.forgotten.clone().or(self.dropped.clone())
    }

    /// Why the count cannot be trusted, once no line can still arrive to clear it.
    pub fn contradiction(&self, timeline: &Timeline) -> Option<String> {
        if let Some(why) = self.dropped.as_ref().or(self.forgotten.as_ref()) {
            return Some(why.clone());
        }
        let is_final = |rise: Micros| {
            timeline.phase() == Phase::Done || timeline.now.saturating_sub(rise) > LOG_DELAY
        };
        let (node, _) = self.unexplained.iter().find(|(_, at)| is_final(**at))?;
        Some(format!(
            "{} rose on {node} but no log line was counted, so the pattern `{}` has stopped matching",
            self.witness.as_ref()?.0,
            self.pattern
        ))
    }
}
