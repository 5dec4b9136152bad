//! Checks the columns that a scenario declares, and gives each its role.

use std::collections::BTreeMap;

use super::{Field, Merge, Role, Schema, Type, key};

/// What a key and a stamp each need, and an `INT` has.
const ENOUGH_BITS: u32 = 31;
const MOST_COLUMNS: usize = 1000;
const WIDE: &str = "a STRING, a BIGINT or an INT";

/// Columns are given by name.
#[derive(Default)]
pub struct Declared {
    pub columns: Vec<Field>,
    pub primary_key: Option<Vec<String>>,
    pub bucket_key: Option<Vec<String>>,
    pub partition_key: Option<String>,
    pub update_columns: Option<Vec<String>>,
    /// The function of each column that has one.
    pub aggregate: BTreeMap<String, String>,
    pub merge: Merge,
    pub is_log: bool,
    pub is_partitioned: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("{why}")]
pub struct SchemaError {
    /// The key of the scenario's data that is wrong.
    pub field: &'static str,
    why: String,
}

fn refuse<T>(field: &'static str, why: impl ToString) -> Result<T, SchemaError> {
    let why = why.to_string();
    Err(SchemaError { field, why })
}

impl Declared {
    pub fn schema(self) -> Result<Schema, SchemaError> {
        if !(2..=MOST_COLUMNS).contains(&self.columns.len()) {
            return refuse(
                "columns",
                format_args!("give from 2 to {MOST_COLUMNS} columns"),
            );
        }
        let partition_key = self.partition_key()?;
        let primary_key = self.primary_key(partition_key)?;
        let bucket_key = self.bucket_key(&primary_key, partition_key)?;
        let keyed = self.key_columns(&primary_key, &bucket_key, partition_key)?;

        let drawn = match self.merge {
            Merge::Aggregate => Role::DrawnNotNull,
            _ => Role::Drawn,
        };
        let mut roles = vec![drawn; self.columns.len()];
        keyed.iter().for_each(|it| roles[*it] = Role::Key);
        partition_key
            .iter()
            .for_each(|it| roles[*it] = Role::Partition);
        self.give_merging_roles(&mut roles)?;
        let updated = self.give_stamping_roles(&mut roles)?;

        let mut columns = self.columns;
        primary_key
            .iter()
            .for_each(|it| columns[*it].nullable = false);
        let mut update_columns = Vec::new();
        if !updated.is_empty() {
            update_columns = [&primary_key[..], &updated].concat();
            update_columns.sort_unstable();
        }
        Ok(Schema {
            aggregates: columns
                .iter()
                .map(|it| self.aggregate.get(&it.name).cloned())
                .collect(),
            key_bits: key::deal(&columns, &keyed, &bucket_key),
            columns,
            primary_key,
            bucket_key,
            partition_key,
            update_columns,
            roles,
        })
    }

    fn place(&self, field: &'static str, name: &str) -> Result<usize, SchemaError> {
        let Some(place) = self.columns.iter().position(|it| it.name == name) else {
            let all = Vec::from_iter(self.columns.iter().map(|it| it.name.as_str())).join("`, `");
            return refuse(
                field,
                format_args!("unknown column `{name}`, expected one of `{all}`"),
            );
        };
        Ok(place)
    }

    fn places(&self, field: &'static str, names: &[String]) -> Result<Vec<usize>, SchemaError> {
        let mut places = Vec::new();
        for name in names {
            let place = self.place(field, name)?;
            if places.contains(&place) {
                return refuse(field, format_args!("`{name}` is listed twice"));
            }
            places.push(place);
        }
        match places.is_empty() {
            true => refuse(field, "name at least one column"),
            false => Ok(places),
        }
    }

    fn partition_key(&self) -> Result<Option<usize>, SchemaError> {
        let field = "partition_key";
        match (&self.partition_key, self.is_partitioned) {
            (None, false) => Ok(None),
            (None, true) => refuse("partitions", "name their column in `partition_key`"),
            (Some(_), false) => refuse(field, "list the data's `partitions` too"),
            (Some(name), true) => match self.place(field, name)? {
                place if self.columns[place].kind == Type::String => Ok(Some(place)),
                _ => refuse(field, "partitions are named, so choose a STRING column"),
            },
        }
    }

    fn first_column(&self, partition_key: Option<usize>) -> usize {
        usize::from(partition_key == Some(0))
    }

    fn primary_key(&self, partition_key: Option<usize>) -> Result<Vec<usize>, SchemaError> {
        let field = "primary_key";
        let key = match &self.primary_key {
            None if self.is_log => return Ok(Vec::new()),
            Some(_) if self.is_log => {
                return refuse(field, "a log has none: leave out this or `log`");
            }
            None => [self.first_column(partition_key)]
                .into_iter()
                .chain(partition_key)
                .collect(),
            Some(names) => self.places(field, names)?,
        };
        match partition_key {
            Some(it) if !key.contains(&it) || key.len() == 1 => refuse(
                field,
                "it has to hold the `partition_key` and at least one more column",
            ),
            _ => Ok(key),
        }
    }

    fn bucket_key(
        &self,
        primary_key: &[usize],
        partition_key: Option<usize>,
    ) -> Result<Vec<usize>, SchemaError> {
        let field = "bucket_key";
        let is_no_partition = |it: &usize| Some(*it) != partition_key;
        let key = match &self.bucket_key {
            None if self.is_log => vec![self.first_column(partition_key)],
            None => primary_key
                .iter()
                .copied()
                .filter(is_no_partition)
                .collect(),
            Some(names) => self.places(field, names)?,
        };
        if !key.iter().all(is_no_partition) {
            return refuse(field, "it cannot hold the `partition_key`");
        }
        if !self.is_log && !key.iter().all(|it| primary_key.contains(it)) {
            return refuse(field, "choose among the columns of the `primary_key`");
        }
        Ok(key)
    }

    /// The columns that tell one row from another. A log takes as many as it needs.
    fn key_columns(
        &self,
        primary_key: &[usize],
        bucket_key: &[usize],
        partition_key: Option<usize>,
    ) -> Result<Vec<usize>, SchemaError> {
        let field = if self.is_log {
            "bucket_key"
        } else {
            "primary_key"
        };
        let bits = |places: &[usize]| {
            places
                .iter()
                .map(|it| self.columns[*it].kind.bits())
                .sum::<u32>()
        };
        let mut keyed = bucket_key.to_vec();
        for place in (0..self.columns.len())
            .filter(|it| Some(*it) != partition_key && !bucket_key.contains(it))
        {
            let helps = self.is_log && bits(&keyed) < ENOUGH_BITS && bits(&[place]) > 0;
            if helps || primary_key.contains(&place) {
                keyed.push(place);
            }
        }
        if let Some(nested) = keyed.iter().find(|it| bits(&[**it]) == 0) {
            let name = &self.columns[*nested].name;
            return refuse(
                field,
                format_args!("`{name}` is an array, a map or a row, and so cannot be in a key"),
            );
        }
        if bits(&keyed) < ENOUGH_BITS {
            return refuse(
                field,
                format_args!("it has too few values for the keys of a run: add {WIDE}"),
            );
        }
        Ok(keyed)
    }

    fn give_merging_roles(&self, roles: &mut [Role]) -> Result<(), SchemaError> {
        let is_key = |role| matches!(role, Role::Key | Role::Partition);
        if let Merge::Versioned(name) = &self.merge {
            let place = self.place("config", name)?;
            if !matches!(
                self.columns[place].kind,
                Type::Int | Type::Bigint | Type::Timestamp { .. } | Type::TimestampLtz { .. }
            ) {
                return refuse(
                    "config",
                    format_args!("the version `{name}` has to be an INT, a BIGINT or a timestamp"),
                );
            }
            if !is_key(roles[place]) {
                roles[place] = Role::Version;
            }
        }
        for (name, function) in &self.aggregate {
            let (field, place) = ("aggregate", self.place("aggregate", name)?);
            if self.merge != Merge::Aggregate {
                return refuse(
                    field,
                    "choose the merge engine `aggregation` in the data's `config`",
                );
            }
            let kind = &self.columns[place].kind;
            let is_number = matches!(
                kind,
                Type::Int | Type::Bigint | Type::Double | Type::Decimal { .. }
            );
            roles[place] = match function.to_ascii_lowercase().as_str() {
                _ if is_key(roles[place]) => {
                    return refuse(field, format_args!("`{name}` is in the key"));
                }
                "sum" if is_number && kind.bits() >= ENOUGH_BITS => Role::Sum,
                "sum" => {
                    return refuse(
                        field,
                        format_args!(
                            "a sum counts writes, so make `{name}` a BIGINT, an INT, a DOUBLE or a wide DECIMAL"
                        ),
                    );
                }
                "product" if !matches!(kind, Type::Decimal { scale: 1.., .. }) => Role::Product,
                "min"
                | "max"
                | "first_value"
                | "first_value_ignore_nulls"
                | "bool_and"
                | "bool_or" => Role::Constant,
                "last_value" | "last_value_ignore_nulls" => Role::DrawnNotNull,
                _ => {
                    return refuse(
                        field,
                        format_args!(
                            "the result of `{function}` on `{name}` cannot be checked: choose sum, product, min, max, \
                     first_value, last_value, bool_and or bool_or"
                        ),
                    );
                }
            };
        }
        Ok(())
    }

    /// Returns the columns that an update writes beside the key.
    fn give_stamping_roles(&self, roles: &mut [Role]) -> Result<Vec<usize>, SchemaError> {
        let field = "update_columns";
        let free =
            (0..roles.len()).filter(|it| matches!(roles[*it], Role::Drawn | Role::DrawnNotNull));
        let free = Vec::from_iter(free);
        let widest = |among: &dyn Fn(usize) -> bool| {
            let wide = free
                .iter()
                .copied()
                .filter(|it| among(*it) && self.columns[*it].kind.bits() >= ENOUGH_BITS);
            wide.max_by_key(|it| self.columns[*it].kind == Type::String)
        };
        let Some(usual) = widest(&|_| true) else {
            return refuse(
                "columns",
                format_args!(
                    "no column is left that can tell which write a row is from: add {WIDE}"
                ),
            );
        };
        let updated = match &self.update_columns {
            None => vec![usual],
            Some(names) => Vec::from_iter(
                self.places(field, names)?
                    .into_iter()
                    .filter(|it| free.contains(it)),
            ),
        };
        let (value, stamp) = (
            widest(&|it| updated.contains(&it)),
            widest(&|it| !updated.contains(&it)),
        );
        let is_plain = !self.is_log && self.merge == Merge::Replace;
        let takes_nulls = free.iter().all(|it| self.columns[*it].nullable);
        match (value.zip(stamp), &self.update_columns) {
            (Some((value, stamp)), _) if is_plain && takes_nulls => {
                (roles[value], roles[stamp]) = (Role::Value, Role::Stamp);
                Ok(updated)
            }
            (_, None) => {
                roles[usual] = Role::Value;
                Ok(Vec::new())
            }
            _ if !is_plain => refuse(
                field,
                "a log, or a table with a merge engine, takes no updates",
            ),
            _ if !takes_nulls => refuse(
                field,
                "updates need every column outside the key to allow nulls",
            ),
            _ => refuse(
                field,
                format_args!("both these columns and the others need {WIDE} outside the key"),
            ),
        }
    }
}
