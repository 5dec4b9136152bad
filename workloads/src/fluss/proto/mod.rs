//! The messages of `FlussApi.proto` that the driver uses, at version 0 of each call. Fields that
//! it neither sets nor reads are left out.

mod admin;
mod data;
mod metadata;

pub use admin::*;
pub use data::*;
pub use metadata::*;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Api {
    Versions = 1000,
    CreateDatabase = 1001,
    DropDatabase = 1002,
    CreateTable = 1005,
    DropTable = 1006,
    GetTableInfo = 1007,
    ListTables = 1008,
    ListPartitionInfos = 1009,
    Metadata = 1012,
    PutKv = 1016,
    Lookup = 1017,
    ListOffsets = 1021,
    GetLatestKvSnapshots = 1023,
    CreatePartition = 1036,
    DropPartition = 1037,
    Rebalance = 1049,
}

/// An encoded request.
pub struct Message {
    pub api: Api,
    pub body: Vec<u8>,
}

impl Api {
    pub fn with(self, request: &impl prost::Message) -> Message {
        Message {
            api: self,
            body: request.encode_to_vec(),
        }
    }
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct ErrorResponse {
    #[prost(int32, required, tag = "1")]
    pub code: i32,
    #[prost(string, optional, tag = "2")]
    pub message: Option<String>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct ApiVersionsRequest {
    #[prost(string, required, tag = "1")]
    pub software_name: String,
    #[prost(string, required, tag = "2")]
    pub software_version: String,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct ApiVersionsResponse {
    #[prost(int32, optional, tag = "2")]
    pub server_type: Option<i32>,
}

/// The first request on a connection. Any server answers it at once, even a standby.
pub fn greeting() -> Message {
    Api::Versions.with(&ApiVersionsRequest {
        software_name: "faultgauge".to_owned(),
        software_version: env!("CARGO_PKG_VERSION").to_owned(),
    })
}
