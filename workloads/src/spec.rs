//! What a load does, as plain data.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use faultgauge_record::{LoadSpec, Micros};
use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::schema::{Merge, Schema};
use crate::{Arrivals, Shape};

/// On data with columns of its own, the write that changes only some of them.
pub const UPDATE: &str = "update";
/// On such data, the read that finds its key among all those with the same bucket key.
pub const PREFIX_LOOKUP: &str = "prefix-lookup";

const LETTERS_AT_ONCE: usize = 16;

/// A table, an index or the like, which the harness creates before the run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct DataSet {
    pub name: String,
    /// The run's own database, on a cluster that holds other people's data. `None` is the
    /// driver's usual one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub database: Option<String>,
    /// Buckets in each partition.
    pub buckets: u16,
    pub replicas: u16,
    /// `None` for plain data. Partitioned data may start with no partition.
    pub partitions: Option<Vec<String>>,
    /// Whether rows are appended and scanned in order, and not stored under their keys.
    pub log: bool,
    /// Settings that pass through to the server.
    pub config: BTreeMap<String, String>,
    /// What those settings make of a second write to a key.
    #[serde(default, skip_serializing_if = "Merge::is_replace")]
    pub merge: Merge,
    /// `None` for plain keys and values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schema: Option<Arc<Schema>>,
}

impl DataSet {
    /// Its own schema, or the one in which a table holds plain keys and values.
    pub(crate) fn table(&self) -> Arc<Schema> {
        let usual = || Arc::new(Schema::usual(self.log, self.partitions.is_some()));
        self.schema.clone().unwrap_or_else(usual)
    }

    /// Whether a write always takes the place of what its key held.
    pub fn last_write_wins(&self) -> bool {
        self.merge != Merge::FirstRow && !self.schema.as_ref().is_some_and(|it| it.has_version())
    }

    /// The buckets of all partitions together.
    pub fn bucket_count(&self) -> usize {
        usize::from(self.buckets) * self.partitions.as_ref().map_or(1, Vec::len)
    }

    /// The names of all buckets, partition by partition. A bucket index counts in this order.
    pub fn bucket_names(&self) -> Vec<String> {
        let numbers = || 0..self.buckets;
        match &self.partitions {
            None => numbers().map(|n| n.to_string()).collect(),
            Some(all) => all
                .iter()
                .flat_map(|p| numbers().map(move |n| format!("{p}/{n}")))
                .collect(),
        }
    }

    /// The partition of a bucket index, and the bucket's number within it.
    pub fn locate(&self, bucket: u16) -> (Option<&str>, u16) {
        let Some(all) = &self.partitions else {
            return (None, bucket);
        };
        let partition = all.get(usize::from(bucket / self.buckets));
        (partition.map(String::as_str), bucket % self.buckets)
    }
}

/// An operation that a system offers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Op {
    pub name: String,
    pub kind: OpKind,
    /// Whether it works on a data set, and whether that has to be partitioned.
    pub needs_data: bool,
    pub needs_partitions: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum OpKind {
    /// Stores a value under a key. Acknowledged ones are read back.
    Write,
    /// Fetches the value of a key.
    Read,
    /// Stores a value under a key, if that holds the expected one.
    Cas,
    /// Removes a key. A missing key is no error.
    Delete,
    /// Asks about one bucket.
    BucketQuery,
    /// A scanner catches up with the changes to the keys of one bucket.
    Changes,
    /// Asks how many rows the data has.
    Count,
    /// Asks about the cluster.
    Query,
    /// Changes the cluster, in a way that needs no name.
    Update,
    /// Creates an object under a name.
    Create,
    /// Drops an object that the named operation created. A missing object is no error.
    Drop(String),
}

impl OpKind {
    pub fn has_key(&self) -> bool {
        *self == Self::Read || self.changes_a_key()
    }

    pub fn changes_a_key(&self) -> bool {
        self.stores() || *self == Self::Delete
    }

    /// Whether it goes to one bucket, with a key or without.
    pub fn has_bucket(&self) -> bool {
        self.has_key() || matches!(self, Self::BucketQuery | Self::Changes)
    }

    /// Whether it carries a value.
    pub(crate) fn stores(&self) -> bool {
        matches!(self, Self::Write | Self::Cas)
    }

    /// Whether an attempt with no answer may have changed something.
    pub fn mutates(&self) -> bool {
        self.changes_a_key() || matches!(self, Self::Update | Self::Create | Self::Drop(_))
    }
}

/// One load: which operations, on what, and how fast.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Workload {
    /// Its place among the record's loads. Keys and names follow from it, so no two loads share any.
    pub index: usize,
    pub name: String,
    pub seed: u64,
    /// Each operation with its weight.
    pub ops: Vec<(Op, u32)>,
    pub data: Option<DataSet>,
    /// Operations per second, unless it is a closed loop.
    pub rate: f64,
    pub shape: Shape,
    pub timeout: Duration,
    /// How many keys it cycles through. With `None` each key is written once.
    pub keys: Option<u64>,
    pub value_bytes: usize,
    /// The replicas that must hold a write before it is acknowledged: 1, or -1 for all in sync.
    pub acks: i32,
    /// The names of its reads that the system allows to miss an acknowledged write.
    pub stale_reads: Vec<String>,
    /// How long a write may wait for others to share its request.
    pub batch_delay: Duration,
    /// The most writes in one request to one bucket.
    pub batch_rows: usize,
    /// Settings that pass through to an external client.
    pub config: BTreeMap<String, String>,
}

impl Workload {
    /// For a client that is opened for one operation, outside any load.
    pub(crate) fn of_one(op: Op, data: Option<DataSet>, timeout: Duration) -> Self {
        Self {
            index: 0,
            name: op.name.clone(),
            seed: 0,
            ops: vec![(op, 1)],
            data,
            rate: 1.0,
            shape: Shape::default(),
            timeout,
            keys: None,
            value_bytes: 0,
            acks: -1,
            stale_reads: Vec::new(),
            batch_delay: Duration::ZERO,
            batch_rows: 1,
            config: BTreeMap::new(),
        }
    }

    /// How the record's header describes this load, when `client` runs it.
    pub fn spec(&self, client: &str) -> LoadSpec {
        let buckets = self.data.as_ref().map(DataSet::bucket_names);
        LoadSpec {
            name: self.name.clone(),
            client: client.to_owned(),
            data: self.data.as_ref().map(|data| data.name.clone()),
            ops: self.ops.iter().map(|(op, _)| op.name.clone()).collect(),
            buckets: buckets.unwrap_or_default(),
            rate: (!matches!(self.shape.arrivals, Arrivals::Closed(_))).then_some(self.rate),
            timeout: self.timeout.as_micros() as Micros,
            writes: self.plans(&OpKind::Write),
            creates: self.plans(&OpKind::Create),
        }
    }

    /// Whether this read has to find each write that was acknowledged before it was sent. One that
    /// only the leader holds need not show yet.
    pub(crate) fn sees_its_writes(&self, op: u8) -> bool {
        self.acks == -1 && !self.stale_reads.contains(&self.ops[usize::from(op)].0.name)
    }

    /// Whether an operation of this kind has any weight.
    pub fn plans(&self, kind: &OpKind) -> bool {
        let mut ops = self.ops.iter();
        ops.any(|(op, weight)| *weight > 0 && op.kind == *kind)
    }

    /// Whether this operation is [`UPDATE`].
    pub fn is_partial(&self, op: &Op) -> bool {
        op.name == UPDATE && self.schema().is_some()
    }

    /// That of its data, if the user gave one.
    pub(crate) fn schema(&self) -> Option<&Schema> {
        self.data.as_ref()?.schema.as_deref()
    }

    /// Differs from load to load.
    pub(crate) fn own_seed(&self) -> u64 {
        (self.seed ^ (self.index as u64).rotate_left(32)).wrapping_mul(0xbf58_476d_1ce4_e5b9)
    }

    pub(crate) fn bucket_count(&self) -> usize {
        self.data.as_ref().map_or(0, DataSet::bucket_count)
    }

    /// The stamp of the write that stores exactly this value, if one does.
    pub(crate) fn stamp_of(&self, value: &[u8]) -> Option<u64> {
        let stamp = claimed_stamp(value)?;
        // A stamp with zeros before it has its colon too late.
        let [b':', letters @ ..] = &value[digits_of(stamp)..] else {
            return None;
        };
        let ((blocks, rest), mut own) = (letters.as_chunks(), self.letters(stamp));
        let is_own = blocks.iter().all(|block| *block == own()) && own().starts_with(rest);
        (is_own && value.len() == self.value_length(stamp)).then_some(stamp)
    }

    pub(crate) fn value(&self, stamp: u64) -> String {
        let mut value = Vec::with_capacity(self.value_length(stamp) + LETTERS_AT_ONCE);
        self.write_value(stamp, &mut value);
        String::from_utf8(value).expect("values are ASCII")
    }

    /// It is `value_bytes`, unless the stamp alone is longer.
    pub(crate) fn value_length(&self, stamp: u64) -> usize {
        self.value_bytes.max(digits_of(stamp) + 1)
    }

    /// Appends the value that a write stores: its stamp in decimal, a colon, and seeded letters
    /// up to `value_bytes`.
    pub fn write_value(&self, stamp: u64, out: &mut Vec<u8>) {
        let end = out.len() + self.value_bytes;
        out.extend_from_slice(itoa::Buffer::new().format(stamp).as_bytes());
        out.push(b':');
        let (end, mut letters) = (end.max(out.len()), self.letters(stamp));
        while out.len() < end {
            out.extend_from_slice(&letters());
        }
        out.truncate(end);
    }

    /// Gives the next letters of a value at each call.
    fn letters(&self, stamp: u64) -> impl FnMut() -> [u8; LETTERS_AT_ONCE] {
        const LOW_HALVES: u64 = u64::from_ne_bytes([0x0f; 8]);
        const LETTERS: u64 = u64::from_ne_bytes([b'a'; 8]);
        let mut random = SplitMix64::seed_from_u64(self.seed ^ stamp);
        move || {
            let bits = random.next_u64();
            let [low, high] = [bits, bits >> 4].map(|it| u128::from((it & LOW_HALVES) + LETTERS));
            (low | high << 64).to_le_bytes()
        }
    }
}

fn digits_of(stamp: u64) -> usize {
    stamp.checked_ilog10().unwrap_or(0) as usize + 1
}

/// The stamp that a value begins with, whatever follows it.
pub(crate) fn claimed_stamp(value: &[u8]) -> Option<u64> {
    let digits = value.split(|byte| *byte == b':').next()?;
    let add = |stamp: u64, digit: &u8| {
        stamp
            .checked_mul(10)?
            .checked_add(char::from(*digit).to_digit(10)?.into())
    };
    digits.first().and(digits.iter().try_fold(0, add))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_has_its_stamp_only_with_every_byte_and_no_more() {
        let op = crate::Capabilities::ops(&crate::fluss::Fluss::default()).remove(0);
        let mut load = Workload::of_one(op, None, Duration::ZERO);
        for (value_bytes, stamp) in (0..40).zip([0, 9, 10, 123_456, u64::MAX].into_iter().cycle()) {
            load.value_bytes = value_bytes;
            let value = load.value(stamp).into_bytes();
            assert_eq!(value.len(), load.value_length(stamp));
            assert_eq!(load.stamp_of(&value), Some(stamp));
            let mut others = vec![
                value[..value.len() - 1].to_vec(),
                [b"0", &value[..]].concat(),
            ];
            others.extend((b'a'..=b'p').map(|letter| [&value[..], &[letter]].concat()));
            others
                .extend((0..value.len()).map(|at| [&value[..at], b"z", &value[at + 1..]].concat()));
            assert!(others.iter().all(|other| load.stamp_of(other).is_none()));
        }
    }
}
