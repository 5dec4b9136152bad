//! Rows as one Arrow record batch, as a Fluss log holds them: an IPC message with no schema before it.

use std::collections::HashMap;
use std::iter::repeat_n;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float32Type, Float64Type};
use arrow_array::{
    Array, ArrayRef, BinaryArray, BooleanArray, Decimal128Array, FixedSizeBinaryArray,
    Float32Array, Float64Array, Int8Array, Int16Array, Int32Array, Int64Array, ListArray,
    RecordBatch, StringArray, StructArray,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_ipc::writer::{
    DictionaryTracker, IpcDataGenerator, IpcWriteContext, IpcWriteOptions, write_message,
};
use arrow_ipc::{CompressionType, MetadataVersion, reader, root_as_message};
use arrow_schema::{ArrowError, DataType, Fields, SchemaRef};
use bytes::{Buf, Bytes};

use crate::DataSet;
use crate::schema::{Cell, Field, Type};

const COMPRESSION: &str = "table.log.arrow.compression.type";
const ZSTD_LEVEL: &str = "table.log.arrow.compression.zstd.level";
/// On seeded letters, Fluss's default of 3 takes three times as long and gives a larger batch.
const USUAL_ZSTD_LEVEL: i32 = 1;
/// As in Arrow's Java library.
const ALIGNMENT: usize = 8;

/// Rows of the usual tables, `(k, v)` and `(k, v, p)`, gathered as the columns that they will be.
pub struct UsualColumns {
    keys: Vec<i64>,
    values: Vec<u8>,
    /// Of each value, after a zero.
    ends: Vec<i32>,
    /// The same in each row.
    partition: Option<String>,
}

impl UsualColumns {
    pub fn with_capacity(bytes: usize) -> Self {
        Self {
            keys: Vec::new(),
            values: Vec::with_capacity(bytes),
            ends: vec![0],
            partition: None,
        }
    }

    pub fn push(
        &mut self,
        key: u64,
        put_value: impl FnOnce(&mut Vec<u8>),
        partition: Option<&str>,
    ) {
        if self.keys.is_empty() {
            self.partition = partition.map(str::to_owned);
        }
        self.keys.push(key as i64);
        put_value(&mut self.values);
        self.ends.push(self.values.len() as i32);
    }

    pub fn count(&self) -> usize {
        self.keys.len()
    }

    pub fn size_bytes(&self) -> usize {
        self.values.len() + size_of_val(&*self.keys) + size_of_val(&*self.ends)
    }
}

pub struct Arrow {
    columns: Vec<Field>,
    schema: SchemaRef,
    options: IpcWriteOptions,
    context: IpcWriteContext,
}

impl Arrow {
    /// It compresses as the table asks its writers to.
    pub fn new(data: &DataSet) -> Result<Self, ArrowError> {
        let level = data.config.get(ZSTD_LEVEL).and_then(|it| it.parse().ok());
        let (compression, level) = match data
            .config
            .get(COMPRESSION)
            .map(|it| it.to_ascii_lowercase())
            .as_deref()
        {
            Some("none") => (None, None),
            Some("lz4_frame") => (Some(CompressionType::LZ4_FRAME), None),
            _ => (
                Some(CompressionType::ZSTD),
                level.or(Some(USUAL_ZSTD_LEVEL)),
            ),
        };
        let options = IpcWriteOptions::try_new(ALIGNMENT, false, MetadataVersion::V5)?;
        let columns = data.table().columns.clone();
        Ok(Self {
            schema: Arc::new(arrow_schema::Schema::new(fields(&columns))),
            options: options
                .try_with_compression(compression)?
                .try_with_compression_level(level)?,
            context: IpcWriteContext::default(),
            columns,
        })
    }

    pub fn write(&mut self, rows: &[Vec<Cell>], out: &mut Vec<u8>) -> Result<(), ArrowError> {
        let column = |(place, field): (usize, &Field)| {
            array(
                &field.kind,
                &Vec::from_iter(rows.iter().map(|row| &row[place])),
            )
        };
        let columns = self
            .columns
            .iter()
            .enumerate()
            .map(column)
            .collect::<Result<_, _>>()?;
        self.encode(columns, out)
    }

    pub fn write_usual(&mut self, rows: UsualColumns, out: &mut Vec<u8>) -> Result<(), ArrowError> {
        let (count, ends) = (rows.count(), OffsetBuffer::new(rows.ends.into()));
        let mut columns: Vec<ArrayRef> = vec![
            Arc::new(Int64Array::from(rows.keys)),
            Arc::new(StringArray::try_new(ends, rows.values.into(), None)?),
        ];
        let partitions =
            (rows.partition).map(|it| StringArray::from_iter_values(repeat_n(it, count)));
        columns.extend(partitions.map(|it| Arc::new(it) as ArrayRef));
        self.encode(columns, out)
    }

    fn encode(&mut self, columns: Vec<ArrayRef>, out: &mut Vec<u8>) -> Result<(), ArrowError> {
        let (batch, mut dictionaries) = (
            RecordBatch::try_new(self.schema.clone(), columns)?,
            DictionaryTracker::new(false),
        );
        let (_, encoded) = IpcDataGenerator::default().encode(
            &batch,
            &mut dictionaries,
            &self.options,
            &mut self.context,
        )?;
        write_message(out, encoded, &self.options).map(drop)
    }

    pub fn read(&self, mut bytes: Bytes) -> Result<Vec<Vec<Cell>>, ArrowError> {
        let cut_off = || ArrowError::IpcError("no whole record batch".to_owned());
        // Four bytes of ones come before the length.
        let length = (bytes.try_get_u64_le().map_err(|_| cut_off())? >> 32) as usize;
        let message =
            root_as_message(bytes.get(..length).ok_or_else(cut_off)?).map_err(|_| cut_off())?;
        let (header, body) = (
            message.header_as_record_batch().ok_or_else(cut_off)?,
            bytes.slice(length..).into(),
        );
        let batch = reader::read_record_batch(
            &body,
            header,
            self.schema.clone(),
            &HashMap::new(),
            None,
            &message.version(),
        )?;
        Ok((0..batch.num_rows())
            .map(|at| cells(&self.columns, batch.columns(), at))
            .collect())
    }
}

/// A batch holds only buffers, so each type is given as the plainest one with the same layout.
fn data_type(kind: &Type) -> DataType {
    match kind {
        Type::Boolean => DataType::Boolean,
        Type::Tinyint => DataType::Int8,
        Type::Smallint => DataType::Int16,
        Type::Int | Type::Date | Type::Time { precision: ..=3 } => DataType::Int32,
        Type::Bigint | Type::Time { .. } | Type::Timestamp { .. } | Type::TimestampLtz { .. } => {
            DataType::Int64
        }
        Type::Float => DataType::Float32,
        Type::Double => DataType::Float64,
        Type::Decimal { .. } => DataType::Decimal128(38, 10),
        Type::Char { .. } | Type::String => DataType::Utf8,
        Type::Binary { length } => DataType::FixedSizeBinary(*length as i32),
        Type::Bytes => DataType::Binary,
        Type::Array { .. } | Type::Map { .. } => {
            DataType::new_list(data_type(&element(kind)), true)
        }
        Type::Row { fields: own } => DataType::Struct(fields(own)),
    }
}

fn fields(own: &[Field]) -> Fields {
    own.iter()
        .map(|it| arrow_schema::Field::new(&it.name, data_type(&it.kind), true))
        .collect()
}

/// A map is a list of rows.
fn element(kind: &Type) -> Type {
    match kind {
        Type::Array { element } => element.kind.clone(),
        Type::Map { entry } => Type::Row {
            fields: entry.to_vec(),
        },
        _ => unreachable!("only a list has elements"),
    }
}

/// What a cell's number is multiplied by, and then divided by, to give Arrow's unit for its precision.
fn scale(kind: &Type) -> (i64, i64) {
    let per_second = |precision: u32| 10_i64.pow(precision.next_multiple_of(3));
    match *kind {
        Type::Time { precision } => (per_second(precision), 1000),
        Type::Timestamp { precision } | Type::TimestampLtz { precision } => {
            (1, 1_000_000_000 / per_second(precision))
        }
        _ => (1, 1),
    }
}

fn array(kind: &Type, cells: &[&Cell]) -> Result<ArrayRef, ArrowError> {
    macro_rules! each {
        ($variant:ident($it:ident) => $value:expr) => {
            cells.iter().map(|cell| match cell {
                Cell::$variant($it) => Some($value),
                _ => None,
            })
        };
    }
    let nulls = || {
        Some(NullBuffer::from_iter(
            cells.iter().map(|it| **it != Cell::Null),
        ))
    };
    let (times, over) = scale(kind);
    Ok(match (kind, data_type(kind)) {
        (Type::Row { fields: own }, _) => {
            let column = |(place, field): (usize, &Field)| {
                array(
                    &field.kind,
                    &Vec::from_iter(cells.iter().map(|it| it.part(place))),
                )
            };
            let columns = own
                .iter()
                .enumerate()
                .map(column)
                .collect::<Result<_, _>>()?;
            Arc::new(StructArray::try_new(fields(own), columns, nulls())?)
        }
        (_, DataType::List(field)) => {
            let ends = OffsetBuffer::from_lengths(cells.iter().map(|it| it.parts().len()));
            let all = array(
                &element(kind),
                &Vec::from_iter(cells.iter().flat_map(|it| it.parts())),
            )?;
            Arc::new(ListArray::try_new(field, ends, all, nulls())?)
        }
        (_, DataType::Boolean) => Arc::new(BooleanArray::from_iter(each!(Boolean(it) => *it))),
        (_, DataType::Int8) => Arc::new(Int8Array::from_iter(each!(Int(it) => *it as i8))),
        (_, DataType::Int16) => Arc::new(Int16Array::from_iter(each!(Int(it) => *it as i16))),
        (_, DataType::Int32) => Arc::new(Int32Array::from_iter(
            each!(Int(it) => (it * times / over) as i32),
        )),
        (_, DataType::Int64) => {
            Arc::new(Int64Array::from_iter(each!(Int(it) => it * times / over)))
        }
        (_, DataType::Float32) => Arc::new(Float32Array::from_iter(each!(Float(it) => *it as f32))),
        (_, DataType::Float64) => Arc::new(Float64Array::from_iter(each!(Float(it) => *it))),
        (_, DataType::Decimal128(..)) => {
            Arc::new(Decimal128Array::from_iter(each!(Decimal(it) => *it)))
        }
        (_, DataType::Utf8) => Arc::new(StringArray::from_iter(each!(Text(it) => it))),
        (_, DataType::FixedSizeBinary(length)) => Arc::new(
            FixedSizeBinaryArray::try_from_sparse_iter_with_size(each!(Bytes(it) => it), length)?,
        ),
        _ => Arc::new(BinaryArray::from_iter(each!(Bytes(it) => it))),
    })
}

fn cells(fields: &[Field], columns: &[ArrayRef], at: usize) -> Vec<Cell> {
    (fields.iter().zip(columns))
        .map(|(field, column)| cell(&field.kind, column, at))
        .collect()
}

fn cell(kind: &Type, array: &dyn Array, at: usize) -> Cell {
    let (times, over) = scale(kind);
    let number = |it: i64| Cell::Int(it.saturating_mul(over) / times);
    match (kind, array.data_type()) {
        _ if array.is_null(at) => Cell::Null,
        (Type::Row { fields }, _) => Cell::List(cells(fields, array.as_struct().columns(), at)),
        (_, DataType::List(_)) => {
            let (kind, all) = (element(kind), array.as_list::<i32>().value(at));
            Cell::List((0..all.len()).map(|at| cell(&kind, &all, at)).collect())
        }
        (_, DataType::Boolean) => Cell::Boolean(array.as_boolean().value(at)),
        (_, DataType::Int8) => number((array.as_primitive() as &Int8Array).value(at).into()),
        (_, DataType::Int16) => number((array.as_primitive() as &Int16Array).value(at).into()),
        (_, DataType::Int32) => number((array.as_primitive() as &Int32Array).value(at).into()),
        (_, DataType::Int64) => number((array.as_primitive() as &Int64Array).value(at)),
        (_, DataType::Float32) => Cell::Float(array.as_primitive::<Float32Type>().value(at).into()),
        (_, DataType::Float64) => Cell::Float(array.as_primitive::<Float64Type>().value(at)),
        (_, DataType::Decimal128(..)) => {
            Cell::Decimal(array.as_primitive::<Decimal128Type>().value(at))
        }
        (_, DataType::Utf8) => Cell::Text(array.as_string::<i32>().value(at).to_owned()),
        (_, DataType::FixedSizeBinary(_)) => {
            Cell::Bytes(array.as_fixed_size_binary().value(at).to_vec())
        }
        _ => Cell::Bytes(array.as_binary::<i32>().value(at).to_vec()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_columns_read_back_as_rows() {
        for partition in [None, Some("eu")] {
            let data = DataSet {
                log: true,
                partitions: partition.map(|it| vec![it.to_owned()]),
                ..DataSet::default()
            };
            let (mut arrow, mut out) = (Arrow::new(&data).unwrap(), Vec::new());
            let (mut columns, mut expected) = (UsualColumns::with_capacity(0), Vec::new());
            for (key, value) in [(1 << 52, "7:abc"), (0, ""), (9, "8:")] {
                columns.push(key, |it| it.extend(value.bytes()), partition);
                let texts = [value]
                    .into_iter()
                    .chain(partition)
                    .map(|it| Cell::Text(it.into()));
                expected.push(Vec::from_iter(
                    [Cell::Int(key as i64)].into_iter().chain(texts),
                ));
            }
            arrow.write_usual(columns, &mut out).unwrap();
            assert_eq!(arrow.read(out.into()).unwrap(), expected);
        }
    }
}
