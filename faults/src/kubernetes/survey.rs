//! Looks at a namespace before a run, and changes nothing.

use std::collections::BTreeMap;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use k8s_openapi::api::apps::v1::{StatefulSet, StatefulSetSpec};
use k8s_openapi::api::core::v1::{Container, Namespace, Volume};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use kube::api::ListParams;
use serde::{Deserialize, Serialize};

use super::api::{Api, ask};
use super::journal::Entries;
use super::{KubernetesError, Port, Result, RolePods, Target, chaos, rights};

const PAGE: u32 = 100;

/// The namespace as it is once the changes of an earlier run have been taken back.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Survey {
    /// By role.
    pub sets: BTreeMap<String, Set>,
    pub has_chaos_mesh: bool,
    /// What an earlier run has left to do.
    pub undoings: Vec<String>,
}

/// The StatefulSet of one role.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Set {
    pub name: String,
    pub(super) uid: String,
    pub first_ordinal: usize,
    pub replicas: usize,
    /// What follows a pod's name in its DNS name.
    pub domain: String,
    pub(super) container: String,
    pub image: String,
    pub port: u16,
    /// Why its data would not outlive a pod.
    pub loses_data: Option<String>,
    /// Whether scaling it down deletes its claims.
    pub deletes_claims: bool,
    /// Why a change of its template would not replace all of its pods.
    pub never_rolls: Option<String>,
    pub(super) rolls_at_once: usize,
    /// Whether the volume that its role names for the settings is a ConfigMap.
    pub has_config: bool,
}

impl Survey {
    pub fn take(target: &Target) -> BoxFuture<'_, Result<Self>> {
        async { Self::by(&Api::connect(target).await?, target).await }.boxed()
    }

    pub(super) async fn by(api: &Api, target: &Target) -> Result<Self> {
        let mut needed = rights::OF_EVERY_RUN.to_vec();
        needed.extend(target.disruptions.values().flat_map(rights::of));
        rights::check(api, needed).await?;
        check_opt_in(api, target).await?;
        let left = Entries::left_in(api).await?;
        rights::check(api, left.rights()).await?;

        let all = list_sets(api, &left).await?;
        let mut sets = BTreeMap::<String, Set>::new();
        for (role, pods) in &target.roles {
            let refuse = |why| KubernetesError::Refused(format!("for the role {role}, {why}"));
            let set = find(&all, pods).and_then(|set| Set::of(set, pods));
            let set = set.map_err(refuse)?;
            if let Some((other, _)) = sets.iter().find(|(_, other)| other.name == set.name) {
                return Err(refuse(format!(
                    "the selector matches the same pods as that of {other}"
                )));
            }
            sets.insert(role.clone(), set);
        }
        left.check_within(&sets)?;
        Ok(Self {
            sets,
            has_chaos_mesh: chaos::is_installed(api).await?,
            undoings: left.undoings().into_iter().chain(left.removal()).collect(),
        })
    }
}

async fn check_opt_in(api: &Api, target: &Target) -> Result<()> {
    let (name, namespaces) = (
        &api.namespace,
        kube::Api::<Namespace>::all(api.client.clone()),
    );
    let namespace = ask("read the namespace", namespaces.get(name)).await?;
    if namespace
        .labels()
        .get(Target::OPT_IN)
        .is_some_and(|it| it == "true")
    {
        return Ok(());
    }
    let context = match target.context.as_str() {
        Target::IN_CLUSTER => String::new(),
        context => format!(" --context {context}"),
    };
    Err(KubernetesError::Refused(format!(
        "the namespace {name} has not opted in. If faults may be injected there, run `kubectl{context} label namespace {name} {}=true`",
        Target::OPT_IN
    )))
}

async fn list_sets(api: &Api, left: &Entries) -> Result<Vec<StatefulSet>> {
    let (mut all, mut page) = (Vec::new(), ListParams::default().limit(PAGE));
    loop {
        let list = match ask("list the StatefulSets", api.sets().list(&page)).await {
            // The list has grown too old to go on with.
            Err(error) if error.code() == Some(410) && page.continue_token.take().is_some() => {
                all.clear();
                continue;
            }
            list => list?,
        };
        for mut set in list.items {
            left.changes
                .iter()
                .rev()
                .for_each(|change| change.undo(&mut set));
            all.push(super::set::typed(set)?);
        }
        page.continue_token = list.metadata.continue_.filter(|token| !token.is_empty());
        if page.continue_token.is_none() {
            return Ok(all);
        }
    }
}

/// A roll touches all pods of a StatefulSet, so it is the template that has to match.
fn find<'a>(all: &'a [StatefulSet], pods: &RolePods) -> Result<&'a StatefulSet, String> {
    let labels = |set: &'a StatefulSet| {
        set.spec
            .as_ref()?
            .template
            .metadata
            .as_ref()?
            .labels
            .as_ref()
    };
    let selector = &pods.selector;
    let found = all
        .iter()
        .filter(|set| labels(set).is_some_and(|it| selector.matches(it)));
    let names = |sets: Vec<&StatefulSet>| {
        Vec::from_iter(sets.iter().take(10).map(|set| set.name_any())).join(", ")
    };
    match Vec::from_iter(found) {
        found if found.len() == 1 => Ok(found[0]),
        found if found.len() > 1 => Err(format!(
            "`{selector}` matches several StatefulSets ({}): narrow it to one",
            names(found)
        )),
        _ if all.is_empty() => Err("the namespace has no StatefulSet".to_owned()),
        _ => Err(format!(
            "`{selector}` matches the pods of no StatefulSet. Give the labels of one of these: {}",
            names(all.iter().collect())
        )),
    }
}

impl Set {
    pub fn pod(&self, ordinal: usize) -> String {
        format!("{}-{ordinal}", self.name)
    }

    fn of(set: &StatefulSet, pods: &RolePods) -> Result<Self, String> {
        let (name, spec) = (set.name_any(), set.spec.clone().unwrap_or_default());
        let pod = spec.template.spec.clone().unwrap_or_default();
        let is_named = |it: &&Container| pods.container.as_ref().is_none_or(|own| *own == it.name);
        let container = (pod.containers.iter().find(is_named))
            .ok_or_else(|| format!("{name} has no such `container`"))?;
        let port = match &pods.port {
            Port::Number(number) => *number,
            Port::Named(own) => (container.ports.iter().flatten())
                .find(|port| port.name.as_ref() == Some(own))
                .and_then(|port| port.container_port.try_into().ok())
                .ok_or_else(|| {
                    format!("{name} has no port named `{own}`: give the `port` that clients use")
                })?,
        };
        let count = |number: Option<i32>, usual: i32| number.unwrap_or(usual).max(0) as usize;
        let replicas = count(spec.replicas, 1);
        if replicas == 0 {
            return Err(format!("{name} has no replicas"));
        }
        let strategy = spec.update_strategy.clone().unwrap_or_default();
        let rolling = strategy.rolling_update.unwrap_or_default();
        let retention = spec.persistent_volume_claim_retention_policy.clone();
        let volumes = pod.volumes.as_deref().unwrap_or_default();
        let holds_config = |it: &Volume| {
            it.config_map.is_some() && pods.config.as_ref().is_some_and(|(own, _)| *own == it.name)
        };
        let (service, namespace) = (spec.service_name.clone(), set.namespace());
        Ok(Self {
            uid: set.uid().unwrap_or_default(),
            first_ordinal: count(spec.ordinals.as_ref().and_then(|it| it.start), 0),
            replicas,
            domain: format!(
                "{}.{}.svc.cluster.local",
                service.unwrap_or_default(),
                namespace.unwrap_or_default()
            ),
            container: container.name.clone(),
            image: container.image.clone().unwrap_or_default(),
            port,
            loses_data: loses_data(&spec, volumes, container, pods.volume.as_deref()),
            deletes_claims: retention.and_then(|it| it.when_scaled).as_deref() == Some("Delete"),
            never_rolls: match (strategy.type_.as_deref(), rolling.partition) {
                (Some("OnDelete"), _) => Some("its update strategy is OnDelete".to_owned()),
                (_, Some(at @ 1..)) => Some(format!("its update strategy has a partition of {at}")),
                _ => None,
            },
            rolls_at_once: match rolling.max_unavailable {
                None => 1,
                Some(IntOrString::Int(most)) => count(Some(most), 1),
                Some(IntOrString::String(share)) => {
                    (share.trim_end_matches('%').parse().unwrap_or(100) * replicas).div_ceil(100)
                }
            },
            has_config: volumes.iter().any(holds_config),
            name,
        })
    }
}

/// Without the name of the data's volume, any that the container mounts could be the one.
fn loses_data(
    spec: &StatefulSetSpec,
    volumes: &[Volume],
    container: &Container,
    data: Option<&str>,
) -> Option<String> {
    let is_claimed = |name: &str| {
        let mut claims = spec.volume_claim_templates.iter().flatten();
        claims.any(|claim| claim.metadata.name.as_deref() == Some(name))
    };
    let mounted = container.volume_mounts.iter().flatten().map(|it| &it.name);
    let mounted = Vec::from_iter(mounted.filter(|name| data.is_none_or(|data| data == *name)));
    let own = || (volumes.iter()).filter(|it| mounted.contains(&&it.name) && !is_claimed(&it.name));
    if let Some(Volume {
        name, empty_dir, ..
    }) = own().find(|it| it.empty_dir.is_some() || it.ephemeral.is_some())
    {
        let kind = if empty_dir.is_some() {
            "an emptyDir"
        } else {
            "ephemeral"
        };
        return Some(format!("its volume `{name}` is {kind}"));
    }
    let lasts = |it: &Volume| {
        it.persistent_volume_claim.is_some() || it.host_path.is_some() || it.nfs.is_some()
    };
    (!mounted.iter().any(|name| is_claimed(name)) && !own().any(lasts)).then(|| match data {
        Some(name) => format!("it mounts no persistent volume named `{name}`"),
        None => "it mounts no persistent volume".to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn surveyed(volume: Option<&str>, volumes: Value, more: Value) -> Set {
        let mounts =
            json!([{"name": "data", "mountPath": "/d"}, {"name": "tmp", "mountPath": "/t"}]);
        let pod =
            json!({"containers": [{"name": "c", "volumeMounts": mounts}], "volumes": volumes});
        let mut spec = json!({"replicas": 5, "selector": {}, "template": {"spec": pod}});
        spec.as_object_mut()
            .unwrap()
            .extend(more.as_object().unwrap().clone());
        let pods = RolePods {
            selector: "a=b".to_owned().try_into().unwrap(),
            container: None,
            port: Port::Number(1),
            volume: volume.map(str::to_owned),
            config: None,
        };
        Set::of(
            &serde_json::from_value(json!({"spec": spec})).unwrap(),
            &pods,
        )
        .unwrap()
    }

    #[test]
    fn data_is_safe_only_on_a_volume_that_outlives_the_pod() {
        let claim = || json!({"volumeClaimTemplates": [{"metadata": {"name": "data"}}]});
        let empty = |name: &str| json!([{"name": name, "emptyDir": {}}]);
        for (volume, volumes, more, why) in [
            (
                Some("data"),
                empty("data"),
                json!({}),
                Some("its volume `data` is an emptyDir"),
            ),
            (Some("data"), empty("tmp"), claim(), None),
            // A claim wins over a volume of the same name.
            (Some("data"), empty("data"), claim(), None),
            (
                None,
                empty("tmp"),
                claim(),
                Some("its volume `tmp` is an emptyDir"),
            ),
            (None, empty("not-mounted"), claim(), None),
            (
                Some("disk"),
                json!([]),
                claim(),
                Some("it mounts no persistent volume named `disk`"),
            ),
            (
                None,
                json!([]),
                json!({}),
                Some("it mounts no persistent volume"),
            ),
            (
                None,
                json!([{"name": "data", "ephemeral": {}}]),
                json!({}),
                Some("its volume `data` is ephemeral"),
            ),
            (
                None,
                json!([{"name": "data", "hostPath": {"path": "/x"}}]),
                json!({}),
                None,
            ),
        ] {
            assert_eq!(surveyed(volume, volumes, more).loses_data.as_deref(), why);
        }
    }

    #[test]
    fn the_update_strategy_says_whether_a_roll_happens_and_how_many_pods_it_takes() {
        let with = |strategy: Value| surveyed(None, json!([]), json!({"updateStrategy": strategy}));
        let rolling = |own: Value| with(json!({"rollingUpdate": own}));
        assert!(with(json!({"type": "OnDelete"})).never_rolls.is_some());
        assert!(rolling(json!({"partition": 1})).never_rolls.is_some());
        assert_eq!(rolling(json!({"partition": 0})).never_rolls, None);
        let at_once = [json!(null), json!(2), json!("50%")]
            .map(|most| rolling(json!({"maxUnavailable": most})).rolls_at_once);
        assert_eq!(at_once, [1, 2, 3]);
    }
}
