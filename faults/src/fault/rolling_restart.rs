//! `rolling-restart`: restarts servers one at a time, and waits at a gate in between.
//!
//! It is injected once the first server is down, and healing once the last one is. The evidence is
//! how each process ended, and where its successor listens. Records `Rolling`.

use std::collections::BTreeMap;
use std::net::SocketAddrV4;
use std::slice;
use std::sync::Arc;

use async_trait::async_trait;
use faultgauge_record::Event;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::injection::PATIENCE;
use super::restart::{self, StopSignal, Stopped};
use super::{FaultError, Holding, Injection, Kind, Mistake};
use crate::{Disruption, Node};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RollingRestart {
    signal: StopSignal,
    addresses: Addresses,
    /// Another version, or the folder of another build.
    onto: Option<String>,
    /// In Kubernetes, another image.
    #[serde(skip_serializing_if = "Option::is_none")]
    image: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    gate: Option<Gate>,
    /// Settings that each server has from its restart on. The planner reads them.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    config: BTreeMap<String, String>,
}

/// What the roll waits for before it stops the next server.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Gate {
    #[default]
    Settled,
    Ready,
    /// As a TCP readiness probe does.
    PortOpen,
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
        let config = self
            .config
            .iter()
            .map(|(name, value)| format!(", with {name} = {value}"));
        let gate = match self.gate() {
            Gate::Settled => "",
            Gate::Ready => ", each as soon as the last is ready",
            Gate::PortOpen => ", each as soon as the last has opened its port",
        };
        format!(
            "restart one at a time on {addresses} addresses{onto}{}{gate}",
            String::from_iter(config)
        )
    }

    fn moves(&self) -> bool {
        self.addresses != Addresses::Keep
    }

    fn holding(&self) -> Holding {
        Holding::Never
    }

    fn other_build(&self) -> Option<&str> {
        self.onto.as_deref()
    }

    fn new_config(&self) -> Option<&BTreeMap<String, String>> {
        Some(&self.config).filter(|config| !config.is_empty())
    }

    fn without_kubernetes(&self) -> Result<(), Mistake> {
        let why = "only a cluster in Kubernetes has images: use `onto`";
        Mistake::unless(self.image.is_none(), "image", why)
    }

    fn on_kubernetes(&self) -> Result<Disruption, Mistake> {
        let is_usual = [
            ("signal", self.signal == StopSignal::Term),
            ("addresses", self.addresses != Addresses::Reuse),
            ("gate", self.gate.is_none_or(|gate| gate == Gate::Ready)),
        ];
        for (key, is_usual) in is_usual {
            Mistake::unless(
                is_usual,
                key,
                "the StatefulSet rolls in its own way: leave this out",
            )?;
        }
        let is_an_image = |name: &String| !name.is_empty() && !name.contains(char::is_whitespace);
        let advice = "give an image such as \"apache/fluss:1.0.0\"";
        Mistake::unless(self.image.as_ref().is_none_or(is_an_image), "image", advice)?;
        Ok(Disruption::Roll {
            image: self.image.clone(),
            settings: Vec::new(),
        })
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
            node.change_place(|place| place.config.extend(self.config.clone()));
            if index == 0 {
                injection.control.injected();
            }
            if is_last {
                injection.control.hold().await;
            }
            let ending = stopped.endings.remove(0);
            let comeback = self
                .bring_back(injection, stopped, (node, was), is_last)
                .await?;
            injection.control.evidence(format!("{ending}; {comeback}"));
            if !is_last {
                self.wait_at_the_gate(injection, node).await?;
            }
        }
        Ok(())
    }
}

impl RollingRestart {
    fn gate(&self) -> Gate {
        self.gate.unwrap_or_default()
    }

    /// Says what has become of the server.
    async fn bring_back(
        &self,
        injection: &Injection<'_>,
        stopped: Stopped<'_>,
        (node, was): (&Arc<Node>, SocketAddrV4),
        is_last: bool,
    ) -> Result<String, FaultError> {
        let comeback = restart::comeback(node, was);
        if is_last {
            stopped.restart().await?;
            if self.gate() == Gate::PortOpen {
                // The earlier ones may still be starting.
                restart::until_started(injection, injection.targets).await?;
            }
            return restart::await_evidence(injection, slice::from_ref(node), comeback).await;
        }
        let comeback = async {
            if self.gate() != Gate::PortOpen {
                stopped.restart().await?;
                return comeback.await;
            }
            stopped.release();
            tokio::select! {
                comeback = comeback => comeback,
                () = node.until_listening() => Ok(format!("{} has opened {}", node.name, node.endpoint())),
            }
        };
        tokio::select! {
            comeback = comeback => comeback,
            () = injection.lab.until_disturbed_after(PATIENCE) => Ok("another step keeps it from starting".to_owned()),
        }
    }

    async fn wait_at_the_gate(
        &self,
        injection: &Injection<'_>,
        node: &Node,
    ) -> Result<(), FaultError> {
        let stalled =
            |why| FaultError::NoEffect(format!("the roll stopped after {}: {why}", node.name));
        if node.is_stricken() {
            return Err(stalled("it failed".to_owned()));
        }
        match self.gate() {
            Gate::Settled => (injection.settle().await).map_err(|why| stalled(why.to_string())),
            Gate::Ready | Gate::PortOpen => Ok(()),
        }
    }
}
