//! A scenario file, as it is written.

use faultgauge_faults::{Folder, Glob, Naming};
use faultgauge_record::{Longhand, Moment, Shorthand, Span, Stat, Window};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::Table;

use super::attach::Attach;
use super::bench::Bench;
use super::cores::Pinning;
use super::failure_rate::FailureRate;
use super::load::{Data, Load};
use super::security::{Auth, Tls};
use super::step::Step;
use super::system::{LogPattern, Signal, Source};
use crate::input::{Amount, Key, Pattern, Problem, Settings, Words};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[serde(bound(deserialize = "S: Deserialize<'de>"))]
#[schemars(bound = "S: JsonSchema")]
pub struct Scenario<S = Step> {
    #[serde(default)]
    pub about: String,
    pub link: Option<String>,
    /// How often it fails on a build that has its bug, for `run --bisect`.
    pub failure_rate: Option<FailureRate>,
    /// A benchmark has none.
    pub duration: Option<Moment>,
    /// How long the cluster and its clients have to recover after the last healing.
    pub patience: Option<Span>,
    /// In place of the system's, for a pool's holds.
    #[serde(default)]
    pub timeouts: Vec<Span>,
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
    #[serde(default)]
    pub step: IndexMap<String, S>,
    /// In place of `step`: what a plan's steps are drawn from.
    #[serde(default)]
    #[schemars(skip)]
    pub pool: Table,
    /// These three add to those of the system.
    #[serde(default)]
    pub log: IndexMap<String, LogPattern>,
    #[serde(default)]
    pub source: IndexMap<String, Source>,
    #[serde(default)]
    pub signal: IndexMap<String, Signal>,
    /// Checks of its own, and `true` or `false` under the name of a default check.
    #[serde(default)]
    pub check: IndexMap<String, Shorthand<bool, Check>>,
}

impl Scenario {
    pub(crate) fn read(table: Table) -> Result<Self, Problem> {
        let file: Scenario<Table> = Key::default().read(table)?;
        let steps = file.step.into_iter().map(|(name, table)| {
            Step::read(&Key::new(["step", &name]), table).map(|step| (name, step))
        });
        Ok(Self {
            step: steps.collect::<Result<_, _>>()?,
            about: file.about,
            link: file.link,
            failure_rate: file.failure_rate,
            duration: file.duration,
            patience: file.patience,
            timeouts: file.timeouts,
            pool: file.pool,
            client: file.client,
            error_names: file.error_names,
            requires: file.requires,
            cluster: file.cluster,
            cores: file.cores,
            bench: file.bench,
            data: file.data,
            load: file.load,
            log: file.log,
            source: file.source,
            signal: file.signal,
            check: file.check,
        })
    }

    pub(crate) fn moments(&mut self) -> impl Iterator<Item = &mut Moment> {
        let steps = self
            .step
            .values_mut()
            .flat_map(|step| [&mut step.at, &mut step.until]);
        let loads = self.load.values_mut().map(|load| &mut load.at);
        let windows = self.check.values_mut().filter_map(|check| match check {
            Shorthand::Table(check) => Some([&mut check.over.from, &mut check.over.to]),
            Shorthand::Short(_) => None,
        });
        let all = steps.chain(loads).chain(windows.flatten());
        all.chain([&mut self.duration]).flatten()
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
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
    pub names: Option<Shorthand<bool, Naming>>,
    pub sizing: Option<Sizing>,
    pub restart: Option<Restart>,
    /// A folder on a real disk, in which the servers' data is kept for the length of the run.
    pub disk: Option<String>,
    /// `true` has a lab make up a password for the run.
    pub auth: Option<Shorthand<bool, Auth>>,
    /// `true` trusts the machine's own authorities.
    pub tls: Option<Shorthand<bool, Tls>>,
    /// The servers of a cluster that already runs.
    pub attach: Option<Attach>,
}

/// Whether a server that exits by itself is started again.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Restart {
    #[default]
    Never,
    Always,
}

/// Whether the system's `[small]` settings apply.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Sizing {
    Small,
    Production,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {
    pub measure: Option<String>,
    pub of: Option<Words>,
    /// In place of a `measure`: counts the log lines that match.
    pub log: Option<Pattern>,
    /// Or counts the files that match.
    pub files: Option<Glob>,
    /// Or adds up the room that they take.
    pub disk: Option<Glob>,
    /// The servers or roles to which one of those three applies.
    pub nodes: Option<Words>,
    pub folder: Option<Folder>,
    #[serde(default)]
    pub over: Window,
    pub stat: Option<Stat>,
    pub min: Option<Amount>,
    pub max: Option<Amount>,
}

impl Longhand for Check {
    const EXPECTED: &str = "a table with a `measure`, or true or false for a default check";
    const SHORT_IS_A_FLAG: bool = true;
}
