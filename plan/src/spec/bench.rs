//! The `[bench]` table, which makes a scenario a benchmark.

use faultgauge_record::{Span, Stat};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::input::Amount;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Bench {
    /// The load whose rate climbs, from its own `rate` on.
    pub load: Option<String>,
    pub latency: Option<Span>,
    pub stat: Option<Stat>,
    pub errors: Option<Amount>,
    pub min: Option<String>,
    pub to: Option<String>,
    pub factor: Option<f64>,
    pub precision: Option<Amount>,
    pub warm_up: Option<Span>,
    pub hold: Option<Span>,
}
