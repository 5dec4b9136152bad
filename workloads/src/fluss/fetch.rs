//! Fetches the logs of buckets from their leader, or from where it has tiered them.

use std::path::Path;
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::cluster::Cluster;
use super::connection::Lane;
use super::errors::{bad_response, check_bucket, decode};
use super::proto::{self, Api, FROM_A_CLIENT};
use super::topology::Route;
use crate::Failure;

const MOST_BYTES: i32 = 16 << 20;

pub struct Fetch {
    /// For each bucket. The first batch comes whole, however large it is.
    pub bytes: i32,
    /// How long the leader waits for something to send.
    pub wait: Duration,
    pub deadline: Instant,
}

/// The batches from each offset on. The routes have to lead to one server.
pub async fn fetch(
    cluster: &Cluster,
    wanted: &[(Route, u64)],
    how: Fetch,
) -> Result<Vec<Result<Bytes, Failure>>, Failure> {
    let bucket = |(route, offset): &(Route, u64)| proto::FetchBucket {
        partition_id: route.partition_id,
        bucket_id: route.bucket_id,
        offset: *offset as i64,
        most_bytes: how.bytes,
    };
    let (first, _) = &wanted[0];
    let message = Api::FetchLog.with(&proto::FetchRequest {
        follower_server_id: FROM_A_CLIENT,
        most_bytes: MOST_BYTES,
        tables: vec![proto::FetchTable {
            table_id: first.table_id,
            is_projected: false,
            buckets: wanted.iter().map(bucket).collect(),
        }],
        wait_ms: Some(how.wait.as_millis() as i32),
        least_bytes: Some(1),
    });
    let body = cluster
        .call(
            &first.endpoint,
            Lane::Scans,
            message,
            how.deadline..how.deadline,
        )
        .await?;
    let tables = decode::<proto::FetchResponse>(&body)?.tables.into_iter();
    let mut results = Vec::from_iter(tables.flat_map(|table| table.buckets));
    let mut all = Vec::new();
    for (route, _) in wanted {
        let place = results.iter().position(|it| {
            (it.partition_id, it.bucket_id) == (route.partition_id, route.bucket_id)
        });
        all.push(batches(place.map(|it| results.swap_remove(it)).unwrap_or_default()).await);
    }
    Ok(all)
}

async fn batches(result: proto::FetchResult) -> Result<Bytes, Failure> {
    check_bucket(result.error_code, result.error_message)?;
    let Some(tiered) = result.tiered else {
        return Ok(result.records.unwrap_or_default());
    };
    let segment = tiered
        .segments
        .first()
        .ok_or_else(|| bad_response("no tiered segment"))?;
    let folder = tiered
        .folder
        .strip_prefix("file:")
        .unwrap_or(&tiered.folder);
    if !folder.starts_with('/') {
        return Err(Failure::unsupported(format!(
            "the log is tiered to {folder}, and the native client reads only files: choose another `client`"
        )));
    }
    let file = Path::new(folder)
        .join(&segment.id)
        .join(format!("{:020}.log", segment.first_offset));
    let read = tokio::fs::read(&file).await;
    read.map(Bytes::from)
        .map_err(|why| Failure::unknown("TieredSegment", format!("{}: {why}", file.display())))
}
