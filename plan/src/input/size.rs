//! Bounds every table and list of a file, so that nothing later has to.

use toml::{Table, Value};

use super::{Key, Problem};

/// Such as steps, checks, settings, patterns or cases.
const MAX_KEYS: usize = 1000;
const MAX_ITEMS: usize = 10_000;

pub(super) fn check(root: &Table) -> Result<(), Problem> {
    check_table(&Key::default(), root)
}

fn check_table(key: &Key, table: &Table) -> Result<(), Problem> {
    if table.len() > MAX_KEYS {
        return Err(key.problem(format_args!("a table has at most {MAX_KEYS} keys")));
    }
    let mut nested = (table.iter()).filter(|(_, value)| value.is_table() || value.is_array());
    nested.try_for_each(|(name, value)| check_value(&key.join(name), value))
}

fn check_value(key: &Key, value: &Value) -> Result<(), Problem> {
    match value {
        Value::Table(table) => check_table(key, table),
        Value::Array(items) if items.len() > MAX_ITEMS => {
            Err(key.problem(format_args!("a list has at most {MAX_ITEMS} items")))
        }
        Value::Array(items) => items.iter().try_for_each(|item| check_value(key, item)),
        _ => Ok(()),
    }
}
