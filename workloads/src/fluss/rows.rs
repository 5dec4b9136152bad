//! Fluss's KV record batches. The rows of the usual tables, `(k, v)` and `(k, v, p)`, are encoded
//! right here, since benchmarks write millions of them in a second.

use prost::encoding::{decode_varint, encode_varint};

use super::layout::{Key, Layout};

const HEADER_BYTES: usize = 28;
/// The checksum covers the batch from here on.
const SCHEMA_ID_AT: usize = 9;
const NO_NULLS: u8 = 0;
const SPARE_BYTES: usize = 512;

/// A KV record batch under construction.
pub struct Batch {
    bytes: Vec<u8>,
    rows: u32,
}

impl Batch {
    /// With some room to spare.
    pub fn with_capacity(bytes: usize) -> Self {
        let mut bytes = Vec::with_capacity(bytes + bytes / 8 + SPARE_BYTES);
        bytes.resize(HEADER_BYTES, 0);
        Self { bytes, rows: 0 }
    }

    pub fn size_bytes(&self) -> usize {
        self.bytes.len()
    }

    /// `put_value` appends the value, which has this length.
    #[inline]
    pub fn push(
        &mut self,
        (layout, key): (Layout, u64),
        (length, put_value): (usize, impl FnOnce(&mut Vec<u8>)),
        partition: Option<&str>,
    ) {
        self.push_with(|bytes| {
            let encoded = layout.key(key);
            bytes.push(encoded.len() as u8);
            encoded.append_to(bytes);
            bytes.push(NO_NULLS);
            Key::varint(key).append_to(bytes);
            encode_varint(length as u64, bytes);
            put_value(bytes);
            if let Some(partition) = partition {
                encode_varint(partition.len() as u64, bytes);
                bytes.extend_from_slice(partition.as_bytes());
            }
        });
    }

    /// A delete has no row.
    pub fn push_encoded(&mut self, key: &[u8], row: &[u8]) {
        self.push_with(|bytes| {
            encode_varint(key.len() as u64, bytes);
            bytes.extend_from_slice(key);
            bytes.extend_from_slice(row);
        });
    }

    #[inline]
    fn push_with(&mut self, put_key_and_row: impl FnOnce(&mut Vec<u8>)) {
        let (start, bytes) = (self.bytes.len(), &mut self.bytes);
        bytes.extend_from_slice(&[0; 4]);
        put_key_and_row(bytes);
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

#[cfg(test)]
mod tests {
    use super::*;

    fn hex(bytes: &[u8]) -> String {
        bytes.iter().map(|byte| format!("{byte:02x}")).collect()
    }

    #[test]
    fn a_batch_agrees_with_the_java_client() {
        let mut batch = Batch::with_capacity(0);
        batch.push((Layout::Plain, 1), (1, |it| it.push(b'a')), None);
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
