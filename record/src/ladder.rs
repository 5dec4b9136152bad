//! A benchmark's ladder: one load held at one rate after another. Each such stretch is a rung.

use serde::{Deserialize, Serialize};

use crate::Stat;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LadderSpec {
    /// An index into [`crate::Header::loads`].
    pub load: usize,
    /// A rate holds when this statistic of its latency, and its share of errors, are within bounds.
    pub stat: Stat,
    pub max_latency_seconds: f64,
    pub max_error_share: f64,
    /// The ladder fails unless it holds a rate of at least this. With `None` it only measures.
    pub min_rate: Option<f64>,
    /// The ladder ends here.
    pub max_rate: f64,
    /// The most cores that the load can keep busy.
    pub threads: usize,
}

impl Stat {
    /// The share of values that lie at or below a percentile.
    pub fn quantile(self) -> Option<f64> {
        match self {
            Self::P50 => Some(0.5),
            Self::P90 => Some(0.9),
            Self::P99 => Some(0.99),
            Self::P999 => Some(0.999),
            _ => None,
        }
    }
}

/// The size of a sample in which ten values lie above a quantile. A smaller one cannot support it.
pub fn sample_for(quantile: f64) -> u64 {
    (10.0 / (1.0 - quantile)).round() as u64
}

/// A ladder knows no rate more exactly.
pub fn to_three_digits(rate: f64) -> f64 {
    format!("{rate:.2e}").parse().expect("it was just printed")
}
