//! What became of each write, and so which values a key may hold.
//!
//! Writes are numbered from 0, and a write's number is its stamp. It decides the key's place in
//! the load's walk.

use std::collections::HashMap;
use std::num::NonZeroU64;
use std::sync::Arc;

use faultgauge_record::{Micros, Outcome};
use roaring::RoaringTreemap;

use super::keys::KeyWalk;
use super::losses::WriteTimes;
use crate::shape::Draw;
use crate::{Capabilities, Workload};

/// The writes of a load that have ended, up to the first that has not.
#[derive(Clone)]
pub struct Ledger {
    workload: Arc<Workload>,
    keys: KeyWalk,
    draw: Draw,
    writes: u64,
    times: WriteTimes,
    /// The exceptions are kept, so a healthy load needs no memory however long it runs.
    unacknowledged: RoaringTreemap,
    /// Those of the unacknowledged that are known not to have been applied.
    refused: RoaringTreemap,
    /// By place, when keys repeat: one more than a number below which every write had ended before
    /// an acknowledged write to the key was sent. `None` until the key has an acknowledged write.
    superseded_below: Vec<Option<NonZeroU64>>,
    /// By partition, or `None` for all the data: a step has dropped the writes below this number.
    dropped_below: HashMap<Option<usize>, u64>,
}

/// An answer to a read that no order of the writes explains.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub(super) enum Wrong {
    #[error("had a value that nobody wrote")]
    NeverWritten,
    #[error("had the value of another key")]
    Misplaced,
    #[error("had the value of a write that was refused")]
    Refused,
    #[error("was reported missing after its write had been acknowledged")]
    Missing,
}

impl Ledger {
    pub(super) fn new(workload: &Arc<Workload>, capabilities: &Arc<dyn Capabilities>) -> Self {
        Self {
            workload: workload.clone(),
            keys: KeyWalk::new(workload, capabilities),
            draw: Draw::of_writes(workload),
            writes: 0,
            times: WriteTimes::default(),
            unacknowledged: RoaringTreemap::new(),
            refused: RoaringTreemap::new(),
            superseded_below: Vec::new(),
            dropped_below: HashMap::new(),
        }
    }

    pub(super) fn workload(&self) -> &Workload {
        &self.workload
    }

    pub(super) fn writes(&self) -> u64 {
        self.writes
    }

    /// The keys, from place 0 on.
    pub(super) fn keys(&self) -> KeyWalk {
        self.keys.clone()
    }

    pub(super) fn places(&self) -> u64 {
        match self.workload.keys {
            None => self.writes,
            Some(_) => self.superseded_below.len() as u64,
        }
    }

    /// Adds the next write. The `overlap` writes before it may have been in flight with it.
    pub(super) fn push(&mut self, outcome: Outcome, overlap: u32, planned: Micros) {
        let write = self.writes;
        self.times.push(write, planned);
        self.writes += 1;
        if outcome != Outcome::Ok {
            self.unacknowledged.insert(write);
        }
        if outcome == Outcome::Failed {
            self.refused.insert(write);
        }
        if self.workload.keys.is_some() {
            let place = self.draw.place(write) as usize;
            if place >= self.superseded_below.len() {
                self.superseded_below.resize(place + 1, None);
            }
            if outcome == Outcome::Ok {
                self.superseded_below[place] = NonZeroU64::new(write - u64::from(overlap) + 1);
            }
        }
    }

    /// A step has dropped the writes below this number, in one partition or in all the data.
    /// With `u64::MAX` the partition is gone, and is asked nothing more.
    pub(super) fn drop_below(&mut self, partition: Option<usize>, write: u64) {
        self.dropped_below.insert(partition, write);
    }

    pub(super) fn was_dropped(&self, partition: Option<usize>) -> bool {
        self.dropped_below.contains_key(&partition)
    }

    /// For rows that were written before all of the other ledger's.
    pub(super) fn drop_with(&mut self, other: &Self) {
        let partitions = other.dropped_below.keys();
        self.dropped_below = partitions.map(|it| (*it, u64::MAX)).collect();
    }

    fn first_kept(&self, bucket: Option<u16>) -> u64 {
        let data = self.workload.data.as_ref();
        let partition = bucket
            .zip(data)
            .map(|(it, data)| (it / data.buckets).into());
        let floors = [None, partition].map(|it| self.dropped_below.get(&it).copied());
        floors.into_iter().flatten().max().unwrap_or(0)
    }

    pub(super) fn is_gone(&self, bucket: Option<u16>) -> bool {
        self.first_kept(bucket) == u64::MAX
    }

    /// The key's last acknowledged write, or one that was in flight with it.
    fn acknowledged(&self, place: u64) -> Option<u64> {
        match self.workload.keys {
            None => (place < self.writes && !self.unacknowledged.contains(place)).then_some(place),
            Some(_) => self.floor(place).map(|floor| floor.get() - 1),
        }
    }

    /// About when that write was sent.
    pub(super) fn written_at(&self, place: u64) -> Micros {
        self.acknowledged(place).map_or(0, |it| self.times.of(it))
    }

    /// Whether the key has an acknowledged write that no step has dropped.
    pub(super) fn is_owed(&self, place: u64, bucket: Option<u16>) -> bool {
        (self.acknowledged(place)).is_some_and(|write| write >= self.first_kept(bucket))
    }

    pub(super) fn was_refused(&self, write: u64) -> bool {
        self.refused.contains(write)
    }

    fn floor(&self, place: u64) -> Option<NonZeroU64> {
        *self.superseded_below.get(place as usize)?
    }

    /// The write that gave a key this value, out of the first `planned` ones.
    pub(super) fn source(&self, place: u64, value: &[u8], planned: u64) -> Result<u64, Wrong> {
        match self.workload.stamp_of(value).filter(|it| *it < planned) {
            None => Err(Wrong::NeverWritten),
            Some(write) if self.draw.place(write) != place => Err(Wrong::Misplaced),
            Some(write) if self.was_refused(write) => Err(Wrong::Refused),
            Some(write) => Ok(write),
        }
    }

    /// Whether a later acknowledged write must have replaced this one. Writes in flight together
    /// may land in any order, and one whose outcome is unknown at any later time.
    pub(super) fn is_superseded(&self, place: u64, write: u64) -> bool {
        NonZeroU64::new(write + 1) < self.floor(place) && !self.unacknowledged.contains(write)
    }
}
