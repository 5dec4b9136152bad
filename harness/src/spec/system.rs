//! A system file: how to get, start, read and slow down one kind of cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use faultgauge_faults::Method;
use faultgauge_record::{Combine, SignalKind, Span, Unit};
use faultgauge_workloads::fluss::Fluss;
use faultgauge_workloads::http::{Http, HttpSpec, SpecError};
use faultgauge_workloads::{Native, Op, external};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::input::{Pattern, Settings};

#[derive(Debug, Clone, Serialize, Deserialize)]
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
    /// A log line after which a server counts as failed.
    pub fatal: Option<Pattern>,
    #[serde(default)]
    pub artifact: IndexMap<String, Artifact>,
    #[serde(default)]
    pub feature: IndexMap<String, Feature>,
    pub jvm: Option<Jvm>,
    /// What `{config}` holds for every role.
    #[serde(default)]
    pub config: Settings,
    /// Files that are written into every server's folder.
    #[serde(default)]
    pub files: IndexMap<String, String>,
    pub role: IndexMap<String, Role>,
    pub java_client: Option<JavaClient>,
    /// Named places for `slow-apply`, each with its alternatives.
    #[serde(default)]
    pub point: IndexMap<String, Vec<Method>>,
    #[serde(default)]
    pub log: IndexMap<String, LogPattern>,
    #[serde(default)]
    pub source: IndexMap<String, Source>,
    #[serde(default)]
    pub signal: IndexMap<String, Signal>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Driver {
    Fluss,
    Http(Box<HttpSpec>),
}

impl Driver {
    /// The client's name under which a driver that is a probe runs.
    #[allow(dead_code)]
    pub const CLIENT: &str = "native";

    #[allow(dead_code)]
    pub fn ops(&self) -> Vec<Op> {
        self.native().expect("the system was checked").ops()
    }

    /// `probe` is the running client named [`Self::CLIENT`], if there is one.
    #[allow(dead_code)]
    pub fn start(&self, _probe: Option<Arc<external::Probe>>) -> Arc<dyn Native> {
        self.native().expect("the system was checked")
    }

    pub fn native(&self) -> Result<Arc<dyn Native>, SpecError> {
        Ok(match self {
            Self::Fluss => Arc::new(Fluss),
            Self::Http(spec) => Arc::new(Http::new(HttpSpec::clone(spec))?),
        })
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Artifact {
    /// `GROUP:NAME:VERSION[:TYPE]`, where `{version}` is the version under test. A zip is unpacked.
    pub maven: String,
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
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Feature {
    pub about: String,
    pub artifact: String,
    /// A file inside that jar.
    pub contains: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Jvm {
    /// The oldest Java that runs it.
    pub needs: u32,
    pub flags: Vec<String>,
    /// The Byteman artifact.
    pub agent: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Role {
    pub count: usize,
    pub port: u16,
    pub command: Vec<String>,
    /// The log line that says that it has started.
    pub ready: Pattern,
    pub ready_within: Option<Span>,
    /// The log pattern with which a server says that it now leads its role.
    pub leader: Option<String>,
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
}

impl Role {
    /// The word of a command that stands for `java` and its flags.
    pub const JAVA: &str = "{java}";

    pub fn is_jvm(&self) -> bool {
        self.command.iter().any(|word| word == Self::JAVA)
    }
}

/// What `--client java:...` builds and runs.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JavaClient {
    pub probe: Probe,
    pub artifact: Artifact,
    /// Further artifacts on its class path.
    #[serde(default)]
    pub with: Vec<String>,
    #[serde(default)]
    pub flags: Vec<String>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Probe {
    Fluss,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LogPattern {
    pub about: String,
    pub pattern: Pattern,
    /// Only this role's lines are matched.
    pub role: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Source {
    pub roles: Vec<String>,
    /// The role's own port, unless given.
    pub port: Option<u16>,
    pub every: Option<Span>,
    /// It describes the cluster and outlives restarts, so any one server is asked.
    #[serde(default)]
    pub cluster_wide: bool,
    pub read: Format,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Format {
    /// Keeps the samples of the named series.
    Prometheus { path: String, series: Vec<String> },
    Json {
        path: String,
        series: IndexMap<String, JsonSeries>,
    },
    /// Sends a word over TCP. Each pattern captures `value`, or `hex`, from the answer.
    Text {
        send: String,
        series: IndexMap<String, Pattern>,
    },
    /// Follows the state of Fluss's buckets in ZooKeeper, under this root.
    FlussBuckets { root: String },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JsonSeries {
    /// A JSON pointer, in which `*` stands for every member. The numbers there are added up.
    pub at: String,
    /// Counts the values that equal this, in place of adding them.
    pub count: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Signal {
    pub title: String,
    pub kind: SignalKind,
    #[serde(default)]
    pub unit: Unit,
    pub chart: Option<String>,

    pub series: Option<String>,
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    pub scale: Option<f64>,
    #[serde(default)]
    pub combine: Combine,
    #[serde(default)]
    pub absent_is_zero: bool,

    pub log: Option<String>,
    pub answering: Option<String>,
    pub not_answering: Option<String>,
    pub withdrawn_by: Option<String>,
    pub witness: Option<String>,
    pub explain: Option<Explain>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Explain {
    pub cause: String,
    pub cause_title: String,
    /// The setting that holds the limit.
    pub limit: String,
    pub limit_title: String,
    pub costs: Vec<String>,
}
