//! The Metadata call.

use super::TablePath;

#[derive(Clone, PartialEq, prost::Message)]
pub struct MetadataRequest {
    #[prost(message, repeated, tag = "1")]
    pub tables: Vec<TablePath>,
    #[prost(message, repeated, tag = "2")]
    pub partitions: Vec<PartitionPath>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct PartitionPath {
    #[prost(string, required, tag = "1")]
    pub database: String,
    #[prost(string, required, tag = "2")]
    pub table: String,
    #[prost(string, optional, tag = "3")]
    pub partition: Option<String>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct MetadataResponse {
    #[prost(message, optional, tag = "1")]
    pub coordinator: Option<ServerNode>,
    #[prost(message, repeated, tag = "2")]
    pub tablet_servers: Vec<ServerNode>,
    #[prost(message, repeated, tag = "3")]
    pub tables: Vec<TableMetadata>,
    #[prost(message, repeated, tag = "4")]
    pub partitions: Vec<PartitionMetadata>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct ServerNode {
    #[prost(int32, required, tag = "1")]
    pub id: i32,
    #[prost(string, required, tag = "2")]
    pub host: String,
    #[prost(int32, required, tag = "3")]
    pub port: i32,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct TableMetadata {
    #[prost(int64, required, tag = "2")]
    pub id: i64,
    #[prost(int32, required, tag = "3")]
    pub schema_id: i32,
    #[prost(message, repeated, tag = "5")]
    pub buckets: Vec<BucketMetadata>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct PartitionMetadata {
    #[prost(string, required, tag = "2")]
    pub name: String,
    #[prost(int64, required, tag = "3")]
    pub id: i64,
    #[prost(message, repeated, tag = "4")]
    pub buckets: Vec<BucketMetadata>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct BucketMetadata {
    #[prost(int32, required, tag = "1")]
    pub id: i32,
    #[prost(int32, optional, tag = "2")]
    pub leader: Option<i32>,
    #[prost(int32, repeated, tag = "3")]
    pub replicas: Vec<i32>,
    #[prost(int32, optional, tag = "4")]
    pub leader_epoch: Option<i32>,
}
