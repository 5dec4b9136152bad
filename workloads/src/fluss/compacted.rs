//! Fluss's "compacted" encoding of rows and keys.
//!
//! A row is its null bits, and then each cell that is not null. An array is its length, its null
//! bits, a slot of one width for each element, and then whatever did not fit a slot.

use bytes::Buf;
use prost::encoding::{decode_varint, encode_varint};

use crate::schema::{Cell, Field, Schema, Type};

const NANOS_IN_A_MILLI: i64 = 1_000_000;
/// Up to these precisions, a decimal or a timestamp is one 64-bit number.
const COMPACT_DECIMAL: u32 = 18;
const COMPACT_TIMESTAMP: u32 = 3;
/// Marks a slot that holds its bytes, and not their place.
const INLINE: u8 = 0x80;

/// These columns of a row. It has no null bits.
pub fn key(schema: &Schema, columns: &[usize], row: &[Cell]) -> Vec<u8> {
    let mut out = Vec::new();
    columns
        .iter()
        .for_each(|it| put_cell(&schema.columns[*it].kind, &row[*it], &mut out));
    out
}

pub fn row(fields: &[Field], cells: &[Cell]) -> Vec<u8> {
    let mut out = null_bits(cells.iter(), 1);
    (fields.iter().zip(cells)).for_each(|(field, cell)| put_cell(&field.kind, cell, &mut out));
    out
}

fn null_bits<'a>(cells: impl ExactSizeIterator<Item = &'a Cell>, word_bytes: usize) -> Vec<u8> {
    let mut bits = vec![0; cells.len().div_ceil(8).next_multiple_of(word_bytes)];
    for (place, cell) in cells.enumerate() {
        bits[place / 8] |= u8::from(*cell == Cell::Null) << (place % 8);
    }
    bits
}

fn is_null(bits: &[u8], place: usize) -> bool {
    bits[place / 8] >> (place % 8) & 1 == 1
}

fn put_cell(kind: &Type, cell: &Cell, out: &mut Vec<u8>) {
    match (kind, cell) {
        (_, Cell::Null) => {}
        (Type::Timestamp { precision } | Type::TimestampLtz { precision }, Cell::Int(nanos)) => {
            encode_varint(nanos.div_euclid(NANOS_IN_A_MILLI) as u64, out);
            if *precision > COMPACT_TIMESTAMP {
                encode_varint(nanos.rem_euclid(NANOS_IN_A_MILLI) as u64, out);
            }
        }
        (Type::Int | Type::Date | Type::Time { .. }, Cell::Int(it)) => {
            encode_varint((*it as u32).into(), out)
        }
        _ => match word(kind, cell) {
            Some(word) if matches!(kind, Type::Bigint | Type::Decimal { .. }) => {
                encode_varint(word, out)
            }
            Some(word) => out.extend(&word.to_le_bytes()[..slot_bytes(kind)]),
            None => {
                let bytes = blob(kind, cell);
                encode_varint(bytes.len() as u64, out);
                out.extend(bytes);
            }
        },
    }
}

fn slot_bytes(kind: &Type) -> usize {
    match kind {
        Type::Boolean | Type::Tinyint => 1,
        Type::Smallint => 2,
        Type::Int | Type::Float | Type::Date | Type::Time { .. } => 4,
        _ => 8,
    }
}

/// The bits of a cell that is one number.
fn word(kind: &Type, cell: &Cell) -> Option<u64> {
    Some(match (kind, cell) {
        (Type::Timestamp { precision } | Type::TimestampLtz { precision }, Cell::Int(nanos)) => {
            (*precision <= COMPACT_TIMESTAMP).then_some(nanos.div_euclid(NANOS_IN_A_MILLI) as u64)?
        }
        (
            Type::Decimal {
                precision: ..=COMPACT_DECIMAL,
                ..
            },
            Cell::Decimal(it),
        ) => *it as u64,
        (Type::Float, Cell::Float(it)) => (*it as f32).to_bits().into(),
        (_, Cell::Float(it)) => it.to_bits(),
        (_, Cell::Boolean(it)) => (*it).into(),
        (_, Cell::Int(it)) => *it as u64,
        (_, Cell::Null) => 0,
        _ => return None,
    })
}

/// The cell of that many bits. `None` for a type that is no number.
fn of_word(kind: &Type, word: u64) -> Option<Cell> {
    let unused = 64 - 8 * slot_bytes(kind);
    let signed = (word << unused) as i64 >> unused;
    Some(match kind {
        Type::Boolean => Cell::Boolean(word != 0),
        Type::Float => Cell::Float(f32::from_bits(word as u32).into()),
        Type::Double => Cell::Float(f64::from_bits(word)),
        Type::Decimal {
            precision: ..=COMPACT_DECIMAL,
            ..
        } => Cell::Decimal(signed.into()),
        Type::Timestamp {
            precision: ..=COMPACT_TIMESTAMP,
        }
        | Type::TimestampLtz {
            precision: ..=COMPACT_TIMESTAMP,
        } => timestamp(word, 0),
        Type::Tinyint
        | Type::Smallint
        | Type::Int
        | Type::Bigint
        | Type::Date
        | Type::Time { .. } => Cell::Int(signed),
        _ => return None,
    })
}

fn timestamp(millis: u64, nanos: u64) -> Cell {
    Cell::Int(
        (millis as i64)
            .saturating_mul(NANOS_IN_A_MILLI)
            .saturating_add_unsigned(nanos),
    )
}

/// The bytes of a cell that is no number.
fn blob(kind: &Type, cell: &Cell) -> Vec<u8> {
    match (kind, cell) {
        (_, Cell::Text(it)) => it.as_bytes().to_vec(),
        (_, Cell::Bytes(it)) => it.clone(),
        // As Java's `BigInteger`: big-endian, and no longer than its sign needs.
        (_, Cell::Decimal(it)) => {
            it.to_be_bytes()[((it ^ it >> 127).leading_zeros() as usize - 1) / 8..].to_vec()
        }
        (Type::Array { element }, Cell::List(cells)) => array(&element.kind, cells.iter()),
        (Type::Map { entry }, Cell::List(pairs)) => {
            let [keys, values] =
                [0, 1].map(|part| array(&entry[part].kind, pairs.iter().map(|it| it.part(part))));
            [&(keys.len() as u32).to_le_bytes()[..], &keys, &values].concat()
        }
        (Type::Row { fields }, Cell::List(cells)) => row(fields, cells),
        _ => unreachable!("a schema makes each cell for its type"),
    }
}

fn of_blob(kind: &Type, mut bytes: &[u8]) -> Option<Cell> {
    Some(match kind {
        Type::Char { .. } | Type::String => Cell::Text(str::from_utf8(bytes).ok()?.to_owned()),
        Type::Decimal { .. } => {
            let sign = i128::from(*bytes.first()? as i8 >> 7);
            Cell::Decimal(
                bytes
                    .iter()
                    .fold(sign, |all, it| all << 8 | i128::from(*it)),
            )
        }
        Type::Array { element } => Cell::List(read_array(&element.kind, bytes)?),
        Type::Map { entry } => {
            let length = bytes.try_get_u32_le().ok()? as usize;
            let (keys, values) = (
                read_array(&entry[0].kind, take(&mut bytes, length)?)?,
                read_array(&entry[1].kind, bytes)?,
            );
            Cell::pairs(keys, values)
        }
        Type::Row { fields } => Cell::List(read_row(fields, bytes)?),
        _ => Cell::Bytes(bytes.to_vec()),
    })
}

fn array<'a>(kind: &Type, cells: impl ExactSizeIterator<Item = &'a Cell> + Clone) -> Vec<u8> {
    let mut out = [
        &(cells.len() as u32).to_le_bytes()[..],
        &null_bits(cells.clone(), 4),
    ]
    .concat();
    let (first_slot, width) = (out.len(), slot_bytes(kind));
    out.resize((first_slot + width * cells.len()).next_multiple_of(8), 0);
    for (place, cell) in cells.enumerate() {
        let slot = word(kind, cell).unwrap_or_else(|| put_outside(kind, cell, &mut out));
        out[first_slot + width * place..][..width].copy_from_slice(&slot.to_le_bytes()[..width]);
    }
    out
}

/// Appends an element that is no number to its array, unless it is short. Returns its slot.
fn put_outside(kind: &Type, cell: &Cell, out: &mut Vec<u8>) -> u64 {
    let (mut bytes, length) = match cell {
        Cell::Int(nanos) => (
            nanos.div_euclid(NANOS_IN_A_MILLI).to_le_bytes().into(),
            nanos.rem_euclid(NANOS_IN_A_MILLI) as usize,
        ),
        _ => {
            let bytes = blob(kind, cell);
            let length = bytes.len();
            (bytes, length)
        }
    };
    let room = match cell {
        Cell::Text(_) | Cell::Bytes(_) if length < 8 => {
            bytes.resize(7, 0);
            bytes.push(INLINE | length as u8);
            return (&bytes[..]).get_u64_le();
        }
        Cell::Decimal(_) => 16,
        _ => bytes.len().next_multiple_of(8),
    };
    let slot = (out.len() as u64) << 32 | length as u64;
    bytes.resize(room, 0);
    out.extend(bytes);
    slot
}

fn take<'a>(bytes: &mut &'a [u8], length: usize) -> Option<&'a [u8]> {
    bytes.split_off(..length)
}

/// `None` if the bytes are no such row.
pub fn read_row(fields: &[Field], mut bytes: &[u8]) -> Option<Vec<Cell>> {
    let nulls = take(&mut bytes, fields.len().div_ceil(8))?;
    let cells = fields
        .iter()
        .enumerate()
        .map(|(place, field)| match is_null(nulls, place) {
            true => Some(Cell::Null),
            false => read_cell(&field.kind, &mut bytes),
        });
    cells.collect::<Option<_>>().filter(|_| bytes.is_empty())
}

fn read_cell(kind: &Type, bytes: &mut &[u8]) -> Option<Cell> {
    if let Type::Boolean | Type::Tinyint | Type::Smallint | Type::Float | Type::Double = kind {
        return of_word(kind, bytes.try_get_uint_le(slot_bytes(kind)).ok()?);
    }
    let number = decode_varint(bytes).ok()?;
    of_word(kind, number).or_else(|| match kind {
        Type::Timestamp { .. } | Type::TimestampLtz { .. } => {
            Some(timestamp(number, decode_varint(bytes).ok()?))
        }
        _ => of_blob(kind, take(bytes, number as usize)?),
    })
}

fn read_array(kind: &Type, whole: &[u8]) -> Option<Vec<Cell>> {
    let mut bytes = whole;
    let length = bytes.try_get_u32_le().ok()? as usize;
    let nulls = take(&mut bytes, length.div_ceil(32) * 4)?;
    let element = |place| {
        let slot = bytes.try_get_uint_le(slot_bytes(kind)).ok()?;
        if is_null(nulls, place) {
            return Some(Cell::Null);
        }
        let (outside, length) = (whole.get((slot >> 32) as usize..), slot as u32);
        of_word(kind, slot).or_else(|| match (kind, slot.to_le_bytes()) {
            (Type::Timestamp { .. } | Type::TimestampLtz { .. }, _) => {
                Some(timestamp(outside?.try_get_u64_le().ok()?, length.into()))
            }
            (_, [inside @ .., mark @ INLINE..=u8::MAX]) => {
                of_blob(kind, inside.get(..usize::from(mark - INLINE))?)
            }
            _ => of_blob(kind, outside?.get(..length as usize)?),
        })
    };
    (0..length).map(element).collect()
}
