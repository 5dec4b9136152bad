//! Fluss's encodings of keys, rows and batches for the tables `(k, v)` and `(k, v, p)`, and its
//! bucket function. The stored key is `k` alone in both, since Fluss leaves partition columns out.

use prost::encoding::{decode_varint, encode_varint, encoded_len_varint};

const HEADER_BYTES: usize = 28;
/// The checksum covers the batch from here on.
const SCHEMA_ID_AT: usize = 9;
const NO_NULLS: u8 = 0;

pub fn key_bytes(key: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_varint(key, &mut bytes);
    bytes
}

/// A KV record batch under construction.
#[derive(Default)]
pub struct Batch {
    bytes: Vec<u8>,
    rows: u32,
}

impl Batch {
    /// With some room to spare.
    pub fn with_capacity(bytes: usize) -> Self {
        Self {
            bytes: Vec::with_capacity(bytes + bytes / 8),
            rows: 0,
        }
    }

    pub fn size_bytes(&self) -> usize {
        self.bytes.len()
    }

    pub fn push(&mut self, key: u64, value: &[u8], partition: Option<&str>) {
        let bytes = &mut self.bytes;
        let start = bytes.len().max(HEADER_BYTES);
        bytes.resize(start + 4, 0);
        bytes.push(encoded_len_varint(key) as u8);
        encode_varint(key, bytes);
        bytes.push(NO_NULLS);
        encode_varint(key, bytes);
        for text in [value].into_iter().chain(partition.map(str::as_bytes)) {
            encode_varint(text.len() as u64, bytes);
            bytes.extend_from_slice(text);
        }
        let length = (bytes.len() - start - 4) as u32;
        bytes[start..start + 4].copy_from_slice(&length.to_le_bytes());
        self.rows += 1;
    }

    /// Fills in the header of a batch that has at least one row.
    pub fn finish(self, schema_id: i16) -> Vec<u8> {
        let mut bytes = self.bytes;
        let length = (bytes.len() - 4) as u32;
        bytes[..4].copy_from_slice(&length.to_le_bytes());
        bytes[SCHEMA_ID_AT..11].copy_from_slice(&schema_id.to_le_bytes());
        // No writer id and no sequence: nothing is ever sent twice.
        bytes[12..24].fill(0xff);
        bytes[24..HEADER_BYTES].copy_from_slice(&self.rows.to_le_bytes());
        let checksum = crc32c::crc32c(&bytes[SCHEMA_ID_AT..]);
        bytes[5..SCHEMA_ID_AT].copy_from_slice(&checksum.to_le_bytes());
        bytes
    }
}

/// The column `v` of what a lookup found, or `None` when that is not a row of these tables.
pub fn value_of(stored: &[u8]) -> Option<&[u8]> {
    let [_, _, NO_NULLS, row @ ..] = stored else {
        return None;
    };
    let mut row = row;
    decode_varint(&mut row).ok()?;
    let length = usize::try_from(decode_varint(&mut row).ok()?).ok()?;
    row.get(..length)
}

/// The bucket of a key within its table or partition.
pub fn bucket_of(key: u64, buckets: u16) -> Option<u16> {
    let length = encoded_len_varint(key);
    let mut varint: [u8; 10] = std::array::from_fn(|i| (key >> (7 * i)) as u8 | 0x80);
    varint[length - 1] &= 0x7f;
    let bytes = &varint[..length];
    let (words, tail) = bytes.as_chunks();
    let words = words.iter().map(|word| u32::from_le_bytes(*word));
    // Unlike standard Murmur3, Fluss mixes each byte of the tail as a signed word.
    let tail = tail.iter().map(|byte| *byte as i8 as u32);
    let key_hash = finish(words.chain(tail).fold(42, mix), bytes.len() as u32);
    let hash = (finish(mix(0, key_hash), 4) as i32).checked_abs();
    let bucket = hash.unwrap_or(0).checked_rem(buckets.into())?;
    Some(bucket as u16)
}

fn mix(hash: u32, word: u32) -> u32 {
    let word = word.wrapping_mul(0xcc9e_2d51).rotate_left(15);
    let hash = (hash ^ word.wrapping_mul(0x1b87_3593)).rotate_left(13);
    hash.wrapping_mul(5).wrapping_add(0xe654_6b64)
}

fn finish(hash: u32, length: u32) -> u32 {
    let hash = hash ^ length;
    let hash = (hash ^ (hash >> 16)).wrapping_mul(0x85eb_ca6b);
    let hash = (hash ^ (hash >> 13)).wrapping_mul(0xc2b2_ae35);
    hash ^ (hash >> 16)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hex(bytes: &[u8]) -> String {
        bytes.iter().map(|byte| format!("{byte:02x}")).collect()
    }

    #[test]
    fn keys_and_buckets_agree_with_the_java_client() {
        let vectors = [
            (1, "01", 0),
            (300, "ac02", 1),
            (1_000_000_000_000, "80a094a58d1d", 0),
        ];
        for (key, bytes, bucket) in vectors {
            assert_eq!(hex(&key_bytes(key)), bytes);
            assert_eq!(bucket_of(key, 3), Some(bucket));
        }
    }

    #[test]
    fn a_batch_agrees_with_the_java_client() {
        let mut batch = Batch::default();
        batch.push(1, b"a", None);
        assert_eq!(
            hex(&batch.finish(1)),
            "2200000000d23b5c7e010000ffffffffffffffffffffffff0100000006000000010100010161"
        );
    }

    #[test]
    fn a_value_is_read_from_a_whole_row_only() {
        assert_eq!(value_of(b"\x01\0\0\xac\x02\x02hi\x02eu"), Some(&b"hi"[..]));
        assert_eq!(value_of(b"\x01\0\0\xac\x02\x02h"), None);
        assert_eq!(value_of(b"\x01\0\x02\xac\x02"), None);
    }
}
