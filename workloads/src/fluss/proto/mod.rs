//! The messages of `FlussApi.proto` that the driver uses, at version 0 of each call. Fields that
//! it neither sets nor reads are left out.

mod admin;
mod data;
mod log;
mod metadata;

use prost::Message as _;
use prost::encoding::{WireType, encode_key, encode_varint, encoded_len_varint, key_len};

pub use admin::*;
pub use data::*;
pub use log::*;
pub use metadata::*;

/// In place of the id of a follower.
pub const FROM_A_CLIENT: i32 = -1;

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
    ProduceLog = 1014,
    FetchLog = 1015,
    PutKv = 1016,
    Lookup = 1017,
    ListOffsets = 1021,
    GetLatestKvSnapshots = 1023,
    PrefixLookup = 1034,
    CreatePartition = 1036,
    DropPartition = 1037,
    Authenticate = 1038,
    Rebalance = 1049,
    GetTableStats = 1059,
}

/// An encoded request.
pub struct Message {
    pub api: Api,
    pub body: Vec<u8>,
    /// They end the body, and stay apart from it so that they are never copied.
    pub records: Vec<u8>,
}

impl Message {
    /// Adds a bucket as this field, with its records as the last of its own.
    pub fn with_records(self, field: u32, bucket: &WriteBucket, records: Vec<u8>) -> Self {
        let (mut body, length) = (self.body, records.len() as u64);
        let before = bucket.encoded_len() + key_len(BUCKET_RECORDS) + encoded_len_varint(length);
        body.reserve(before + 8);
        encode_key(field, WireType::LengthDelimited, &mut body);
        encode_varint(before as u64 + length, &mut body);
        bucket.encode(&mut body).expect("a vector grows");
        encode_key(BUCKET_RECORDS, WireType::LengthDelimited, &mut body);
        encode_varint(length, &mut body);
        Self {
            body,
            records,
            ..self
        }
    }

    pub fn size_bytes(&self) -> usize {
        self.body.len() + self.records.len()
    }
}

impl Api {
    pub fn with(self, request: &impl prost::Message) -> Message {
        Message {
            api: self,
            body: request.encode_to_vec(),
            records: Vec::new(),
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

#[derive(Clone, PartialEq, prost::Message)]
struct AuthenticateRequest {
    #[prost(string, required, tag = "1")]
    mechanism: String,
    #[prost(string, required, tag = "2")]
    token: String,
}

/// The second request, where there is a password. The token is that of RFC 4616.
pub fn log_in(user: &str, password: &str) -> Message {
    Api::Authenticate.with(&AuthenticateRequest {
        mechanism: "PLAIN".to_owned(),
        token: format!("\0{user}\0{password}"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Clone, PartialEq, prost::Message)]
    struct WholeRequest {
        #[prost(int32, required, tag = "1")]
        acks: i32,
        #[prost(message, repeated, tag = "5")]
        buckets: Vec<WholeBucket>,
    }

    #[derive(Clone, PartialEq, prost::Message)]
    struct WholeBucket {
        #[prost(int64, optional, tag = "1")]
        partition_id: Option<i64>,
        #[prost(int32, required, tag = "2")]
        bucket_id: i32,
        #[prost(bytes = "vec", required, tag = "3")]
        records: Vec<u8>,
    }

    #[test]
    fn records_that_stay_apart_are_encoded_as_if_they_were_inside() {
        for length in (0..140).chain(16_370..16_390) {
            let (partition_id, bucket_id, records) = (Some(300), 2, vec![7; length]);
            let mut whole = WholeRequest::default();
            let bucket = WriteBucket {
                partition_id,
                bucket_id,
            };
            let own =
                (Api::PutKv.with(&whole)).with_records(PUT_KV_BUCKETS, &bucket, records.clone());
            whole.buckets.push(WholeBucket {
                partition_id,
                bucket_id,
                records,
            });
            assert_eq!([own.body, own.records].concat(), whole.encode_to_vec());
        }
    }
}
