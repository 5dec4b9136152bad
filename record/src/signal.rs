//! How a system's raw numbers and log lines map to signals.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Micros;

/// A counter that every run has: the CPU seconds of each server.
pub const SERVER_CPU: &str = "server_cpu";
/// A gauge that every run has: the resident bytes of each server.
pub const SERVER_MEMORY: &str = "server_memory";
/// A counter that a system may have: the requests that servers get from clients. Reports set it
/// against the operations of the loads.
pub const CLIENT_REQUESTS: &str = "client_requests";
/// Two counters that a system may have, and that reports lead with.
pub const ISR_SHRINKS: &str = "isr_shrinks";
pub const METADATA_WRITES: &str = "metadata_writes";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SignalSpec {
    pub name: String,
    /// What it is called in a sentence, such as "ISR shrinks" or "ZooKeeper transactions".
    pub title: String,
    pub kind: SignalKind,
    pub unit: Unit,
    pub source: SignalSource,
    /// The title of the report's chart that draws it. Signals may share one.
    pub chart: Option<String>,
    pub explanation: Option<Explanation>,
    /// `None` in a record of format 1.
    #[serde(default)]
    pub comparing: Option<Comparing>,
}

/// How comparisons and trends treat a signal.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Comparing {
    /// Whether it is a metric without being asked for.
    pub by_default: bool,
    pub better: Better,
    /// A change of no more than this is never reported.
    pub noise: f64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Better {
    #[default]
    Lower,
    Higher,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SignalKind {
    Counter,
    Gauge,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Unit {
    #[default]
    Count,
    Seconds,
    Bytes,
    PerSecond,
}

impl Unit {
    /// What ends the name of a metric in this unit.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Count => "",
            Self::Seconds => "_seconds",
            Self::Bytes => "_bytes",
            Self::PerSecond => "_per_second",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SignalSource {
    /// Scraped samples. Those of one reading that match combine as nodes do.
    Series {
        source: String,
        name: String,
        /// Labels that a sample must have. A value may list alternatives, as in `get|put`.
        labels: BTreeMap<String, String>,
        /// Multiplies each value into the signal's unit.
        scale: f64,
        combine: Combine,
        /// The server leaves the series out until it first moves, so a reading without it is 0.
        absent_is_zero: bool,
        #[serde(default)]
        corrections: Box<Corrections>,
    },
    /// Log lines that match a named pattern, counted one by one.
    Log {
        pattern: String,
        pairing: Option<Pairing>,
        /// A signal of the server's own that rises with this one. When it rises and no line was
        /// counted, the pattern has stopped matching, and this signal is not observed.
        witness: Option<String>,
    },
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Combine {
    #[default]
    Sum,
    /// The largest value. For a counter: every node counts the same events, so they count once.
    Max,
}

/// What is known of a series that would mislead if it were taken as it is read.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Corrections {
    /// Only some servers have it, such as the leader, and nothing is missing without the others.
    pub on_some_servers: bool,
    /// The gauge is a rate over this much of the past, of which a window owns only its own part.
    pub average_over: Option<Micros>,
    /// The gauge describes the latest events, which this series counts. A window without any has 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counted_by: Option<String>,
    /// Events that the counter leaves out.
    pub plus: Option<Average>,
    pub while_dead: Option<WhileDead>,
}

/// A series of the same source and labels that gives events only as a rate over the recent past.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Average {
    pub series: String,
    pub over: Micros,
}

/// A cluster takes a dead server for alive at first. Until it notices, the gauge is at least what
/// such servers last gave for this series.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WhileDead {
    pub source: String,
    pub series: String,
    pub combine: Combine,
    /// Log patterns whose key is a server's name or number: the cluster drops it, or takes it in.
    pub left: String,
    pub joined: String,
}

/// Splits lines by whether they answer a proposal.
///
/// A proposal is pending for its key in its process until the next counted-pattern line, or
/// `withdrawn_by` line, with that key. A line answers it when their values are equal too.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pairing {
    pub proposal: String,
    pub withdrawn_by: Option<String>,
    /// Count the lines that answer a proposal, or else those that do not.
    pub answering: bool,
}

/// Ties each line counted by a log signal to its cause and its cost.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Explanation {
    /// A log pattern. The cause of a line is the last such line with its key in its process.
    pub cause: String,
    /// What the cause is called, such as "leader notification".
    pub cause_title: String,
    /// A line that comes sooner than this after its cause was not justified.
    pub limit_seconds: f64,
    /// What the limit is called, such as "lag limit".
    pub limit_title: String,
    /// The signals to show beside it, over the same window.
    pub costs: Vec<String>,
}
