//! A scenario's data and loads, as they are written.

use faultgauge_record::{Longhand, Moment, Shorthand, Span};
use faultgauge_workloads::KeyOrder;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::input::{Amount, Settings, Words};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Data {
    pub buckets: Option<u16>,
    pub replicas: Option<u16>,
    pub partitions: Option<Vec<String>>,
    #[serde(default)]
    pub log: bool,
    #[serde(default)]
    pub config: Settings,
    /// The type of each, as SQL spells it.
    pub columns: Option<IndexMap<String, String>>,
    pub primary_key: Option<Words>,
    pub bucket_key: Option<Words>,
    pub partition_key: Option<String>,
    /// What `update` writes beside the key.
    pub update_columns: Option<Words>,
    /// The function of a column, under the merge engine `aggregation`.
    pub aggregate: Option<IndexMap<String, String>>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Load {
    /// A name, or a table of weights.
    pub op: Shorthand<String, Weights>,
    pub data: Option<String>,
    /// Such as `500/s`, or `max` for a closed loop.
    pub rate: String,
    pub arrivals: Option<Spacing>,
    pub in_flight: Option<usize>,
    pub key_order: Option<KeyOrder>,
    pub threads: Option<usize>,
    pub timeout: Option<Span>,
    pub client: Option<String>,
    pub at: Option<Moment>,
    pub bootstrap: Option<Words>,
    /// `1`, `-1` or `"all"`.
    pub acks: Option<Amount>,
    pub keys: Option<u64>,
    pub value_bytes: Option<usize>,
    pub batch_delay: Option<Span>,
    pub batch_rows: Option<usize>,
    pub preload: Option<u64>,
    pub new_partitions: Option<Vec<String>>,
    #[serde(default)]
    pub config: Settings,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Weights(pub IndexMap<String, u32>);

impl Longhand for Weights {
    const EXPECTED: &str = "the name of an operation, or weights such as { put = 9, get = 1 }";
}

impl Load {
    pub fn weights(&self) -> IndexMap<String, u32> {
        match &self.op {
            Shorthand::Short(op) => [(op.clone(), 1)].into(),
            Shorthand::Table(Weights(weights)) => weights.clone(),
        }
    }
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Spacing {
    Even,
    Poisson,
}
