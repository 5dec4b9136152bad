//! Watches the pods and their events. When a watch expires or breaks, they are listed again, in pages.
//!
//! Records `NodeNoted` for each event of a pod, and a `Note` for a watch that breaks.

use std::collections::HashSet;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use faultgauge_record::{Event, Sink, clipped};
use futures_util::StreamExt;
use k8s_openapi::api::core::v1::{self, ContainerState, Pod};
use kube::ResourceExt;
use kube::runtime::{WatchStreamExt, watcher};
use tokio::time::sleep;

use super::api::Api;
use super::server::Server;
use super::{LabelSelector, Set};

const LISTS_AGAIN_AFTER: Duration = Duration::from_secs(1);

/// What matters of a pod.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct PodView {
    pub uid: String,
    pub revision: Option<String>,
    pub address: Option<Ipv4Addr>,
    pub is_ready: bool,
    pub is_leaving: bool,
    /// Of the server's container, like the rest.
    pub restarts: i32,
    pub is_running: bool,
    /// How it last ended, as in "exited with status 1".
    pub ending: Option<String>,
    /// What holds it up, such as `ImagePullBackOff`.
    pub waits_for: Option<String>,
}

impl PodView {
    /// `None` for a pod that has the labels, but is not the StatefulSet's.
    pub fn of(pod: &Pod, set: &Set) -> Option<Self> {
        pod.owner_references().iter().find(|it| it.uid == set.uid)?;
        let status = pod.status.clone().unwrap_or_default();
        let mut containers = status.container_statuses.into_iter().flatten();
        let container = containers
            .find(|it| it.name == set.container)
            .unwrap_or_default();
        let state = container.state.unwrap_or_default();
        let conditions = status.conditions.unwrap_or_default();
        let condition = |name: &str| conditions.iter().find(|it| it.type_ == name);
        let addresses = status.pod_ips.into_iter().flatten().map(|it| it.ip);
        Some(Self {
            uid: pod.uid()?,
            revision: pod.labels().get("controller-revision-hash").cloned(),
            address: (status.pod_ip.into_iter().chain(addresses)).find_map(|it| it.parse().ok()),
            is_ready: condition("Ready").is_some_and(|it| it.status == "True"),
            is_leaving: pod.metadata.deletion_timestamp.is_some(),
            restarts: container.restart_count,
            is_running: state.running.is_some(),
            ending: ending(&state).or_else(|| ending(container.last_state.as_ref()?)),
            waits_for: (state.waiting.and_then(|it| it.reason))
                .or_else(|| condition("PodScheduled")?.reason.clone()),
        })
    }

    pub fn serves(&self) -> bool {
        self.is_ready && self.is_running && !self.is_leaving
    }
}

fn ending(state: &ContainerState) -> Option<String> {
    let ended = state.terminated.as_ref()?;
    let reason =
        (ended.reason.as_ref()).filter(|it| !["Error", "Completed"].contains(&it.as_str()));
    let reason = reason.map(|it| format!(" ({it})")).unwrap_or_default();
    Some(match ended.exit_code {
        137 => format!("was ended by SIGKILL{reason}"),
        code => format!("exited with status {code}{reason}"),
    })
}

/// Tells each server of its pod from now on.
pub(super) fn follow(
    api: &Api,
    selector: &LabelSelector,
    set: &Set,
    servers: Vec<Arc<Server>>,
    sink: &Arc<dyn Sink>,
) {
    let of_role = watcher::Config::default().labels(&selector.to_string());
    let (pods, set, sink) = (api.pods(), set.clone(), Arc::clone(sink));
    tokio::spawn(async move {
        loop {
            // A watch that was only taken up again would not show when it has caught up.
            let mut changes = watcher(pods.clone(), of_role.clone()).boxed();
            let mut list = Vec::new();
            while let Some(Ok(change)) = changes.next().await {
                tell(change, &mut list, &set, &servers);
            }
            if servers.iter().any(|server| server.is_in_sight()) {
                let text = format!(
                    "the watch on the pods of {} broke off, so they are listed again",
                    set.name
                );
                sink.event(Event::Note { text });
            }
            servers.iter().for_each(|server| server.lose_sight());
            sleep(LISTS_AGAIN_AFTER).await;
        }
    });
}

/// `list` gathers the pages of a list.
fn tell(change: watcher::Event<Pod>, list: &mut Vec<Pod>, set: &Set, servers: &[Arc<Server>]) {
    let server = |pod: &Pod| servers.iter().find(|it| it.pod == pod.name_any());
    match change {
        watcher::Event::Init => list.clear(),
        watcher::Event::InitApply(pod) => list.push(pod),
        watcher::Event::InitDone => {
            for server in servers {
                let pod = list.iter().find(|pod| pod.name_any() == server.pod);
                server.see(pod.and_then(|pod| PodView::of(pod, set)));
            }
        }
        watcher::Event::Apply(pod) => {
            if let Some(server) = server(&pod) {
                server.see(PodView::of(&pod, set));
            }
        }
        watcher::Event::Delete(pod) => {
            if let Some(server) = server(&pod) {
                // Its last state may be the first to say how it ended.
                server.see(PodView::of(&pod, set).map(|last| PodView {
                    is_leaving: true,
                    ..last
                }));
                server.see(None);
            }
        }
    }
}

/// Notes what Kubernetes says of these servers' pods from now on.
pub(super) fn tell_events(api: &Api, servers: &[Arc<Server>]) {
    let events = kube::Api::<v1::Event>::namespaced(api.client.clone(), &api.namespace);
    let of_pods = watcher::Config::default().fields("involvedObject.kind=Pod");
    let (mut changes, servers) = (
        watcher(events, of_pods).default_backoff().boxed(),
        servers.to_vec(),
    );
    tokio::spawn(async move {
        let (mut told, mut has_begun) = (HashSet::new(), false);
        while let Some(change) = changes.next().await {
            has_begun |= matches!(change, Ok(watcher::Event::InitDone));
            let Ok(watcher::Event::Apply(event) | watcher::Event::InitApply(event)) = change else {
                continue;
            };
            let pod = event.involved_object.name.as_ref();
            // One that repeats, such as a failed probe, is told once.
            if let Some(server) = servers.iter().find(|it| Some(&it.pod) == pod)
                && told.insert(event.uid())
                && has_begun
            {
                let [reason, message] =
                    [event.reason, event.message].map(Option::unwrap_or_default);
                let text = format!("pod {}: {reason}: {}", server.pod, clipped(&message, 300));
                server.watched.note(text);
            }
        }
    });
}
