//! Replays the changelog that one scanner delivered. Each change has to follow from the one before,
//! and each write has to come once. It does no I/O.
//!
//! A gap in the offsets proves nothing here, since a write that changes nothing takes one too.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use faultgauge_record::ScanFindings;
use roaring::RoaringTreemap;

use crate::load::keys::KEYS_PER_LOAD;
use crate::load::ledger::Ledger;
use crate::load::read_back::keys_of;
use crate::{Change, Row};

#[derive(Default)]
pub(in crate::load) struct Replay {
    /// The hash of each key's value.
    table: HashMap<u64, u64>,
    hasher: RandomState,
    /// By bucket: the key whose old row was the last to come.
    retracted: HashMap<u16, u64>,
    has_old_rows: bool,
    /// The updates that came without their old row, and the key of the first.
    bare_updates: Option<(u64, u64)>,
    /// By load: the stamps of its writes.
    seen: HashMap<u64, RoaringTreemap>,
}

impl Replay {
    /// Says whether the write is new. Only what a write has made counts as one.
    pub fn is_new(&mut self, row: &Row, stamp: u64) -> bool {
        matches!(row.change, Change::UpdateBefore | Change::Delete)
            || self
                .seen
                .entry(row.key / KEYS_PER_LOAD)
                .or_default()
                .insert(stamp)
    }

    /// Says what is wrong with the change, if it does not follow from those before it.
    pub fn apply(&mut self, bucket: u16, row: &Row) -> Option<&'static str> {
        let (hash, retracted) = (
            self.hash(row.value.as_bytes()),
            self.retracted.remove(&bucket),
        );
        let held = match row.change {
            Change::Append | Change::Insert | Change::UpdateAfter => {
                self.table.insert(row.key, hash)
            }
            Change::UpdateBefore | Change::Delete => self.table.remove(&row.key),
        };
        if row.change == Change::UpdateBefore {
            self.retracted.insert(bucket, row.key);
            self.has_old_rows = true;
        }
        match row.change {
            Change::UpdateAfter if retracted == Some(row.key) => None,
            _ if retracted.is_some() => Some("came where the new row of an update was due"),
            Change::Append => Some("has no kind of change"),
            Change::Insert => held.and(Some("was inserted while it had a row")),
            Change::UpdateAfter => {
                self.bare_updates.get_or_insert((0, row.key)).0 += 1;
                None
            }
            Change::Delete if row.value.is_empty() && held.is_some() => None,
            Change::UpdateBefore | Change::Delete => {
                (held != Some(hash)).then_some("gave up a row that it did not have")
            }
        }
    }

    pub fn agrees(&self, key: u64, value: Option<&[u8]>) -> bool {
        self.table.get(&key).copied() == value.map(|it| self.hash(it))
    }

    fn hash(&self, value: &[u8]) -> u64 {
        self.hasher.hash_one(value)
    }

    /// Adds what never came, in a changelog that was read to its end.
    pub fn add_missing(&self, ledgers: &[&Ledger], findings: &mut ScanFindings) {
        let mut note = |rows: u64, example: String| {
            findings.missing += rows;
            findings.example.get_or_insert(example);
        };
        // Some changelogs have no old rows at all.
        if let Some((updates, key)) = self.bare_updates.filter(|_| self.has_old_rows) {
            note(
                updates,
                format!("key {key} was updated without its old row"),
            );
        }
        for ledger in ledgers {
            let (load, mut missing) = (ledger.workload(), ledger.acknowledged_values());
            if ledger.has_drops() || !load.data.iter().all(|it| it.last_write_wins()) {
                continue;
            }
            self.seen
                .get(&(load.index as u64))
                .iter()
                .for_each(|seen| missing -= *seen);
            let first = missing
                .min()
                .and_then(|it| keys_of(ledger).nth(ledger.place_of(it) as usize));
            if let Some((_, key)) = first {
                note(
                    missing.len(),
                    format!("a write of {} to key {} never came", load.name, key.key),
                );
            }
        }
    }
}
