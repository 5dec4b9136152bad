//! `loss`: drops a share of the packets between the targets and their peers, at random. The
//! evidence is how many were dropped, of how many.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::amount::Share;
use super::flows::{Direction, Flow, Flows, Hook};
use super::{FaultError, Injection, Kind, Mistake};
use crate::Disruption;

const LOTS: u32 = 1_000_000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Loss {
    share: Share,
    #[serde(default)]
    direction: Direction,
}

#[async_trait]
impl Kind for Loss {
    fn about(&self) -> String {
        format!("lose {} of {}", String::from(self.share), self.direction)
    }

    fn has_peers(&self) -> bool {
        true
    }

    fn on_kubernetes(&self) -> Result<Disruption, Mistake> {
        let settings = json!({"loss": String::from(self.share).trim_end_matches('%')});
        Ok(self.direction.in_chaos_mesh("loss", Some(settings)))
    }

    async fn run(&self, injection: &Injection<'_>) -> Result<(), FaultError> {
        let last_losing_lot = (self.share.fraction() * f64::from(LOTS)).round().max(1.0) - 1.0;
        let rule = |flow: &Flow| {
            format!("{flow} counter numgen random mod {LOTS} <= {last_losing_lot} counter drop")
        };
        let counts = Flows::of(injection, self.direction)
            .hold(injection, &[(Hook::Chance, &rule)], |counts| {
                let mut losses = counts
                    .values()
                    .flat_map(|own| own.iter().skip(1).step_by(2));
                losses.any(|lost| *lost > 0)
            })
            .await?;
        let lines = counts.into_iter().filter_map(|(receiver, counters)| {
            let sum = |first: usize| counters.iter().skip(first).step_by(2).sum::<u64>();
            let (sent, lost) = (sum(0), sum(1));
            (lost > 0).then(|| format!("packets lost on the way to {receiver}: {lost} of {sent}"))
        });
        injection.record_evidence(lines, "no packet was lost: there was too little traffic")
    }
}
