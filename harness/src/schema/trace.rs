//! Finds the JSON Schema of a type by watching what its `Deserialize` asks for.
//!
//! So a schema follows the code that reads the file, in any crate, with no second derive. Each trace
//! leads the type down one path and stops it there with an error that says what it wanted. No value
//! is ever made up, so types that check their values are no obstacle.

use std::fmt;

use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, Visitor};
use serde_json::{Map, Value, json};

/// The turn that leads into the items of a list, or the values of a table with free keys.
const ANY_MEMBER: &str = "*";

pub fn schema_of<T: DeserializeOwned>() -> Value {
    schema_at::<T>(&[])
}

fn schema_at<T: DeserializeOwned>(path: &[&'static str]) -> Value {
    let inner = |turn: &'static str| schema_at::<T>(&[path, &[turn]].concat());
    match T::deserialize(Tracer(path)).err() {
        Some(Wanted::Plain(schema)) => schema,
        Some(Wanted::List) => json!({"type": "array", "items": inner(ANY_MEMBER)}),
        Some(Wanted::Map) => json!({"type": "object", "additionalProperties": inner(ANY_MEMBER)}),
        Some(Wanted::Keys(keys)) => table(keys.iter().map(|key| (*key, inner(key)))),
        Some(Wanted::Variants(names)) => {
            let variants = names.iter().map(|name| (*name, inner(name)));
            let (words, tables): (Vec<_>, Vec<_>) = variants.partition(|(_, own)| own.is_null());
            let words: Vec<&str> = words.into_iter().map(|(name, _)| name).collect();
            match (words.is_empty(), tables.is_empty()) {
                (_, true) => json!({"enum": words}),
                (true, false) => table(tables),
                (false, false) => json!({"anyOf": [{"enum": words}, table(tables)]}),
            }
        }
        other => panic!("the grammar cannot be traced at {path:?}: {other:?}"),
    }
}

/// A table with these keys and no others.
fn table<'a>(keys: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    let keys = keys.into_iter().map(|(key, own)| (key.to_owned(), own));
    json!({"type": "object", "properties": Map::from_iter(keys), "additionalProperties": false})
}

#[derive(Debug, thiserror::Error)]
#[error("{self:?}")]
enum Wanted {
    /// `null` for a variant that holds nothing.
    Plain(Value),
    List,
    Map,
    Keys(&'static [&'static str]),
    Variants(&'static [&'static str]),
    Untraceable,
}

impl de::Error for Wanted {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self::Untraceable
    }
}

/// The turns that are still to take.
#[derive(Clone, Copy)]
struct Tracer<'a>(&'a [&'static str]);

impl Tracer<'_> {
    fn turn(self) -> StrDeserializer<'static, Wanted> {
        StrDeserializer::new(self.0[0])
    }

    fn beyond(self) -> Self {
        Self(&self.0[1..])
    }

    fn unless_arrived(self, wanted: Wanted) -> Result<Self, Wanted> {
        (!self.0.is_empty()).then_some(self).ok_or(wanted)
    }
}

macro_rules! plain {
    ($($($method:ident)* => $schema:tt;)*) => {$($(
        fn $method<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Wanted> {
            Err(Wanted::Plain(json!($schema)))
        }
    )*)*};
}

impl<'de> Deserializer<'de> for Tracer<'_> {
    type Error = Wanted;

    plain! {
        deserialize_any => {};
        deserialize_bool => {"type": "boolean"};
        deserialize_str deserialize_string => {"type": "string"};
        deserialize_f32 deserialize_f64 => {"type": "number"};
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 => {"type": "integer"};
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 => {"type": "integer", "minimum": 0};
    }

    serde::forward_to_deserialize_any! {
        char bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Wanted> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Wanted> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Wanted> {
        visitor.visit_seq(self.unless_arrived(Wanted::List)?)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Wanted> {
        visitor.visit_map(self.unless_arrived(Wanted::Map)?)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Wanted> {
        visitor.visit_map(self.unless_arrived(Wanted::Keys(keys))?)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Wanted> {
        visitor.visit_enum(self.unless_arrived(Wanted::Variants(names))?)
    }
}

impl<'de> de::SeqAccess<'de> for Tracer<'_> {
    type Error = Wanted;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Wanted> {
        seed.deserialize(self.beyond()).map(Some)
    }
}

impl<'de> de::MapAccess<'de> for Tracer<'_> {
    type Error = Wanted;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Wanted> {
        seed.deserialize(self.turn()).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Wanted> {
        seed.deserialize(self.beyond())
    }
}

impl<'de> de::EnumAccess<'de> for Tracer<'_> {
    type Error = Wanted;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Wanted> {
        Ok((seed.deserialize(self.turn())?, self.beyond()))
    }
}

impl<'de> de::VariantAccess<'de> for Tracer<'_> {
    type Error = Wanted;

    fn unit_variant(self) -> Result<(), Wanted> {
        Err(Wanted::Plain(Value::Null))
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Wanted> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Wanted> {
        self.deserialize_any(visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Wanted> {
        self.deserialize_struct("", keys, visitor)
    }
}
