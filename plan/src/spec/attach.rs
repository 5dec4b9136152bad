//! `[cluster.attach]`, as it is written.

use std::collections::BTreeMap;
use std::fmt;

use faultgauge_faults::Port;
use faultgauge_record::{Longhand, Shorthand, Span};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct Attach {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kubernetes: Option<Kubernetes>,
    /// An endpoint or a table for each.
    #[serde(flatten)]
    pub servers: IndexMap<String, Shorthand<String, AttachedServer>>,
}

// A derived one would lose the place of a mistake in a server.
impl<'de> Deserialize<'de> for Attach {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Attach {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table of servers, or one with `kubernetes`")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut table: A) -> Result<Self, A::Error> {
        while let Some(key) = table.next_key::<String>()? {
            match key.as_str() {
                "kubernetes" => self.kubernetes = Some(table.next_value()?),
                _ => drop(self.servers.insert(key, table.next_value()?)),
            }
        }
        Ok(self)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AttachedServer {
    pub endpoint: String,
    /// By source.
    #[serde(default)]
    pub ports: BTreeMap<String, u16>,
}

impl Longhand for AttachedServer {
    const EXPECTED: &str = "\"HOST:PORT\", or a table with `endpoint` and `ports`";
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Kubernetes {
    /// A context of the kubeconfig, or `in-cluster`. The current one is never assumed.
    pub context: String,
    pub namespace: String,
    /// The Helm release, for the roles whose pods the system file knows.
    pub release: Option<String>,
    /// A label selector or a table for each.
    #[serde(default)]
    pub roles: IndexMap<String, Shorthand<String, Pods>>,
    /// How many servers may be down at once. The default is 1.
    pub max_down: Option<usize>,
    /// How long a pod may take to go, or to become ready. The default is 5 minutes.
    pub ready_within: Option<Span>,
}

/// The pods of one role. A scenario's keys win over those of its system.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Pods {
    /// It may hold `{release}`.
    pub selector: Option<String>,
    pub container: Option<String>,
    pub port: Option<Port>,
    /// By source.
    pub ports: BTreeMap<String, u16>,
    /// The volume that holds the server's data.
    pub volume: Option<String>,
    /// The server's settings, as VOLUME/FILE. The volume is a ConfigMap.
    pub config: Option<String>,
}

impl Longhand for Pods {
    const EXPECTED: &str = "a label selector, or a table with `selector`";
}
