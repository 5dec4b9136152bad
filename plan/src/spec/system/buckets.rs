//! The part of a system file that says where the history of each bucket comes from.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Buckets {
    /// Sources that tell of buckets. A run takes the first that it can read.
    pub sources: Vec<String>,
    /// Log patterns that capture `data` and `bucket`, and any of `leader`, `isr` and `epoch`.
    pub logs: Vec<String>,
    /// A new leader is the first live in-sync replica, in the order in which the driver lists them.
    pub elects_in_order: bool,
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
