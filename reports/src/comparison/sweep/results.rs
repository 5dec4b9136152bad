//! What a sweep set out to run, and what it has run so far. It holds no verdict of its own.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::measures::{Measure, measure};
use crate::analysis::{Summary, Verdict};
use crate::comparison::metric::{Value, is_sound};
use crate::comparison::suite::{MergeError, check_shards};
use crate::words::machine_name;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Results {
    pub format: u32,
    pub scenario: String,
    pub about: String,
    /// A digest of the scenario and the options: equal for all shards of one sweep.
    pub definition: String,
    pub seed: u64,
    pub labels: BTreeMap<String, String>,
    /// The checksum of each server and client in use, by its name.
    pub builds: BTreeMap<String, String>,
    pub machines: BTreeSet<String>,
    pub shard_count: u32,
    /// The shards whose results are here, from 1.
    pub shards: BTreeSet<u32>,
    pub keys: Vec<Varied>,
    pub measures: BTreeMap<String, Measure>,
    /// Those of these shards, in the order in which they are run.
    pub points: Vec<Point>,
    /// Whether no run is left.
    pub is_done: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Varied {
    pub key: String,
    pub is_range: bool,
    /// If its values are numbers: the amount that growth is stated by, and the name of that.
    pub step: Option<(f64, String)>,
}

/// One value of one key.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Setting {
    pub text: String,
    /// Its size in base units, or else its place in the list.
    pub place: f64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Point {
    /// One for each key.
    pub values: Vec<Setting>,
    /// The number of each run that is planned, from 0. It is added to the seed.
    pub rounds: Vec<u32>,
    pub runs: Vec<Run>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Run {
    /// From the folder of the index.
    pub folder: String,
    pub elapsed_seconds: f64,
    pub verdict: Verdict,
    pub reason: String,
    pub failed_checks: BTreeSet<String>,
    /// Empty unless the run was sound.
    pub measures: BTreeMap<String, Value>,
}

impl Results {
    /// Takes a run of the point at this place, or why it broke off.
    pub fn record(
        &mut self,
        point: usize,
        folder: String,
        elapsed_seconds: f64,
        outcome: Result<&Summary, String>,
    ) {
        let mut run = Run {
            folder,
            elapsed_seconds,
            verdict: Verdict::Error,
            reason: outcome
                .clone()
                .map_or_else(|why| why, |it| it.reason.clone()),
            failed_checks: BTreeSet::new(),
            measures: BTreeMap::new(),
        };
        if let Ok(summary) = outcome {
            (run.verdict, run.failed_checks) =
                (summary.verdict, summary.checks_with(Verdict::Fail));
            self.machines.insert(machine_name(&summary.machine));
            for (name, (measure, value)) in
                measure(summary).into_iter().filter(|_| is_sound(summary))
            {
                run.measures.insert(name.clone(), value);
                self.describe(name, measure);
            }
        }
        self.points[point].runs.push(run);
    }

    fn describe(&mut self, name: String, measure: Measure) {
        let writers = measure.writers.clone();
        self.measures
            .entry(name)
            .or_insert(measure)
            .writers
            .extend(writers);
    }

    /// Takes in the results of other shards of the same sweep.
    pub fn merge(&mut self, other: Self) -> Result<(), MergeError> {
        let is_alike =
            (&self.definition, self.shard_count) == (&other.definition, other.shard_count);
        check_shards(
            is_alike,
            [&self.shards, &other.shards],
            [&self.builds, &other.builds],
        )?;
        self.shards.extend(other.shards);
        self.builds.extend(other.builds);
        self.machines.extend(other.machines);
        self.is_done &= other.is_done;
        for (name, measure) in other.measures {
            self.describe(name, measure);
        }
        for theirs in other.points {
            match self
                .points
                .iter_mut()
                .find(|ours| ours.values == theirs.values)
            {
                None => self.points.push(theirs),
                Some(ours) => {
                    ours.rounds.extend(theirs.rounds);
                    ours.runs.extend(theirs.runs);
                }
            }
        }
        Ok(())
    }

    /// The points that differ only in the key at this place, each line from its lowest value up.
    pub fn lines(&self, key: usize) -> Vec<Vec<&Point>> {
        let mut points = Vec::from_iter(&self.points);
        points.sort_by(|a, b| a.cmp_without(b, key).then(a.cmp_without(b, usize::MAX)));
        let lines = points.chunk_by(|a, b| a.cmp_without(b, key).is_eq());
        lines.map(<[_]>::to_vec).collect()
    }
}

impl Point {
    /// By their values, other than that of the key at this place.
    pub(super) fn cmp_without(&self, other: &Self, key: usize) -> Ordering {
        let pairs = self.values.iter().zip(&other.values).enumerate();
        let orders = pairs
            .filter(|(place, _)| *place != key)
            .map(|(_, (a, b))| a.place.total_cmp(&b.place));
        orders.fold(Ordering::Equal, Ordering::then)
    }

    /// The verdicts of the runs that passed or failed.
    pub fn answers(&self) -> impl Iterator<Item = Verdict> {
        let verdicts = self.runs.iter().map(|run| run.verdict);
        verdicts.filter(|it| matches!(it, Verdict::Pass | Verdict::Fail))
    }

    /// Which side of an edge it is on. One failed run is enough.
    pub fn side(&self) -> Option<Verdict> {
        self.answers().max()
    }

    /// A run without an answer does not count once it has been replaced.
    pub fn verdict(&self) -> Verdict {
        let all = self.runs.iter().map(|run| run.verdict);
        let answered = self
            .side()
            .filter(|_| self.answers().count() >= self.rounds.len());
        answered.unwrap_or_else(|| all.fold(Verdict::Inconclusive, Verdict::max))
    }
}
