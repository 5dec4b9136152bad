//! The values of columns: drawn from a seed, or made to hold a number that can be read back.

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::RngCore;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::{Field, Type};

const MILLIS_IN_A_DAY: u64 = 86_400_000;
/// Nanoseconds up to the year 2116.
const LAST_TIMESTAMP: u64 = 1 << 62;
const MOST_BITS: u32 = 60;
const ONE_NULL_IN: u64 = 8;
const LETTERS: [char; 8] = ['a', 'Z', '7', ' ', '"', 'é', '東', '🙂'];

/// Serialized, it is what the driver protocol carries.
#[derive(Debug, Clone, PartialEq)]
pub enum Cell {
    Null,
    Boolean(bool),
    /// Also a date in days, a time in milliseconds, and a timestamp in nanoseconds.
    Int(i64),
    Float(f64),
    /// Without its decimal point.
    Decimal(i128),
    Text(String),
    Bytes(Vec<u8>),
    /// The elements of an array, the fields of a row, or the entries of a map as pairs.
    List(Vec<Cell>),
}

impl Cell {
    /// None, unless it is a list.
    pub fn parts(&self) -> &[Self] {
        match self {
            Self::List(parts) => parts,
            _ => &[],
        }
    }

    pub fn part(&self, place: usize) -> &Self {
        self.parts().get(place).unwrap_or(&Self::Null)
    }

    /// A map.
    pub fn pairs(keys: Vec<Self>, values: Vec<Self>) -> Self {
        let pairs = keys.into_iter().zip(values);
        Self::List(
            pairs
                .map(|pair| Self::List(<[Self; 2]>::from(pair).into()))
                .collect(),
        )
    }
}

impl Serialize for Cell {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => out.serialize_none(),
            Self::Boolean(it) => out.serialize_bool(*it),
            Self::Int(it) => out.serialize_i64(*it),
            Self::Float(it) => out.serialize_f64(*it),
            Self::Decimal(it) => out.collect_str(it),
            Self::Text(it) => out.serialize_str(it),
            Self::Bytes(it) => out.serialize_str(&hex::encode(it)),
            Self::List(it) => out.collect_seq(it),
        }
    }
}

impl Type {
    /// How large a number [`Self::holding`] takes.
    pub(super) fn bits(&self) -> u32 {
        let bits = match *self {
            Self::Boolean => 1,
            Self::Tinyint => 7,
            Self::Smallint => 15,
            Self::Int => 31,
            Self::Float => 24,
            Self::Double => 53,
            // Up to the year 7711.
            Self::Date => 21,
            Self::Bigint | Self::String | Self::Bytes => MOST_BITS,
            Self::Decimal { precision, .. } => 10_u128.pow(precision).ilog2(),
            Self::Char { length } => 4 * length,
            Self::Binary { length } => 8 * length,
            Self::Time { .. } => (MILLIS_IN_A_DAY / self.step()).ilog2(),
            Self::Timestamp { .. } | Self::TimestampLtz { .. } => {
                (LAST_TIMESTAMP / self.step()).ilog2()
            }
            Self::Array { .. } | Self::Map { .. } | Self::Row { .. } => 0,
        };
        bits.min(MOST_BITS)
    }

    /// The least difference that its precision can tell.
    fn step(&self) -> u64 {
        match *self {
            Self::Time { precision } => 10_u64.pow(3 - precision.min(3)),
            Self::Timestamp { precision } | Self::TimestampLtz { precision } => {
                10_u64.pow(9 - precision)
            }
            _ => 1,
        }
    }

    /// Numbers and times rise with the number.
    pub(super) fn holding(&self, number: u64) -> Cell {
        match *self {
            Self::Boolean => Cell::Boolean(number == 1),
            Self::Float | Self::Double => Cell::Float(number as f64),
            Self::Decimal { .. } => Cell::Decimal(number.into()),
            Self::String => Cell::Text(number.to_string()),
            Self::Char { length } => {
                Cell::Text(format!("{number:0width$x}", width = length as usize))
            }
            Self::Bytes => Cell::Bytes(number.to_le_bytes().into()),
            Self::Binary { length } => {
                let bytes = number.to_le_bytes().into_iter().chain(std::iter::repeat(0));
                Cell::Bytes(bytes.take(length as usize).collect())
            }
            _ => Cell::Int(number.wrapping_mul(self.step()) as i64),
        }
    }

    /// The number that the cell holds, if [`Self::holding`] gives exactly this cell.
    pub(super) fn number_in(&self, cell: &Cell) -> Option<u64> {
        let number = match cell {
            Cell::Boolean(it) => (*it).into(),
            Cell::Int(it) => u64::try_from(*it).ok()? / self.step(),
            Cell::Float(it) => *it as u64,
            Cell::Decimal(it) => (*it).try_into().ok()?,
            Cell::Text(it) if *self == Self::String => it.parse().ok()?,
            Cell::Text(it) => u64::from_str_radix(it, 16).ok()?,
            Cell::Bytes(it) => {
                u64::from_le_bytes(std::array::from_fn(|i| it.get(i).map_or(0, |it| *it)))
            }
            Cell::Null | Cell::List(_) => return None,
        };
        (self.holding(number) == *cell).then_some(number)
    }

    /// Any of its values, with nulls only inside it.
    pub(super) fn draw(&self, random: &mut SplitMix64) -> Cell {
        let bits = random.next_u64();
        // Small numbers have short encodings, and should be as common as large ones.
        let signed = |width: u32| bits as i64 >> (64 - width + (bits % u64::from(width)) as u32);
        let mut bytes = |length| Vec::from_iter((0..length).map(|_| random.next_u64() as u8));
        match self {
            Self::Boolean => Cell::Boolean(bits % 2 == 1),
            Self::Tinyint | Self::Smallint | Self::Int => Cell::Int(signed(self.bits() + 1)),
            Self::Bigint => Cell::Int(signed(64)),
            // Eighths are exact in both widths, and in JSON.
            Self::Float | Self::Double => Cell::Float(signed(20) as f64 / 8.0),
            Self::Decimal { precision, .. } => {
                let wide = i128::from(signed(64)) * i128::from(random.next_u64() >> (bits % 64));
                Cell::Decimal(wide % 10_i128.pow(*precision))
            }
            Self::String => Cell::Text(
                bytes(bits % 12)
                    .iter()
                    .map(|it| LETTERS[usize::from(it % 8)])
                    .collect(),
            ),
            Self::Char { length } => Cell::Text(
                bytes((*length).into())
                    .iter()
                    .map(|it| char::from(b'a' + it % 26))
                    .collect(),
            ),
            Self::Bytes => Cell::Bytes(bytes(bits % 20)),
            Self::Binary { length } => Cell::Bytes(bytes((*length).into())),
            Self::Date => Cell::Int(signed(17)),
            Self::Time { .. } => self.holding(bits % (MILLIS_IN_A_DAY / self.step())),
            Self::Timestamp { .. } | Self::TimestampLtz { .. } => {
                self.holding(bits % (LAST_TIMESTAMP / self.step()))
            }
            Self::Array { element } => {
                Cell::List((0..bits % 4).map(|_| element.draw(random)).collect())
            }
            Self::Map { entry } => {
                let [key, value] = &**entry;
                let pair = |number| Cell::List(vec![key.kind.holding(number), value.draw(random)]);
                Cell::List((0..bits % 3).map(pair).collect())
            }
            Self::Row { fields } => Cell::List(fields.iter().map(|it| it.draw(random)).collect()),
        }
    }

    /// `None` if the JSON is not of this type.
    fn read(&self, json: &Value) -> Option<Cell> {
        let list = |read: &dyn Fn(&Value) -> Option<Cell>| {
            json.as_array()?.iter().map(read).collect::<Option<_>>()
        };
        Some(match self {
            _ if json.is_null() => Cell::Null,
            Self::Boolean => Cell::Boolean(json.as_bool()?),
            // Java prints only as many digits as tell one `float` from the next.
            Self::Float => Cell::Float((json.as_f64()? as f32).into()),
            Self::Double => Cell::Float(json.as_f64()?),
            Self::Decimal { .. } => Cell::Decimal(json.as_str()?.parse().ok()?),
            Self::Char { .. } | Self::String => Cell::Text(json.as_str()?.to_owned()),
            Self::Binary { .. } | Self::Bytes => Cell::Bytes(hex::decode(json.as_str()?).ok()?),
            Self::Array { element } => Cell::List(list(&|it| element.kind.read(it))?),
            Self::Map { entry } => {
                // A library may hand the entries over in any order.
                let mut pairs = list(&|it| read_row(&**entry, it).map(Cell::List))?;
                pairs.sort_by_key(|pair| entry[0].kind.number_in(pair.part(0)));
                Cell::List(pairs)
            }
            Self::Row { fields } => Cell::List(read_row(fields, json)?),
            _ => Cell::Int(json.as_i64()?),
        })
    }
}

impl Field {
    pub(super) fn draw(&self, random: &mut SplitMix64) -> Cell {
        match self.nullable && random.next_u64().is_multiple_of(ONE_NULL_IN) {
            true => Cell::Null,
            false => self.kind.draw(random),
        }
    }
}

/// A row as a probe sends it.
pub(crate) fn read_row(fields: &[Field], json: &Value) -> Option<Vec<Cell>> {
    let cells = json.as_array().filter(|it| it.len() == fields.len())?;
    (fields.iter().zip(cells))
        .map(|(field, json)| field.kind.read(json))
        .collect()
}
