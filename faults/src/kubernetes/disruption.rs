//! What a fault comes to in Kubernetes. Rights, guards and a dry run all follow from this.

use faultgauge_record::Span;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Set, chaos};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Disruption {
    Delete {
        gracefully: bool,
        /// Whether the step means to lose the pod's data.
        wipes: bool,
    },
    Evict {
        within: Span,
    },
    Roll {
        image: Option<String>,
        /// Lines for the end of the server's configuration. The planner writes them.
        settings: Vec<String>,
    },
    Scale {
        replicas: usize,
    },
    Network(Network),
}

/// A fault for Chaos Mesh, in its words.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Network {
    pub(crate) action: String,
    pub(crate) direction: String,
    /// Under the action's name. A partition has none.
    pub(crate) settings: Option<Value>,
    /// How long its step holds it. The planner sets it.
    pub length: Span,
}

impl Disruption {
    /// As in "delete the pod". `None` where the fault's own words hold.
    pub fn about(&self) -> Option<String> {
        Some(match self {
            Self::Delete { gracefully, wipes } => format!(
                "delete the pod{}{}",
                if *gracefully { "" } else { " at once" },
                if *wipes { ", and its data with it" } else { "" }
            ),
            Self::Roll { image, settings } => {
                let onto = image.iter().map(|image| format!(", onto {image}"));
                let with = settings.iter().map(|line| format!(", with {line}"));
                format!(
                    "roll the StatefulSet{}",
                    String::from_iter(onto.chain(with))
                )
            }
            Self::Evict { .. } | Self::Scale { .. } | Self::Network(_) => return None,
        })
    }

    /// Whether pods end, and their successors start with new volumes where they have no claim.
    pub fn replaces_pods(&self) -> bool {
        !matches!(self, Self::Network(_))
    }

    /// Whether it acts on all of one StatefulSet.
    pub fn takes_a_role(&self) -> bool {
        matches!(self, Self::Roll { .. } | Self::Scale { .. })
    }

    /// How many servers it has down at once, given this many targets in this StatefulSet.
    pub fn most_down(&self, targets: usize, set: &Set) -> usize {
        match self {
            Self::Delete { .. } | Self::Evict { .. } => targets,
            Self::Roll { .. } => set.rolls_at_once,
            Self::Scale { replicas } => set.replicas.saturating_sub(*replicas),
            Self::Network(network) => targets * usize::from(network.isolates()),
        }
    }

    /// The requests that change something, for a dry run. `pods` says which are its targets.
    pub fn actions(&self, pods: &str, set: &Set) -> Vec<String> {
        let name = &set.name;
        match self {
            Self::Delete {
                gracefully: true, ..
            } => vec![format!("delete {pods}")],
            Self::Delete { .. } => vec![format!("delete {pods}, with a grace period of 1 s")],
            Self::Evict { within } => {
                vec![format!(
                    "evict {pods}, and ask again for up to {within} if a budget refuses"
                )]
            }
            Self::Roll { image, settings } => {
                let mut all = vec![format!(
                    "annotate the template of the StatefulSet {name}, which then replaces its {} pods",
                    set.replicas
                )];
                all.extend(
                    image
                        .iter()
                        .map(|image| format!("change its image from {} to {image}", set.image)),
                );
                all.extend(
                    settings
                        .iter()
                        .map(|line| format!("give it a copy of its ConfigMap, with `{line}`")),
                );
                all.push(
                    "after the run, restore the template, which replaces the pods again".to_owned(),
                );
                all
            }
            Self::Scale { replicas } => vec![
                format!(
                    "scale the StatefulSet {name} from {} to {replicas}",
                    set.replicas
                ),
                format!("when the step ends, scale it back to {}", set.replicas),
            ],
            Self::Network(network) => vec![
                format!(
                    "create a NetworkChaos of the action `{}` for {pods}, which ends by itself after {}",
                    network.action,
                    chaos::duration(network)
                ),
                format!("delete it after {}", network.length),
            ],
        }
    }
}

impl Network {
    pub(super) fn isolates(&self) -> bool {
        self.action == "partition"
    }
}
