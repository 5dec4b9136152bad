//! The steps that every fault which restarts servers shares.
//!
//! A server advertises the endpoint that it started on, so any move means a restart.

use std::net::SocketAddrV4;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use nix::sys::signal::Signal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

use super::injection::PATIENCE;
use super::{FaultError, Injection};
use crate::lab::change_of;
use crate::lab::node::{Down, Rest};
use crate::{LabError, Node};

/// A server that a fault struck in its last moment fails only after the healing.
const GIVES_UP_WITHIN: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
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

/// Servers that a step keeps down. They may start again once this is dropped.
pub(super) struct Stopped<'a> {
    injection: &'a Injection<'a>,
    requests: Vec<Down<'a>>,
    /// How each ended.
    pub endings: Vec<String>,
}

/// Has the servers stopped together, and waits until they are. One that is down already is kept down.
pub(super) async fn stop<'a>(
    injection: &'a Injection<'a>,
    nodes: &'a [Arc<Node>],
    signal: StopSignal,
) -> Stopped<'a> {
    injection.begin();
    let request = |node| Down::request(node, injection.step, signal.into());
    let requests: Vec<Down<'_>> = nodes.iter().map(request).collect();
    let endings = join_all(requests.iter().map(Down::ending)).await;
    Stopped {
        injection,
        requests,
        endings,
    }
}

impl Stopped<'_> {
    pub fn record_evidence(&self) {
        for ending in &self.endings {
            self.injection.control.evidence(ending.clone());
        }
    }

    pub fn for_good(self) {
        self.requests.into_iter().for_each(Down::for_good);
    }

    /// Lets them start.
    pub fn release(self) -> Vec<Arc<Node>> {
        self.injection.lift();
        let requests = self.requests.into_iter();
        requests.map(|request| Arc::clone(request.node)).collect()
    }

    pub async fn restart(self) -> Result<(), LabError> {
        until_started(self.injection, &self.release()).await
    }
}

/// Waits until each is ready or has failed. It does not wait for one that another step wants down,
/// since that step will.
pub(super) async fn until_started(
    injection: &Injection<'_>,
    nodes: &[Arc<Node>],
) -> Result<(), LabError> {
    let started = join_all(nodes.iter().map(|node| node.until_started()));
    tokio::select! {
        _ = started => {}
        // On a healed cluster, the owner's own limit applies.
        () = injection.lab.until_disturbed_after(PATIENCE) => {}
    }
    nodes.iter().try_for_each(|node| node.check_launch())
}

/// Stops the targets, lets `relocate` move them, and brings them back after the hold.
pub(super) async fn elsewhere(
    injection: &Injection<'_>,
    signal: StopSignal,
    relocate: impl Future<Output = Result<(), LabError>>,
) -> Result<(), FaultError> {
    let stopped = stop(injection, injection.targets, signal).await;
    let before: Vec<SocketAddrV4> = injection
        .targets
        .iter()
        .map(|node| node.endpoint())
        .collect();
    relocate.await?;
    injection.control.injected();
    injection.control.hold().await;
    let endings = stopped.endings.clone();
    stopped.restart().await?;
    let comebacks = (injection.targets.iter().zip(before)).map(|(node, was)| comeback(node, was));
    let comebacks = await_evidence(injection, injection.targets, try_join_all(comebacks)).await?;
    for (ending, comeback) in endings.iter().zip(comebacks) {
        injection.control.evidence(format!("{ending}; {comeback}"));
    }
    Ok(())
}

/// If another step holds up one of these servers, this one is healed before it has its evidence.
pub(super) async fn await_evidence<T>(
    injection: &Injection<'_>,
    nodes: &[Arc<Node>],
    evidence: impl Future<Output = T>,
) -> T {
    let mut evidence = std::pin::pin!(evidence);
    let is_held_up = || nodes.iter().any(|node| node.rest().is_none());
    while !is_held_up() {
        if let Ok(found) = timeout(Duration::from_millis(100), &mut evidence).await {
            return found;
        }
    }
    injection.healed();
    evidence.await
}

/// Waits until the server is at rest, and says what has become of it.
pub(super) async fn comeback(node: &Node, was: SocketAddrV4) -> Result<String, FaultError> {
    loop {
        let (rest, name) = (node.at_rest().await, &node.name);
        match rest {
            Rest::Gone => return Ok(format!("{name} stays down for good")),
            Rest::Failed => return Ok(format!("{name} failed on {}", node.endpoint())),
            Rest::Ready(_) => match confirm_listening(node, was).await {
                // Another step has ended it just now.
                Err(_) if node.rest() != Some(rest) => {}
                confirmed => return confirmed,
            },
        }
    }
}

/// Asks the kernel whether the server listens where it should now.
async fn confirm_listening(node: &Node, was: SocketAddrV4) -> Result<String, FaultError> {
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
    let change = change_of(was, now);
    Ok(format!("{} listens on {now}, {change}", node.name))
}

/// After a fault that a server may rightly die of: restarts those that have failed since
/// they last started. One that another step has stopped is left to that step.
pub(super) async fn revive(
    injection: &Injection<'_>,
    nodes: &[Arc<Node>],
) -> Result<(), FaultError> {
    restart_failed(injection, nodes).await?;
    injection.healed();
    sleep(GIVES_UP_WITHIN).await;
    restart_failed(injection, nodes).await
}

async fn restart_failed(injection: &Injection<'_>, nodes: &[Arc<Node>]) -> Result<(), FaultError> {
    let failed: Vec<Arc<Node>> = nodes
        .iter()
        .filter(|node| node.is_stricken())
        .cloned()
        .collect();
    if failed.is_empty() {
        return Ok(());
    }
    // One may have logged a fatal error, and not yet have ended.
    let stopped = stop(injection, &failed, StopSignal::Kill).await;
    for node in &failed {
        injection
            .control
            .evidence(format!("{} failed, and is restarted", node.name));
    }
    Ok(stopped.restart().await?)
}
