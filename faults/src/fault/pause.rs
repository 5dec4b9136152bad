//! `pause`: freezes servers. The evidence is that the kernel shows all their processes as stopped.
//!
//! A server that is down is frozen as soon as it starts.

use std::sync::OnceLock;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

use super::{FaultError, Injection, Kind};
use crate::lab::node::Paused;

const STOPS_WITHIN: Duration = Duration::from_secs(5);
const LOOK_EVERY: Duration = Duration::from_millis(2);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pause {}

#[async_trait]
impl Kind for Pause {
    fn about(&self) -> String {
        "freeze with SIGSTOP".to_owned()
    }

    async fn run(&self, injection: &Injection<'_>) -> Result<(), FaultError> {
        let pauses: Vec<_> = (injection.targets.iter())
            .map(|node| (node, Paused::request(node, injection.step), OnceLock::new()))
            .collect();
        // Returns whether all that could be frozen by now are.
        let look = || {
            let mut is_done = true;
            for (node, pause, seen) in pauses.iter().filter(|(.., seen)| seen.get().is_none()) {
                match pause.evidence() {
                    Some(text) => *seen.get_or_init(|| injection.control.evidence(text)),
                    None => is_done &= !node.is_alive(),
                }
            }
            is_done
        };
        let has_struck = || pauses.iter().any(|(.., seen)| seen.get().is_some());
        let freeze = async {
            while !look() {
                sleep(LOOK_EVERY).await;
            }
        };
        let _ = timeout(STOPS_WITHIN, freeze).await;
        injection.control.injected();
        injection
            .hold_looking(|| {
                look();
                has_struck()
            })
            .await;
        match has_struck() {
            true => Ok(()),
            false => Err(injection.no_effect("no target was seen to stop")),
        }
    }
}
