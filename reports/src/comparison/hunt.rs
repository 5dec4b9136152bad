//! What a hunt has found and reached. Serialized, it is `hunt.json`.

use std::collections::{BTreeMap, BTreeSet};

use faultgauge_record::FORMAT;
use serde::{Deserialize, Serialize};

use crate::analysis::Verdict;
use crate::words::{counted, sentence};

const MOST_STATEMENTS: usize = 2000;
const MOST_DOUBTS: usize = 50;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Hunt {
    pub format: u32,
    pub scenario: String,
    pub seed: u64,
    pub labels: BTreeMap<String, String>,
    /// Its name and its checksum.
    pub build: (String, String),
    pub shard_count: u32,
    pub shards: BTreeSet<u32>,
    /// Those that are still at work, or that were stopped before their time was up.
    #[serde(default)]
    pub unfinished_shards: BTreeSet<u32>,
    pub verdict: Verdict,
    pub reason: String,
    /// Of all runs, those that confirm and shrink too.
    pub episodes: u64,
    /// Added up over shards.
    pub seconds: f64,
    pub findings: Vec<Finding>,
    /// Seen, but not yet again on a fresh cluster.
    pub unconfirmed: Vec<Finding>,
    pub reach: Reach,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finding {
    pub signature: String,
    /// All that failed in the run that shows it.
    pub checks: Vec<String>,
    /// When it was confirmed, or until then, when it was first seen.
    pub found_after_seconds: f64,
    /// Like the other paths, it starts in the hunt's folder.
    pub scenario: String,
    pub confirmed: Rate,
    pub known: Option<String>,
    pub observed: String,
    /// In so many drawn plans.
    pub sightings: u64,
    /// How many its scenario has.
    pub faults: usize,
    /// The folder of a run that shows it.
    pub run: String,
    /// The draft of a bug report.
    pub report: Option<String>,
}

/// Of the runs of one scenario, each on a fresh cluster.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Rate {
    pub failed: u32,
    pub runs: u32,
}

/// What the drawn plans have done.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Reach {
    pub clusters: u64,
    pub episodes: u64,
    pub seconds: f64,
    /// The episodes with more than one fault.
    pub chains: u64,
    /// Why clusters gave no verdict, and how many each time.
    pub doubts: BTreeMap<String, u64>,
    /// By entry of the pool.
    pub entries: BTreeMap<String, Tally>,
    /// The clusters that had each value of an `any`.
    pub choices: BTreeMap<String, u64>,
    /// The log statements that were seen, and how often a fault was aimed at each.
    pub statements: BTreeMap<String, u64>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Tally {
    pub tried: u64,
    /// Those that left evidence.
    pub struck: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum MergeError {
    #[error("its scenario, its build or its number of shards is another")]
    OtherHunt,
    #[error("shard {0} is there twice")]
    Twice(u32),
}

impl Reach {
    pub fn add_statement(&mut self, template: &str, aimed: u64) {
        add_within(&mut self.statements, MOST_STATEMENTS, template, aimed);
    }

    pub fn add_doubt(&mut self, why: &str, times: u64) {
        let has_room = self.doubts.len() < MOST_DOUBTS || self.doubts.contains_key(why);
        let why = if has_room { why } else { "Other reasons." };
        *self.doubts.entry(why.to_owned()).or_default() += times;
    }

    fn merge(&mut self, other: Self) {
        self.clusters += other.clusters;
        self.episodes += other.episodes;
        self.seconds += other.seconds;
        self.chains += other.chains;
        (other.doubts.iter()).for_each(|(why, times)| self.add_doubt(why, *times));
        (other.statements.iter())
            .for_each(|(template, aimed)| self.add_statement(template, *aimed));
        for (choice, times) in other.choices {
            *self.choices.entry(choice).or_default() += times;
        }
        for (name, tally) in other.entries {
            let own = self.entries.entry(name).or_default();
            (own.tried, own.struck) = (own.tried + tally.tried, own.struck + tally.struck);
        }
    }
}

fn add_within(counts: &mut BTreeMap<String, u64>, most: usize, name: &str, more: u64) {
    if counts.len() < most || counts.contains_key(name) {
        *counts.entry(name.to_owned()).or_default() += more;
    }
}

impl Finding {
    /// One known bug may show in several ways.
    pub fn identity(&self) -> &str {
        self.known.as_deref().unwrap_or(&self.signature)
    }

    pub fn paths(&mut self) -> impl Iterator<Item = &mut String> {
        [&mut self.scenario, &mut self.run]
            .into_iter()
            .chain(&mut self.report)
    }
}

impl Hunt {
    pub fn new(
        scenario: String,
        seed: u64,
        build: (String, String),
        (shard, shard_count): (u32, u32),
    ) -> Self {
        Self {
            format: FORMAT,
            scenario,
            seed,
            labels: BTreeMap::new(),
            build,
            shard_count,
            shards: [shard].into(),
            unfinished_shards: BTreeSet::new(),
            verdict: Verdict::Inconclusive,
            reason: String::new(),
            episodes: 0,
            seconds: 0.0,
            findings: Vec::new(),
            unconfirmed: Vec::new(),
            reach: Reach::default(),
        }
    }

    /// Sorts these into the confirmed and the others, the new before the known, and gives the verdict.
    pub fn conclude(&mut self, mut all: Vec<Finding>) {
        all.sort_by(|a, b| {
            let by_time = a.found_after_seconds.total_cmp(&b.found_after_seconds);
            a.known.is_some().cmp(&b.known.is_some()).then(by_time)
        });
        (self.findings, self.unconfirmed) = all.into_iter().partition(|it| it.confirmed.failed > 0);
        let new = |all: &[Finding]| all.iter().filter(|it| it.known.is_none()).count() as u64;
        let (new, unconfirmed) = (new(&self.findings), new(&self.unconfirmed));
        let (reach, episodes) = (&self.reach, counted(self.episodes, "episode"));
        let doubts: u64 = reach.doubts.values().sum();
        let known = match self.findings.len() as u64 - new {
            0 => String::new(),
            known => format!(", beside {}", counted(known, "known bug")),
        };
        let (verdict, reason) = match () {
            () if new > 0 => (
                Verdict::Fail,
                format!("{} in {episodes}{known}", counted(new, "new finding")),
            ),
            () if unconfirmed > 0 => (
                Verdict::Inconclusive,
                format!(
                    "{} seen in {episodes}, but not confirmed on a fresh cluster",
                    counted(unconfirmed, "new failure")
                ),
            ),
            () if reach.episodes == 0 => (
                Verdict::Inconclusive,
                "no episode has been played to its end".to_owned(),
            ),
            () if 2 * doubts > reach.clusters => (
                Verdict::Inconclusive,
                format!(
                    "{doubts} of {} gave no verdict",
                    counted(reach.clusters, "cluster")
                ),
            ),
            () => (Verdict::Pass, format!("nothing new in {episodes}{known}")),
        };
        (self.verdict, self.reason) = (verdict, sentence(&reason));
    }

    /// Joins shards. What several have found is kept from the one with the fewest faults.
    pub fn merge(&mut self, mut other: Self) -> Result<(), MergeError> {
        if (&self.scenario, &self.build, self.shard_count)
            != (&other.scenario, &other.build, other.shard_count)
        {
            return Err(MergeError::OtherHunt);
        }
        if let Some(twice) = self.shards.intersection(&other.shards).next() {
            return Err(MergeError::Twice(*twice));
        }
        self.shards.append(&mut other.shards);
        self.unfinished_shards.append(&mut other.unfinished_shards);
        self.episodes += other.episodes;
        self.seconds += other.seconds;
        self.reach.merge(other.reach);
        let mut each = [
            &self.findings[..],
            &self.unconfirmed,
            &other.findings,
            &other.unconfirmed,
        ]
        .concat();
        each.sort_by_key(|it| (it.confirmed.failed == 0, it.faults));
        let mut all: Vec<Finding> = Vec::new();
        for finding in each {
            match all
                .iter_mut()
                .find(|it| it.identity() == finding.identity())
            {
                Some(best) => {
                    best.sightings += finding.sightings;
                    if finding.confirmed.failed > 0 {
                        best.found_after_seconds =
                            best.found_after_seconds.min(finding.found_after_seconds);
                    }
                }
                None => all.push(finding),
            }
        }
        self.conclude(all);
        Ok(())
    }

    /// For the joined shards: what was not run has not passed.
    pub fn miss_absent_shards(&mut self) {
        let absent = (1..=self.shard_count).filter(|it| !self.shards.contains(it));
        let cut_off = self
            .unfinished_shards
            .iter()
            .copied()
            .filter(|_| self.shard_count > 1);
        for (kind, shards) in [
            ("Missing", Vec::from_iter(absent)),
            ("Unfinished", cut_off.collect()),
        ] {
            let shards =
                Vec::from_iter(shards.iter().map(|it| format!("{it}/{}", self.shard_count)));
            if !shards.is_empty() {
                self.verdict = self.verdict.max(Verdict::Inconclusive);
                self.reason += &format!(" {kind} shards: {}.", shards.join(", "));
            }
        }
    }
}
