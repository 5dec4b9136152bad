//! The history of each bucket: its leader, its ISR and its epoch.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use faultgauge_record::{BucketState, Micros};
use serde::Serialize;

use crate::analysis::BucketSnapshot;
use crate::analysis::timeline::{Span, Timeline};

const MOST_BUCKETS: usize = 100_000;
/// About 16 MB. An hour of faults on a thousand buckets makes half as many.
const MOST_CHANGES: usize = 500_000;
/// Each is three series in Prometheus.
const MOST_SNAPSHOTS: usize = 100;

#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct State {
    pub leader: Option<String>,
    pub isr: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub dropped: bool,
}

#[derive(Clone)]
pub struct Change {
    pub at: Micros,
    /// Few states are possible, so changes share them.
    pub state: Arc<State>,
    pub epoch: Option<u64>,
}

pub struct Bucket {
    pub name: String,
    /// How the servers' logs spell it.
    pub key: Option<String>,
    pub changes: Vec<Change>,
    /// It stays true after the changes have reached their bound.
    pub latest: Change,
    /// The largest ISR that it has had.
    pub replicas: usize,
    changes_since_set_up: u64,
}

impl Bucket {
    pub fn state_before(&self, time: Micros) -> Option<&State> {
        let next = self.changes.partition_point(|change| change.at < time);
        Some(&self.changes[next.checked_sub(1)?].state)
    }

    /// Each with the state before it.
    pub fn changes_in(&self, span: Span) -> impl Iterator<Item = (Option<&State>, &Change)> {
        let place = |time| self.changes.partition_point(|change| change.at < time);
        (place(span.from)..place(span.to)).map(|place| {
            let before = place.checked_sub(1).map(|it| &*self.changes[it].state);
            (before.filter(|it| !it.dropped), &self.changes[place])
        })
    }

    pub fn is_healthy(&self, state: &State) -> bool {
        state.dropped || (state.leader.is_some() && state.isr.len() >= self.replicas)
    }
}

#[derive(Default)]
pub struct Buckets {
    /// In the order in which they first came.
    all: Vec<Bucket>,
    places: HashMap<String, usize>,
    states: BTreeSet<Arc<State>>,
    changes: usize,
    /// When the first change came that found no room.
    pub full_since: Option<Micros>,
    /// The first state whose leader was not in its ISR, and how many there were.
    pub strays: Option<(BucketState, u64)>,
}

impl Buckets {
    pub fn push(&mut self, told: &BucketState, timeline: &Timeline) {
        if told
            .leader
            .as_ref()
            .is_some_and(|it| !told.isr.contains(it))
        {
            self.strays.get_or_insert_with(|| (told.clone(), 0)).1 += 1;
        }
        let is_full = self.changes >= MOST_CHANGES;
        let has_room = self.all.len() < MOST_BUCKETS || self.places.contains_key(&told.name);
        if is_full || !has_room {
            self.full_since.get_or_insert(told.at);
        }
        if !has_room {
            return;
        }
        let state = Arc::new(State {
            leader: told.leader.clone(),
            isr: told.isr.clone(),
            dropped: told.dropped,
        });
        let mut change = Change {
            at: told.at,
            state: self.states.get(&state).cloned().unwrap_or(state),
            epoch: told.epoch,
        };
        let place = *self
            .places
            .entry(told.name.clone())
            .or_insert(self.all.len());
        if place == self.all.len() {
            self.all.push(Bucket {
                name: told.name.clone(),
                key: None,
                changes: Vec::new(),
                latest: change.clone(),
                replicas: 0,
                changes_since_set_up: 0,
            });
        }
        let bucket = &mut self.all[place];
        change.at = change.at.max(bucket.latest.at);
        bucket.key = told.key.clone().or(bucket.key.take());
        bucket.replicas = bucket.replicas.max(told.isr.len());
        bucket.changes_since_set_up += u64::from(timeline.start().is_some());
        bucket.latest = change.clone();
        if !is_full {
            self.states.insert(change.state.clone());
            bucket.changes.push(change);
            self.changes += 1;
        }
    }

    pub fn get(&self, name: &str) -> Option<&Bucket> {
        self.places.get(name).map(|&place| &self.all[place])
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// By name, with 2 before 10.
    pub fn sorted(&self) -> Vec<&Bucket> {
        let mut all = Vec::from_iter(&self.all);
        all.sort_by_cached_key(|bucket| natural(&bucket.name));
        all
    }

    /// The first that came, which are the scenario's own, and how many others there are.
    pub fn snapshots(&self) -> (Vec<BucketSnapshot>, usize) {
        let first = self.all.iter().take(MOST_SNAPSHOTS);
        let snapshots = first
            .filter(|it| !it.latest.state.dropped)
            .map(|it| BucketSnapshot {
                name: it.name.clone(),
                leader: it.latest.state.leader.clone(),
                in_sync: it.latest.state.isr.len(),
                changes: it.changes_since_set_up,
            });
        (
            snapshots.collect(),
            self.all.len().saturating_sub(MOST_SNAPSHOTS),
        )
    }
}

pub fn natural(name: &str) -> (String, usize, String) {
    let (data, number) = name.rsplit_once(['/', ' ']).unwrap_or(("", name));
    (data.to_owned(), number.len(), number.to_owned())
}
