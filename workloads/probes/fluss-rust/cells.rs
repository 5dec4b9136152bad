//! Rows between the driver protocol's JSON and the client's types.

use fluss::error::Result;
use fluss::metadata::{DataType, RowType};
use fluss::row::view::{ArrayView, MapView};
use fluss::row::{
    DataGetters, Date, Datum, Decimal, FlussArray, FlussMapWriter, GenericRow, InternalArray,
    InternalMap, Time, TimestampLtz, TimestampNtz,
};
use serde_json::{Value, json};

use crate::output::unsupported;

const NANOS_IN_A_MILLI: i64 = 1_000_000;

pub fn row(columns: &RowType, cells: &Value) -> Result<GenericRow<'static>> {
    let fields = columns.fields().iter().enumerate();
    let data = fields.map(|(place, field)| datum(field.data_type(), &cells[place]));
    data.collect::<Result<Vec<_>>>().map(GenericRow::from_data)
}

fn datum(kind: &DataType, cell: &Value) -> Result<Datum<'static>> {
    let (number, text) = (
        cell.as_i64().unwrap_or_default(),
        cell.as_str().unwrap_or_default(),
    );
    let (millis, nanos) = (
        number / NANOS_IN_A_MILLI,
        (number % NANOS_IN_A_MILLI) as i32,
    );
    let parts = cell.as_array().map_or(&[][..], Vec::as_slice);
    Ok(match kind {
        _ if cell.is_null() => Datum::Null,
        DataType::Boolean(_) => (*cell == true).into(),
        DataType::TinyInt(_) => (number as i8).into(),
        DataType::SmallInt(_) => (number as i16).into(),
        DataType::Int(_) => (number as i32).into(),
        DataType::BigInt(_) => number.into(),
        DataType::Float(_) => (cell.as_f64().unwrap_or_default() as f32).into(),
        DataType::Double(_) => cell.as_f64().unwrap_or_default().into(),
        DataType::Decimal(it) => {
            let unscaled: i128 = text.parse().map_err(unsupported)?;
            Decimal::from_unscaled_bytes(&unscaled.to_be_bytes(), it.precision(), it.scale())?
                .into()
        }
        DataType::Char(_) | DataType::String(_) => text.to_owned().into(),
        DataType::Binary(_) | DataType::Bytes(_) => hex::decode(text).map_err(unsupported)?.into(),
        DataType::Date(_) => Date::new(number as i32).into(),
        DataType::Time(_) => Time::new(number as i32).into(),
        DataType::Timestamp(_) => TimestampNtz::from_millis_nanos(millis, nanos)?.into(),
        DataType::TimestampLTz(_) => TimestampLtz::from_millis_nanos(millis, nanos)?.into(),
        DataType::Array(it) => {
            // Only the writer of maps takes values of any type, so the elements go in as a map's values.
            let mut map = FlussMapWriter::new(
                parts.len(),
                &fluss::metadata::DataTypes::int(),
                it.get_element_type(),
            );
            for (place, element) in (0_i32..).zip(parts) {
                map.write_entry(place.into(), datum(it.get_element_type(), element)?)?;
            }
            map.complete()?.value_array().clone().into()
        }
        DataType::Map(it) => {
            let mut map = FlussMapWriter::new(parts.len(), it.key_type(), it.value_type());
            for pair in parts {
                map.write_entry(
                    datum(it.key_type(), &pair[0])?,
                    datum(it.value_type(), &pair[1])?,
                )?;
            }
            map.complete()?.into()
        }
        DataType::Row(it) => Datum::Row(row(it, cell)?.into()),
    })
}

pub fn json(columns: &RowType, row: &dyn DataGetters) -> Result<Value> {
    let fields = columns.fields().iter().enumerate();
    fields
        .map(|(place, field)| cell(field.data_type(), row, place))
        .collect()
}

/// Such an array gives a row only if it is told the row's type.
fn element(kind: &DataType, array: &FlussArray, at: usize) -> Result<Value> {
    match kind {
        DataType::Row(it) if !array.is_null_at(at) => json(it, &array.get_row(at, it)?),
        _ => cell(kind, array, at),
    }
}

fn cell(kind: &DataType, from: &dyn DataGetters, at: usize) -> Result<Value> {
    let timestamp = |millis: i64, nanos: i32| json!(millis * NANOS_IN_A_MILLI + i64::from(nanos));
    Ok(match kind {
        _ if from.is_null_at(at)? => Value::Null,
        DataType::Boolean(_) => from.get_boolean(at)?.into(),
        DataType::TinyInt(_) => from.get_byte(at)?.into(),
        DataType::SmallInt(_) => from.get_short(at)?.into(),
        DataType::Int(_) => from.get_int(at)?.into(),
        DataType::BigInt(_) => from.get_long(at)?.into(),
        DataType::Float(_) => f64::from(from.get_float(at)?).into(),
        DataType::Double(_) => from.get_double(at)?.into(),
        DataType::Decimal(it) => {
            let decimal = from.get_decimal(at, it.precision() as usize, it.scale() as usize)?;
            decimal
                .to_big_decimal()
                .with_scale(it.scale().into())
                .into_bigint_and_exponent()
                .0
                .to_string()
                .into()
        }
        DataType::Char(it) => from.get_char(at, it.length() as usize)?.into(),
        DataType::String(_) => from.get_string(at)?.into(),
        DataType::Binary(it) => hex::encode(from.get_binary(at, it.length())?).into(),
        DataType::Bytes(_) => hex::encode(from.get_bytes(at)?).into(),
        DataType::Date(_) => from.get_date(at)?.get_inner().into(),
        DataType::Time(_) => from.get_time(at)?.get_inner().into(),
        DataType::Timestamp(it) => {
            let found = from.get_timestamp_ntz(at, it.precision())?;
            timestamp(found.get_millisecond(), found.get_nano_of_millisecond())
        }
        DataType::TimestampLTz(it) => {
            let found = from.get_timestamp_ltz(at, it.precision())?;
            timestamp(
                found.get_epoch_millisecond(),
                found.get_nano_of_millisecond(),
            )
        }
        DataType::Array(it) => {
            let array = from.get_array(at)?;
            (0..array.size())
                .map(|at| match &array {
                    ArrayView::Binary(array) => element(it.get_element_type(), array, at),
                    _ => cell(it.get_element_type(), &array, at),
                })
                .collect::<Result<_>>()?
        }
        DataType::Map(it) => {
            let map = from.get_map(at)?;
            let pair = |at| {
                Ok(json!([
                    cell(it.key_type(), map.key_array(), at)?,
                    match &map {
                        MapView::Binary(map) => element(it.value_type(), map.value_array(), at)?,
                        _ => cell(it.value_type(), map.value_array(), at)?,
                    }
                ]))
            };
            (0..map.size()).map(pair).collect::<Result<_>>()?
        }
        DataType::Row(it) => json(it, &from.get_row(at)?)?,
    })
}
