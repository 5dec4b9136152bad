//! The result of a run. Serialized, it is `summary.json`.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use faultgauge_record::{Build, Machine, Measure};
use serde::{Deserialize, Serialize};

use crate::analysis::{LadderSummary, LogSummary, MetadataPath, SignalMetric};

/// Ordered by rank: the verdict of several things is the greatest of theirs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Pass,
    Inconclusive,
    Fail,
    Error,
}

impl Verdict {
    pub const ALL: [Self; 4] = [Self::Pass, Self::Inconclusive, Self::Fail, Self::Error];

    pub fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Inconclusive => "inconclusive",
            Self::Fail => "fail",
            Self::Error => "error",
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub format: u32,
    pub scenario: String,
    pub seed: u64,
    pub labels: BTreeMap<String, String>,
    pub system: Build,
    /// The builds that a step restarts servers onto.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_builds: Vec<Build>,
    pub clients: Vec<Build>,
    pub machine: Machine,
    pub started_unix_micros: u64,
    /// From the end of set-up to the end of the load.
    pub duration_seconds: f64,
    /// The words of the command that repeats the run.
    pub command: Vec<String>,
    pub verdict: Verdict,
    /// Why, in one sentence.
    pub reason: String,
    /// Whatever kept the run from passing, other than its checks.
    pub problems: Vec<String>,
    /// What a reader should know before trusting the figures, whatever the verdict.
    #[serde(default)]
    pub warnings: Vec<String>,
    /// `None` for a signal that was not observed.
    pub signals: BTreeMap<String, Option<SignalSummary>>,
    /// For each signal that was not observed, or only in part, what is missing.
    pub incomplete_signals: BTreeMap<String, String>,
    #[serde(default = "SignalMetric::of_format_1")]
    pub signal_metrics: BTreeMap<String, SignalMetric>,
    pub loads: Vec<LoadSummary>,
    pub faults: Vec<FaultSummary>,
    pub recoveries: Vec<Recovery>,
    /// Of a benchmark: the healthy cluster's, and then the one under the faults.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ladders: Vec<LadderSummary>,
    pub checks: Vec<CheckResult>,
    /// `None` when nothing was read back.
    pub writes: Option<Writes>,
    /// Empty too when the metadata store's writes were not followed.
    #[serde(default)]
    pub metadata_paths: Vec<MetadataPath>,
    /// The warnings and errors that are new since set-up, first seen first.
    #[serde(default)]
    pub logs: Vec<LogSummary>,
    /// The servers' time-outs that `small` sizing has set.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub small_timeouts: BTreeMap<String, String>,
    pub harness: HarnessLoad,
}

impl Summary {
    /// The names of the checks that have this verdict.
    pub(crate) fn checks_with(&self, verdict: Verdict) -> BTreeSet<String> {
        let alike = self.checks.iter().filter(|check| check.verdict == verdict);
        alike.map(|check| check.name.clone()).collect()
    }

    /// The recoveries, with each server of a roll in place of the roll.
    pub(crate) fn each_recovery(&self) -> Vec<&Recovery> {
        let parts = self
            .recoveries
            .iter()
            .flat_map(|it| match &it.restarts[..] {
                [] => std::slice::from_ref(it),
                restarts => restarts,
            });
        parts.collect()
    }

    /// Whether a check on recovery has failed.
    pub fn recovery_failed(&self) -> bool {
        self.checks
            .iter()
            .any(|check| check.verdict == Verdict::Fail && check.is_on_recovery())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum SignalSummary {
    Counter { total: f64, peak_per_second: f64 },
    Gauge { max: f64 },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LoadSummary {
    pub name: String,
    pub client: String,
    pub ok: u64,
    pub failed: u64,
    pub unknown: u64,
    /// Those of the `ok` operations that took longer than the time-out.
    pub late: u64,
    /// Operations by the name of their error.
    pub errors: BTreeMap<String, u64>,
    /// `None` when it had no operations.
    pub latency_seconds: Option<Latency>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Latency {
    pub p50: f64,
    pub p99: f64,
    pub max: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FaultSummary {
    pub step: String,
    pub kind: String,
    pub nodes: Vec<String>,
    pub confirmed: bool,
    pub evidence: Vec<String>,
    /// From the end of set-up to the start of its injection, if that came.
    pub start_seconds: Option<f64>,
    /// From the end of set-up until it was healed, if it was.
    pub end_seconds: Option<f64>,
}

/// Ordered from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RecoveryState {
    Unaffected,
    Recovered,
    /// There was too little data to tell.
    Unobserved,
    /// It was still failing at the horizon.
    Never,
}

impl RecoveryState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Unaffected => "unaffected",
            Self::Recovered => "recovered",
            Self::Unobserved => "unobserved",
            Self::Never => "never",
        }
    }
}

/// How the worst stream of one load came through one episode of faults.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Recovery {
    pub load: String,
    /// The episode's first fault.
    pub step: String,
    /// All of its faults.
    pub steps: Vec<String>,
    /// The servers that a rolling restart took in it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub servers: Vec<String>,
    pub state: RecoveryState,
    /// The worst stream, such as "put, bucket 2". `None` when none stands out.
    pub stream: Option<String>,
    /// `None` unless the state is unaffected or recovered.
    pub from_injection_seconds: Option<f64>,
    /// `None` too when the episode was never healed, and 0 when recovery came before healing.
    pub from_healing_seconds: Option<f64>,
    /// When it failed and is not known to have recovered: how long it took at the least.
    pub not_within_seconds: Option<f64>,
    /// The longest gap between two successes of any stream.
    pub outage_seconds: Option<f64>,
    /// From the injection until a fresh client worked for good.
    pub fresh_seconds: Option<f64>,
    /// What happened and who is at fault, for people.
    pub finding: String,
    /// From the end of set-up to the injection.
    pub start_seconds: f64,
    /// From the end of set-up until it had recovered, or else to the horizon.
    pub end_seconds: f64,
    /// Of a rolling restart: one for each server. The figures above are those of the worst.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub restarts: Vec<Recovery>,
}

impl Recovery {
    /// The worse one is the greater.
    pub(crate) fn cmp_badness(&self, other: &Self) -> Ordering {
        let seconds = |it: &Self| {
            let took = it.from_injection_seconds.or(it.not_within_seconds);
            took.unwrap_or(0.0)
        };
        (self.state.cmp(&other.state)).then(seconds(self).total_cmp(&seconds(other)))
    }

    pub(crate) fn title(&self) -> String {
        episode_title(&self.steps, &self.servers)
    }
}

/// Such as "kill + pause", or "roll (tablet-1)".
pub(crate) fn episode_title(steps: &[String], servers: &[String]) -> String {
    match servers {
        [] => steps.join(" + "),
        _ => format!("{} ({})", steps.join(" + "), servers.join(", ")),
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckResult {
    pub name: String,
    pub verdict: Verdict,
    /// What was seen, for people.
    pub observed: String,
    /// What was asked for, for people.
    pub expected: String,
    /// The number that was held against the bounds, in base units.
    pub value: Option<f64>,
    /// As the scenario spells it. `None` for a default check or a ladder.
    pub measure: Option<String>,
}

impl CheckResult {
    pub(crate) fn is_on_recovery(&self) -> bool {
        self.measure == Some(Measure::Recovery.to_string())
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Writes {
    pub acknowledged: u64,
    pub lost: u64,
    /// Those for which the read gave no answer either way.
    pub unreadable: u64,
    /// The first lost keys of each load that lost any.
    pub lost_keys: BTreeMap<String, Vec<u64>>,
    /// Where the driver can tell the bucket of a key.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub lost_by_bucket: BTreeMap<String, u64>,
    /// Where servers gave different answers: how many of the lost writes each one lacks.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub lost_by_server: BTreeMap<String, u64>,
    /// The same for the writes that a server gave no answer about, although another did.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub unreadable_by_server: BTreeMap<String, u64>,
}

/// The harness's own processes: no server and no external client.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct HarnessLoad {
    pub cpu_seconds: Option<f64>,
    pub peak_rss_bytes: Option<u64>,
    /// From an operation's planned time until it was handed to the client.
    pub lag_seconds_p99: Option<f64>,
    pub lag_seconds_max: Option<f64>,
}
