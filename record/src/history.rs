//! What explains a run: the states of its buckets, its metadata writes and its log entries.
//!
//! Each has a time of its own, since it is read a moment after it happened.

use serde::{Deserialize, Serialize};

use crate::Micros;

/// The log pattern whose key is a server's session with the metadata store, which names a writer.
pub const SESSION_PATTERN: &str = "metadata-session";

/// What the cluster says of a bucket from this time on.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BucketState {
    pub at: Micros,
    /// Such as `orders/0`, or `orders/eu/0` in a partition.
    pub name: String,
    /// How the servers' logs spell it.
    pub key: Option<String>,
    pub leader: Option<String>,
    /// The servers that are in sync. There are none once the bucket has been dropped.
    pub isr: Vec<String>,
    pub epoch: Option<u64>,
    pub dropped: bool,
}

/// What one transaction of the metadata store wrote to paths of one pattern.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct MetadataWrite {
    pub at: Micros,
    /// A path in which `*` stands for names and numbers.
    pub pattern: String,
    pub writes: u64,
    /// Whether the transaction had more than one write in all.
    pub batched: bool,
    pub session: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

impl Level {
    pub fn name(self) -> &'static str {
        match self {
            Self::Debug => "DEBUG",
            Self::Info => "INFO",
            Self::Warn => "WARN",
            Self::Error => "ERROR",
        }
    }
}

/// A line of a log, with its stack trace if it has one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogEntry {
    pub at: Micros,
    /// A server, or the process of an external client.
    pub node: String,
    pub level: Level,
    /// The message with its numbers, ids and addresses masked, then any exception and its top frame.
    pub template: String,
    /// `None` in a flood, where the entry stands for `count` of its template.
    pub text: Option<String>,
    pub count: u64,
    /// The innermost exception of its stack trace, with its message.
    pub cause: Option<String>,
}

impl LogEntry {
    /// How many templates are told apart, among warnings and errors and again among the rest.
    pub const MOST_TEMPLATES: usize = 2000;
    /// The template of all further entries.
    pub const OTHERS: &str = "(lines of further templates)";
}

/// The lost writes of a load in one bucket.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loss {
    /// An index into [`crate::LoadSpec::buckets`], or `None` when the driver cannot tell.
    pub bucket: Option<u16>,
    pub writes: u64,
    /// About when the first and the last were sent. It is 0 for rows that set-up wrote.
    pub first: Micros,
    pub last: Micros,
}
