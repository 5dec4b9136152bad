//! What earlier nights add to a cell: its last green build, and the metrics that have moved.

use std::collections::BTreeSet;

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::{Cell, Results, Row};
use crate::analysis::Verdict;
use crate::comparison::history::{Entry, History};
use crate::comparison::trend::{Change, Settings, Table, trend};
use crate::words::{build_with_checksum, number};

/// One more night can move a change that was already found by this many rows.
const SAME_CHANGE_WITHIN: usize = 2;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Past {
    /// Those of the latest night that passed or failed. `None` unless it failed.
    pub last_failed_checks: Option<BTreeSet<String>>,
    pub last_green: Option<String>,
    /// The regressions that tonight's values are the first to establish.
    pub slower: Vec<String>,
}

impl Results {
    fn started(&self) -> DateTime<Utc> {
        DateTime::from_timestamp_micros(self.started_unix_micros as i64).unwrap_or_default()
    }

    /// Puts a suite that has just begun after every night of its cells in the history, whatever
    /// the clock says. Gives the time of the latest, if the clock is behind that.
    pub fn follow(&mut self, history: &History) -> Option<DateTime<Utc>> {
        let is_own = |entry: &&Entry| {
            let mut own = self
                .cells
                .iter()
                .filter(|cell| self.shards.contains(&cell.shard));
            entry.suite == self.suite && own.any(|cell| cell.name == entry.cell)
        };
        let latest = history.entries.iter().rfind(is_own).map(Entry::place);
        let latest = latest.filter(|latest| *latest >= self.started())?;
        self.sorts_as = latest.checked_add_signed(TimeDelta::microseconds(1));
        Some(latest)
    }

    /// A finished cell's entry for the history, and what the history says about it.
    pub fn recall(&self, cell: &Cell, history: &History) -> (Entry, Past) {
        let (verdict, runs) = (Row::new(cell).verdict, cell.summaries(|_| true));
        let mut current = Entry::new(self.started(), &self.suite, &cell.name, verdict, &runs);
        current.sorts_as = self.sorts_as;
        let is_earlier = |entry: &&Entry| {
            (&entry.suite, &entry.cell) == (&self.suite, &cell.name)
                && entry.place() < current.place()
        };
        let mut own = History {
            entries: history.entries.iter().filter(is_earlier).cloned().collect(),
        };
        let previous = own
            .entries
            .iter()
            .rfind(|entry| matches!(entry.verdict, Verdict::Pass | Verdict::Fail));
        let failed = previous.filter(|entry| entry.verdict == Verdict::Fail);
        let last_failed_checks = failed.map(|entry| entry.failed_checks.clone());
        let last_green = own.last_green(&self.suite, &cell.name).map(build_of);

        let known = regressions(&own);
        own.entries.push(current.clone());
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
            last_failed_checks,
            last_green,
            slower: regressions(&own)
                .iter()
                .filter(is_new)
                .map(describe)
                .collect(),
        };
        (current, past)
    }
}

fn regressions(history: &History) -> Vec<Change> {
    let mut changes = trend(
        &Table::from_history(history, &[]).expect("no signal is asked for"),
        Settings::default(),
    )
    .changes;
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
