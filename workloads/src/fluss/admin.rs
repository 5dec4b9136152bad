//! The requests that query, create and drop databases, tables and partitions, and that rebalance.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::descriptor::descriptor;
use super::errors::{bad_response, decode};
use super::layout::Layout;
use super::proto::{self, Api, Message, TablePath};
use crate::{DataSet, Failure};

pub const USUAL_DATABASE: &str = "faultgauge";

/// Even out the replicas, and then the leaders.
const REBALANCE_GOALS: [i32; 2] = [0, 1];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Query {
    TableInfo,
    Tables,
    Partitions,
    /// Of the table, or of its first partition.
    Snapshots,
    ServerNodes,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Change {
    Create(Object),
    Drop(Object),
    Rebalance,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Object {
    Database,
    Table,
    Partition,
}

impl Query {
    /// `None` when the query needs data and has none.
    pub fn message(self, data: Option<&DataSet>) -> Option<Message> {
        let path = data.map(table_path);
        Some(match self {
            Self::TableInfo => Api::GetTableInfo.with(&proto::TableRequest { path: path? }),
            Self::Partitions => Api::ListPartitionInfos.with(&proto::TableRequest { path: path? }),
            Self::Snapshots => Api::GetLatestKvSnapshots.with(&proto::SnapshotsRequest {
                path: path?,
                partition: data?.partitions.iter().flatten().next().cloned(),
            }),
            Self::Tables => Api::ListTables.with(&proto::ListTablesRequest {
                database: path?.database,
            }),
            Self::ServerNodes => Api::Metadata.with(&proto::MetadataRequest::default()),
        })
    }
}

impl Change {
    /// `None` when the change needs data or a name and has none. A create fails if its name is taken.
    pub fn message(self, data: Option<&DataSet>, name: Option<&str>) -> Option<Message> {
        Some(match self {
            Self::Rebalance => Api::Rebalance.with(&proto::RebalanceRequest {
                goals: REBALANCE_GOALS.into(),
            }),
            Self::Create(Object::Database) => create_database(name?, false),
            Self::Drop(Object::Database) => Api::DropDatabase.with(&proto::DropDatabaseRequest {
                database: name?.to_owned(),
                ignore_if_missing: true,
                cascade: false,
            }),
            Self::Create(Object::Table) => {
                let small = DataSet {
                    name: name?.to_owned(),
                    buckets: 1,
                    replicas: data?.replicas,
                    database: data?.database.clone(),
                    ..DataSet::default()
                };
                create_table(&small, false)
            }
            Self::Drop(Object::Table) => Api::DropTable.with(&proto::DropTableRequest {
                path: TablePath {
                    table: name?.to_owned(),
                    ..table_path(data?)
                },
                ignore_if_missing: true,
            }),
            Self::Create(Object::Partition) => {
                Api::CreatePartition.with(&partition(data?, name?, false))
            }
            Self::Drop(Object::Partition) => {
                Api::DropPartition.with(&partition(data?, name?, true))
            }
        })
    }
}

/// The requests that create a data set, in order. Each may be repeated.
pub fn set_up(data: &DataSet) -> Vec<Message> {
    let mut messages = vec![
        create_database(database(data), true),
        create_table(data, true),
    ];
    let partitions = data.partitions.iter().flatten();
    messages.extend(partitions.map(|name| Api::CreatePartition.with(&partition(data, name, true))));
    messages
}

/// The layout of a table, from the answer to [`Query::TableInfo`].
pub fn layout(body: &[u8], data: &DataSet) -> Result<Layout, Failure> {
    #[derive(Deserialize)]
    struct Descriptor {
        properties: BTreeMap<String, String>,
    }
    let json = decode::<proto::TableInfoResponse>(body)?.json;
    let table: Descriptor = serde_json::from_slice(&json).map_err(bad_response)?;
    let layout = Layout::from_properties(&table.properties);
    layout
        .and_then(|it| it.suiting(data))
        .map_err(Failure::unsupported)
}

/// Drops the run's own database with all that it holds, if the data is in one.
pub fn tear_down(data: &DataSet) -> Option<Message> {
    Some(Api::DropDatabase.with(&proto::DropDatabaseRequest {
        database: data.database.clone()?,
        ignore_if_missing: true,
        cascade: true,
    }))
}

pub fn database(data: &DataSet) -> &str {
    data.database.as_deref().unwrap_or(USUAL_DATABASE)
}

pub fn table_path(data: &DataSet) -> TablePath {
    TablePath {
        database: database(data).to_owned(),
        table: data.name.clone(),
    }
}

fn create_database(name: &str, ignore_if_exists: bool) -> Message {
    Api::CreateDatabase.with(&proto::CreateDatabaseRequest {
        database: name.to_owned(),
        ignore_if_exists,
    })
}

fn create_table(data: &DataSet, ignore_if_exists: bool) -> Message {
    Api::CreateTable.with(&proto::CreateTableRequest {
        path: table_path(data),
        json: descriptor(data).to_string().into_bytes(),
        ignore_if_exists,
    })
}

fn partition(data: &DataSet, name: &str, ignore_if_done: bool) -> proto::PartitionRequest {
    let table = data.table();
    let values = vec![proto::KeyValue {
        key: String::from_iter(table.partition_key.map(|it| &*table.columns[it].name)),
        value: name.to_owned(),
    }];
    proto::PartitionRequest {
        path: table_path(data),
        spec: proto::PartitionSpec { values },
        ignore_if_done,
    }
}
