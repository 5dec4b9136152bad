//! `dns`: the names of servers go stale or missing. The evidence is the queries that were answered so.

use std::future::ready;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{FaultError, Kind, Turn};
use crate::{Defect, dns_name};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dns {
    mode: Defect,
}

#[async_trait]
impl Kind for Dns {
    fn about(&self) -> String {
        match self.mode {
            Defect::Stale => "keep names on their present addresses",
            Defect::Missing => "answer that names do not exist",
        }
        .to_owned()
    }

    async fn run(&self, turn: &Turn<'_>) -> Result<(), FaultError> {
        let names = turn.lab.names().expect("the plan was checked");
        let mut spoiled = Vec::new();
        for name in turn.targets.iter().map(|node| dns_name(&node.name)) {
            let answer = names.zone().spoil(&name, turn.step, self.mode);
            spoiled.push((name, answer));
        }
        turn.stage.injected();
        turn.hold(|| ready(names.zone().has_misled(turn.step)))
            .await;

        let mut evidence = Vec::new();
        let mut misled = 0;
        for (name, answer) in spoiled {
            let queries = names.zone().mend(&name, turn.step);
            misled += queries;
            evidence.push(match answer {
                Some(address) => {
                    format!("queries for {name} that got its old address {address}: {queries}")
                }
                None => format!("queries for {name} that got no such name: {queries}"),
            });
        }
        if misled == 0 {
            let why = match self.mode {
                Defect::Stale => {
                    "no query got a stale answer: that takes a move, and a new connection after the lag"
                }
                Defect::Missing => "nothing asked for these names: only a new connection does",
            };
            return Err(turn.no_effect(why));
        }
        evidence
            .into_iter()
            .for_each(|text| turn.stage.evidence(text));
        Ok(())
    }
}
