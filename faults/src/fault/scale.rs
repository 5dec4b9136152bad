//! `scale`: gives a role's StatefulSet another number of replicas, until the step ends.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FaultError, Injection, Kind, Mistake};
use crate::{Disruption, MAX_NODES};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Scale {
    replicas: usize,
}

#[async_trait]
impl Kind for Scale {
    fn about(&self) -> String {
        format!("scale the StatefulSet to {}", self.replicas)
    }

    fn without_kubernetes(&self) -> Result<(), Mistake> {
        let why = "only Kubernetes scales: to take a server away, use `kill` with `for`";
        Err(Mistake::new("fault", why))
    }

    fn on_kubernetes(&self) -> Result<Disruption, Mistake> {
        let too_many = format!("a run has at most {MAX_NODES} servers");
        Mistake::unless(self.replicas <= MAX_NODES, "replicas", &too_many)?;
        Ok(Disruption::Scale {
            replicas: self.replicas,
        })
    }

    async fn run(&self, _injection: &Injection<'_>) -> Result<(), FaultError> {
        unreachable!("the plan sends it through Kubernetes, or refuses it")
    }
}
