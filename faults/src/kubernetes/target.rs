//! What a scenario may touch in Kubernetes, and what it will do there.

use std::collections::BTreeMap;

use faultgauge_record::Span;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Disruption, LabelSelector};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Target {
    pub context: String,
    pub namespace: String,
    pub roles: BTreeMap<String, RolePods>,
    /// How many servers may be down at once.
    pub max_down: usize,
    /// How long a pod may take to go, or to become ready.
    pub ready_within: Span,
    /// By step.
    pub disruptions: BTreeMap<String, Disruption>,
}

impl Target {
    /// In place of a context: the service account of the pod that faultgauge runs in.
    pub const IN_CLUSTER: &str = "in-cluster";
    /// A namespace opts in by having this label with the value `true`.
    pub const OPT_IN: &str = "faultgauge/opt-in";
}

/// The pods of one role.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RolePods {
    pub selector: LabelSelector,
    /// `None` is the first.
    pub container: Option<String>,
    pub port: Port,
    /// The volume that holds the server's data.
    pub volume: Option<String>,
    /// The volume of a ConfigMap, and the file in it that holds the server's settings.
    pub config: Option<(String, String)>,
}

/// The port for clients.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "give a port's number, or its name in the container"
)]
pub enum Port {
    Number(u16),
    Named(String),
}
