//! The rights that a run needs. The API server is asked for each before anything is done.

use std::collections::BTreeSet;

use futures_util::future::try_join_all;
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};

use super::api::{Api, ask};
use super::{Disruption, KubernetesError, Result, chaos, journal};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Right {
    group: &'static str,
    /// With its subresource, as in `pods/log`.
    resource: &'static str,
    /// The one object that it is needed for.
    name: Option<&'static str>,
    verb: &'static str,
}

const fn right(verb: &'static str, group: &'static str, resource: &'static str) -> Right {
    Right {
        group,
        resource,
        name: None,
        verb,
    }
}

const fn on_the_journal(verb: &'static str) -> Right {
    Right {
        name: Some(journal::NAME),
        ..right(verb, "", "configmaps")
    }
}

pub(super) const OF_EVERY_RUN: &[Right] = &[
    right("get", "", "namespaces"),
    right("list", "apps", "statefulsets"),
    right("list", "", "pods"),
    right("watch", "", "pods"),
    right("get", "", "pods/log"),
    right("list", "", "events"),
    right("watch", "", "events"),
    right("create", "", "configmaps"),
    on_the_journal("get"),
    on_the_journal("update"),
    on_the_journal("delete"),
];

const TO_DELETE: Right = right("delete", "", "pods");
/// A pod that a change has left broken is not replaced until it is deleted.
pub(super) const TO_CHANGE_A_SET: &[Right] = &[
    right("get", "apps", "statefulsets"),
    right("update", "apps", "statefulsets"),
    TO_DELETE,
];
pub(super) const FOR_CHAOS_MESH: &[Right] = &[
    right("create", chaos::GROUP, chaos::PLURAL),
    right("get", chaos::GROUP, chaos::PLURAL),
    right("delete", chaos::GROUP, chaos::PLURAL),
];

pub(super) fn of(disruption: &Disruption) -> Vec<Right> {
    match disruption {
        Disruption::Delete { .. } => vec![TO_DELETE],
        Disruption::Evict { .. } => vec![right("create", "", "pods/eviction")],
        Disruption::Roll { settings, .. } if !settings.is_empty() => {
            [TO_CHANGE_A_SET, &[right("get", "", "configmaps")]].concat()
        }
        Disruption::Roll { .. } | Disruption::Scale { .. } => TO_CHANGE_A_SET.to_vec(),
        Disruption::Network(_) => FOR_CHAOS_MESH.to_vec(),
    }
}

/// Names all that are missing.
pub(super) async fn check(api: &Api, rights: impl IntoIterator<Item = Right>) -> Result<()> {
    let rights = BTreeSet::from_iter(rights);
    let granted = try_join_all(rights.iter().map(|right| is_granted(api, right))).await?;
    let missing = rights.iter().zip(granted).filter(|(_, granted)| !granted);
    let missing = Vec::from_iter(missing.map(|(right, _)| {
        let group = Some(right.group).filter(|group| !group.is_empty());
        let group = group.map(|group| format!(".{group}")).unwrap_or_default();
        let name = right
            .name
            .map(|name| format!(" {name}"))
            .unwrap_or_default();
        format!("`{} {}{group}{name}`", right.verb, right.resource)
    }));
    match missing.is_empty() {
        true => Ok(()),
        false => Err(KubernetesError::Refused(format!(
            "this account lacks rights in the namespace {}: {}. Grant them, as deploy/rbac.yaml does",
            api.namespace,
            missing.join(", ")
        ))),
    }
}

async fn is_granted(api: &Api, right: &Right) -> Result<bool> {
    let (resource, subresource) = right.resource.split_once('/').unzip();
    let own_namespace = (right.resource == "namespaces").then(|| api.namespace.clone());
    let attributes = ResourceAttributes {
        namespace: Some(api.namespace.clone()),
        verb: Some(right.verb.to_owned()),
        group: Some(right.group.to_owned()),
        resource: Some(resource.unwrap_or(right.resource).to_owned()),
        subresource: subresource.map(str::to_owned),
        name: right.name.map(str::to_owned).or(own_namespace),
        ..ResourceAttributes::default()
    };
    let review = SelfSubjectAccessReview {
        spec: SelfSubjectAccessReviewSpec {
            resource_attributes: Some(attributes),
            non_resource_attributes: None,
        },
        ..SelfSubjectAccessReview::default()
    };
    let (reviews, usual) = (kube::Api::all(api.client.clone()), Default::default());
    let review = ask("reach the API server", reviews.create(&usual, &review)).await?;
    Ok(review.status.is_some_and(|status| status.allowed))
}
