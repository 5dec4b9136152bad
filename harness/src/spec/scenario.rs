//! A scenario file, as it is written.

use std::collections::BTreeMap;

use faultgauge_record::{Moment, Outcome, Span, Stat, Window};
use indexmap::IndexMap;
use serde::Deserialize;
use toml::{Table, Value};

use super::bench::Bench;
use super::load::{Data, Load};
use crate::cores::Pinning;
use crate::input::{Pattern, Settings, Words};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    #[serde(default)]
    pub about: String,
    pub link: Option<String>,
    /// A benchmark has none.
    pub duration: Option<Moment>,
    pub client: Option<String>,
    /// Beside the system's, such as those that a client of the user's own makes up.
    #[serde(default)]
    pub error_names: Vec<String>,
    #[serde(default)]
    pub requires: Words,
    pub cluster: Cluster,
    pub cores: Option<Pinning>,
    pub bench: Option<Bench>,
    #[serde(default)]
    pub data: IndexMap<String, Data>,
    #[serde(default)]
    pub load: IndexMap<String, Load>,
    /// The keys of a step depend on what it does, so each is read in turn.
    #[serde(default)]
    pub step: IndexMap<String, Table>,
    /// A [`Check`], or `false` under the name of a standing check.
    #[serde(default)]
    pub check: IndexMap<String, Value>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cluster {
    pub system: String,
    pub version: Option<String>,
    pub dist: Option<String>,
    #[serde(default)]
    pub nodes: IndexMap<String, usize>,
    #[serde(default)]
    pub config: Settings,
    #[serde(default)]
    pub jvm: Words,
    /// `true`, `false`, or the settings of the names.
    pub names: Option<Value>,
    pub sizing: Option<Sizing>,
    /// The servers of a cluster that already runs: an endpoint or an [`AttachedServer`] for each.
    pub attach: Option<IndexMap<String, Value>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AttachedServer {
    pub endpoint: String,
    /// By source.
    #[serde(default)]
    pub ports: BTreeMap<String, u16>,
}

/// Whether the system's `[small]` settings apply.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sizing {
    Small,
    Production,
}

/// The keys that every step has.
#[derive(Debug, Deserialize)]
pub struct Timing {
    pub at: Moment,
    #[serde(rename = "for")]
    pub length: Option<Span>,
    pub until: Option<Moment>,
    #[serde(default)]
    pub skip: bool,
}

impl Timing {
    pub const KEYS: [&str; 4] = ["at", "for", "until", "skip"];
}

/// The keys that every fault has. The others are the fault's own.
#[derive(Debug, Deserialize)]
pub struct FaultStep {
    pub fault: String,
    pub nodes: Words,
    pub peers: Option<Words>,
}

impl FaultStep {
    pub const KEYS: [&str; 3] = ["fault", "nodes", "peers"];
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OpStep {
    pub op: String,
    pub data: Option<String>,
    /// What a create or a drop acts on.
    #[serde(alias = "partition")]
    pub name: Option<String>,
    pub via: Option<String>,
    pub timeout: Option<Span>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct IdleStep {
    pub idle: Words,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WaitStep {
    /// `"settled"`, or one of the tables below.
    pub wait: Value,
    pub timeout: Option<Span>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WaitForLine {
    pub log: Pattern,
    pub nodes: Option<Words>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WaitForSignal {
    pub measure: String,
    pub min: Option<Value>,
    pub max: Option<Value>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WaitForOutcome {
    pub outcome: Outcome,
    pub of: String,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WaitForMove {
    pub moved: String,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Check {
    pub measure: String,
    pub of: Option<String>,
    #[serde(default)]
    pub over: Window,
    pub stat: Option<Stat>,
    pub min: Option<Value>,
    pub max: Option<Value>,
}
