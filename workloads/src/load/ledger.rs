//! Which writes were acknowledged, and so which values a key may hold at the end.
//!
//! Writes are numbered from 0, and a write's number is its stamp. It decides the key's place in
//! the load's walk.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::sync::Arc;

use super::keys::KeyWalk;
use crate::shape::Draw;
use crate::{Native, Workload};

/// The writes of a drained load.
#[derive(Clone)]
pub struct Ledger {
    workload: Arc<Workload>,
    keys: KeyWalk,
    draw: Draw,
    writes: u64,
    /// The exceptions are kept, so a healthy load needs no memory however long it runs.
    unacknowledged: NumberSet,
    /// By place, when keys repeat: one more than a number below which every write had ended before
    /// an acknowledged write to the key was sent. `None` until the key has an acknowledged write.
    superseded_below: Vec<Option<NonZeroU64>>,
}

impl Ledger {
    pub(super) fn new(workload: &Arc<Workload>, native: &Arc<dyn Native>) -> Self {
        Self {
            workload: workload.clone(),
            keys: KeyWalk::new(workload, native),
            draw: Draw::of_writes(workload),
            writes: 0,
            unacknowledged: NumberSet::default(),
            superseded_below: Vec::new(),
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
    pub(super) fn push(&mut self, acknowledged: bool, overlap: u32) {
        let write = self.writes;
        self.writes += 1;
        if !acknowledged {
            self.unacknowledged.insert(write);
        }
        if acknowledged && self.workload.keys.is_some() {
            let place = self.draw.place(write) as usize;
            if place >= self.superseded_below.len() {
                self.superseded_below.resize(place + 1, None);
            }
            self.superseded_below[place] = NonZeroU64::new(write - u64::from(overlap) + 1);
        }
    }

    pub(super) fn is_acknowledged(&self, place: u64) -> bool {
        match self.workload.keys {
            None => !self.unacknowledged.contains(place),
            Some(_) => self.superseded_below[place as usize].is_some(),
        }
    }

    /// Whether a key with an acknowledged write may hold this value with nothing lost. Writes in
    /// flight together may land in any order, and one that was not acknowledged at any later time.
    pub(super) fn allows(&self, place: u64, value: &[u8]) -> bool {
        let Some(write) = self
            .workload
            .stamp_of(value)
            .filter(|write| *write < self.writes)
        else {
            return false;
        };
        let floor = self.superseded_below.get(place as usize).copied().flatten();
        let superseded = NonZeroU64::new(write + 1) < floor && !self.unacknowledged.contains(write);
        self.draw.place(write) == place && !superseded
    }
}

const WORDS_PER_PAGE: usize = 64;
const NUMBERS_PER_PAGE: u64 = 64 * WORDS_PER_PAGE as u64;

/// A bit set that stores only the pages with a member.
#[derive(Clone, Default)]
pub(super) struct NumberSet(BTreeMap<u64, Box<[u64; WORDS_PER_PAGE]>>);

impl NumberSet {
    pub fn insert(&mut self, number: u64) {
        let page = self.0.entry(number / NUMBERS_PER_PAGE);
        let words = page.or_insert_with(|| Box::new([0; WORDS_PER_PAGE]));
        words[(number % NUMBERS_PER_PAGE / 64) as usize] |= 1 << (number % 64);
    }

    pub fn contains(&self, number: u64) -> bool {
        self.0
            .get(&(number / NUMBERS_PER_PAGE))
            .is_some_and(|words| {
                words[(number % NUMBERS_PER_PAGE / 64) as usize] & (1 << (number % 64)) != 0
            })
    }
}
