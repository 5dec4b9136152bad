use std::time::Duration;

use proptest::prelude::*;

use super::*;
use crate::load::{FIRST_SPARE_KEY, KEYS_PER_LOAD};
use crate::{Workload, logs};

pub const SCALARS: [&str; 24] = [
    "BOOLEAN",
    "TINYINT",
    "SMALLINT",
    "INT",
    "BIGINT",
    "FLOAT",
    "DOUBLE",
    "DECIMAL(5, 2)",
    "DECIMAL(18, 0)",
    "DECIMAL(38, 10)",
    "CHAR(3)",
    "CHAR(36)",
    "STRING",
    "BINARY(2)",
    "BINARY(16)",
    "BYTES",
    "DATE",
    "TIME",
    "TIME(6)",
    "TIMESTAMP(0)",
    "TIMESTAMP(3)",
    "TIMESTAMP(9)",
    "TIMESTAMP_LTZ(3)",
    "TIMESTAMP_LTZ(6)",
];

/// Each scalar: alone, and inside each nested type.
pub fn every_type() -> Vec<String> {
    let nested = |it: &str| {
        [
            it.to_owned(),
            format!("ARRAY<{it}>"),
            format!("MAP<{it}, ROW<a {it}, b INT NOT NULL>>"),
        ]
    };
    let deep = [
        "ROW<a ARRAY<ARRAY<STRING>>, b ROW<c MAP<INT, MAP<STRING, BYTES>>>>",
        "ARRAY<MAP<INT, ARRAY<INT>>>",
    ];
    SCALARS
        .into_iter()
        .flat_map(nested)
        .chain(deep.map(str::to_owned))
        .collect()
}

/// The columns are `c0`, `c1` and so on.
pub fn declared(types: &[&str]) -> Declared {
    let columns = types
        .iter()
        .enumerate()
        .map(|(i, it)| Field::parse(&format!("c{i}"), it).unwrap());
    Declared {
        columns: columns.collect(),
        ..Declared::default()
    }
}

pub fn names(names: &str) -> Option<Vec<String>> {
    Some(names.split(' ').map(str::to_owned).collect())
}

pub fn load() -> Workload {
    let [append, _] = logs::ops();
    Workload {
        seed: 7,
        value_bytes: 12,
        ..Workload::of_one(append, None, Duration::ZERO)
    }
}

proptest! {
    #[test]
    fn a_key_of_any_types_is_found_again(
        types in prop::collection::vec(prop::sample::select(&SCALARS[..]), 0..3),
        first in prop::sample::select(vec![0, 5 * KEYS_PER_LOAD, 191 * KEYS_PER_LOAD, FIRST_SPARE_KEY]),
        number in 0..1_u64 << 23,
    ) {
        let key = Vec::from_iter((0..=types.len()).map(|i| format!("c{i}")));
        let schema = Declared {
            bucket_key: names("c0"),
            primary_key: Some(key),
            ..declared(&[&types[..], &["INT", "STRING"]].concat())
        };
        let (schema, load) = (schema.schema().unwrap(), load());
        let row = schema.row(&load, first + number, 9, None).unwrap();
        prop_assert_eq!(schema.read(load.seed, &row), (first + number, load.value(9)));
    }
}

#[test]
fn a_key_that_does_not_fit_is_refused_and_not_wrapped() {
    let schema = declared(&["INT", "STRING"]).schema().unwrap();
    assert!(schema.key_row((1 << 23) - 1, None).is_some());
    assert_eq!(schema.key_row(1 << 23, None), None);
}

#[test]
fn a_change_in_any_column_shows_and_json_changes_none() {
    let types = every_type();
    let types = ["BIGINT"]
        .into_iter()
        .chain(types.iter().map(String::as_str));
    let (schema, load) = (declared(&Vec::from_iter(types)).schema().unwrap(), load());
    let rows = Vec::from_iter((0..40).map(|stamp| schema.row(&load, 3, stamp, None).unwrap()));
    for (stamp, row) in rows.iter().enumerate() {
        assert_eq!(schema.read(load.seed, row), (3, load.value(stamp as u64)));
        let json = serde_json::to_value(row).unwrap();
        assert_eq!(read_row(&schema.columns, &json).as_ref(), Some(row));
    }
    for place in 1..schema.columns.len() {
        let mut mixed = rows[0].clone();
        mixed[place] = rows
            .iter()
            .map(|it| it[place].clone())
            .find(|it| *it != mixed[place])
            .unwrap();
        // A newer value in the column that updates write is what an update leaves.
        let expected = if schema.update_columns.contains(&place) {
            "|0"
        } else {
            "a wrong"
        };
        assert!(
            schema.read(load.seed, &mixed).1.contains(expected),
            "{place}"
        );
    }
}

#[test]
fn the_entries_of_a_map_may_come_in_any_order() {
    let columns = declared(&["MAP<STRING, INT>"]).columns;
    let [first, second] = [
        serde_json::json!([[["0", 7], ["1", 5]]]),
        serde_json::json!([[["1", 5], ["0", 7]]]),
    ];
    assert_eq!(
        read_row(&columns, &first).unwrap(),
        read_row(&columns, &second).unwrap()
    );
}

#[test]
fn an_updated_row_tells_both_of_its_writes() {
    let schema = Declared {
        update_columns: names("c1 c2"),
        ..declared(&["INT", "BIGINT", "DATE", "INT", "BYTES"])
    };
    let (schema, load) = (schema.schema().unwrap(), load());
    let [old, new] = [4, 9].map(|stamp| schema.row(&load, 3, stamp, None).unwrap());
    let updated = |rest: &[Cell]| schema.read(load.seed, &[&new[..3], rest].concat()).1;
    assert_eq!(updated(&old[3..]), "9:|4");
    assert_eq!(updated(&[Cell::Null, Cell::Null]), "9:|");
    assert_eq!(updated(&[Cell::Int(77), Cell::Null]), "a wrong `c3`");
}

#[test]
fn four_keys_share_a_prefix_and_a_look_up_of_it_may_give_no_other() {
    let schema = Declared {
        primary_key: names("c0 c1"),
        bucket_key: names("c0"),
        ..declared(&["STRING", "INT", "STRING"])
    };
    let (schema, load) = (schema.schema().unwrap(), load());
    let rows = Vec::from_iter((0..5).map(|key| schema.row(&load, key, key, None).unwrap()));
    let find = |by_prefix, rows: &[Vec<Cell>]| schema.find(load.seed, 2, by_prefix, rows);
    assert_eq!(
        [find(true, &rows[..4]), find(true, &rows[..2])],
        [Some(load.value(2)), None]
    );
    let twice = [rows[2].clone(), rows[2].clone()];
    for found in [
        find(true, &rows),
        find(false, &rows[1..2]),
        find(true, &twice),
    ] {
        assert_eq!(found.unwrap(), "a row that was not asked for");
    }
}
