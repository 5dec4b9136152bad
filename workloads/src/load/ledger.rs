//! What became of each write, and so which values a key may hold.
//!
//! Writes are numbered from 0, and a write's number is its stamp. It decides the key's place in
//! the load's walk.

use std::collections::HashMap;

use std::sync::Arc;

use faultgauge_record::{Micros, Outcome};
use roaring::RoaringTreemap;

use super::keys::KeyWalk;
use super::losses::WriteTimes;
use super::order::{Floor, Kind, Order, is_below};
use crate::shape::Draw;
use crate::stored::{Rest, Stored};
use crate::{Capabilities, OpKind, Workload};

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
    /// Both also hold those that have not ended.
    deletes: RoaringTreemap,
    updates: RoaringTreemap,
    /// Empty unless keys repeat.
    order: Order,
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
    #[error("had a value again after its delete had been acknowledged")]
    Returned,
    #[error("had columns changed that its update did not name")]
    Overreached,
    #[error("had a sum of more writes than were sent")]
    Overcounted,
}

/// What was known of a key when a read of it was sent.
#[derive(Clone, Copy)]
pub(super) struct Outlook {
    floor: Floor,
    delete_floor: Floor,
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
            deletes: RoaringTreemap::new(),
            updates: RoaringTreemap::new(),
            order: Order::new(workload),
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
            Some(_) => self.order.places(),
        }
    }

    /// Notes a write that is being sent.
    pub(super) fn expect(&mut self, op: u8, write: u64) {
        let (op, _) = &self.workload.ops[usize::from(op)];
        if op.kind == OpKind::Delete {
            self.deletes.insert(write);
            self.order.expect_delete(self.draw.place(write));
        } else if self.workload.is_partial(op) {
            self.updates.insert(write);
        }
    }

    fn kind_of(&self, write: u64) -> Kind {
        match (self.deletes.contains(write), self.updates.contains(write)) {
            (true, _) => Kind::Delete,
            (_, true) => Kind::Partial,
            _ => Kind::Whole,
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
            let (place, ended) = (self.draw.place(write), write - u64::from(overlap));
            self.order
                .push(place, (write, self.kind_of(write)), outcome, ended);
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
        if !self.has_drops() {
            return 0;
        }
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
            Some(_) => self.order.floor(place).map(|floor| floor.get() - 1),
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

    /// The acknowledged writes that carried a value.
    pub(super) fn acknowledged_values(&self) -> RoaringTreemap {
        let mut all = RoaringTreemap::new();
        all.insert_range(0..self.writes);
        all - &self.unacknowledged - &self.deletes
    }

    pub(super) fn place_of(&self, write: u64) -> u64 {
        self.draw.place(write)
    }

    pub(super) fn has_drops(&self) -> bool {
        !self.dropped_below.is_empty()
    }

    /// The write that gave a key this value, out of the first `planned` ones.
    pub(super) fn source(&self, place: u64, value: &[u8], planned: u64) -> Result<u64, Wrong> {
        let stored = Stored::parse(value);
        let kind_of = |write: Option<u64>| match write
            .filter(|it| *it < planned && !self.deletes.contains(*it))
        {
            None => Err(Wrong::NeverWritten),
            Some(write) if self.draw.place(write) != place => Err(Wrong::Misplaced),
            Some(write) if self.was_refused(write) => Err(Wrong::Refused),
            Some(write) => Ok((write, self.kind_of(write))),
        };
        let (write, kind) = kind_of(self.workload.stamp_of(stored.value))?;
        let has_sum = self.workload.schema().is_some_and(|it| it.has_sum());
        match (kind, stored.rest) {
            _ if stored.writes.is_some() != has_sum => Err(Wrong::NeverWritten),
            (Kind::Whole, Rest::Same) | (Kind::Partial, Rest::Empty) => Ok(write),
            (Kind::Partial, Rest::Of(put)) if kind_of(Some(put))?.1 == Kind::Whole => Ok(write),
            (Kind::Partial, _) => Err(Wrong::Overreached),
            _ => Err(Wrong::NeverWritten),
        }
    }

    pub(super) fn outlook(&self, place: u64) -> Outlook {
        Outlook {
            floor: self.order.floor(place),
            delete_floor: self.order.delete_floor(place),
        }
    }

    pub(super) fn may_be_deleted(&self, place: u64, outlook: Outlook) -> bool {
        self.order.may_be_deleted(place, outlook.floor)
    }

    /// Whether an acknowledged delete must have removed this write.
    pub(super) fn was_deleted(&self, write: u64, outlook: Outlook) -> bool {
        is_below(write, outlook.delete_floor) && !self.unacknowledged.contains(write)
    }

    /// Once all writes have ended: whether the key shows all that it is owed, and what is wrong with it.
    pub(super) fn judge(&self, place: u64, value: Option<&[u8]>) -> (bool, Option<Wrong>) {
        let outlook = self.outlook(place);
        let Some(value) = value else {
            return (self.may_be_deleted(place, outlook), None);
        };
        let write = match self.source(place, value, self.writes) {
            Ok(write) if self.was_deleted(write, outlook) => return (false, Some(Wrong::Returned)),
            Ok(write) => write,
            Err(wrong) => return (false, Some(wrong)),
        };
        let (stored, rest_floor) = (Stored::parse(value), self.order.rest_floor(place));
        let is_acknowledged = |write| !self.unacknowledged.contains(write);
        let has_rest = match stored.rest {
            Rest::Same => true,
            Rest::Empty => rest_floor.is_none() || self.order.may_be_deleted(place, rest_floor),
            Rest::Of(put) => !(is_acknowledged(put) && is_below(put, rest_floor)),
        };
        let applied = self
            .workload
            .keys
            .and(self.order.applied(place))
            .unwrap_or(1..=1);
        let writes = stored.writes.unwrap_or(*applied.start());
        let holds = has_rest
            && writes >= *applied.start()
            && !self.order.excludes(place, write, is_acknowledged(write));
        (
            holds,
            (writes > *applied.end()).then_some(Wrong::Overcounted),
        )
    }
}
