//! `{ any = [...] }`: a value that is drawn from a list.

use fastrand::Rng;
use toml::{Table, Value};

use crate::input::{Key, Problem};

const ANY: &str = "any";

fn alternatives(value: &Value) -> Option<&[Value]> {
    Some(value.get(ANY)?.as_array()?)
}

pub(super) fn check(key: &Key, value: &Value) -> Result<(), Problem> {
    match value {
        Value::Table(table)
            if alternatives(value).is_some_and(|it| it.is_empty() || table.len() > 1) =>
        {
            Err(key.problem("write { any = [...] } with at least one value, and no other key"))
        }
        Value::Table(table) => table
            .iter()
            .try_for_each(|(name, it)| check(&key.join(name), it)),
        Value::Array(items) => items.iter().try_for_each(|it| check(key, it)),
        _ => Ok(()),
    }
}

/// Draws each value. `chosen` gets each choice, as in `data.orders.replicas = 3`.
pub(super) fn draw(key: &Key, value: &Value, random: &mut Rng, chosen: &mut Vec<String>) -> Value {
    if let Some(one) = alternatives(value).and_then(|all| random.choice(all)) {
        chosen.push(choice(key, one));
        return draw(key, one, random, chosen);
    }
    match value {
        Value::Table(table) => {
            let each = |(name, it): (&String, _)| {
                (name.clone(), draw(&key.join(name), it, random, chosen))
            };
            Table::from_iter(table.iter().map(each)).into()
        }
        Value::Array(items) => {
            Vec::from_iter(items.iter().map(|it| draw(key, it, random, chosen))).into()
        }
        plain => plain.clone(),
    }
}

fn choice(key: &Key, value: &Value) -> String {
    format!("{key} = {value}")
}

/// Each choice that could be made, with the whole value as it is once just that choice is made.
pub(super) fn variants(key: &Key, value: &Value) -> Vec<(String, Value)> {
    if let Some(all) = alternatives(value) {
        let each = |one: &Value| {
            [(choice(key, one), one.clone())]
                .into_iter()
                .chain(variants(key, one))
        };
        return all.iter().flat_map(each).collect();
    }
    let mut all = Vec::new();
    for (name, inner) in value.as_table().into_iter().flatten() {
        all.extend(
            variants(&key.join(name), inner)
                .into_iter()
                .map(|(choice, inner)| {
                    let mut whole = value.clone();
                    whole[name] = inner;
                    (choice, whole)
                }),
        );
    }
    for (place, inner) in value.as_array().into_iter().flatten().enumerate() {
        all.extend(variants(key, inner).into_iter().map(|(choice, inner)| {
            let mut whole = value.clone();
            whole[place] = inner;
            (choice, whole)
        }));
    }
    all
}
