//! The steps that every fault which restarts servers shares.
//!
//! A server advertises the endpoint that it started on, so any move means a restart.

use std::net::SocketAddrV4;
use std::sync::Arc;

use futures_util::future::try_join_all;
use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

use super::{FaultError, Turn};
use crate::{LabError, Node};

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum StopSignal {
    #[serde(rename = "SIGKILL")]
    Kill,
    #[default]
    #[serde(rename = "SIGTERM")]
    Term,
}

impl From<StopSignal> for Signal {
    fn from(signal: StopSignal) -> Self {
        match signal {
            StopSignal::Kill => Self::SIGKILL,
            StopSignal::Term => Self::SIGTERM,
        }
    }
}

/// Stops the servers together, and says how each ended.
pub(super) async fn stop(nodes: &[Arc<Node>], signal: StopSignal) -> Result<Vec<String>, LabError> {
    try_join_all(nodes.iter().map(|node| node.stop(signal.into()))).await
}

/// Stops the targets, lets `relocate` move them, and brings them back after the hold.
pub(super) async fn elsewhere(
    turn: &Turn<'_>,
    signal: StopSignal,
    relocate: impl Future<Output = Result<(), LabError>>,
) -> Result<(), FaultError> {
    let before: Vec<SocketAddrV4> = turn.targets.iter().map(|node| node.endpoint()).collect();
    stop(turn.targets, signal).await?;
    relocate.await?;
    turn.stage.injected();
    turn.stage.hold().await;
    turn.lab.start(turn.targets).await?;
    for (node, was) in turn.targets.iter().zip(before) {
        turn.stage.evidence(confirm_listening(node, was).await?);
    }
    Ok(())
}

/// Asks the kernel whether the server listens where it should now.
pub(super) async fn confirm_listening(
    node: &Node,
    was: SocketAddrV4,
) -> Result<String, FaultError> {
    let now = node.endpoint();
    let listening = node
        .host
        .run(
            "ss",
            &["-Htln", "sport", "=", &format!(":{}", now.port())],
            "",
        )
        .await?;
    let bound_there = |local: &str| {
        [&now.ip().to_string(), "0.0.0.0", "*", "[::]"]
            .iter()
            .any(|ip| {
                local
                    .rsplit_once(':')
                    .is_some_and(|(host, _)| host == *ip || host == format!("[::ffff:{ip}]"))
            })
    };
    if !listening
        .lines()
        .filter_map(|line| line.split_whitespace().nth(3))
        .any(bound_there)
    {
        return Err(FaultError::NoEffect(format!(
            "{} came back, but does not listen on {now}",
            node.name
        )));
    }
    let change = if now == was {
        "as before".to_owned()
    } else {
        format!("no longer on {was}")
    };
    Ok(format!("{} listens on {now}, {change}", node.name))
}

/// After a fault that a server may rightly die of: restarts those that have failed since
/// they last started. One that another step has stopped is left to that step.
pub(super) async fn revive(turn: &Turn<'_>, nodes: &[Arc<Node>]) -> Result<(), FaultError> {
    let failed: Vec<Arc<Node>> = nodes
        .iter()
        .filter(|node| node.is_stricken())
        .cloned()
        .collect();
    for node in &failed {
        // It may have logged a fatal error, and not yet have ended.
        let _ = node.stop(Signal::SIGKILL).await;
        turn.stage
            .evidence(format!("{} failed, and is restarted", node.name));
    }
    Ok(turn.lab.start(&failed).await?)
}
