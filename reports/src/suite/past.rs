//! What earlier nights add to a cell: its last green build, and the metrics that have moved.

use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::{Cell, Results, Row};
use crate::Verdict;
use crate::history::{Entry, History};
use crate::render::build_with_checksum;
use crate::trend::{Change, Settings, Table, trend};
use crate::words::number;

/// One more night can move a change that was already found by this many rows.
const SAME_CHANGE_WITHIN: usize = 2;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Past {
    /// The verdict of the latest night that passed or failed.
    pub previous: Option<Verdict>,
    pub last_green: Option<String>,
    /// The regressions that tonight's values are the first to establish.
    pub slower: Vec<String>,
}

impl Results {
    /// A finished cell's entry for the history, and what the history says about it.
    pub fn recall(&self, cell: &Cell, history: &History) -> (Entry, Past) {
        let time = UNIX_EPOCH + Duration::from_micros(self.started_unix_micros);
        let (verdict, runs) = (Row::new(cell).verdict, cell.summaries(|_| true));
        let tonight = Entry::new(time, &self.suite, &cell.name, verdict, &runs);
        let is_earlier = |entry: &&Entry| {
            (&entry.suite, &entry.case) == (&self.suite, &cell.name) && entry.time < tonight.time
        };
        let mut own = History {
            entries: history.entries.iter().filter(is_earlier).cloned().collect(),
        };
        let mut verdicts = own.entries.iter().map(|entry| entry.verdict);
        let previous = verdicts.rfind(|verdict| matches!(verdict, Verdict::Pass | Verdict::Fail));
        let last_green = own.last_green(&self.suite, &cell.name).map(build_of);

        let known = regressions(&own);
        own.entries.push(tonight.clone());
        let is_new = |change: &&Change| {
            !known.iter().any(|old| {
                old.metric == change.metric
                    && old.index.abs_diff(change.index) <= SAME_CHANGE_WITHIN
            })
        };
        let describe = |change: &Change| {
            let by = change
                .change
                .map(|share| format!(" by {}%", number(share.abs() * 100.0)));
            format!(
                "{} got worse{} between {} and {}.",
                change.metric,
                by.unwrap_or_default(),
                build_of(&own.entries[change.index - 1]),
                build_of(&own.entries[change.index]),
            )
        };
        let past = Past {
            previous,
            last_green,
            slower: regressions(&own)
                .iter()
                .filter(is_new)
                .map(describe)
                .collect(),
        };
        (tonight, past)
    }
}

fn regressions(history: &History) -> Vec<Change> {
    let mut changes = trend(&Table::from_history(history), Settings::default()).changes;
    changes.retain(|change| change.regression == Some(true));
    changes
}

fn build_of(entry: &Entry) -> String {
    let labels = entry
        .labels
        .iter()
        .map(|(key, value)| format!("{key}={value}"));
    let builds = entry
        .system
        .iter()
        .chain(&entry.clients)
        .map(build_with_checksum);
    let names = Vec::from_iter(labels.chain(builds));
    format!("{} ({})", entry.time.date_naive(), names.join("; "))
}
