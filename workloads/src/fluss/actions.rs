//! The driver's operations: their names, and what each needs.

use super::admin::{Change, Object, Query};
use super::connection::Lane;
use super::properties::has;
use crate::schema::Merge;
use crate::{APPEND, DataSet, Failure, Op, OpKind, PREFIX_LOOKUP, SCAN, UPDATE};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Action {
    Write(Write),
    Lookup {
        by_prefix: bool,
    },
    /// Of a log, or of a changelog.
    Scan,
    ListOffsets,
    Count,
    Query(Query),
    Change(Change),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Write {
    Put,
    Update,
    Delete,
    Append,
}

/// Writes are read back with the first read.
const ACTIONS: [(&str, Action); 22] = {
    use Object::{Database, Partition, Table};
    [
        ("put", Action::Write(Write::Put)),
        (UPDATE, Action::Write(Write::Update)),
        ("delete", Action::Write(Write::Delete)),
        ("lookup", Action::Lookup { by_prefix: false }),
        (PREFIX_LOOKUP, Action::Lookup { by_prefix: true }),
        ("changelog", Action::Scan),
        (APPEND, Action::Write(Write::Append)),
        (SCAN, Action::Scan),
        ("list-offsets", Action::ListOffsets),
        ("row-count", Action::Count),
        ("table-info", Action::Query(Query::TableInfo)),
        ("list-tables", Action::Query(Query::Tables)),
        ("list-partitions", Action::Query(Query::Partitions)),
        ("latest-snapshots", Action::Query(Query::Snapshots)),
        ("server-nodes", Action::Query(Query::ServerNodes)),
        ("rebalance", Action::Change(Change::Rebalance)),
        ("create-database", Action::Change(Change::Create(Database))),
        ("drop-database", Action::Change(Change::Drop(Database))),
        ("create-table", Action::Change(Change::Create(Table))),
        ("drop-table", Action::Change(Change::Drop(Table))),
        (
            "create-partition",
            Action::Change(Change::Create(Partition)),
        ),
        ("drop-partition", Action::Change(Change::Drop(Partition))),
    ]
};

pub fn ops() -> Vec<Op> {
    ACTIONS.map(|(name, action)| action.op(name)).into()
}

impl Action {
    pub fn named(name: &str) -> Result<Self, Failure> {
        let known = ACTIONS.iter().find(|(known, _)| *known == name);
        let message = || format!("Fluss has no operation `{name}`");
        known
            .map(|(_, action)| *action)
            .ok_or_else(|| Failure::refused("unknown-op", message()))
    }

    pub fn lane(self) -> Lane {
        match self {
            Self::Write(_) => Lane::Writes,
            Self::Change(_) => Lane::Admin,
            Self::Scan => Lane::Scans,
            Self::Lookup { .. } | Self::ListOffsets | Self::Count | Self::Query(_) => Lane::Reads,
        }
    }

    pub fn needs_leaders(self) -> bool {
        !matches!(self, Self::Query(_) | Self::Change(_))
    }

    pub fn lacks(self, data: &DataSet) -> Option<&'static str> {
        let table = data.table();
        let takes_deletes = data.merge == Merge::Replace
            && !["ignore", "disable"]
                .iter()
                .any(|it| has(data, "table.delete.behavior", it));
        Some(match self {
            Self::Query(Query::Snapshots) if data.log => "data with keys: a log has no snapshots",
            Self::Write(Write::Delete) if !takes_deletes => {
                "a table that applies deletes: leave out its merge engine and its `table.delete.behavior`"
            }
            Self::Write(Write::Update) if table.update_columns.is_empty() => {
                "a table with no merge engine, whose `columns` outside the key all allow nulls and include two such as a STRING or a BIGINT"
            }
            Self::Lookup { by_prefix: true } if !table.has_prefix() => {
                "data with `columns`, whose `bucket_key` is the start of a longer `primary_key`"
            }
            Self::Count if has(data, "table.changelog.image", "wal") => {
                "a table whose changelog image is not `wal`, since that keeps no count"
            }
            _ => return None,
        })
    }

    fn op(self, name: &str) -> Op {
        let object = match self {
            Self::Change(Change::Create(object) | Change::Drop(object)) => Some(object),
            Self::Query(Query::Partitions) => Some(Object::Partition),
            _ => None,
        };
        let is_of_the_cluster = matches!(
            self,
            Self::Change(Change::Rebalance) | Self::Query(Query::ServerNodes)
        );
        Op {
            name: name.to_owned(),
            kind: match self {
                Self::Write(Write::Delete) => OpKind::Delete,
                Self::Write(_) => OpKind::Write,
                Self::Lookup { .. } => OpKind::Read,
                Self::Scan if name != SCAN => OpKind::Changes,
                Self::Scan | Self::ListOffsets => OpKind::BucketQuery,
                Self::Count => OpKind::Count,
                Self::Query(_) => OpKind::Query,
                Self::Change(Change::Rebalance) => OpKind::Update,
                Self::Change(Change::Create(_)) => OpKind::Create,
                Self::Change(Change::Drop(_)) => OpKind::Drop(name.replace("drop", "create")),
            },
            needs_data: object != Some(Object::Database) && !is_of_the_cluster,
            needs_partitions: object == Some(Object::Partition),
        }
    }
}
