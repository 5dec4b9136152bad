//! Changes fields of a StatefulSet, and takes the changes back.

use std::time::Duration;

use k8s_openapi::api::apps::v1::StatefulSet;
use kube::ResourceExt;
use kube::api::{DynamicObject, ListParams, PostParams};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::api::{Api, ask, despite_conflicts};
use super::pods::PodView;
use super::{Kubernetes, KubernetesError, Result, Set, delete};

const FIELD_MANAGER: &str = "faultgauge";
const LOOK_EVERY: Duration = Duration::from_millis(250);

/// One field. It is taken back only while it has the value that it was given, so that an upgrade
/// in the meantime stands.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Change {
    pub set: String,
    uid: String,
    /// A JSON pointer to the field's parent.
    parent: String,
    field: String,
    /// `None` if it was not there.
    before: Option<Value>,
    after: Value,
}

impl Change {
    pub fn new(set: &DynamicObject, parent: &str, field: &str, after: impl Into<Value>) -> Self {
        Self {
            set: set.name_any(),
            uid: set.uid().unwrap_or_default(),
            parent: parent.to_owned(),
            field: field.to_owned(),
            before: (set.data.pointer(parent)).and_then(|it| it.get(field).cloned()),
            after: after.into(),
        }
    }

    fn make(&self, set: &mut DynamicObject) {
        // A template need not have annotations.
        let (above, last) = self.parent.rsplit_once('/').unwrap_or_default();
        if let Some(Value::Object(above)) = set.data.pointer_mut(above) {
            above
                .entry(last)
                .or_insert(Value::Object(Default::default()));
        }
        if let Some(Value::Object(parent)) = set.data.pointer_mut(&self.parent) {
            parent.insert(self.field.clone(), self.after.clone());
        }
    }

    pub fn undo(&self, set: &mut DynamicObject) {
        if set.uid().as_ref() == Some(&self.uid)
            && let Some(Value::Object(parent)) = set.data.pointer_mut(&self.parent)
            && parent.get(&self.field) == Some(&self.after)
        {
            match self.before.clone() {
                Some(before) => parent.insert(self.field.clone(), before),
                None => parent.remove(&self.field),
            };
        }
    }

    pub fn undoing(&self) -> String {
        let (set, field) = (&self.set, &self.field);
        let parent = self.parent.trim_start_matches('/').replace('/', ".");
        match &self.before {
            Some(before) => {
                format!("set {parent}.{field} of the StatefulSet {set} back to {before}")
            }
            None => format!("remove {field} from {parent} of the StatefulSet {set}"),
        }
    }
}

pub(super) fn typed(set: DynamicObject) -> Result<StatefulSet> {
    let name = set.name_any();
    set.try_parse().map_err(|why| KubernetesError::Request {
        what: format!("read the StatefulSet {name}"),
        code: None,
        why: why.to_string(),
    })
}

pub(super) async fn fetch(api: &Api, set: &Set) -> Result<DynamicObject> {
    let what = format!("read the StatefulSet {}", set.name);
    let found = ask(what, api.sets().get(&set.name)).await?;
    let replaced = || {
        KubernetesError::Refused(format!(
            "somebody has replaced the StatefulSet {}",
            set.name
        ))
    };
    Some(found)
        .filter(|it| it.uid().as_ref() == Some(&set.uid))
        .ok_or_else(replaced)
}

async fn update(api: &Api, set: &Set, edit: &(dyn Fn(&mut DynamicObject) + Sync)) -> Result<()> {
    let attempt = || async {
        let (mut object, sets) = (fetch(api, set).await?, api.sets());
        let as_faultgauge = PostParams {
            field_manager: Some(FIELD_MANAGER.to_owned()),
            dry_run: false,
        };
        edit(&mut object);
        let what = format!("update the StatefulSet {}", set.name);
        ask(what, sets.replace(&set.name, &as_faultgauge, &object))
            .await
            .map(drop)
    };
    despite_conflicts(attempt).await
}

pub(super) async fn change(cluster: &Kubernetes, set: &Set, changes: &[Change]) -> Result<()> {
    (cluster
        .journal()
        .edit(|it| it.changes.extend_from_slice(changes)))
    .await?;
    let make = |object: &mut DynamicObject| changes.iter().for_each(|it| it.make(object));
    update(&cluster.api, set, &make).await
}

/// Takes back these changes to a role's StatefulSet, and waits until its pods have followed.
pub(super) async fn restore(
    cluster: &Kubernetes,
    role: &str,
    is_meant: impl Fn(&Change) -> bool + Sync,
) -> Result<()> {
    let (set, journal) = (&cluster.survey.sets[role], cluster.journal());
    let mut changes = journal.read().await?.changes;
    changes.retain(|change| change.set == set.name && is_meant(change));
    let undo = |object: &mut DynamicObject| changes.iter().rev().for_each(|it| it.undo(object));
    update(&cluster.api, set, &undo).await?;
    // While it owned the fields, a server-side apply such as Helm's could not change them.
    let disown = |object: &mut DynamicObject| {
        (object.managed_fields_mut()).retain(|it| it.manager.as_deref() != Some(FIELD_MANAGER));
    };
    update(&cluster.api, set, &disown).await?;
    until_rolled_out(cluster, role).await?;
    (journal.edit(|it| it.changes.retain(|change| !changes.contains(change)))).await
}

/// Each step forward gives it the whole time again.
async fn until_rolled_out(cluster: &Kubernetes, role: &str) -> Result<()> {
    let (set, within) = (&cluster.survey.sets[role], cluster.target.ready_within);
    let (mut seen, mut since) = (Vec::new(), Instant::now());
    loop {
        let now = typed(fetch(&cluster.api, set).await?)?;
        let (spec, status) = (now.spec.unwrap_or_default(), now.status.unwrap_or_default());
        let counts = [
            Some(status.replicas),
            status.updated_replicas,
            status.ready_replicas,
        ];
        if status.observed_generation >= now.metadata.generation {
            if counts
                .iter()
                .all(|count| count.unwrap_or(0) == spec.replicas.unwrap_or(1))
            {
                return Ok(());
            }
            delete_stuck_pods(cluster, role, status.update_revision).await?;
        }
        if !seen.contains(&counts) {
            seen.push(counts);
            since = Instant::now();
        }
        if since.elapsed() > within.0 {
            return Err(KubernetesError::Overdue(format!(
                "the StatefulSet {} is restored, but its pods have not followed within {within}",
                set.name
            )));
        }
        sleep(LOOK_EVERY).await;
    }
}

/// A StatefulSet waits for ever for a broken pod, even once its template is good again.
async fn delete_stuck_pods(cluster: &Kubernetes, role: &str, wanted: Option<String>) -> Result<()> {
    let (api, set) = (&cluster.api, &cluster.survey.sets[role]);
    let of_role = ListParams::default().labels(&cluster.target.roles[role].selector.to_string());
    for pod in ask("list the pods", api.pods().list(&of_role)).await? {
        let Some(view) = PodView::of(&pod, set) else {
            continue;
        };
        if !view.is_ready && !view.is_leaving && view.revision != wanted {
            match delete::request(api, &pod.name_any(), &view.uid, true).await {
                // It has been replaced just now.
                Err(error) if matches!(error.code(), Some(404 | 409)) => {}
                deleted => deleted?,
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn set(uid: &str) -> DynamicObject {
        let spec = json!({"replicas": 3, "template": {"metadata": {}}, "new": true});
        serde_json::from_value(json!({"metadata": {"name": "s", "uid": uid}, "spec": spec}))
            .unwrap()
    }

    #[test]
    fn changes_are_undone_in_turn_whether_or_not_the_last_was_made() {
        for last_is_made in [true, false] {
            let mut object = set("1");
            let first = Change::new(&object, "/spec/template/metadata/annotations", "a/b", "1");
            first.make(&mut object);
            let second = Change::new(&object, "/spec/template/metadata/annotations", "a/b", "2");
            if last_is_made {
                second.make(&mut object);
            }
            let annotations =
                |it: &DynamicObject| it.data["spec"]["template"]["metadata"]["annotations"].clone();
            assert_eq!(
                annotations(&object),
                json!({"a/b": if last_is_made { "2" } else { "1" }})
            );
            [second, first]
                .iter()
                .for_each(|change| change.undo(&mut object));
            assert_eq!(annotations(&object), json!({}));
            assert_eq!(object.data["spec"]["new"], true);
        }
    }

    #[test]
    fn what_somebody_else_has_set_since_is_left_alone() {
        let change = Change::new(&set("1"), "/spec", "replicas", 2);
        for (uid, now, expected) in [("1", 2, 3), ("1", 7, 7), ("another", 2, 2)] {
            let mut object = set(uid);
            object.data["spec"]["replicas"] = now.into();
            change.undo(&mut object);
            assert_eq!(object.data["spec"]["replicas"], expected);
        }
    }
}
