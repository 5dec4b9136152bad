//! What a run has changed, kept in a ConfigMap so that it outlives the run and its machine.
//!
//! It is also the lock on the namespace. Its holder rewrites it every few seconds, and another run
//! takes it over only after it has stood still, so no clocks have to agree.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use faultgauge_record::FORMAT;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{DeleteParams, ObjectMeta, PostParams, Preconditions};
use kube::{Resource, ResourceExt};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::SetOnce;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use super::api::{Api, ask, despite_conflicts};
use super::rights::{self, Right};
use super::set::Change;
use super::{KubernetesError, Result, Set, Survey};

pub(super) const NAME: &str = "faultgauge-journal";
const KEY: &str = "journal.json";
const BEATS_EVERY: Duration = Duration::from_secs(2);
const ABANDONED_AFTER: Duration = Duration::from_secs(10);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Entries {
    format: u32,
    /// `None` once its run has ended.
    holder: Option<String>,
    beat: u64,
    /// The StatefulSets of the run that wrote it.
    sets: Vec<String>,
    /// Oldest first.
    pub changes: Vec<Change>,
    /// The names of Chaos Mesh's resources.
    pub chaos: Vec<String>,
    pub data: Vec<Value>,
}

impl Entries {
    pub async fn left_in(api: &Api) -> Result<Self> {
        Ok(fetch(api).await?.map(|(_, left)| left).unwrap_or_default())
    }

    fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.chaos.is_empty() && self.data.is_empty()
    }

    /// What it takes to undo them.
    pub fn rights(&self) -> Vec<Right> {
        let needs = [
            (self.changes.len(), rights::TO_CHANGE_A_SET),
            (self.chaos.len(), rights::FOR_CHAOS_MESH),
        ];
        let needs = needs.into_iter().filter(|(count, _)| *count > 0);
        needs.flat_map(|(_, rights)| rights).copied().collect()
    }

    pub fn undoings(&self) -> Vec<String> {
        let chaos = (self.chaos.iter()).map(|name| format!("delete the NetworkChaos {name}"));
        chaos
            .chain(self.changes.iter().rev().map(Change::undoing))
            .collect()
    }

    pub fn removal(&self) -> Option<String> {
        let database = self.data.first()?["database"].as_str()?;
        Some(format!("remove the database {database}"))
    }

    /// To restore what the selectors do not match would be to touch it.
    pub fn check_within(&self, sets: &BTreeMap<String, Set>) -> Result<()> {
        let changed = self.changes.iter().map(|change| &change.set);
        let is_other = |name: &&String| sets.values().all(|set| set.name != **name);
        match self.sets.iter().chain(changed).find(is_other) {
            Some(other) if !self.is_empty() => Err(KubernetesError::Refused(format!(
                "another run has not yet restored the StatefulSet {other}, which this scenario does not select. \
                 Run one that does, or undo by hand what the ConfigMap {NAME} lists and delete it"
            ))),
            _ => Ok(()),
        }
    }
}

async fn fetch(api: &Api) -> Result<Option<(ConfigMap, Entries)>> {
    let Some(map) = ask("read the journal", api.config_maps().get_opt(NAME)).await? else {
        return Ok(None);
    };
    let text = map.data.as_ref().and_then(|data| data.get(KEY));
    let entries = text.and_then(|text| serde_json::from_str::<Entries>(text).ok());
    let entries = entries.filter(|entries| entries.format == FORMAT).ok_or_else(|| {
        KubernetesError::Refused(format!(
            "this version cannot read the ConfigMap {NAME}: undo by hand what it lists, and delete it"
        ))
    })?;
    Ok(Some((map, entries)))
}

/// It fails with a conflict if the ConfigMap has changed since it was read.
async fn store(api: &Api, mut map: ConfigMap, entries: &Entries) -> Result<ConfigMap> {
    let text = serde_json::to_string_pretty(entries).expect("its keys are text");
    map.data = Some([(KEY.to_owned(), text)].into());
    let (maps, usual) = (api.config_maps(), PostParams::default());
    match map.resource_version() {
        Some(_) => ask("write the journal", maps.replace(NAME, &usual, &map)).await,
        None => ask("write the journal", maps.create(&usual, &map)).await,
    }
}

pub(super) struct Journal {
    hold: Hold,
    /// For objects that are to go when the journal does.
    owned: ObjectMeta,
    names_given: AtomicU32,
    heartbeat: JoinHandle<()>,
}

#[derive(Clone)]
struct Hold {
    api: Api,
    holder: String,
}

impl Journal {
    /// `halt` is set if another run takes it over.
    pub async fn claim(api: &Api, survey: &Survey, halt: Arc<SetOnce<String>>) -> Result<Self> {
        let busy = || {
            let why = format!(
                "another run is at work in the namespace {}: wait for it to end",
                api.namespace
            );
            KubernetesError::Refused(why)
        };
        let (mut found, began) = (fetch(api).await?, Instant::now());
        let beat = |(_, it): &(ConfigMap, Entries)| Some((it.holder.clone()?, it.beat));
        while let Some(before) = found.as_ref().and_then(beat)
            && began.elapsed() < ABANDONED_AFTER
        {
            sleep(BEATS_EVERY / 4).await;
            found = fetch(api).await?;
            if found
                .as_ref()
                .and_then(beat)
                .is_some_and(|now| now != before)
            {
                return Err(busy());
            }
        }
        let (mut map, mut entries) = found.unwrap_or_default();
        entries.check_within(&survey.sets)?;
        let holder = format!("{:08x}", fastrand::u32(..));
        map.metadata.name = Some(NAME.to_owned());
        (entries.format, entries.holder) = (FORMAT, Some(holder.clone()));
        entries.sets = survey.sets.values().map(|set| set.name.clone()).collect();
        let map = match store(api, map, &entries).await {
            Err(error) if error.code() == Some(409) => return Err(busy()),
            stored => stored?,
        };
        let hold = Hold {
            api: api.clone(),
            holder,
        };
        Ok(Self {
            heartbeat: tokio::spawn(hold.clone().keep_beating(halt)),
            hold,
            owned: ObjectMeta {
                owner_references: Some(map.owner_ref(&()).into_iter().collect()),
                ..ObjectMeta::default()
            },
            names_given: AtomicU32::new(0),
        })
    }

    /// A name that no run has used.
    pub fn new_name(&self) -> String {
        let number = self.names_given.fetch_add(1, Ordering::Relaxed) + 1;
        format!("faultgauge-{}-{number}", self.hold.holder)
    }

    /// For an object that Kubernetes removes when the journal goes.
    pub fn owned(&self, name: &str) -> ObjectMeta {
        ObjectMeta {
            name: Some(name.to_owned()),
            ..self.owned.clone()
        }
    }

    pub async fn read(&self) -> Result<Entries> {
        Ok(self.hold.fetch().await?.1)
    }

    pub async fn edit(&self, change: impl Fn(&mut Entries) + Sync) -> Result<()> {
        self.hold.edit(&change).await
    }

    pub async fn release(&self) -> Result<()> {
        self.heartbeat.abort();
        let api = &self.hold.api;
        let attempt = || async {
            let (map, mut entries) = self.hold.fetch().await?;
            if !entries.is_empty() {
                entries.holder = None;
                return store(api, map, &entries).await.map(drop);
            }
            let unchanged = DeleteParams::default().preconditions(Preconditions {
                resource_version: map.resource_version(),
                uid: map.uid(),
            });
            let maps = api.config_maps();
            ask("delete the journal", maps.delete(NAME, &unchanged))
                .await
                .map(drop)
        };
        despite_conflicts(attempt).await
    }
}

impl Hold {
    async fn fetch(&self) -> Result<(ConfigMap, Entries)> {
        let found = fetch(&self.api).await?;
        let own = found.filter(|(_, entries)| entries.holder.as_ref() == Some(&self.holder));
        own.ok_or(KubernetesError::TakenOver)
    }

    async fn edit(&self, change: &(dyn Fn(&mut Entries) + Sync)) -> Result<()> {
        let attempt = || async {
            let (map, mut entries) = self.fetch().await?;
            change(&mut entries);
            store(&self.api, map, &entries).await.map(drop)
        };
        despite_conflicts(attempt).await
    }

    /// An API server that is away for a while does not end it.
    async fn keep_beating(self, halt: Arc<SetOnce<String>>) {
        loop {
            sleep(BEATS_EVERY).await;
            if let Err(lost @ KubernetesError::TakenOver) = self.edit(&|it| it.beat += 1).await {
                let _ = halt.set(lost.to_string());
                return;
            }
        }
    }
}
