//! How often a scenario fails on a build that has its bug.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::input::parse_number;

/// Such as "7 of 10" or "70%".
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub enum FailureRate {
    Measured { failed: u32, runs: u32 },
    Percent(f64),
}

#[derive(Debug, thiserror::Error)]
#[error("write how many runs failed, such as \"7 of 10\", or a percentage from \"1%\" to \"100%\"")]
pub struct BadRate;

impl FailureRate {
    /// After so many passes in a row, the chance that the next run passes too although the bug is there.
    pub fn chance_to_pass(self, passes: u32) -> f64 {
        match self {
            // Laplace's rule of succession, since a measured rate is itself uncertain.
            Self::Measured { failed, runs } => {
                let (runs, passes) = (f64::from(runs), f64::from(passes));
                (runs - f64::from(failed) + passes + 1.0) / (runs + passes + 2.0)
            }
            Self::Percent(percent) => 1.0 - percent / 100.0,
        }
    }
}

impl TryFrom<String> for FailureRate {
    type Error = BadRate;

    fn try_from(text: String) -> Result<Self, BadRate> {
        let percent = || {
            let percent = parse_number(text.trim().strip_suffix('%')?)?;
            (1.0..=100.0)
                .contains(&percent)
                .then_some(Self::Percent(percent))
        };
        let measured = || {
            let (failed, runs) = text.split_once("of").or(text.split_once('/'))?;
            let (failed, runs) = (failed.trim().parse().ok()?, runs.trim().parse().ok()?);
            (1..=runs)
                .contains(&failed)
                .then_some(Self::Measured { failed, runs })
        };
        percent().or_else(measured).ok_or(BadRate)
    }
}

impl From<FailureRate> for String {
    fn from(rate: FailureRate) -> Self {
        match rate {
            FailureRate::Measured { failed, runs } => format!("{failed} of {runs}"),
            FailureRate::Percent(percent) => format!("{percent}%"),
        }
    }
}
