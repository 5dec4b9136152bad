//! The batches of a Fluss log, in version 0 of their format. A changelog is such a log too.

use std::ops::Range;
use std::sync::Arc;

use arrow_schema::ArrowError;
use bytes::{Buf, Bytes};

use super::arrow::{Arrow, UsualColumns};
use super::errors::bad_response;
use super::{compacted, properties};
use crate::schema::{Cell, Schema};
use crate::{Change, DataSet, Failure, Row};

pub const FORMAT: &str = "table.log.format";

// Where the fields of the header begin. The length counts what follows it, and so does the checksum.
const LENGTH: usize = 8;
const MAGIC: usize = 12;
const CHECKSUM: usize = 21;
const SCHEMA_ID: usize = 25;
const IS_APPEND_ONLY: usize = 27;
const LAST_OFFSET_DELTA: usize = 28;
const WRITER: usize = 32;
const ROW_COUNT: usize = 44;
const HEADER_BYTES: usize = 48;

/// By their codes.
const CHANGES: [Change; 5] = [
    Change::Append,
    Change::Insert,
    Change::UpdateBefore,
    Change::UpdateAfter,
    Change::Delete,
];

pub struct Batch(Bytes);

/// Takes the next batch. A server cuts its answer off anywhere, so a last one may not be whole.
pub fn take_batch(bytes: &mut Bytes) -> Result<Option<Batch>, Failure> {
    let length = bytes
        .get(LENGTH..MAGIC)
        .map(|mut it| MAGIC + it.get_u32_le() as usize);
    let Some(length) = length.filter(|it| *it <= bytes.len()) else {
        return Ok(None);
    };
    let batch = Batch(bytes.split_to(length));
    if length >= HEADER_BYTES && batch.0[MAGIC] != 0 {
        return Err(Failure::unsupported(format!(
            "the log has a batch of version {}, and only 0 is known",
            batch.0[MAGIC]
        )));
    }
    match length >= HEADER_BYTES && batch.number(CHECKSUM) == crc32c::crc32c(&batch.0[SCHEMA_ID..])
    {
        true => Ok(Some(batch)),
        false => Err(Failure::unknown(
            "CorruptMessage",
            "a batch of the log does not match its checksum",
        )),
    }
}

impl Batch {
    fn number(&self, at: usize) -> u32 {
        (&self.0[at..]).get_u32_le()
    }

    /// One without rows takes an offset too.
    pub fn offsets(&self) -> Range<u64> {
        let first = (&self.0[..]).get_u64_le();
        first..first.saturating_add(u64::from(self.number(LAST_OFFSET_DELTA)) + 1)
    }

    pub fn row_count(&self) -> usize {
        self.number(ROW_COUNT) as usize
    }
}

/// Fills in the header of a batch of so many rows.
fn sealed(mut out: Vec<u8>, rows: usize, schema_id: i16) -> Vec<u8> {
    let (length, rows) = ((out.len() - MAGIC) as u32, rows as u32);
    out[LENGTH..MAGIC].copy_from_slice(&length.to_le_bytes());
    out[SCHEMA_ID..IS_APPEND_ONLY].copy_from_slice(&schema_id.to_le_bytes());
    out[IS_APPEND_ONLY] = 1;
    out[LAST_OFFSET_DELTA..WRITER].copy_from_slice(&(rows - 1).to_le_bytes());
    // No writer id and no sequence: nothing is ever sent twice.
    out[WRITER..ROW_COUNT].fill(0xff);
    out[ROW_COUNT..HEADER_BYTES].copy_from_slice(&rows.to_le_bytes());
    let checksum = crc32c::crc32c(&out[SCHEMA_ID..]);
    out[CHECKSUM..SCHEMA_ID].copy_from_slice(&checksum.to_le_bytes());
    out
}

fn unwritable(why: ArrowError) -> Failure {
    Failure::refused("BadRequest", why)
}

/// Writes and reads the batches of one table.
pub struct Codec {
    table: Arc<Schema>,
    /// `None` if the rows are compacted.
    arrow: Option<Arrow>,
}

impl Codec {
    pub fn new(data: &DataSet) -> Result<Self, Failure> {
        let is_compacted = properties::has(data, FORMAT, "compacted");
        let arrow = (!is_compacted).then(|| Arrow::new(data)).transpose();
        Ok(Self {
            table: data.table(),
            arrow: arrow.map_err(Failure::unsupported)?,
        })
    }

    /// Of at least one row.
    pub fn write(&mut self, rows: &[Vec<Cell>], schema_id: i16) -> Result<Vec<u8>, Failure> {
        let mut out = vec![0; HEADER_BYTES];
        match &mut self.arrow {
            Some(arrow) => arrow.write(rows, &mut out).map_err(unwritable)?,
            None => {
                for row in rows {
                    let row = compacted::row(&self.table.columns, row);
                    out.extend((row.len() as u32 + 1).to_le_bytes());
                    out.extend([0].into_iter().chain(row));
                }
            }
        }
        Ok(sealed(out, rows.len(), schema_id))
    }

    pub fn is_arrow(&self) -> bool {
        self.arrow.is_some()
    }

    /// As [`Self::write`], for a log that [`Self::is_arrow`].
    pub fn write_usual(&mut self, rows: UsualColumns, schema_id: i16) -> Result<Vec<u8>, Failure> {
        let (count, mut out) = (rows.count(), vec![0; HEADER_BYTES]);
        let arrow = self.arrow.as_mut().expect("the log is in this format");
        arrow.write_usual(rows, &mut out).map_err(unwritable)?;
        Ok(sealed(out, count, schema_id))
    }

    pub fn read(&self, batch: &Batch, seed: u64) -> Result<Vec<Row>, Failure> {
        let unfit = || bad_response("a batch of the log does not fit the table's columns");
        let (body, count) = (batch.0.slice(HEADER_BYTES..), batch.row_count());
        let rows: Vec<(u8, Vec<Cell>)> = match &self.arrow {
            _ if count == 0 => Vec::new(),
            Some(arrow) => {
                let codes = if batch.0[IS_APPEND_ONLY] & 1 == 1 {
                    &[]
                } else {
                    body.get(..count).ok_or_else(unfit)?
                };
                let rows = arrow
                    .read(body.slice(codes.len()..))
                    .map_err(bad_response)?;
                codes
                    .iter()
                    .copied()
                    .chain(std::iter::repeat(0))
                    .zip(rows)
                    .collect()
            }
            None => self.read_compacted(&body).ok_or_else(unfit)?,
        };
        let is_whole = rows.len() == count;
        let row = |(offset, (code, cells)): (u64, (u8, Vec<Cell>))| {
            let (key, value) = self.table.read(seed, &cells);
            Some(Row {
                offset,
                change: *CHANGES.get(usize::from(code))?,
                key,
                value,
            })
        };
        let rows = batch.offsets().zip(rows).map(row).collect::<Option<_>>();
        rows.filter(|_| is_whole).ok_or_else(unfit)
    }

    fn read_compacted(&self, mut body: &[u8]) -> Option<Vec<(u8, Vec<Cell>)>> {
        let mut rows = Vec::new();
        while let Ok(length) = body.try_get_u32_le() {
            let (code, row) = body.split_off(..length as usize)?.split_first()?;
            rows.push((*code, compacted::read_row(&self.table.columns, row)?));
        }
        Some(rows)
    }
}
