//! The requests to a bucket's leader, and what their responses mean.
//!
//! Each request is for one bucket. The server answers a request as a whole, so a slow bucket would
//! otherwise lend its latency to the others.

use bytes::{Bytes, BytesMut};
use prost::Message as _;

use super::errors::{self, bad_response, check_bucket, decode};
use super::layout::Layout;
use super::proto::{self, Api, FROM_A_CLIENT, Message};
use super::topology::Route;
use super::{compacted, rows};
use crate::{Failure, Workload};

const LATEST_OFFSET: i32 = 1;
/// A stored row begins with the id of its schema.
const SCHEMA_ID_BYTES: usize = 2;
const USUAL_KEY_BYTES: usize = 8;

pub fn write_result(body: &[u8], acks: i32) -> Result<(), Failure> {
    let result = only(decode::<proto::WriteResponse>(body)?.buckets)?;
    check_bucket(result.error_code, result.error_message)
        .map_err(|failure| errors::of_write(failure, acks))
}

/// A look-up of keys, or of their prefixes.
pub struct Lookup {
    pub keys: Vec<u64>,
    pub by_prefix: bool,
}

impl Lookup {
    pub fn message(&self, route: &Route, load: &Workload, layout: Layout) -> Message {
        let mut all = BytesMut::with_capacity(self.keys.len() * USUAL_KEY_BYTES);
        let encoded = |key: &u64| match load.schema() {
            None => {
                all.extend_from_slice(&layout.key(*key));
                all.split().freeze()
            }
            Some(table) => {
                let row = table.key_row(*key, None).expect("a key with a bucket fits");
                let columns = if self.by_prefix {
                    &table.bucket_key
                } else {
                    &table.stored_key()
                };
                compacted::key(table, columns, &row).into()
            }
        };
        let api = if self.by_prefix {
            Api::PrefixLookup
        } else {
            Api::Lookup
        };
        api.with(&proto::LookupRequest {
            table_id: route.table_id,
            buckets: vec![proto::LookupBucket {
                partition_id: route.partition_id,
                bucket_id: route.bucket_id,
                keys: self.keys.iter().map(encoded).collect(),
            }],
        })
    }

    /// The value of each key, in the order asked.
    pub fn values(&self, body: Bytes, load: &Workload) -> Result<Vec<Option<Vec<u8>>>, Failure> {
        if self.by_prefix {
            let response = proto::PrefixLookupResponse::decode(body).map_err(bad_response)?;
            let result = only(response.buckets)?;
            check_bucket(result.error_code, result.error_message)?;
            self.values_in(result.values.iter().map(|it| &it.rows[..]), load)
        } else {
            let response = proto::LookupResponse::decode(body).map_err(bad_response)?;
            let result = only(response.buckets)?;
            check_bucket(result.error_code, result.error_message)?;
            self.values_in(result.values.iter().map(|it| it.row.as_slice()), load)
        }
    }

    /// `found` has the rows of each key.
    fn values_in<'a>(
        &self,
        found: impl ExactSizeIterator<Item = &'a [Bytes]>,
        load: &Workload,
    ) -> Result<Vec<Option<Vec<u8>>>, Failure> {
        let (count, keys) = (found.len(), self.keys.len());
        if count != keys {
            return Err(bad_response(format!("{count} values for {keys} keys")));
        }
        let value = |(key, rows): (&u64, &[Bytes])| match (load.schema(), rows) {
            (_, []) => Some(None),
            (None, [.., row]) => Some(Some(rows::value_of(row)?.to_vec())),
            (Some(table), rows) => {
                let read =
                    |it: &Bytes| compacted::read_row(&table.columns, it.get(SCHEMA_ID_BYTES..)?);
                let rows = rows.iter().map(read).collect::<Option<Vec<_>>>()?;
                let value = table.find(load.seed, *key, self.by_prefix, &rows);
                Some(value.map(String::into_bytes))
            }
        };
        let values = self
            .keys
            .iter()
            .zip(found)
            .map(value)
            .collect::<Option<_>>();
        values.ok_or_else(|| bad_response("a row that does not fit the schema"))
    }
}

pub fn row_count(route: &Route) -> Message {
    Api::GetTableStats.with(&proto::StatsRequest {
        table_id: route.table_id,
        buckets: vec![proto::StatsBucket {
            partition_id: route.partition_id,
            bucket_id: route.bucket_id,
        }],
    })
}

pub fn row_count_result(body: &[u8]) -> Result<i64, Failure> {
    let result = only(decode::<proto::StatsResponse>(body)?.buckets)?;
    check_bucket(result.error_code, result.error_message)?;
    result
        .rows
        .ok_or_else(|| Failure::unsupported("the table keeps no count of its rows"))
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
