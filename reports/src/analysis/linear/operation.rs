//! What a history is made of.

use std::fmt;
use std::sync::Arc;

use faultgauge_record::Outcome;
use serde::{Serialize, Serializer};
use serde_json::Value;

/// From here on, a float stands for more than one whole number.
pub(super) const EXACT_FLOATS: f64 = (1u64 << 53) as f64;

/// A key or a value: any JSON, kept as text in one spelling so that equal values are equal.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Datum(Option<Arc<str>>);

impl Datum {
    /// The value of an empty register, and the key of a history that has none.
    pub const fn null() -> Self {
        Self(None)
    }

    pub fn is_null(&self) -> bool {
        self.0.is_none()
    }
}

impl From<&Value> for Datum {
    fn from(value: &Value) -> Self {
        Self((!value.is_null()).then(|| canonical(value).to_string().into()))
    }
}

impl From<u64> for Datum {
    fn from(number: u64) -> Self {
        Self::from(&Value::from(number))
    }
}

impl From<&str> for Datum {
    fn from(text: &str) -> Self {
        Self::from(&Value::from(text))
    }
}

fn canonical(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(canonical).collect(),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(k, v)| (k.clone(), canonical(v)));
            let mut fields: serde_json::Map<_, _> = fields.collect();
            fields.sort_keys();
            fields.into()
        }
        _ => match value.as_f64() {
            Some(n) if n.fract() == 0.0 && n.abs() < EXACT_FLOATS => (n as i64).into(),
            _ => value.clone(),
        },
    }
}

impl fmt::Display for Datum {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.0.as_deref().unwrap_or("null"))
    }
}

impl Serialize for Datum {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let value = serde_json::from_str::<Value>(&self.to_string());
        value
            .map_err(serde::ser::Error::custom)?
            .serialize(serializer)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "f", content = "value", rename_all = "kebab-case")]
pub enum Call {
    /// With what it returned, which counts only when the outcome is `Ok`.
    Read(Datum),
    Write(Datum),
    Cas {
        old: Datum,
        new: Datum,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Operation {
    pub process: u64,
    pub key: Datum,
    #[serde(flatten)]
    pub call: Call,
    /// Nothing is concluded from one that failed, not even from a compare-and-set. An unknown one
    /// may take effect at any time after its invocation, or never.
    pub outcome: Outcome,
    pub invoked: u64,
    /// On the same clock. An operation precedes another only if it ended strictly before that was invoked.
    pub ended: u64,
}
