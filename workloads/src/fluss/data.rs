//! The requests to a bucket's leader, and what their responses mean.
//!
//! Each request is for one bucket. The server answers a request as a whole, so a slow bucket would
//! otherwise lend its latency to the others.

use std::time::Duration;

use super::errors::{self, bad_response, check_bucket, decode};
use super::layout::Layout;
use super::proto::{self, Api, Message};
use super::rows::{self, Batch};
use super::topology::Route;
use crate::Failure;

const FROM_A_CLIENT: i32 = -1;
const LATEST_OFFSET: i32 = 1;

pub fn put(route: &Route, batch: Batch, acks: i32, timeout: Duration) -> Message {
    Api::PutKv.with(&proto::PutKvRequest {
        acks,
        table_id: route.table_id,
        // Rounded up, so that the server never gives up before the client does.
        timeout_ms: i32::try_from(timeout.as_millis() + 1).unwrap_or(i32::MAX),
        buckets: vec![proto::PutKvBucket {
            partition_id: route.partition_id,
            bucket_id: route.bucket_id,
            records: batch.finish(route.schema_id),
        }],
    })
}

pub fn put_result(body: &[u8], acks: i32) -> Result<(), Failure> {
    let result = only(decode::<proto::PutKvResponse>(body)?.buckets)?;
    check_bucket(result.error_code, result.error_message)
        .map_err(|failure| errors::of_write(failure, acks))
}

pub fn lookup(route: &Route, layout: Layout, keys: impl Iterator<Item = u64>) -> Message {
    Api::Lookup.with(&proto::LookupRequest {
        table_id: route.table_id,
        buckets: vec![proto::LookupBucket {
            partition_id: route.partition_id,
            bucket_id: route.bucket_id,
            keys: keys.map(|key| layout.key(key).to_vec()).collect(),
        }],
    })
}

/// The value of each key, in the order asked.
pub fn lookup_result(body: &[u8], keys: usize) -> Result<Vec<Option<Vec<u8>>>, Failure> {
    let result = only(decode::<proto::LookupResponse>(body)?.buckets)?;
    check_bucket(result.error_code, result.error_message)?;
    let found = result.values.len();
    if found != keys {
        return Err(bad_response(format!("{found} values for {keys} keys")));
    }
    let value = |stored: Vec<u8>| {
        let value = rows::value_of(&stored).map(<[u8]>::to_vec);
        value.ok_or_else(|| bad_response("a row that does not fit the schema"))
    };
    let values = result.values.into_iter();
    values.map(|it| it.stored.map(value).transpose()).collect()
}

pub fn list_offsets(route: &Route) -> Message {
    Api::ListOffsets.with(&proto::ListOffsetsRequest {
        follower_server_id: FROM_A_CLIENT,
        offset_type: LATEST_OFFSET,
        table_id: route.table_id,
        partition_id: route.partition_id,
        bucket_ids: vec![route.bucket_id],
    })
}

pub fn list_offsets_result(body: &[u8]) -> Result<(), Failure> {
    let result = only(decode::<proto::ListOffsetsResponse>(body)?.buckets)?;
    check_bucket(result.error_code, result.error_message)
}

/// What the answer to [`list_offsets`] says.
pub fn end_offset(body: &[u8]) -> Result<u64, Failure> {
    let result = only(decode::<proto::ListOffsetsResponse>(body)?.buckets)?;
    check_bucket(result.error_code, result.error_message)?;
    let offset = result.offset.and_then(|offset| offset.try_into().ok());
    offset.ok_or_else(|| bad_response("no offset"))
}

fn only<T>(results: Vec<T>) -> Result<T, Failure> {
    let [result] = <[T; 1]>::try_from(results)
        .map_err(|results| bad_response(format!("{} results for one bucket", results.len())))?;
    Ok(result)
}
