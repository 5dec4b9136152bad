//! Which paths took the metadata writes, from whom, and after which step.

use std::collections::{BTreeMap, HashMap};

use faultgauge_record::{Event, MetadataWrite, Phase, SESSION_PATTERN, clipped};
use serde::{Deserialize, Serialize};

use crate::analysis::timeline::Timeline;
use crate::words::LONGEST_LINE;

/// Each is two series in Prometheus.
const MOST_PATTERNS: usize = 100;
const OTHER_PATHS: &str = "(other paths)";
const MOST_SESSIONS: usize = 10_000;

/// The writes to paths of one pattern, from the end of set-up to the end of the load.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct MetadataPath {
    pub pattern: String,
    pub writes: u64,
    /// Those that shared their transaction with another write.
    pub batched: u64,
    pub unbatched: u64,
    pub shares: Vec<MetadataShare>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MetadataShare {
    /// The last fault or operation that had started, if any had.
    pub step: Option<String>,
    /// `None` when no server has logged the session as its own.
    pub writer: Option<String>,
    pub writes: u64,
    pub unbatched: u64,
}

#[derive(Default)]
pub struct Metadata {
    /// The servers, by their sessions.
    writers: HashMap<String, String>,
    paths: BTreeMap<String, Vec<MetadataShare>>,
}

impl Metadata {
    pub fn push(&mut self, event: &Event, timeline: &Timeline) {
        match event {
            Event::Log {
                node,
                pattern,
                key: Some(session),
                ..
            } if pattern == SESSION_PATTERN && self.writers.len() < MOST_SESSIONS => {
                self.writers
                    .insert(clipped(session, LONGEST_LINE), node.clone());
            }
            // As for a counter, it is the reading that has to fall in the run, so the two agree.
            Event::MetadataWritten(writes) if timeline.phase() == Phase::Running => {
                writes.iter().for_each(|write| self.add(write, timeline));
            }
            _ => {}
        }
    }

    fn add(&mut self, write: &MetadataWrite, timeline: &Timeline) {
        let has_room = self.paths.len() < MOST_PATTERNS || self.paths.contains_key(&write.pattern);
        let pattern = if has_room {
            &write.pattern
        } else {
            OTHER_PATHS
        };
        let shares = self.paths.entry(pattern.to_owned()).or_default();
        let step = timeline.last_disturbance(write.at).map(|step| &step.name);
        let writer = self.writers.get(&write.session);
        let is_own = |it: &MetadataShare| (it.step.as_ref(), it.writer.as_ref()) == (step, writer);
        let place = shares.iter().rposition(is_own).unwrap_or_else(|| {
            shares.push(MetadataShare {
                step: step.cloned(),
                writer: writer.cloned(),
                writes: 0,
                unbatched: 0,
            });
            shares.len() - 1
        });
        let share = &mut shares[place];
        share.writes = share.writes.saturating_add(write.writes);
        if !write.batched {
            share.unbatched = share.unbatched.saturating_add(write.writes);
        }
    }

    /// The busiest comes first.
    pub fn paths(&self) -> Vec<MetadataPath> {
        let mut paths = Vec::from_iter(self.paths.iter().map(|(pattern, shares)| {
            let sum =
                |of: fn(&MetadataShare) -> u64| shares.iter().map(of).fold(0, u64::saturating_add);
            let (writes, unbatched) = (sum(|it| it.writes), sum(|it| it.unbatched));
            MetadataPath {
                pattern: pattern.clone(),
                writes,
                batched: writes - unbatched,
                unbatched,
                shares: shares.clone(),
            }
        }));
        paths.sort_by_key(|path| std::cmp::Reverse(path.writes));
        paths
    }
}

impl MetadataPath {
    /// Those that are known, each once.
    pub(crate) fn writers(&self) -> Vec<&str> {
        let writers = self.shares.iter().filter_map(|it| it.writer.as_deref());
        Vec::from_iter(std::collections::BTreeSet::from_iter(writers))
    }
}
