//! Tables with columns of the user's own.
//!
//! A load knows only keys and values. A [`Schema`] spreads those over the columns of a row, fills
//! the other columns from the seed, and finds key and value in a row again.

mod cell;
mod declared;
mod key;
mod row;
#[cfg(test)]
pub(crate) mod tests;
mod types;

use serde::{Deserialize, Serialize};

pub use cell::Cell;
pub(crate) use cell::read_row;
pub use declared::{Declared, SchemaError};
pub(crate) use row::is_late;
pub use types::{Field, Type, TypeError};

/// What the server makes of a write to a key that has a row.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Merge {
    #[default]
    Replace,
    FirstRow,
    /// The row with the higher value in this column stays, and of two equal ones the later.
    Versioned(String),
    /// Each column has a function. The default one takes the last value that is not null.
    Aggregate,
}

impl Merge {
    pub(crate) fn is_replace(&self) -> bool {
        *self == Self::Replace
    }
}

/// Columns are given by their place in `columns`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    pub columns: Vec<Field>,
    /// Empty for a log.
    pub primary_key: Vec<usize>,
    pub bucket_key: Vec<usize>,
    pub partition_key: Option<usize>,
    /// What `update` writes, with the primary key. Empty if the rows allow no update.
    pub update_columns: Vec<usize>,
    /// By column.
    pub aggregates: Vec<Option<String>>,
    /// By column.
    roles: Vec<Role>,
    /// The column of each bit of a packed key. With none, the key's one column holds it as it is.
    key_bits: Vec<usize>,
}

/// What a column holds.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Role {
    Key,
    Partition,
    /// The write's value, or its stamp alone if the column is no `STRING`.
    Value,
    /// The stamp once more, among the columns that an update leaves as they are.
    Stamp,
    Version,
    /// 1, so that a sum counts the writes.
    Sum,
    /// 1, so that a product stays the same.
    Product,
    /// The same in each write to a key, so that no order of the writes changes the result.
    Constant,
    /// It follows from the stamp.
    Drawn,
    DrawnNotNull,
}

impl Schema {
    /// `(k, v)`, or `(k, v, p)` with partitions.
    pub(crate) fn usual(is_log: bool, is_partitioned: bool) -> Self {
        let all = [
            ("k", Type::Bigint, Role::Key),
            ("v", Type::String, Role::Value),
            ("p", Type::String, Role::Partition),
        ];
        let all = all.into_iter().take(2 + usize::from(is_partitioned));
        let column = |(name, kind, role): (&str, Type, Role)| {
            let (name, nullable) = (name.to_owned(), role == Role::Value);
            (
                Field {
                    name,
                    kind,
                    nullable,
                },
                role,
            )
        };
        let (columns, roles): (Vec<Field>, _) = all.map(column).unzip();
        let partition_key = is_partitioned.then_some(2);
        let primary_key = [0].into_iter().chain(partition_key).filter(|_| !is_log);
        Self {
            primary_key: primary_key.collect(),
            bucket_key: vec![0],
            partition_key,
            update_columns: Vec::new(),
            aggregates: vec![None; columns.len()],
            columns,
            roles,
            key_bits: Vec::new(),
        }
    }

    /// The primary key as a server stores it: without the partition.
    pub fn stored_key(&self) -> Vec<usize> {
        let all = self.primary_key.iter().copied();
        all.filter(|it| Some(*it) != self.partition_key).collect()
    }

    /// Whether the bucket key is the start of a longer primary key.
    pub fn has_prefix(&self) -> bool {
        let key = self.stored_key();
        key.starts_with(&self.bucket_key) && key != self.bucket_key
    }

    /// Whether a column has room for a value of any length.
    pub fn holds_values(&self) -> bool {
        (self.place_of(Role::Value)).is_some_and(|it| self.columns[it].kind == Type::String)
    }

    pub(crate) fn has_version(&self) -> bool {
        self.roles.contains(&Role::Version)
    }

    pub(crate) fn has_sum(&self) -> bool {
        self.roles.contains(&Role::Sum)
    }

    fn place_of(&self, role: Role) -> Option<usize> {
        self.roles.iter().position(|it| *it == role)
    }
}
