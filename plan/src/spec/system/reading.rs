//! The part of a system file that says what is read from servers, and what it means.

use std::collections::BTreeMap;
use std::time::Duration;

use faultgauge_faults::{Folder, Glob};
use faultgauge_record::{Better, Combine, Longhand, Sample, Shorthand, SignalKind, Span, Unit};
use indexmap::IndexMap;
use regex::Captures;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::JsonBuckets;
use crate::input::Pattern;

/// How a server shows a state: by a line of its log, or by a series that is read from it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, from = "Shorthand<Line, Condition>")]
pub enum Indicator<Line> {
    Line(Line),
    Series(Condition),
}

impl<Line> Indicator<Line> {
    pub fn line(&self) -> Option<&Line> {
        match self {
            Self::Line(line) => Some(line),
            Self::Series(_) => None,
        }
    }

    pub fn condition(&self) -> Option<&Condition> {
        match self {
            Self::Line(_) => None,
            Self::Series(condition) => Some(condition),
        }
    }
}

impl<Line> From<Shorthand<Line, Condition>> for Indicator<Line> {
    fn from(written: Shorthand<Line, Condition>) -> Self {
        match written {
            Shorthand::Short(line) => Self::Line(line),
            Shorthand::Table(condition) => Self::Series(condition),
        }
    }
}

impl Longhand for Condition {
    const EXPECTED: &str = "text in quotes, or a table such as { series = \"NAME\" }";
}

/// Holds when a server's reading has such a sample.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Condition {
    pub series: String,
    /// Labels that the sample must have.
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    /// Its value. By default, any above 0.
    pub is: Option<f64>,
}

impl Condition {
    pub fn holds_in(&self, samples: &[Sample]) -> bool {
        samples.iter().any(|sample| {
            sample.name == self.series
                && (self.labels.iter()).all(|(name, value)| sample.labels.get(name) == Some(value))
                && self.is.map_or(sample.value > 0.0, |is| sample.value == is)
        })
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LogPattern {
    pub about: String,
    pub pattern: Pattern,
    /// Only this role's lines are matched.
    pub role: Option<String>,
    /// Only the lines of the process that leads its role now. Others may replay the same events.
    #[serde(default)]
    pub leader_only: bool,
    /// It needs the lab's own log settings, so it is not matched against the log of a pod.
    #[serde(default)]
    pub lab_only: bool,
    /// Only lines in which the list `from` becomes the list `to` in this way.
    pub change: Option<Change>,
    /// The line counts once for each match of this within the capture `list`.
    pub each: Option<Pattern>,
    /// Only the lines of these servers, if there are any.
    #[serde(default)]
    pub nodes: Vec<String>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    Drops,
    Adds,
}

impl LogPattern {
    pub fn applies_to(&self, server: &String, role: &str) -> bool {
        self.role.as_ref().is_none_or(|own| own == role)
            && (self.nodes.is_empty() || self.nodes.contains(server))
    }

    /// What the line tells of. Each may have a `key` and a `value`.
    pub fn events<'a>(&self, line: &'a str) -> Vec<Captures<'a>> {
        match (self.find(line), &self.each) {
            (Some(found), Some(each)) => {
                let list = found.name("list").map_or("", |list| list.as_str());
                each.0.captures_iter(list).collect()
            }
            (found, _) => found.into_iter().collect(),
        }
    }

    fn find<'a>(&self, line: &'a str) -> Option<Captures<'a>> {
        let found = self.pattern.0.captures(line)?;
        let members = |group: &str| {
            let list = found.name(group).map_or("", |list| list.as_str());
            list.split([',', ' ']).filter(|member| !member.is_empty())
        };
        let has_more = |one, other| members(one).any(|own| !members(other).any(|it| it == own));
        let is_wanted = match self.change {
            None => true,
            Some(Change::Drops) => has_more("from", "to"),
            Some(Change::Adds) => has_more("to", "from"),
        };
        is_wanted.then_some(found)
    }
}

/// The source that every run has, which reads each server's process, and its two series.
pub mod process {
    pub const SOURCE: &str = "process";
    pub const CPU: &str = "cpu_seconds";
    pub const MEMORY: &str = "resident_bytes";
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Source {
    pub roles: Vec<String>,
    /// Only these servers of those roles, if there are any.
    #[serde(default)]
    pub nodes: Vec<String>,
    /// The role's own port, unless given.
    pub port: Option<u16>,
    pub every: Option<Span>,
    /// It describes the cluster and outlives restarts, so any one server is asked.
    #[serde(default)]
    pub cluster_wide: bool,
    /// A program whose output is read, in place of a `path` or a word to `send`.
    pub command: Option<Vec<String>>,
    pub read: Format,
}

impl Source {
    pub const USUAL_PERIOD: Duration = Duration::from_secs(1);

    pub fn period(&self) -> Duration {
        self.every.map_or(Self::USUAL_PERIOD, |every| every.0)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Format {
    /// Keeps the samples of the named series.
    Prometheus {
        path: Option<String>,
        series: Vec<String>,
    },
    Json {
        path: Option<String>,
        #[serde(default)]
        series: IndexMap<String, JsonSeries>,
        buckets: Option<Box<JsonBuckets>>,
    },
    /// Each pattern captures `value`, `hex` or `sum`, or else its matches are counted.
    Text {
        path: Option<String>,
        /// A word that is sent over TCP.
        send: Option<String>,
        series: IndexMap<String, Pattern>,
    },
    /// Looks at the files of a server's data, or of the folder that all servers share.
    Files {
        #[serde(default)]
        folder: Folder,
        series: IndexMap<String, FileSeries>,
    },
    /// Follows the state of Fluss's buckets in ZooKeeper, under this root.
    FlussBuckets { root: String },
    /// Follows every write in a ZooKeeper's transaction log, which lies in its data folder.
    ZookeeperLog {
        /// The parts of a path whose children are names, and so become `*` in its pattern.
        #[serde(default)]
        names_under: Vec<String>,
        /// Also gives the states of Fluss's buckets, under this root.
        fluss_root: Option<String>,
    },
}

impl Format {
    /// What `fluss-buckets` yields: buckets offline, buckets under-replicated, and ISR removals.
    pub const FLUSS_SERIES: [&str; 3] = [
        "fluss_buckets_offline",
        "fluss_buckets_under_replicated",
        "fluss_isr_removals_total",
    ];

    /// What `zookeeper-log` yields: the znodes that were created, changed or deleted.
    pub const ZOOKEEPER_WRITES: &str = "zk_znode_writes_total";

    /// The series that it can yield.
    pub fn series(&self) -> Vec<&str> {
        match self {
            Self::Prometheus { series, .. } => series.iter().map(String::as_str).collect(),
            Self::Json { series, .. } => series.keys().map(String::as_str).collect(),
            Self::Text { series, .. } => series.keys().map(String::as_str).collect(),
            Self::Files { series, .. } => series.keys().map(String::as_str).collect(),
            Self::FlussBuckets { .. } => Self::FLUSS_SERIES.to_vec(),
            Self::ZookeeperLog { .. } => vec![Self::ZOOKEEPER_WRITES],
        }
    }

    pub fn tells_of_buckets(&self) -> bool {
        match self {
            Self::Prometheus { .. } | Self::Text { .. } | Self::Files { .. } => false,
            Self::Json { buckets, .. } => buckets.is_some(),
            Self::FlussBuckets { .. } => true,
            Self::ZookeeperLog { fluss_root, .. } => fluss_root.is_some(),
        }
    }

    /// Whether it reads the server's files, which only a lab can.
    pub fn reads_files(&self) -> bool {
        matches!(self, Self::Files { .. } | Self::ZookeeperLog { .. })
    }

    /// Whether a client of the server's own protocol reads it, with no text in between. Such a
    /// client holds a session like any other, and its counters need to know what the lab did.
    pub fn has_own_client(&self) -> bool {
        matches!(self, Self::FlussBuckets { .. })
    }

    /// What is fetched over HTTP.
    pub fn path(&self) -> Option<&str> {
        match self {
            Self::Prometheus { path, .. } | Self::Json { path, .. } | Self::Text { path, .. } => {
                path.as_deref()
            }
            _ => None,
        }
    }

    pub fn send(&self) -> Option<&str> {
        match self {
            Self::Text { send, .. } => send.as_deref(),
            _ => None,
        }
    }

    /// The texts that may name settings of the cluster.
    pub(crate) fn templates(&mut self) -> Vec<&mut String> {
        match self {
            Self::Prometheus { path, .. } => path.iter_mut().collect(),
            Self::Json { path, series, .. } => {
                let pointers = series.values_mut().map(|series| &mut series.at);
                pointers.chain(path).collect()
            }
            Self::Text { path, send, .. } => path.iter_mut().chain(send).collect(),
            Self::Files { .. } => Vec::new(),
            Self::FlussBuckets { root } => vec![root],
            Self::ZookeeperLog { fluss_root, .. } => fluss_root.iter_mut().collect(),
        }
    }
}

/// How many files match, or how much room they take.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FileSeries {
    Count(Glob),
    Bytes(Glob),
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JsonSeries {
    /// A JSON pointer, in which `*` stands for every member. The numbers there are added up.
    pub at: String,
    /// Counts the values that equal this, in place of adding them.
    pub count: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Signal {
    pub title: String,
    pub kind: SignalKind,
    #[serde(default)]
    pub unit: Unit,
    pub chart: Option<String>,
    /// Whether comparisons and trends take it unasked, and how. By default they do.
    pub compare: Option<Shorthand<bool, Compare>>,
    /// The most that this counter rises in a second, in a cluster that has settled.
    pub when_quiet: Option<u32>,

    pub series: Option<String>,
    /// What an attached run reads in place of a `series` that only a lab has.
    pub series_when_attached: Option<String>,
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    pub scale: Option<f64>,
    #[serde(default)]
    pub combine: Combine,
    #[serde(default)]
    pub absent_is_zero: bool,
    #[serde(default)]
    pub on_some_servers: bool,
    pub average_over: Option<Span>,
    pub counted_by: Option<String>,
    pub plus: Option<Plus>,
    pub while_dead: Option<WhileDead>,

    pub log: Option<String>,
    pub answering: Option<String>,
    pub not_answering: Option<String>,
    pub withdrawn_by: Option<String>,
    pub witness: Option<String>,
    pub explain: Option<Explain>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Compare {
    pub better: Better,
    /// A change of no more than this, in the signal's unit, is never reported.
    pub noise: f64,
}

impl Longhand for Compare {
    const EXPECTED: &str = "true, false, or a table such as { better = \"higher\" }";
    const SHORT_IS_A_FLAG: bool = true;
}

/// Events that a counter leaves out, and that the same source gives only as a recent rate.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Plus {
    pub series: String,
    pub average_over: Span,
}

/// What a gauge is at least, from the end of a server's process until the cluster notices it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WhileDead {
    pub series: String,
    #[serde(default)]
    pub combine: Combine,
    pub left: String,
    pub joined: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Explain {
    pub cause: String,
    pub cause_title: String,
    /// The setting that holds the limit.
    pub limit: String,
    pub limit_title: String,
    pub costs: Vec<String>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_is_judged_by_members_and_not_by_order() {
        let matches = |change: &str, line: &str| {
            let pattern = r"pattern = '\[(?<from>.*)\] -> \[(?<to>.*)\]'";
            let text = format!("about = ''\nchange = '{change}'\n{pattern}");
            let log: LogPattern = toml::from_str(&text).unwrap();
            log.find(line).is_some()
        };
        for (line, drops, adds) in [
            ("[1, 2, 3] -> [1]", true, false),
            ("[1] -> [1, 12]", false, true),
            ("[1, 2] -> [2, 1]", false, false),
            ("[1] -> [2]", true, true),
            ("[1] -> []", true, false),
        ] {
            assert_eq!(
                (matches("drops", line), matches("adds", line)),
                (drops, adds),
                "{line}"
            );
        }
    }
}
