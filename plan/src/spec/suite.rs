//! A suite file, as it is written.

use std::collections::BTreeMap;

use faultgauge_record::Span;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use toml::{Table, Value};

use crate::input::{Key, Problem, Words};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SuiteFile {
    #[serde(default)]
    pub about: String,
    /// With a baseline, the suite is a gate that has this much time, unless `--for` says otherwise.
    #[serde(rename = "for")]
    pub gate: Option<Span>,
    pub case: IndexMap<String, Case>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub scenario: String,
    pub repeat: Option<u32>,
    /// For each run, with its set-up.
    pub limit: Option<String>,
    #[serde(default)]
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub matrix: Table,
    #[serde(default)]
    pub expect: Vec<Expectation>,
    /// In a gate: for single metrics, in place of `--tolerance`.
    #[serde(default)]
    pub tolerance: BTreeMap<String, String>,
}

/// A known bug.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Expectation {
    #[serde(default)]
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub when: Table,
    pub checks: Words,
    pub link: String,
}

/// A setting of a `matrix` or a `when`, with its values.
pub(crate) struct Axis {
    /// Where it stands in the file.
    pub key: Key,
    pub name: String,
    pub values: Vec<String>,
}

/// Dotted names need no quotes, and a single value needs no list.
pub(crate) fn axes(key: &Key, table: &Table) -> Result<Vec<Axis>, Problem> {
    let mut all = Vec::new();
    for (name, value) in table {
        let key = key.join(name);
        let items = match value {
            Value::Table(inner) => {
                all.extend(axes(&key, inner)?.into_iter().map(|axis| Axis {
                    name: format!("{name}.{}", axis.name),
                    ..axis
                }));
                continue;
            }
            Value::Array(items) => items.as_slice(),
            one => std::slice::from_ref(one),
        };
        if items.is_empty() {
            return Err(key.problem("give at least one value"));
        }
        let mut values = Vec::new();
        for item in items {
            let text = match item {
                Value::String(text) => text.clone(),
                _ if name.ends_with("version") => {
                    return Err(key.problem("put a version in quotes, or 2.10 would become 2.1"));
                }
                other => other.to_string(),
            };
            if values.contains(&text) {
                return Err(key.problem(format_args!("`{text}` is listed twice")));
            }
            values.push(text);
        }
        let name = name.clone();
        all.push(Axis { key, name, values });
    }
    Ok(all)
}
