//! A key that takes either one short value or a table.

use std::fmt;
use std::marker::PhantomData;

use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, IntoDeserializer, MapAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Shorthand<S, T> {
    Short(S),
    Table(T),
}

/// The table of a [`Shorthand`].
pub trait Longhand {
    /// Both forms, for a message.
    const EXPECTED: &str;
    /// Whether the short form is `true` or `false`, and not text.
    const SHORT_IS_A_FLAG: bool = false;
}

// A derived one would answer each mistake with "did not match any variant".
impl<'de, S: Deserialize<'de>, T: Deserialize<'de> + Longhand> Deserialize<'de>
    for Shorthand<S, T>
{
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Either(PhantomData))
    }
}

struct Either<S, T>(PhantomData<(S, T)>);

impl<'de, S: Deserialize<'de>, T: Deserialize<'de> + Longhand> Visitor<'de> for Either<S, T> {
    type Value = Shorthand<S, T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(T::EXPECTED)
    }

    fn visit_bool<E: Error>(self, flag: bool) -> Result<Self::Value, E> {
        match T::SHORT_IS_A_FLAG {
            true => S::deserialize(flag.into_deserializer()).map(Shorthand::Short),
            false => Err(E::invalid_type(Unexpected::Bool(flag), &self)),
        }
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
        match T::SHORT_IS_A_FLAG {
            true => Err(E::invalid_type(Unexpected::Str(text), &self)),
            false => S::deserialize(text.into_deserializer()).map(Shorthand::Short),
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Self::Value, A::Error> {
        T::deserialize(MapAccessDeserializer::new(table)).map(Shorthand::Table)
    }
}
