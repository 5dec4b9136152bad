//! How much harm to the servers of a role a system claims to come through.

use faultgauge_faults::Harm;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Survives {
    /// Out of action at the same time, if they all come back.
    pub down: Share,
    /// Without what they had not synced.
    pub unsynced: Share,
    /// Without their data.
    pub wiped: Share,
    /// For good.
    pub gone: Share,
}

impl Default for Survives {
    fn default() -> Self {
        Self {
            down: Share::All,
            unsynced: Share::None,
            wiped: Share::None,
            gone: Share::None,
        }
    }
}

impl Survives {
    /// The share, and the name of its key.
    pub fn of(&self, harm: Harm) -> (Share, &'static str) {
        match harm {
            Harm::Down => (self.down, "down"),
            Harm::Unsynced => (self.unsynced, "unsynced"),
            Harm::Wiped => (self.wiped, "wiped"),
            Harm::Gone => (self.gone, "gone"),
        }
    }
}

/// Of a role's servers. Where they hold data, it is of the copies of a bucket.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Share {
    None,
    Minority,
    AllButOne,
    All,
}

impl Share {
    pub fn of(self, copies: usize) -> usize {
        match self {
            Self::None => 0,
            Self::Minority => copies.saturating_sub(1) / 2,
            Self::AllButOne => copies.saturating_sub(1),
            Self::All => usize::MAX,
        }
    }
}
