//! `dns`: the names of servers go stale or missing. The evidence is the queries that were answered so.

use std::future::ready;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FaultError, Injection, Kind};
use crate::{Defect, dns_name};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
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

    fn needs_names(&self) -> bool {
        true
    }

    async fn run(&self, injection: &Injection<'_>) -> Result<(), FaultError> {
        let names = injection.lab.names().expect("the plan was checked");
        let mut spoiled = Vec::new();
        for name in injection.targets.iter().map(|node| dns_name(&node.name)) {
            let answer = names.zone().spoil(&name, injection.step, self.mode);
            spoiled.push((name, answer));
        }
        injection.control.injected();
        injection
            .hold(|| ready(names.zone().has_misled(injection.step)))
            .await;

        let mut evidence = Vec::new();
        let mut misled = 0;
        for (name, answer) in spoiled {
            let queries = names.zone().mend(&name, injection.step);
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
            return Err(injection.no_effect(why));
        }
        evidence
            .into_iter()
            .for_each(|text| injection.control.evidence(text));
        Ok(())
    }
}
