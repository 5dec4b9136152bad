//! A system file: how to get, start, read and slow down one kind of cluster.

mod buckets;
mod clients;
mod reading;
mod survives;

use std::collections::BTreeMap;
use std::path::PathBuf;

use faultgauge_faults::Method;
use faultgauge_record::{Span, parse_duration};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use buckets::{Buckets, JsonBuckets, Replicas};
pub use clients::{Driver, JavaClient, Library, Probe};
pub use reading::{
    Compare, Condition, Explain, FileSeries, Format, Indicator, JsonSeries, LogPattern, Signal,
    Source, process,
};
pub use survives::{Share, Survives};

use super::attach::Pods;
use super::template::{self, FillError};
use crate::input::{Pattern, Settings};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct System {
    pub name: String,
    #[serde(default)]
    pub about: String,
    pub version: Option<String>,
    pub driver: Driver,
    /// Gauges that are all zero when the cluster has nothing left to repair.
    #[serde(default)]
    pub settled: Vec<String>,
    /// The times after which its servers give up on each other. A pool holds faults past them.
    #[serde(default)]
    pub timeouts: Vec<Span>,
    /// A log line after which a server counts as failed.
    pub fatal: Option<Pattern>,
    /// Reads that may miss an acknowledged write. All others have to find it.
    #[serde(default)]
    pub stale_reads: IndexMap<String, Stale>,
    /// Operations that work only while the cluster can be managed. The first that suits a run is
    /// tried at its end.
    #[serde(default)]
    pub admin_ops: Vec<String>,
    /// What its clients call their errors, so that a check cannot count a misspelt one.
    #[serde(default)]
    pub error_names: Vec<String>,
    #[serde(default)]
    pub artifact: IndexMap<String, Artifact>,
    #[serde(default)]
    pub feature: IndexMap<String, Feature>,
    pub jvm: Option<Jvm>,
    /// What `{config}` holds for every role.
    #[serde(default)]
    pub config: Settings,
    /// How `{config}` writes one setting. By default, `{key}: {value}`.
    pub config_line: Option<String>,
    /// Settings that replace those of `config` when the cluster is addressed by name.
    #[serde(default)]
    pub config_by_name: Settings,
    /// Text with one item for each server of a role, such as a list of peers.
    #[serde(default)]
    pub list: IndexMap<String, List>,
    #[serde(default)]
    pub small: Small,
    pub auth: Option<AuthSettings>,
    /// Files that are written into every server's folder.
    #[serde(default)]
    pub files: IndexMap<String, String>,
    pub role: IndexMap<String, Role>,
    pub java_client: Option<JavaClient>,
    pub python_client: Option<Library>,
    pub rust_client: Option<Library>,
    /// Named places for `slow-apply`, each with its alternatives.
    #[serde(default)]
    pub point: IndexMap<String, Vec<Method>>,
    #[serde(default)]
    pub log: IndexMap<String, LogPattern>,
    #[serde(default)]
    pub source: IndexMap<String, Source>,
    #[serde(default)]
    pub signal: IndexMap<String, Signal>,
    /// Where the leader, the ISR and the epoch of each bucket come from.
    #[serde(default)]
    pub buckets: Buckets,
    pub replicas: Option<Replicas>,
    /// What `{here}` holds: the file's own folder. A built-in has none.
    #[serde(default)]
    #[schemars(skip)]
    pub here: Option<PathBuf>,
}

impl System {
    /// Applies the `[small]` settings.
    pub fn shrink(&mut self) {
        let Small { flags, config } = std::mem::take(&mut self.small);
        let clients = self.java_client.iter_mut().map(|client| &mut client.flags);
        for own in clients.chain(self.jvm.iter_mut().map(|jvm| &mut jvm.flags)) {
            own.extend(flags.iter().cloned());
        }
        self.config.0.extend(config.0);
    }

    /// Applies the `[auth]` settings. Its files are left for each server's start.
    pub fn ask_for_passwords(&mut self) {
        let Some(AuthSettings { flags, config, .. }) = self.auth.clone() else {
            return;
        };
        self.jvm
            .iter_mut()
            .for_each(|jvm| jvm.flags.extend(flags.iter().cloned()));
        self.config.0.extend(config.0);
    }

    pub fn config_line(&self, key: &str, value: &str) -> Result<String, FillError> {
        let form = self.config_line.as_deref().unwrap_or("{key}: {value}");
        template::fill(form, |name| match name {
            "key" => Some(key.to_owned()),
            "value" => Some(value.to_owned()),
            _ => None,
        })
    }

    /// Whether any server is given `{config}`.
    pub fn takes_config(&self) -> bool {
        let files = self.role.values().flat_map(|role| role.files.values());
        let mut texts = files
            .chain(self.files.values())
            .chain(self.commands().flatten());
        texts.any(|text| text.contains("{config}"))
    }

    /// The commands of its roles and its sources.
    pub fn commands(&self) -> impl Iterator<Item = &Vec<String>> {
        let roles =
            (self.role.values()).flat_map(|role| role.initialize.iter().chain([&role.command]));
        roles.chain(self.source.values().flat_map(|source| &source.command))
    }
}

/// When a read may be stale.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Stale {
    Always,
    /// In a scenario that has a fault.
    UnderFaults,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct List {
    pub role: String,
    /// Filled for each server of the role.
    pub item: String,
    /// By default, a comma.
    pub separator: Option<String>,
}

/// What makes servers and clients start quickly and take little room. Benchmarks leave it out.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Small {
    #[serde(default)]
    pub flags: Vec<String>,
    #[serde(default)]
    pub config: Settings,
}

impl Small {
    /// The settings that hold a time, by their value or by their name.
    pub fn timeouts(&self) -> impl Iterator<Item = (&String, &String)> {
        self.config.0.iter().filter(|(name, value)| {
            let name = name.to_lowercase();
            (parse_duration(value).is_ok() && value.ends_with(char::is_alphabetic))
                || name.contains("timeout")
                || name.ends_with(".ms")
        })
    }
}

/// What makes servers ask for a password, in a scenario with `auth`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AuthSettings {
    pub flags: Vec<String>,
    pub config: Settings,
    /// They may hold `{user}` and `{password}`, and go into `{tmp}`, which no run folder keeps.
    pub files: IndexMap<String, String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Artifact {
    /// `GROUP:NAME:VERSION[:TYPE]`, where `{version}` is the version under test. A zip is unpacked.
    #[serde(default)]
    pub maven: String,
    /// Also fetches its runtime dependencies. It is then a folder of jars.
    #[serde(default)]
    pub dependencies: bool,
    /// In place of `maven`: a program on the PATH.
    pub program: Option<String>,
    /// The argument with which that program prints its version.
    pub version_flag: Option<String>,
    /// The path of the file that stands for it in the user's own build. For a zip, the build's
    /// folder stands for it, and this file gives the checksum.
    pub dist: Option<Pattern>,
    /// The checksums of known versions.
    #[serde(default)]
    pub sha256: BTreeMap<String, String>,
}

impl Artifact {
    pub fn is_versioned(&self) -> bool {
        self.maven.contains("{version}")
    }
}

/// Something that only some builds can do. It is detected from the build, which may have no version.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Feature {
    pub about: String,
    pub artifact: String,
    /// A file inside that jar.
    pub contains: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Jvm {
    /// The oldest Java that runs it.
    pub needs: u32,
    pub flags: Vec<String>,
    /// The Byteman artifact.
    pub agent: Option<String>,
    /// Whether set-up starts its servers from an archive of the classes that they load.
    #[serde(default)]
    pub class_data: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Role {
    #[serde(default = "one")]
    pub count: usize,
    pub port: u16,
    pub command: Vec<String>,
    /// Runs before the command whenever `{data}` is empty.
    pub initialize: Option<Vec<String>>,
    /// What shows that it has started. By default, that its port takes a connection.
    pub ready: Option<Indicator<Pattern>>,
    pub ready_within: Option<Span>,
    /// What shows that a server leads its role: the name of a log pattern, or a series.
    pub leader: Option<Indicator<String>>,
    /// Whether clients bootstrap from it.
    #[serde(default)]
    pub serves_clients: bool,
    /// Whether buckets live on it, under its `{id}`.
    #[serde(default)]
    pub holds_data: bool,
    #[serde(default)]
    pub refuses_root: bool,
    #[serde(default)]
    pub config: Settings,
    #[serde(default)]
    pub files: IndexMap<String, String>,
    pub stands_in: Option<StandIn>,
    #[serde(default)]
    pub survives: Survives,
    /// What its pods usually look like.
    #[serde(default)]
    pub kubernetes: Pods,
}

/// When a scenario gives another role no servers, these serve its clients and hold its data.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StandIn {
    #[serde(rename = "for")]
    pub role: String,
    /// The settings that they then have.
    #[serde(default)]
    pub config: Settings,
}

fn one() -> usize {
    1
}

impl Role {
    /// The word of a command that stands for `java` and its flags.
    pub const JAVA: &str = "{java}";
    /// Where a server's output goes, in its folder.
    pub const LOG_FILE: &str = "server.log";

    pub fn is_jvm(&self) -> bool {
        self.command.iter().any(|word| word == Self::JAVA)
    }
}
