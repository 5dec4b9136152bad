//! The `[bench]` table, which makes a scenario a benchmark.

use faultgauge_record::{Span, Stat};
use serde::Deserialize;
use toml::Value;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bench {
    /// The load whose rate climbs, from its own `rate` on.
    pub load: Option<String>,
    pub latency: Option<Span>,
    pub stat: Option<Stat>,
    pub errors: Option<Value>,
    pub min: Option<String>,
    pub to: Option<String>,
    pub factor: Option<f64>,
    pub precision: Option<Value>,
    pub warm_up: Option<Span>,
    pub hold: Option<Span>,
}
