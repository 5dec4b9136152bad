//! The reads and writes of a load's keys with their values, for the check of linearizability.

use serde::{Deserialize, Serialize};

use crate::{Micros, Outcome};

/// The longest history that is checked.
pub const MOST_ACCESSES: usize = 1_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Access {
    pub key: u64,
    pub call: Call,
    /// A compare-and-set that found another value has failed.
    pub outcome: Outcome,
    pub sent: Micros,
    pub ended: Micros,
}

/// A value is the number of the write that made it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Call {
    /// What it found.
    Read(Option<u64>),
    Write(u64),
    Cas {
        old: u64,
        new: u64,
    },
}

impl Call {
    /// Stands for bytes that no write made.
    pub const GARBLED: u64 = (1 << 53) - 1;
}
