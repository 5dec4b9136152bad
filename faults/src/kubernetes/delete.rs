//! Deletes or evicts pods, which their StatefulSet replaces at once. The evidence is how each
//! container ended, and that its successor takes a connection.

use std::time::Duration;

use faultgauge_record::Span;
use futures_util::future::try_join_all;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DeleteParams, PostParams, Preconditions};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::api::{Api, ask};
use super::limit::{Claim, Claimed};
use super::server::Before;
use super::{Kubernetes, Result};
use crate::{FaultError, Injection};

const ASKS_AGAIN_AFTER: Duration = Duration::from_secs(1);

pub(super) async fn delete(
    cluster: &Kubernetes,
    injection: &Injection<'_>,
    gracefully: bool,
) -> Result<(), FaultError> {
    let (pods, _claimed) = claim_targets(cluster, injection).await?;
    let api = &cluster.api;
    try_join_all(
        pods.iter()
            .map(|it| request(api, &it.server.pod, &it.view.uid, gracefully)),
    )
    .await?;
    see_replaced(injection, &pods).await
}

pub(super) async fn evict(
    cluster: &Kubernetes,
    injection: &Injection<'_>,
    patience: Span,
) -> Result<(), FaultError> {
    let (pods, _claimed) = claim_targets(cluster, injection).await?;
    try_join_all(
        pods.iter()
            .map(|pod| keep_evicting(cluster, injection, pod, patience)),
    )
    .await?;
    see_replaced(injection, &pods).await
}

async fn claim_targets<'a>(
    cluster: &'a Kubernetes,
    injection: &Injection<'a>,
) -> Result<(Vec<Before<'a>>, Claimed<'a>)> {
    let servers = cluster.servers_of(injection.targets)?;
    let pods = try_join_all(servers.iter().map(|server| server.before())).await?;
    Ok((
        pods,
        cluster
            .limit
            .claim(injection.step, Claim::on(servers))
            .await?,
    ))
}

/// The uid keeps it from deleting a successor. A grace period of 0 would remove the pod from the
/// API while its process may still run, and so allow two servers of one name.
pub(super) async fn request(api: &Api, pod: &str, uid: &str, gracefully: bool) -> Result<()> {
    let params = DeleteParams {
        grace_period_seconds: (!gracefully).then_some(1),
        preconditions: Some(Preconditions {
            uid: Some(uid.to_owned()),
            resource_version: None,
        }),
        ..DeleteParams::default()
    };
    let what = format!("delete the pod {pod}");
    ask(what, api.pods().delete(pod, &params)).await.map(drop)
}

/// As `kubectl drain` does, it asks again for as long as a disruption budget answers 429.
async fn keep_evicting(
    cluster: &Kubernetes,
    injection: &Injection<'_>,
    Before { server, view, .. }: &Before<'_>,
    patience: Span,
) -> Result<(), FaultError> {
    let (api, name) = (&cluster.api, &server.pod);
    let pods = kube::Api::<Pod>::namespaced(api.asks_once.clone(), &api.namespace);
    let eviction = json!({
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": name},
        "deleteOptions": {"preconditions": {"uid": view.uid}},
    });
    let (deadline, usual) = (Instant::now() + patience.0, PostParams::default());
    for attempt in 0.. {
        let request = pods.create_subresource::<_, Value>("eviction", name, &usual, &eviction);
        let refusal = match ask(format!("evict the pod {name}"), request).await {
            Ok(_) => break,
            Err(error) if error.code() == Some(429) => error,
            Err(error) => return Err(error.into()),
        };
        if Instant::now() >= deadline {
            return Err(FaultError::NoEffect(format!("after {patience}, {refusal}")));
        }
        if attempt == 0 {
            cluster.note(format!("{} waits: {refusal}", injection.step));
        }
        sleep(ASKS_AGAIN_AFTER).await;
    }
    Ok(())
}

async fn see_replaced(injection: &Injection<'_>, pods: &[Before<'_>]) -> Result<(), FaultError> {
    let endings = try_join_all(pods.iter().map(|pod| pod.until_ended())).await?;
    endings
        .into_iter()
        .for_each(|text| injection.control.evidence(text));
    injection.control.injected();
    injection.control.hold().await;
    injection.lift();
    let comebacks = pods.iter().map(|pod| pod.server.until_back(Some(pod)));
    for text in try_join_all(comebacks).await? {
        injection.control.evidence(text);
    }
    Ok(())
}
