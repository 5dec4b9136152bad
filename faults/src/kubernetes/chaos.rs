//! Hands a network fault to Chaos Mesh, as a resource that ends by itself. The evidence is that
//! Chaos Mesh calls it injected, at the start of the hold and at its end.

use std::time::Duration;

use faultgauge_record::Span;
use kube::api::{ApiResource, DeleteParams, DynamicObject, GroupVersionKind, PostParams};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::api::{Api, ask};
use super::limit::Claim;
use super::server::Server;
use super::{Kubernetes, KubernetesError, Network, Result};
use crate::{FaultError, Injection};

pub(super) const GROUP: &str = "chaos-mesh.org";
pub(super) const PLURAL: &str = "networkchaos";
const VERSION: &str = "v1alpha1";
/// How long Chaos Mesh may take to inject a fault, and to lift it.
const ACTS_WITHIN: Duration = Duration::from_secs(30);
const LOOK_EVERY: Duration = Duration::from_millis(250);

fn resource() -> ApiResource {
    ApiResource::from_gvk_with_plural(
        &GroupVersionKind::gvk(GROUP, VERSION, "NetworkChaos"),
        PLURAL,
    )
}

/// It counts from the resource's creation, and must not run out before the hold does.
pub(super) fn duration(network: &Network) -> Span {
    Span(Duration::from_secs(
        (network.length.0 + ACTS_WITHIN).as_secs() + 2,
    ))
}

pub(super) async fn is_installed(api: &Api) -> Result<bool> {
    let version = resource().api_version;
    match ask(
        "look for Chaos Mesh",
        api.client.list_api_group_resources(&version),
    )
    .await
    {
        Err(error) if error.code() == Some(404) => Ok(false),
        list => Ok(list?.resources.iter().any(|it| it.name == PLURAL)),
    }
}

pub(super) async fn run(
    cluster: &Kubernetes,
    injection: &Injection<'_>,
    network: &Network,
) -> Result<(), FaultError> {
    let targets = cluster.servers_of(injection.targets)?;
    let mut peers = cluster.servers_of(&injection.peers.nodes)?;
    peers.retain(|peer| peer.node().is_up() && targets.iter().any(|it| it.pod != peer.pod));
    if peers.is_empty() {
        return Err(injection.no_effect("no peer is running"));
    }
    let claim = Claim::on(targets.iter().copied().filter(|_| network.isolates()));
    let _claimed = cluster.limit.claim(injection.step, claim).await?;
    let lives = || Vec::from_iter(targets.iter().chain(&peers).map(|it| it.node().life()));
    let lives_before = lives();

    let (api, journal) = (&cluster.api, cluster.journal());
    let (name, resources) = (journal.new_name(), api.untyped(&resource()));
    let mut object = DynamicObject::new(&name, &resource());
    object.metadata = journal.owned(&name);
    object.data = json!({"spec": spec(network, &api.namespace, &targets, &peers)});
    journal.edit(|it| it.chaos.push(name.clone())).await?;
    let hold = async {
        ask(
            "create a NetworkChaos",
            resources.create(&PostParams::default(), &object),
        )
        .await?;
        let (read, deadline) = (
            || ask("read a NetworkChaos", resources.get(&name)),
            Instant::now() + ACTS_WITHIN,
        );
        while !is_injected(&read().await?.data) {
            if Instant::now() >= deadline {
                return Err(injection.no_effect(&format!(
                    "Chaos Mesh did not inject {name} within {}",
                    Span(ACTS_WITHIN)
                )));
            }
            sleep(LOOK_EVERY).await;
        }
        injection.control.injected();
        injection.control.hold().await;
        match is_injected(&read().await?.data) && lives() == lives_before {
            true => Ok(()),
            false => Err(injection.no_effect(&format!(
                "{name} may have ended early, as it does for a pod that is replaced"
            ))),
        }
    };
    let held = hold.await;
    remove(cluster, &name).await?;
    held?;
    let [targets, peers] = [&targets, &peers].map(|side| names(side).join(", "));
    (injection.control).evidence(format!(
        "Chaos Mesh had {name} injected between {targets} and {peers}"
    ));
    Ok(())
}

fn names<'a>(servers: &[&'a Server]) -> Vec<&'a str> {
    servers.iter().map(|server| server.pod.as_str()).collect()
}

fn spec(network: &Network, namespace: &str, targets: &[&Server], peers: &[&Server]) -> Value {
    let pods = |servers: &[&Server]| json!({"mode": "all", "selector": {"pods": {namespace: names(servers)}}});
    let mut spec = pods(targets);
    spec["target"] = pods(peers);
    spec["action"] = json!(network.action);
    spec["direction"] = json!(network.direction);
    spec["duration"] = json!(format!("{}s", duration(network).0.as_secs()));
    if let Some(settings) = &network.settings {
        spec[&network.action] = settings.clone();
    }
    spec
}

/// `AllInjected` alone also holds when no pod was selected.
fn is_injected(resource: &Value) -> bool {
    let conditions = resource["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten();
    let holds = |name: &str| {
        conditions
            .clone()
            .any(|it| it["type"] == name && it["status"] == "True")
    };
    holds("Selected") && holds("AllInjected")
}

/// Its finalizer keeps the resource until the fault is lifted.
pub(super) async fn remove(cluster: &Kubernetes, name: &str) -> Result<()> {
    let (resources, deadline) = (
        cluster.api.untyped(&resource()),
        Instant::now() + ACTS_WITHIN,
    );
    let what = format!("delete the NetworkChaos {name}");
    match ask(&what, resources.delete(name, &DeleteParams::default())).await {
        Err(error) if error.code() != Some(404) => return Err(error),
        _ => {}
    }
    while ask(&what, resources.get_opt(name)).await?.is_some() {
        if Instant::now() >= deadline {
            let why = format!(
                "Chaos Mesh has not lifted {name} within {}",
                Span(ACTS_WITHIN)
            );
            return Err(KubernetesError::Overdue(why));
        }
        sleep(LOOK_EVERY).await;
    }
    (cluster
        .journal()
        .edit(|it| it.chaos.retain(|own| own != name)))
    .await
}
