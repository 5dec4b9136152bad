//! The FetchLog call.

#[derive(Clone, PartialEq, prost::Message)]
pub struct FetchRequest {
    #[prost(int32, required, tag = "1")]
    pub follower_server_id: i32,
    #[prost(int32, required, tag = "2")]
    pub most_bytes: i32,
    #[prost(message, repeated, tag = "3")]
    pub tables: Vec<FetchTable>,
    #[prost(int32, optional, tag = "4")]
    pub wait_ms: Option<i32>,
    #[prost(int32, optional, tag = "5")]
    pub least_bytes: Option<i32>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct FetchTable {
    #[prost(int64, required, tag = "1")]
    pub table_id: i64,
    #[prost(bool, required, tag = "2")]
    pub is_projected: bool,
    #[prost(message, repeated, tag = "4")]
    pub buckets: Vec<FetchBucket>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct FetchBucket {
    #[prost(int64, optional, tag = "1")]
    pub partition_id: Option<i64>,
    #[prost(int32, required, tag = "2")]
    pub bucket_id: i32,
    #[prost(int64, required, tag = "3")]
    pub offset: i64,
    #[prost(int32, required, tag = "4")]
    pub most_bytes: i32,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct FetchResponse {
    #[prost(message, repeated, tag = "1")]
    pub tables: Vec<FetchResults>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct FetchResults {
    #[prost(message, repeated, tag = "2")]
    pub buckets: Vec<FetchResult>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct FetchResult {
    #[prost(int64, optional, tag = "1")]
    pub partition_id: Option<i64>,
    #[prost(int32, required, tag = "2")]
    pub bucket_id: i32,
    #[prost(int32, optional, tag = "3")]
    pub error_code: Option<i32>,
    #[prost(string, optional, tag = "4")]
    pub error_message: Option<String>,
    #[prost(message, optional, tag = "7")]
    pub tiered: Option<Tiered>,
    #[prost(bytes = "bytes", optional, tag = "8")]
    pub records: Option<bytes::Bytes>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Tiered {
    #[prost(string, required, tag = "1")]
    pub folder: String,
    #[prost(message, repeated, tag = "3")]
    pub segments: Vec<TieredSegment>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct TieredSegment {
    #[prost(string, required, tag = "1")]
    pub id: String,
    #[prost(int64, required, tag = "2")]
    pub first_offset: i64,
}
