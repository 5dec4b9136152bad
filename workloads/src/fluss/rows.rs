//! Fluss's KV record batches. The rows of the usual tables, `(k, v)` and `(k, v, p)`, are encoded
//! right here, since benchmarks write millions of them in a second.

use prost::encoding::{decode_varint, encode_varint};

use super::layout::Layout;

const HEADER_BYTES: usize = 28;
/// The checksum covers the batch from here on.
const SCHEMA_ID_AT: usize = 9;
const NO_NULLS: u8 = 0;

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

    pub fn push(&mut self, layout: Layout, key: u64, value: &[u8], partition: Option<&str>) {
        self.push_with(&layout.key(key), |bytes| {
            bytes.push(NO_NULLS);
            encode_varint(key, bytes);
            for text in [value].into_iter().chain(partition.map(str::as_bytes)) {
                encode_varint(text.len() as u64, bytes);
                bytes.extend_from_slice(text);
            }
        });
    }

    /// A delete has no row.
    pub fn push_encoded(&mut self, key: &[u8], row: &[u8]) {
        self.push_with(key, |bytes| bytes.extend_from_slice(row));
    }

    fn push_with(&mut self, key: &[u8], put_row: impl FnOnce(&mut Vec<u8>)) {
        let bytes = &mut self.bytes;
        let start = bytes.len().max(HEADER_BYTES);
        bytes.resize(start + 4, 0);
        encode_varint(key.len() as u64, bytes);
        bytes.extend_from_slice(key);
        put_row(bytes);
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
        let mut batch = Batch::default();
        batch.push(Layout::Plain, 1, b"a", None);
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
