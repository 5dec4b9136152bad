//! Requests about databases, tables and partitions. Calls of the same shape share a type.

#[derive(Clone, PartialEq, prost::Message)]
pub struct TablePath {
    #[prost(string, required, tag = "1")]
    pub database: String,
    #[prost(string, required, tag = "2")]
    pub table: String,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct CreateDatabaseRequest {
    #[prost(string, required, tag = "1")]
    pub database: String,
    #[prost(bool, required, tag = "2")]
    pub ignore_if_exists: bool,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct DropDatabaseRequest {
    #[prost(string, required, tag = "1")]
    pub database: String,
    #[prost(bool, required, tag = "2")]
    pub ignore_if_missing: bool,
    #[prost(bool, required, tag = "3")]
    pub cascade: bool,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct CreateTableRequest {
    #[prost(message, required, tag = "1")]
    pub path: TablePath,
    #[prost(bytes = "vec", required, tag = "2")]
    pub json: Vec<u8>,
    #[prost(bool, required, tag = "3")]
    pub ignore_if_exists: bool,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct DropTableRequest {
    #[prost(message, required, tag = "1")]
    pub path: TablePath,
    #[prost(bool, required, tag = "2")]
    pub ignore_if_missing: bool,
}

/// For GetTableInfo and ListPartitionInfos.
#[derive(Clone, PartialEq, prost::Message)]
pub struct TableRequest {
    #[prost(message, required, tag = "1")]
    pub path: TablePath,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct TableInfoResponse {
    #[prost(bytes = "vec", required, tag = "3")]
    pub json: Vec<u8>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct ListTablesRequest {
    #[prost(string, required, tag = "1")]
    pub database: String,
}

/// For CreatePartition and DropPartition.
#[derive(Clone, PartialEq, prost::Message)]
pub struct PartitionRequest {
    #[prost(message, required, tag = "1")]
    pub path: TablePath,
    #[prost(message, required, tag = "2")]
    pub spec: PartitionSpec,
    #[prost(bool, required, tag = "3")]
    pub ignore_if_done: bool,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct PartitionSpec {
    #[prost(message, repeated, tag = "1")]
    pub values: Vec<KeyValue>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct KeyValue {
    #[prost(string, required, tag = "1")]
    pub key: String,
    #[prost(string, required, tag = "2")]
    pub value: String,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct SnapshotsRequest {
    #[prost(message, required, tag = "1")]
    pub path: TablePath,
    #[prost(string, optional, tag = "2")]
    pub partition: Option<String>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct RebalanceRequest {
    #[prost(int32, repeated, tag = "1")]
    pub goals: Vec<i32>,
}
