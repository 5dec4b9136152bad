//! `evict`: asks Kubernetes to evict pods, as a drain does. A disruption budget may make it wait.

use std::time::Duration;

use async_trait::async_trait;
use faultgauge_record::Span;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FaultError, Holding, Injection, Kind, Mistake};
use crate::Disruption;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Evict {
    /// How long it asks again while a budget refuses.
    timeout: Span,
}

impl Default for Evict {
    fn default() -> Self {
        Self {
            timeout: Span(Duration::from_secs(60)),
        }
    }
}

#[async_trait]
impl Kind for Evict {
    fn about(&self) -> String {
        "evict the pod".to_owned()
    }

    fn holding(&self) -> Holding {
        Holding::Never
    }

    fn without_kubernetes(&self) -> Result<(), Mistake> {
        let why = "only Kubernetes evicts: use `kill` with `signal = \"SIGTERM\"`";
        Err(Mistake::new("fault", why))
    }

    fn on_kubernetes(&self) -> Result<Disruption, Mistake> {
        Ok(Disruption::Evict {
            within: self.timeout,
        })
    }

    async fn run(&self, _injection: &Injection<'_>) -> Result<(), FaultError> {
        unreachable!("the plan sends it through Kubernetes, or refuses it")
    }
}
