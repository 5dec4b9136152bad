//! `wipe`: servers come back with an empty data folder, as on a new disk. The evidence is what was removed.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::files::{Files, Folder, Glob, Pick};
use super::remove_files::remove;
use super::restart::StopSignal;
use super::{FaultError, Harm, Holding, Injection, Kind, Mistake};
use crate::Disruption;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Wipe {
    signal: Option<StopSignal>,
}

#[async_trait]
impl Kind for Wipe {
    fn about(&self) -> String {
        "restart with an empty data folder".to_owned()
    }

    fn harm(&self) -> Harm {
        Harm::Wiped
    }

    fn holding(&self) -> Holding {
        Holding::Briefly
    }

    fn on_kubernetes(&self) -> Result<Disruption, Mistake> {
        Ok(Disruption::Delete {
            gracefully: self.signal == Some(StopSignal::Term),
            wipes: true,
        })
    }

    async fn run(&self, injection: &Injection<'_>) -> Result<(), FaultError> {
        let everything = Files {
            pattern: &Glob::try_from("*".to_owned()).expect("it is a pattern"),
            folder: Folder::Data,
            pick: Pick::All,
            signal: self.signal.or(Some(StopSignal::Kill)),
            is_a_wipe: true,
        };
        everything.run(injection, "removed", |_| true, remove).await
    }
}
