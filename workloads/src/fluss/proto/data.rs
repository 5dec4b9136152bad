//! The calls that go to the leader of a bucket.

use bytes::Bytes;

// The fields that hold a write's rows are added by `Message::with_records`.
pub const PUT_KV_BUCKETS: u32 = 5;
pub const PRODUCE_LOG_BUCKETS: u32 = 4;
pub const BUCKET_RECORDS: u32 = 3;

#[derive(Clone, PartialEq, prost::Message)]
pub struct PutKvRequest {
    #[prost(int32, required, tag = "1")]
    pub acks: i32,
    #[prost(int64, required, tag = "2")]
    pub table_id: i64,
    #[prost(int32, required, tag = "3")]
    pub timeout_ms: i32,
    /// All of them, if it is empty.
    #[prost(int32, repeated, packed = "true", tag = "4")]
    pub columns: Vec<i32>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct ProduceLogRequest {
    #[prost(int32, required, tag = "1")]
    pub acks: i32,
    #[prost(int64, required, tag = "2")]
    pub table_id: i64,
    #[prost(int32, required, tag = "3")]
    pub timeout_ms: i32,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct WriteBucket {
    #[prost(int64, optional, tag = "1")]
    pub partition_id: Option<i64>,
    #[prost(int32, required, tag = "2")]
    pub bucket_id: i32,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct WriteResponse {
    #[prost(message, repeated, tag = "1")]
    pub buckets: Vec<WriteResult>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct WriteResult {
    #[prost(int32, optional, tag = "3")]
    pub error_code: Option<i32>,
    #[prost(string, optional, tag = "4")]
    pub error_message: Option<String>,
}

/// For PrefixLookup too.
#[derive(Clone, PartialEq, prost::Message)]
pub struct LookupRequest {
    #[prost(int64, required, tag = "1")]
    pub table_id: i64,
    #[prost(message, repeated, tag = "2")]
    pub buckets: Vec<LookupBucket>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct LookupBucket {
    #[prost(int64, optional, tag = "1")]
    pub partition_id: Option<i64>,
    #[prost(int32, required, tag = "2")]
    pub bucket_id: i32,
    #[prost(bytes = "bytes", repeated, tag = "3")]
    pub keys: Vec<Bytes>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct LookupResponse {
    #[prost(message, repeated, tag = "1")]
    pub buckets: Vec<LookupResult>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct LookupResult {
    #[prost(int32, optional, tag = "3")]
    pub error_code: Option<i32>,
    #[prost(string, optional, tag = "4")]
    pub error_message: Option<String>,
    #[prost(message, repeated, tag = "5")]
    pub values: Vec<LookupValue>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct LookupValue {
    #[prost(bytes = "bytes", optional, tag = "1")]
    pub row: Option<Bytes>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct PrefixLookupResponse {
    #[prost(message, repeated, tag = "1")]
    pub buckets: Vec<PrefixLookupResult>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct PrefixLookupResult {
    #[prost(int32, optional, tag = "3")]
    pub error_code: Option<i32>,
    #[prost(string, optional, tag = "4")]
    pub error_message: Option<String>,
    #[prost(message, repeated, tag = "5")]
    pub values: Vec<PrefixLookupValue>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct PrefixLookupValue {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    pub rows: Vec<Bytes>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct ListOffsetsRequest {
    #[prost(int32, required, tag = "1")]
    pub follower_server_id: i32,
    #[prost(int32, required, tag = "2")]
    pub offset_type: i32,
    #[prost(int64, required, tag = "3")]
    pub table_id: i64,
    #[prost(int64, optional, tag = "4")]
    pub partition_id: Option<i64>,
    #[prost(int32, repeated, tag = "5")]
    pub bucket_ids: Vec<i32>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct ListOffsetsResponse {
    #[prost(message, repeated, tag = "1")]
    pub buckets: Vec<ListOffsetsResult>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct ListOffsetsResult {
    #[prost(int32, optional, tag = "2")]
    pub error_code: Option<i32>,
    #[prost(string, optional, tag = "3")]
    pub error_message: Option<String>,
    #[prost(int64, optional, tag = "4")]
    pub offset: Option<i64>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct StatsRequest {
    #[prost(int64, required, tag = "1")]
    pub table_id: i64,
    #[prost(message, repeated, tag = "2")]
    pub buckets: Vec<StatsBucket>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct StatsBucket {
    #[prost(int64, optional, tag = "1")]
    pub partition_id: Option<i64>,
    #[prost(int32, required, tag = "2")]
    pub bucket_id: i32,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct StatsResponse {
    #[prost(message, repeated, tag = "1")]
    pub buckets: Vec<StatsResult>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct StatsResult {
    #[prost(int32, optional, tag = "1")]
    pub error_code: Option<i32>,
    #[prost(string, optional, tag = "2")]
    pub error_message: Option<String>,
    #[prost(int64, optional, tag = "5")]
    pub rows: Option<i64>,
}
