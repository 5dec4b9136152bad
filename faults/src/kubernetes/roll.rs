//! Changes a StatefulSet's template, and watches its controller replace the pods. The evidence is
//! how each container ended, and that a successor of the new revision takes a connection.
//!
//! Records `Rolling`.

use faultgauge_record::Event;
use futures_util::future::try_join_all;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{DynamicObject, PostParams};

use super::api::ask;
use super::limit::Claim;
use super::set::{self, Change};
use super::{Kubernetes, KubernetesError, Result};
use crate::{FaultError, Injection};

const POD: &str = "/spec/template/spec";

pub(super) async fn run(
    cluster: &Kubernetes,
    injection: &Injection<'_>,
    image: Option<&str>,
    settings: &[String],
) -> Result<(), FaultError> {
    let role = &injection.targets[0].role;
    let set = &cluster.survey.sets[role];
    let claim = Claim {
        role: Some((role.clone(), set.rolls_at_once)),
        ..Claim::default()
    };
    let _claimed = cluster.limit.claim(injection.step, claim).await?;
    // The controller begins with the highest ordinal.
    let servers = cluster.of_role(role).rev().filter(|it| !it.is_spare);
    let pods = try_join_all(servers.map(|server| server.before())).await?;

    let (object, name) = (
        set::fetch(&cluster.api, set).await?,
        cluster.journal().new_name(),
    );
    let annotations = "/spec/template/metadata/annotations";
    let mut changes = vec![Change::new(&object, annotations, "faultgauge/roll", &*name)];
    if let Some(image) = image {
        let container = pointer_to(&object, "containers", &set.container)?;
        changes.push(Change::new(&object, &container, "image", image));
    }
    if !settings.is_empty() {
        changes.push(copy_config(cluster, role, &object, &name, settings).await?);
    }
    set::change(cluster, set, &changes).await?;

    for (index, pod) in pods.iter().enumerate() {
        let (server, step) = (pod.server, injection.step.to_owned());
        let node = server.node().name.clone();
        injection.lab.record(Event::Rolling { step, node });
        injection.begin();
        let ending = pod.until_ended().await?;
        if index == 0 {
            injection.control.injected();
        }
        if index + 1 == pods.len() {
            injection.control.hold().await;
        }
        injection.lift();
        let revision = || {
            server
                .latest()
                .filter(|it| it.serves())?
                .revision
                .filter(|it| Some(it) != pod.view.revision.as_ref())
        };
        server
            .until("ready", server.ready_within, || revision().is_some())
            .await?;
        let revision = revision().unwrap_or_default();
        let comeback = server.until_back(Some(pod)).await?;
        (injection.control).evidence(format!("{ending}; at revision {revision}, {comeback}"));
    }
    Ok(())
}

/// To the entry of this name in one of the pod's lists.
fn pointer_to(set: &DynamicObject, list: &str, name: &str) -> Result<String> {
    let entries = set
        .data
        .pointer(&format!("{POD}/{list}"))
        .and_then(|it| it.as_array());
    let index = entries.and_then(|all| all.iter().position(|entry| entry["name"] == name));
    let gone =
        || KubernetesError::Refused(format!("`{name}` has gone from the StatefulSet's {list}"));
    Ok(format!("{POD}/{list}/{}", index.ok_or_else(gone)?))
}

/// Other roles may share the ConfigMap, so it stays as it is, and the template is given a copy.
async fn copy_config(
    cluster: &Kubernetes,
    role: &str,
    set: &DynamicObject,
    copy: &str,
    settings: &[String],
) -> Result<Change> {
    let (volume, file) =
        (cluster.target.roles[role].config.as_ref()).expect("the plan was checked");
    let source = pointer_to(set, "volumes", volume)? + "/configMap";
    let name = set
        .data
        .pointer(&source)
        .and_then(|it| it["name"].as_str())
        .unwrap_or_default();
    let maps = cluster.api.config_maps();
    let mut map = ask(format!("read the ConfigMap {name}"), maps.get(name)).await?;
    let text = map.data.as_mut().and_then(|files| files.get_mut(file));
    let text = text
        .ok_or_else(|| KubernetesError::Refused(format!("the ConfigMap {name} has no {file}")))?;
    *text = format!("{}\n{}\n", text.trim_end(), settings.join("\n"));
    let map = ConfigMap {
        metadata: cluster.journal().owned(copy),
        ..map
    };
    ask(
        format!("copy the ConfigMap {name}"),
        maps.create(&PostParams::default(), &map),
    )
    .await?;
    Ok(Change::new(set, &source, "name", copy))
}
