//! How a table's keys are encoded and dealt to buckets. A table with a lake format does both the
//! lake's way, whether or not it is tiered. The server takes any bytes as a key, but encodes them
//! again when it recovers, so rows under other bytes would seem lost after the first failover.
//!
//! The key is `k` alone in the tables `(k, v)` and `(k, v, p)`: Fluss leaves partition columns out.
//! Columns of the user's own are known only in the plain layout.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::RwLock;

use super::admin::database;
use crate::DataSet;

pub const LAKE_FORMAT: &str = "table.datalake.format";

/// What the servers said of each table that this process created, by database and name. A cluster
/// gives its own lake format to a table that names none, so a data set alone does not tell.
static CREATED: RwLock<Vec<(String, String, Layout)>> = RwLock::new(Vec::new());

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Layout {
    #[default]
    Plain,
    Paimon,
    Iceberg,
    Hudi,
}

/// An encoded key.
pub struct Key {
    bytes: [u8; 16],
    length: usize,
}

impl Deref for Key {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..self.length]
    }
}

impl Key {
    #[inline]
    pub fn varint(number: u64) -> Self {
        const MORE_FOLLOWS: u128 = u128::from_ne_bytes([0x80; 16]);
        // Each step halves the groups of bits, until each of the low 56 bits' sevens has a byte.
        let low = number & 0x0fff_ffff | (number & 0x00ff_ffff_f000_0000) << 4;
        let low = low & 0x0000_3fff_0000_3fff | (low & 0x0fff_c000_0fff_c000) << 2;
        let low = low & 0x007f_007f_007f_007f | (low & 0x3f80_3f80_3f80_3f80) << 1;
        let high = (number >> 56) & 0x7f | (number >> 63) << 8;
        let length = prost::encoding::encoded_len_varint(number);
        let marks = MORE_FOLLOWS & !(u128::MAX << (8 * (length - 1)));
        let bytes = (u128::from(low) | u128::from(high) << 64 | marks).to_le_bytes();
        Self { bytes, length }
    }

    /// A copy of a fixed size takes two instructions, and any other a call.
    #[inline]
    pub fn append_to(&self, out: &mut Vec<u8>) {
        let end = out.len() + self.length;
        out.extend_from_slice(&self.bytes);
        out.truncate(end);
    }
}

const LAKE_FORMATS: [(&str, Layout); 4] = [
    ("paimon", Layout::Paimon),
    ("iceberg", Layout::Iceberg),
    ("lance", Layout::Plain),
    ("hudi", Layout::Hudi),
];

#[derive(Debug, thiserror::Error)]
pub enum UnknownKeys {
    #[error(
    "the keys of the lake format {0:?} are not known: choose one of {names}",
    names = LAKE_FORMATS.map(|(name, _)| name).join(", ")
)]
    Format(String),
    #[error(
        "this lake format has keys of its own, which are known only for the usual columns: leave it out, or `columns`"
    )]
    Columns,
}

impl Layout {
    pub fn named(lake_format: &str) -> Result<Self, UnknownKeys> {
        let found = (LAKE_FORMATS.iter()).find(|(name, _)| name.eq_ignore_ascii_case(lake_format));
        (found.map(|(_, layout)| *layout))
            .ok_or_else(|| UnknownKeys::Format(lake_format.to_owned()))
    }

    pub fn from_properties(properties: &BTreeMap<String, String>) -> Result<Self, UnknownKeys> {
        (properties.get(LAKE_FORMAT)).map_or(Ok(Self::Plain), |format| Self::named(format))
    }

    pub fn suiting(self, data: &DataSet) -> Result<Self, UnknownKeys> {
        (self == Self::Plain || data.schema.is_none())
            .then_some(self)
            .ok_or(UnknownKeys::Columns)
    }

    /// As the servers have it, or as the data asks if it has not been created yet.
    pub fn of(data: &DataSet) -> Self {
        let created = CREATED.read().expect("no holder of the lock panics");
        let mut newest_first = created.iter().rev();
        match newest_first.find(|(place, name, _)| *name == data.name && place == database(data)) {
            Some((.., layout)) => *layout,
            None => Self::from_properties(&data.config).unwrap_or_default(),
        }
    }

    pub fn remember_for(self, data: &DataSet) {
        let mut created = CREATED.write().expect("no holder of the lock panics");
        created.push((database(data).to_owned(), data.name.clone(), self));
    }

    #[inline]
    pub fn key(self, key: u64) -> Key {
        let (bytes, length) = match self {
            Self::Plain | Self::Hudi => return Key::varint(key),
            // A row of one field, after eight bytes for its kind and its null bits.
            Self::Paimon => ((u128::from(key) << 64).to_le_bytes(), 16),
            Self::Iceberg => (u128::from(key).to_le_bytes(), 8),
        };
        Key { bytes, length }
    }

    /// The bucket of a key within its table or partition.
    #[inline]
    pub fn bucket_of(self, key: u64, buckets: u16) -> Option<u16> {
        const NO_SIGN: u32 = i32::MAX as u32;
        let hash = |seed| murmur(&self.key(key), seed);
        let spread = match self {
            Self::Plain => return plain_bucket(&self.key(key), buckets),
            Self::Paimon => (hash(42) as i32).unsigned_abs(),
            Self::Iceberg => hash(0) & NO_SIGN,
            // Java's hash code of a list that holds the key in decimal.
            Self::Hudi => {
                let add = |hash: u32, digit: u8| hash.wrapping_mul(31).wrapping_add(digit.into());
                let text = itoa::Buffer::new().format(key).bytes().fold(0, add);
                text.wrapping_add(31) & NO_SIGN
            }
        };
        Some(spread.checked_rem(buckets.into())? as u16)
    }
}

/// The bucket of an encoded bucket key.
#[inline]
pub fn plain_bucket(key: &[u8], buckets: u16) -> Option<u16> {
    let twice = murmur(&murmur(key, 42).to_le_bytes(), 0) as i32;
    let spread = twice.checked_abs().unwrap_or(0) as u32;
    Some(spread.checked_rem(buckets.into())? as u16)
}

/// Unlike standard Murmur3, Fluss mixes each byte of the tail as a signed word.
#[inline]
fn murmur(bytes: &[u8], seed: u32) -> u32 {
    let (words, tail) = bytes.as_chunks();
    let words = words.iter().map(|word| u32::from_le_bytes(*word));
    let tail = tail.iter().map(|byte| *byte as i8 as u32);
    let mix = |hash: u32, word: u32| {
        let word = word.wrapping_mul(0xcc9e_2d51).rotate_left(15);
        let hash = (hash ^ word.wrapping_mul(0x1b87_3593)).rotate_left(13);
        hash.wrapping_mul(5).wrapping_add(0xe654_6b64)
    };
    let hash = words.chain(tail).fold(seed, mix) ^ bytes.len() as u32;
    let hash = (hash ^ (hash >> 16)).wrapping_mul(0x85eb_ca6b);
    let hash = (hash ^ (hash >> 13)).wrapping_mul(0xc2b2_ae35);
    hash ^ (hash >> 16)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_varint_of_any_length_is_that_of_protobuf() {
        let numbers =
            (0..64).flat_map(|bit| [1 << bit, u64::MAX >> bit, 0x9e37_79b9_7f4a_7c15 >> bit]);
        for number in numbers.chain([0]) {
            let mut expected = Vec::new();
            prost::encoding::encode_varint(number, &mut expected);
            assert_eq!(*Key::varint(number), *expected, "{number}");
        }
    }

    #[test]
    fn keys_and_buckets_agree_with_the_java_client() {
        let vectors = include_str!("tests/keys.txt");
        assert!(vectors.lines().count() >= 40);
        for line in vectors.lines() {
            let [format, key, bytes, buckets @ ..] = &Vec::from_iter(line.split(' '))[..] else {
                panic!("{line}")
            };
            let layout = match *format {
                "none" => Layout::Plain,
                format => Layout::named(format).unwrap(),
            };
            let key = key.parse().unwrap();
            let own = String::from_iter(layout.key(key).iter().map(|it| format!("{it:02x}")));
            assert_eq!(own, *bytes, "{line}");
            let own = [3, 64, 9973].map(|all| layout.bucket_of(key, all).unwrap().to_string());
            assert_eq!(own, buckets, "{line}");
        }
    }
}
