//! `kill`: ends servers, and restarts them after the hold. The evidence is how each process ended.

use async_trait::async_trait;
use nix::sys::signal::Signal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::restart::{self, StopSignal};
use super::{FaultError, Harm, Holding, Injection, Kind, Mistake};
use crate::Disruption;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Kill {
    signal: StopSignal,
    restart: bool,
}

impl Default for Kill {
    fn default() -> Self {
        Self {
            signal: StopSignal::Kill,
            restart: true,
        }
    }
}

#[async_trait]
impl Kind for Kill {
    fn about(&self) -> String {
        let then = if self.restart {
            "then restart"
        } else {
            "for good"
        };
        format!("end with {}, {then}", Signal::from(self.signal))
    }

    fn harm(&self) -> Harm {
        if self.restart { Harm::Down } else { Harm::Gone }
    }

    fn holding(&self) -> Holding {
        if self.restart {
            Holding::Briefly
        } else {
            Holding::ForGood
        }
    }

    fn on_kubernetes(&self) -> Result<Disruption, Mistake> {
        let why = "a StatefulSet always replaces a pod: use `scale` to take one away";
        Mistake::unless(self.restart, "restart", why)?;
        Ok(Disruption::Delete {
            gracefully: self.signal == StopSignal::Term,
            wipes: false,
        })
    }

    async fn run(&self, injection: &Injection<'_>) -> Result<(), FaultError> {
        let stopped = restart::stop(injection, injection.targets, self.signal).await;
        stopped.record_evidence();
        injection.control.injected();
        if self.restart {
            injection.control.hold().await;
            stopped.restart().await?;
        } else {
            stopped.for_good();
        }
        Ok(())
    }
}
