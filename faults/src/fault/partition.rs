//! `partition`: drops or resets the traffic between the targets and their peers, or splits the
//! targets into a shape. The evidence is how many packets its rules stopped.

use std::num::NonZeroU16;
use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::flows::{Chain, Counts, Direction, Flow, Flows, Hook};
use super::{FaultError, Injection, Kind, Mistake};
use crate::{Disruption, Node};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Partition {
    mode: Mode,
    direction: Direction,
    shape: Option<Shape>,
    /// Stops only the connections to this TCP port.
    port: Option<NonZeroU16>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Mode {
    #[default]
    Drop,
    Reset,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Shape {
    /// Each target is also cut from the other targets.
    Isolate,
    /// The first targets, as many as are still a minority, are cut from the rest.
    Majority,
    /// Two halves are cut from each other, and the first target still reaches both.
    Bridge,
}

#[async_trait]
impl Kind for Partition {
    fn about(&self) -> String {
        let verb = match self.mode {
            Mode::Drop => "drop",
            Mode::Reset => "reset",
        };
        let shape = match self.shape {
            None => "",
            Some(Shape::Isolate) => " to isolate each",
            Some(Shape::Majority) => " between a minority and the majority",
            Some(Shape::Bridge) => " between two halves that share one server",
        };
        let port = self.port.map(|port| format!(" on port {port}"));
        format!(
            "{verb} {}{}{shape}",
            self.direction,
            port.unwrap_or_default()
        )
    }

    fn has_peers(&self) -> bool {
        matches!(self.shape, None | Some(Shape::Isolate))
    }

    fn why_no_peers(&self) -> Option<&'static str> {
        Some("this `shape` divides `nodes` among themselves: leave out one of the two")
    }

    fn fewest_targets(&self) -> usize {
        if self.has_peers() { 1 } else { 3 }
    }

    fn on_kubernetes(&self) -> Result<Disruption, Mistake> {
        let is_plain = [
            ("mode", self.mode == Mode::Drop),
            ("shape", self.shape.is_none()),
            ("port", self.port.is_none()),
        ];
        for (key, is_plain) in is_plain {
            let why = "Chaos Mesh only drops all packets between two sides: leave this out";
            Mistake::unless(is_plain, key, why)?;
        }
        Ok(self.direction.in_chaos_mesh("partition", None))
    }

    async fn run(&self, injection: &Injection<'_>) -> Result<(), FaultError> {
        let (packets, verdict) = match self.mode {
            Mode::Drop => ("", "drop"),
            // The resets that the other side's rule sends have to get through.
            Mode::Reset => ("tcp flags & rst == 0", "reject with tcp reset"),
        };
        let count = |flow: &Flow| format!("{flow} {packets} counter");
        let stop = |flow: &Flow| format!("{flow} {packets} {verdict}");
        let has_struck = |counts: &Counts<'_>| counts.values().flatten().any(|count| *count > 0);
        let (mut flows, sides) = self.flows(injection);
        if let Some(port) = self.port {
            flows.narrow_to(port.get());
        }
        let chains: [Chain<'_>; 2] = [(Hook::Count, &count), (Hook::Stop, &stop)];
        let counts = flows.hold(injection, &chains, has_struck).await?;
        let sides = sides.filter(|_| has_struck(&counts));
        let lines = counts.into_iter().filter_map(|(receiver, counters)| {
            let stopped: u64 = counters.iter().sum();
            (stopped > 0).then(|| format!("packets stopped on the way to {receiver}: {stopped}"))
        });
        injection.record_evidence(
            sides.into_iter().chain(lines),
            "no packet tried to cross the partition",
        )
    }
}

impl Partition {
    /// With a line that names the sides, if the shape chose them.
    fn flows<'a>(&self, injection: &'a Injection<'_>) -> (Flows<'a>, Option<String>) {
        let (all, minority) = (injection.targets, (injection.targets.len() - 1) / 2);
        let (mut flows, (these, those)) = match self.shape {
            None => return (Flows::of(injection, self.direction), None),
            Some(Shape::Isolate) => (Flows::of(injection, self.direction), (all, all)),
            Some(Shape::Majority) => (Flows::default(), all.split_at(minority)),
            Some(Shape::Bridge) => (Flows::default(), all[1..].split_at(minority)),
        };
        let names = |nodes: &[Arc<Node>]| {
            let names: Vec<&str> = nodes.iter().map(|node| node.name.as_str()).collect();
            names.join(", ")
        };
        let sides = format!(
            "one side is {}, and the other {}",
            names(these),
            names(those)
        );
        flows.between(these, those, self.direction);
        (flows, (!self.has_peers()).then_some(sides))
    }
}
