//! What a record says first: which run this is, and every spec needed to judge it offline.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{CheckSpec, DefaultCheck, LadderSpec, Micros, SignalSpec};

/// The version of every JSON file that faultgauge stores, and of what `--json` prints.
///
/// Readers pass over fields that they do not know, so an optional field needs no new version.
/// A changed meaning does.
pub const FORMAT: u32 = 1;

/// The version of the record, which also rises with new kinds of event and of check. Each version
/// only adds to the one before, so one reader takes them all.
pub const RECORD_FORMAT: u32 = 2;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    /// The version of faultgauge that wrote the record.
    pub harness_version: String,
    pub scenario: String,
    pub about: String,
    pub link: Option<String>,
    pub seed: u64,
    pub labels: BTreeMap<String, String>,
    /// The words of the command that repeats the run, unquoted.
    pub command: Vec<String>,
    /// The wall clock at time zero of the record. It is read once, so later jumps move nothing.
    pub started_unix_micros: u64,
    pub machine: Machine,
    pub system: Build,
    /// The builds that a step restarts servers onto.
    #[serde(default)]
    pub other_builds: Vec<Build>,
    /// The external clients in use. The name is the one in [`LoadSpec::client`].
    pub clients: Vec<Build>,
    pub nodes: Vec<NodeSpec>,
    /// The servers' time-outs that `small` sizing has set, with their values.
    #[serde(default)]
    pub small_timeouts: BTreeMap<String, String>,
    pub loads: Vec<LoadSpec>,
    pub steps: Vec<StepSpec>,
    pub signals: Vec<SignalSpec>,
    /// For each named log pattern, what a matching line means, such as "proposes a smaller ISR".
    pub log_patterns: BTreeMap<String, String>,
    pub checks: Vec<CheckSpec>,
    #[serde(rename = "standing")]
    pub default_checks: Vec<DefaultCheck>,
}

/// Software under test. Snapshots share a version, so the checksum is what tells them apart.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Build {
    pub name: String,
    /// `None` for the user's own build.
    pub version: Option<String>,
    pub sha256: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    pub cpu: String,
    pub cores: usize,
    pub kernel: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NodeSpec {
    pub name: String,
    pub role: String,
}

/// The name of a system's own client, in scenarios and in records.
pub const NATIVE_CLIENT: &str = "native";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LoadSpec {
    pub name: String,
    /// [`NATIVE_CLIENT`], or an external client such as `java:1.0.0`.
    pub client: String,
    #[serde(default)]
    pub data: Option<String>,
    /// The names of its operations. [`crate::Operation::op`] is an index into them.
    pub ops: Vec<String>,
    /// The names of its data's buckets, such as `2` or `eu/2`. [`crate::Operation::bucket`] is an
    /// index into them.
    pub buckets: Vec<String>,
    /// Planned operations per second, or `None` for a closed loop.
    pub rate: Option<f64>,
    pub timeout: Micros,
    /// Whether its acknowledged writes are to be read back at the end.
    pub writes: bool,
    /// Whether it creates objects under never-used names, which would show a hidden retry.
    pub creates: bool,
}

impl LoadSpec {
    /// As [`crate::BucketState::name`]. A record of format 1 does not name the data.
    pub fn bucket_name(&self, index: u16) -> String {
        let own = self.buckets.get(usize::from(index)).cloned();
        let own = own.unwrap_or_else(|| index.to_string());
        match &self.data {
            Some(data) => format!("{data}/{own}"),
            None => format!("bucket {own}"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StepSpec {
    pub name: String,
    pub action: StepAction,
    /// What it does, such as "delay follower-fetch by 7s".
    pub about: String,
    /// A skipped step does nothing and needs no evidence, but still records its marks.
    pub skip: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StepAction {
    /// A fault of the named kind, such as `kill`.
    Fault(String),
    Op,
    Idle,
    Wait,
    Ladder(LadderSpec),
}
