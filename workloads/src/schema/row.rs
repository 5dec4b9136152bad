//! From a write to its row, and back.

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};

use super::{Cell, Role, Schema, Type};
use crate::Workload;
use crate::spec::claimed_stamp;
use crate::stored::{Rest, Stored};

const ONE_LATE_IN: u64 = 4;
/// No load has it.
const FOREIGN_KEY: u64 = u64::MAX;

/// Whether a write carries the lowest version, as an event does that comes too late to count.
pub(crate) fn is_late(stamp: u64) -> bool {
    SplitMix64::seed_from_u64(stamp)
        .next_u64()
        .is_multiple_of(ONE_LATE_IN)
}

impl Schema {
    /// `None` if the key's columns are too narrow.
    pub fn row(
        &self,
        load: &Workload,
        key: u64,
        stamp: u64,
        partition: Option<&str>,
    ) -> Option<Vec<Cell>> {
        let mut row = self.key_row(key, partition)?;
        for (place, cell) in row.iter_mut().enumerate() {
            match self.roles[place] {
                Role::Key | Role::Partition => {}
                Role::Value if self.columns[place].kind == Type::String => {
                    *cell = Cell::Text(load.value(stamp))
                }
                _ => *cell = self.cell(place, load.seed, key, stamp),
            }
        }
        Some(row)
    }

    fn cell(&self, place: usize, seed: u64, key: u64, stamp: u64) -> Cell {
        let column = &self.columns[place];
        let random = |number: u64| {
            SplitMix64::seed_from_u64(seed ^ number.wrapping_mul(1009).wrapping_add(place as u64))
        };
        match self.roles[place] {
            Role::Version if is_late(stamp) => column.kind.holding(0),
            Role::Version => column.kind.holding(stamp.saturating_add(1)),
            Role::Sum | Role::Product => column.kind.holding(1),
            Role::Constant => column.kind.draw(&mut random(key)),
            Role::Drawn => column.draw(&mut random(stamp)),
            Role::DrawnNotNull => column.kind.draw(&mut random(stamp)),
            Role::Value | Role::Stamp | Role::Key | Role::Partition => column.kind.holding(stamp),
        }
    }

    /// The key and the [`Stored`] value of a row. One that no writes give gets a value that none has.
    pub fn read(&self, seed: u64, row: &[Cell]) -> (u64, String) {
        let key = Some(row).filter(|it| it.len() == self.columns.len());
        let Some(key) = key.and_then(|row| self.key_in(row)) else {
            return (FOREIGN_KEY, "a row with a key that no load has".to_owned());
        };
        let value = self.value_in(seed, key, row);
        (
            key,
            value.unwrap_or_else(|place| format!("a wrong `{}`", self.columns[place].name)),
        )
    }

    /// The error is the first column that is wrong.
    fn value_in(&self, seed: u64, key: u64, row: &[Cell]) -> Result<String, usize> {
        let number = |place: usize| self.columns[place].kind.number_in(&row[place]).ok_or(place);
        let place = self
            .place_of(Role::Value)
            .expect("every schema has a value");
        let value = match &row[place] {
            Cell::Text(text) if self.holds_values() => text.clone(),
            _ => format!("{}:", number(place)?),
        };
        let stamp = claimed_stamp(value.as_bytes()).ok_or(place)?;
        let rest = match self.place_of(Role::Stamp) {
            Some(place) if row[place] == Cell::Null => Rest::Empty,
            Some(place) if number(place)? != stamp => Rest::Of(number(place)?),
            _ => Rest::Same,
        };
        let writes = self.place_of(Role::Sum).map(number).transpose()?;
        for (place, cell) in row.iter().enumerate() {
            let is_updated = self.update_columns.contains(&place);
            let is_right = match (self.roles[place], rest) {
                (Role::Key | Role::Partition | Role::Value, _) => true,
                (Role::Sum, _) => number(place).ok() == writes,
                (_, Rest::Empty) if !is_updated => *cell == Cell::Null,
                (_, Rest::Of(earlier)) if !is_updated => {
                    *cell == self.cell(place, seed, key, earlier)
                }
                _ => *cell == self.cell(place, seed, key, stamp),
            };
            is_right.then_some(()).ok_or(place)?;
        }
        Ok(Stored::text(value, rest, writes))
    }

    /// The value of a key, among the rows that a look-up of it or of its prefix gave.
    pub fn find(&self, seed: u64, key: u64, by_prefix: bool, rows: &[Vec<Cell>]) -> Option<String> {
        let (asked, mut found) = (self.key_row(key, None).unwrap_or_default(), None);
        for row in rows {
            let (own, value) = self.read(seed, row);
            let has_prefix = || {
                self.bucket_key
                    .iter()
                    .all(|it| row.get(*it) == asked.get(*it))
            };
            if own == key && found.is_none() {
                found = Some(value);
            } else if own == key || !by_prefix || !has_prefix() {
                return Some("a row that was not asked for".to_owned());
            } else if claimed_stamp(value.as_bytes()).is_none() {
                return Some(value);
            }
        }
        found
    }
}
