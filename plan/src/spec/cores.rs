//! The `[cores]` table, which keeps servers and load on cores of their own.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::input::Amount;

/// Far more than a machine has.
const MAX_CORES: usize = 1 << 16;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pinning {
    pub servers: Cores,
    /// The threads that pace and send load, and external clients.
    pub load: Cores,
}

/// A list as `taskset` takes it, such as `0-3,8`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Amount", into = "Amount")]
pub struct Cores {
    written: Amount,
    pub numbers: Vec<usize>,
}

#[derive(Debug, thiserror::Error)]
#[error("write cores by number from 0, such as \"0-3,8\"")]
pub struct CoresError;

impl TryFrom<Amount> for Cores {
    type Error = CoresError;

    fn try_from(written: Amount) -> Result<Self, CoresError> {
        let mut numbers = Vec::new();
        for part in written.text().split(',') {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            let range = first.trim().parse().ok().zip(last.trim().parse().ok());
            let (first, last): (usize, usize) = range.ok_or(CoresError)?;
            if first > last || numbers.len().saturating_add(last - first) > MAX_CORES {
                return Err(CoresError);
            }
            numbers.extend(first..=last);
        }
        Ok(Self { written, numbers })
    }
}

impl From<Cores> for Amount {
    fn from(cores: Cores) -> Self {
        cores.written
    }
}
