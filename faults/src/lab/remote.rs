//! The servers of a cluster that already runs. The lab knows where they are, and nothing else.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// How to reach a server that the lab did not start.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Remote {
    /// A name or an address.
    pub host: String,
    /// By source: the port to read it on, in place of the system's.
    pub ports: BTreeMap<String, u16>,
}
