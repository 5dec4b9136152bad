//! The keys and names of operations. Each load has its own, and single attempts share the rest.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use crate::shape::Draw;
use crate::{Capabilities, Request, Workload};

pub const KEYS_PER_LOAD: u64 = 1 << 40;
pub const FIRST_SPARE_KEY: u64 = 1 << 52;
/// Keys kept for a bucket that is not yet due. Further ones are passed over.
const MAX_KEYS_AHEAD: usize = 64;
/// Keys to try, for each bucket that there is, before concluding that none falls in a given one.
const TRIES_PER_BUCKET: usize = 256;
const KEYS_LOCATED_AT_ONCE: usize = 32;

/// Counts through the whole process, so that no key or name is used twice.
static NEXT_SPARE: AtomicU64 = AtomicU64::new(0);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Key {
    pub key: u64,
    pub bucket: Option<u16>,
}

impl Key {
    /// For a client whose one operation is a read.
    pub fn read(self, deadline: Instant) -> Request {
        Request {
            key: self.key,
            bucket: self.bucket,
            ..Request::bare(0, deadline)
        }
    }
}

/// The keys of one load, in an order that visits the buckets in turn. Keys taken as they come
/// would leave a bucket of a slow load without traffic for seconds.
#[derive(Clone)]
pub struct KeyWalk {
    workload: Arc<Workload>,
    capabilities: Arc<dyn Capabilities>,
    taken: u64,
    tried: u64,
    /// The bucket whose turn it is.
    due: usize,
    ahead: Vec<VecDeque<u64>>,
    /// The buckets of the keys from this one on.
    located: Option<(u64, [Option<u16>; KEYS_LOCATED_AT_ONCE])>,
}

impl KeyWalk {
    pub fn new(workload: &Arc<Workload>, capabilities: &Arc<dyn Capabilities>) -> Self {
        // Keys that are drawn have to follow from their place alone.
        let takes_turns = Draw::of_writes(workload).is_in_turn();
        let buckets = if takes_turns {
            workload.bucket_count()
        } else {
            0
        };
        Self {
            workload: workload.clone(),
            capabilities: capabilities.clone(),
            taken: 0,
            tried: 0,
            due: 0,
            ahead: vec![VecDeque::new(); buckets],
            located: None,
        }
    }

    /// The keys taken since the walk last began.
    pub fn taken(&self) -> u64 {
        self.taken
    }

    pub fn rewind(&mut self) {
        (self.taken, self.tried, self.due) = (0, 0, 0);
        self.ahead.iter_mut().for_each(VecDeque::clear);
    }

    /// The key of a load's `n`th write or read. Those that come in turn must be taken so.
    pub fn take(&mut self, draw: &Draw, n: u64) -> Key {
        if draw.is_in_turn() {
            return self.next_key();
        }
        let key = self.workload.index as u64 * KEYS_PER_LOAD + draw.place(n);
        locate(&self.workload, &*self.capabilities, key)
    }

    /// The place of the key that was just taken as the `n`th.
    pub fn place_of_last(&self, draw: &Draw, n: u64) -> u64 {
        match draw.is_in_turn() {
            true => self.taken - 1,
            false => draw.place(n),
        }
    }

    pub fn next_key(&mut self) -> Key {
        if Some(self.taken) == self.workload.keys {
            self.rewind();
        }
        let due = self.due;
        self.due = if due + 1 < self.ahead.len() {
            due + 1
        } else {
            0
        };
        self.taken += 1;
        if let Some(key) = self.ahead.get_mut(due).and_then(VecDeque::pop_front) {
            let bucket = Some(due as u16);
            return Key { key, bucket };
        }
        let mut tries_left = TRIES_PER_BUCKET * self.ahead.len();
        loop {
            let key = self.workload.index as u64 * KEYS_PER_LOAD + self.tried;
            self.tried += 1;
            let bucket = self.bucket_of(key);
            let found = Key { key, bucket };
            match found.bucket.map(usize::from) {
                Some(other) if other != due && tries_left > 0 => {
                    tries_left -= 1;
                    if self.ahead[other].len() < MAX_KEYS_AHEAD {
                        self.ahead[other].push_back(key);
                    }
                }
                _ => return found,
            }
        }
    }

    fn bucket_of(&mut self, key: u64) -> Option<u16> {
        let place = key % KEYS_LOCATED_AT_ONCE as u64;
        let first = key - place;
        if self.located.as_ref().is_none_or(|(own, _)| *own != first) {
            let (data, mut buckets) = (self.workload.data.as_ref()?, [None; KEYS_LOCATED_AT_ONCE]);
            self.capabilities.buckets_from(data, first, &mut buckets);
            self.located = Some((first, buckets));
        }
        self.located.as_ref()?.1[place as usize]
    }
}

/// A key that nothing has used, in the given bucket if there is one.
pub fn spare_key(workload: &Workload, capabilities: &dyn Capabilities, bucket: Option<u16>) -> Key {
    let mut tries_left = TRIES_PER_BUCKET * workload.bucket_count();
    loop {
        let key = FIRST_SPARE_KEY + NEXT_SPARE.fetch_add(1, Ordering::Relaxed);
        let found = locate(workload, capabilities, key);
        if bucket.is_none() || found.bucket.is_none() || found.bucket == bucket || tries_left == 0 {
            return found;
        }
        tries_left -= 1;
    }
}

/// Every key that a single attempt may have written so far.
pub fn spare_keys<'a>(
    workload: &'a Workload,
    capabilities: &'a dyn Capabilities,
) -> impl Iterator<Item = Key> + Send + 'a {
    (0..NEXT_SPARE.load(Ordering::Relaxed))
        .map(|number| locate(workload, capabilities, FIRST_SPARE_KEY + number))
}

/// A name that nothing has used.
pub fn spare_name() -> Arc<str> {
    format!("fg_x_{}", NEXT_SPARE.fetch_add(1, Ordering::Relaxed)).into()
}

/// The name that belongs to a request of a load.
pub fn planned_name(workload: &Workload, id: u64) -> Arc<str> {
    format!("fg_{}_{id}", workload.index).into()
}

fn locate(workload: &Workload, capabilities: &dyn Capabilities, key: u64) -> Key {
    let data = workload.data.as_ref();
    let bucket = data.and_then(|data| capabilities.bucket_of(data, key));
    Key { key, bucket }
}
