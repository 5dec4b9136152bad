//! The part of a system file that says where the history of each bucket comes from.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::input::Pattern;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Buckets {
    /// Sources that tell of buckets. A run takes the first that it can read.
    pub sources: Vec<String>,
    /// Log patterns that capture `data` and `bucket`, and any of `leader`, `isr` and `epoch`.
    pub logs: Vec<String>,
    /// A new leader is the first live in-sync replica, in the order in which the driver lists them.
    pub elects_in_order: bool,
    /// A leader is always among its bucket's in-sync replicas, so `leader-in-isr` applies.
    pub leader_in_isr: bool,
}

/// How to tell that the replicas agree.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Replicas {
    /// Each holds the same bytes, as batches that begin with 8 bytes of offset and 4 of length.
    Logs {
        /// The path of a segment in a server's data. It captures `data`, `bucket` and `offset`, and any `partition`.
        files: Pattern,
        #[serde(default)]
        little_endian: bool,
        /// Data is left out if a setting of its own has such a text in it.
        #[serde(default)]
        unless: BTreeMap<String, String>,
    },
    /// Each server holds all the data, and answers this request alike.
    Digest {
        path: String,
        /// It makes the request a POST.
        body: Option<String>,
        /// JSON pointers to the parts of the answer that count.
        at: Vec<String>,
    },
}

/// Finds buckets in a JSON answer that lists all their replicas.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JsonBuckets {
    /// A JSON pointer to the replicas, in which `*` stands for every member.
    pub replicas: String,
    /// A pointer into a replica, as are `bucket` and `server`.
    pub data: String,
    pub bucket: String,
    pub server: String,
    /// The values that the leader has, by pointer. `a|b` allows either.
    pub leader: BTreeMap<String, String>,
    /// The same for each replica that is in sync.
    #[serde(default)]
    pub in_sync: BTreeMap<String, String>,
    /// A pointer into the answer, with `{server}`, for a system that lists servers by an id.
    pub server_name: Option<String>,
    /// A pointer into the answer, with `{data}` and `{bucket}`.
    pub epoch: Option<String>,
    /// How the servers' logs spell a bucket, with `{data}` and `{bucket}`.
    pub key: Option<String>,
}

impl Buckets {
    pub(crate) fn are_followed(&self) -> bool {
        self.sources.len() + self.logs.len() > 0
    }
}
