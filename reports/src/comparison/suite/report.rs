//! The verdict of a suite, and the wording that its reports share.

use std::collections::BTreeMap;

use faultgauge_record::FORMAT;
use serde::Serialize;

use super::{Recurrence, Results, Row, Status};
use crate::analysis::Verdict;
use crate::words::counted;

/// Serialized, it is `results.json`.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Report {
    pub format: u32,
    pub suite: String,
    pub about: String,
    pub verdict: Verdict,
    pub reason: String,
    pub started_unix_micros: u64,
    pub labels: BTreeMap<String, String>,
    pub builds: BTreeMap<String, String>,
    pub shard_count: u32,
    pub shards: Vec<u32>,
    pub missing_shards: Vec<u32>,
    pub cells: Vec<Row>,
}

impl Report {
    /// Of the whole suite, which is in error if a shard is missing.
    pub fn whole(results: &Results) -> Self {
        let missing = (1..=results.shard_count).filter(|shard| !results.shards.contains(shard));
        let rows = results.cells.iter().map(Row::new).collect();
        Self::new(results, rows, missing.collect())
    }

    /// Of the shards that are here.
    pub fn partial(results: &Results) -> Self {
        let own = (results.cells.iter()).filter(|cell| results.shards.contains(&cell.shard));
        Self::new(results, own.map(Row::new).collect(), Vec::new())
    }

    fn new(results: &Results, cells: Vec<Row>, missing_shards: Vec<u32>) -> Self {
        let mut counts: BTreeMap<Status, usize> = BTreeMap::new();
        for row in &cells {
            *counts.entry(row.status).or_default() += 1;
        }
        let tally = counts
            .iter()
            .map(|(status, n)| format!("{n} {}", status.words()));
        let mut reason = match cells.len() {
            0 => "This shard has no cell.".to_owned(),
            all => format!(
                "Of {}: {}.",
                counted(all as u64, "cell"),
                Vec::from_iter(tally).join(", ")
            ),
        };
        let mut verdict = cells
            .iter()
            .map(|row| row.verdict)
            .max()
            .unwrap_or(Verdict::Pass);
        if counts.get(&Status::Skipped) == Some(&results.cells.len()) {
            verdict = Verdict::Inconclusive;
            reason = format!("Nothing was run. {reason}");
        }
        for shard in missing_shards.iter().rev() {
            verdict = Verdict::Error;
            reason = format!(
                "Shard {shard} of {} is missing. {reason}",
                results.shard_count
            );
        }
        Self {
            format: FORMAT,
            suite: results.suite.clone(),
            about: results.about.clone(),
            verdict,
            reason,
            started_unix_micros: results.started_unix_micros,
            labels: results.labels.clone(),
            builds: results.builds.clone(),
            shard_count: results.shard_count,
            shards: results.shards.iter().copied().collect(),
            missing_shards,
            cells,
        }
    }
}

impl Row {
    /// Its status, with its recurrence.
    pub fn result(&self) -> String {
        let recurrence = match self.recurrence {
            None => "",
            Some(Recurrence::Reproducible) => ", reproducible",
            Some(Recurrence::Flaky) => ", flaky",
            Some(Recurrence::Machine) => ", the machine's fault",
        };
        format!("{}{recurrence}", self.status.words())
    }
}
