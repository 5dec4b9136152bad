//! `rolling-restart`: restarts servers one at a time, and lets the cluster settle in between.
//!
//! It is injected once the first server is down, and healing once the last one is. The evidence is
//! how each process ended, and where its successor listens. Records `Rolling`.

use std::slice;

use async_trait::async_trait;
use faultgauge_record::Event;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::injection::PATIENCE;
use super::restart::{self, StopSignal};
use super::{FaultError, Holding, Injection, Kind};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RollingRestart {
    signal: StopSignal,
    addresses: Addresses,
    /// Another version, or the folder of another build.
    onto: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Addresses {
    #[default]
    Keep,
    /// Each server takes an unused address.
    Renew,
    /// The first takes an unused address, and each other the one that the last server left.
    Reuse,
}

#[async_trait]
impl Kind for RollingRestart {
    fn about(&self) -> String {
        let addresses = match self.addresses {
            Addresses::Keep => "the same",
            Addresses::Renew => "unused",
            Addresses::Reuse => "reused",
        };
        let onto = self
            .onto
            .as_ref()
            .map(|build| format!(", onto {build}"))
            .unwrap_or_default();
        format!("restart one at a time on {addresses} addresses{onto}")
    }

    fn holding(&self) -> Holding {
        Holding::Never
    }

    fn other_build(&self) -> Option<&str> {
        self.onto.as_deref()
    }

    async fn run(&self, injection: &Injection<'_>) -> Result<(), FaultError> {
        let mut freed = None;
        for (index, node) in injection.targets.iter().enumerate() {
            let is_last = index + 1 == injection.targets.len();
            let own = slice::from_ref(node);
            if !node.is_gone() {
                let (step, node) = (injection.step.to_owned(), node.name.clone());
                injection.lab.record(Event::Rolling { step, node });
            }
            let mut stopped = restart::stop(injection, own, self.signal).await;
            let was = node.endpoint();
            if self.addresses != Addresses::Keep {
                let reused = freed
                    .replace(*was.ip())
                    .filter(|_| self.addresses == Addresses::Reuse);
                injection.lab.readdress(own, |_| vec![reused]).await?;
            }
            if self.onto.is_some() {
                node.change_place(|place| place.build.clone_from(&self.onto));
            }
            if index == 0 {
                injection.control.injected();
            }
            if is_last {
                injection.control.hold().await;
            }
            let ending = stopped.endings.remove(0);
            stopped.restart().await?;
            let comeback = restart::comeback(node, was);
            let comeback = match is_last {
                true => restart::await_evidence(injection, own, comeback).await?,
                false => (timeout(PATIENCE, comeback).await)
                    .unwrap_or_else(|_| Ok("another step keeps it from starting".to_owned()))?,
            };
            injection.control.evidence(format!("{ending}; {comeback}"));
            if !is_last {
                let stalled = |why| {
                    FaultError::NoEffect(format!("the roll stopped after {}: {why}", node.name))
                };
                if node.is_stricken() {
                    return Err(stalled("it failed".to_owned()));
                }
                injection
                    .settle()
                    .await
                    .map_err(|why| stalled(why.to_string()))?;
            }
        }
        Ok(())
    }
}
