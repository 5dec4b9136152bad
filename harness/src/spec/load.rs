//! A scenario's data and loads, as they are written.

use faultgauge_record::{Moment, Span};
use faultgauge_workloads::KeyOrder;
use serde::Deserialize;
use toml::Value;

use crate::input::{Settings, Words};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Data {
    pub buckets: Option<u16>,
    pub replicas: Option<u16>,
    pub partitions: Option<Vec<String>>,
    #[serde(default)]
    pub log: bool,
    #[serde(default)]
    pub config: Settings,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Load {
    /// A name, or a table of weights.
    pub op: Value,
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
    pub acks: Option<Value>,
    pub keys: Option<u64>,
    pub value_bytes: Option<usize>,
    pub batch_delay: Option<Span>,
    pub batch_rows: Option<usize>,
    pub preload: Option<u64>,
    pub new_partitions: Option<Vec<String>>,
    #[serde(default)]
    pub config: Settings,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Spacing {
    Even,
    Poisson,
}
