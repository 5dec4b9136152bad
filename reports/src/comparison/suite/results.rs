//! What a suite set out to run, and what it has run so far. It holds no verdict of its own.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::Past;
use crate::analysis::Summary;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Results {
    pub format: u32,
    pub suite: String,
    pub about: String,
    /// A digest of the cells and the options: equal for all shards of one run of a suite.
    pub definition: String,
    pub started_unix_micros: u64,
    /// See [`crate::comparison::history::Entry::sorts_as`].
    pub sorts_as: Option<DateTime<Utc>>,
    pub seed: u64,
    pub labels: BTreeMap<String, String>,
    /// The checksum of each server and client in use, by the name that the options give it.
    pub builds: BTreeMap<String, String>,
    pub shard_count: u32,
    /// The shards whose results are here, from 1.
    pub shards: BTreeSet<u32>,
    /// Those of every shard, so that a merge can say what is missing.
    pub cells: Vec<Cell>,
}

/// One case at one point of its matrix.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    pub name: String,
    pub shard: u32,
    /// From the folder of the index.
    pub folder: String,
    /// How many runs are planned, on each side if there are two.
    pub runs: usize,
    /// The words of the command that runs it, without a seed.
    pub command: Vec<String>,
    pub expected: Option<Expected>,
    pub baseline: Option<Baseline>,
    /// What the build lacks.
    pub skipped: Option<String>,
    pub attempts: Vec<Attempt>,
    /// Whether it needs no further attempt.
    pub finished: bool,
    pub past: Option<Past>,
}

/// A known bug.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Expected {
    pub checks: BTreeSet<String>,
    pub link: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    pub tolerance: Option<f64>,
    /// In a gate: the tolerances of single metrics.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gate: Option<BTreeMap<String, f64>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Purpose {
    Run,
    /// A repeat of a run that did not go as expected.
    Retry,
    Baseline,
    Candidate,
}

impl Purpose {
    pub fn name(self) -> &'static str {
        match self {
            Self::Run => "run",
            Self::Retry => "retry",
            Self::Baseline => "baseline",
            Self::Candidate => "candidate",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub purpose: Purpose,
    /// From the folder of its cell. Empty when the cell is one run folder.
    pub folder: String,
    pub seed: u64,
    /// With its set-up.
    pub elapsed_seconds: f64,
    /// `None` when it left no record.
    pub summary: Option<Summary>,
    /// How it hung or crashed, as a sentence.
    pub error: Option<String>,
    pub first_server_error: Option<String>,
}

impl Cell {
    /// The summaries of the attempts that are wanted.
    pub(super) fn summaries(&self, wanted: impl Fn(Purpose) -> bool) -> Vec<Summary> {
        let attempts = self.attempts.iter().filter(|a| wanted(a.purpose));
        attempts.filter_map(|a| a.summary.clone()).collect()
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum MergeError {
    #[error(
        "it is of another suite or scenario, or was run with other options, labels or number of shards"
    )]
    OtherDefinition,
    #[error("it ran another build of {0}")]
    OtherBuild(String),
    #[error("shard {0} is given twice")]
    Twice(u32),
}

/// Whether two results are parts of one whole.
pub(crate) fn check_shards(
    have_one_definition: bool,
    shards: [&BTreeSet<u32>; 2],
    builds: [&BTreeMap<String, String>; 2],
) -> Result<(), MergeError> {
    if !have_one_definition {
        return Err(MergeError::OtherDefinition);
    }
    if let Some(shard) = shards[0].intersection(shards[1]).next() {
        return Err(MergeError::Twice(*shard));
    }
    let mut shared = builds[0]
        .iter()
        .filter(|(name, sum)| builds[1].get(*name).is_some_and(|other| other != *sum));
    shared.next().map_or(Ok(()), |(name, _)| {
        Err(MergeError::OtherBuild(name.clone()))
    })
}

impl Results {
    /// Takes in the results of other shards of the same run.
    pub fn merge(&mut self, other: Self) -> Result<(), MergeError> {
        let is_alike =
            (&self.definition, self.shard_count) == (&other.definition, other.shard_count);
        check_shards(
            is_alike,
            [&self.shards, &other.shards],
            [&self.builds, &other.builds],
        )?;
        self.builds.extend(other.builds);
        for (ours, theirs) in self.cells.iter_mut().zip(other.cells) {
            if other.shards.contains(&theirs.shard) {
                *ours = theirs;
            }
        }
        self.shards.extend(other.shards);
        self.started_unix_micros = self.started_unix_micros.min(other.started_unix_micros);
        Ok(())
    }
}
