//! Asks the leaders where the rows of a log or a changelog end.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use tokio::sync::Mutex;
use tokio::task::JoinHandle;

use super::cluster::Cluster;
use super::connection::Lane;
use super::data;
use super::errors::bad_response;
use super::fetch::{Fetch, fetch};
use super::log::take_batch;
use crate::{DataSet, Failure, LogEnds};

/// A server sends a batch that is only a header only if it is asked for more than that.
const BYTES_OF_A_GLANCE: i32 = 128;
const BYTES_OF_A_SEARCH: i32 = 1 << 20;

pub struct Ends {
    cluster: Arc<Cluster>,
    /// By bucket, for a changelog. That may end in batches without rows, which no scanner delivers.
    searches: Vec<Mutex<Search>>,
    refresher: JoinHandle<()>,
}

#[derive(Default)]
struct Search {
    /// The batches below this offset have been looked at, or lie before one with rows.
    next: u64,
    after_last_row: u64,
}

impl Ends {
    pub fn new(cluster: Cluster, data: &DataSet) -> Self {
        let (cluster, changelogs) = (
            Arc::new(cluster),
            if data.log { 0 } else { data.bucket_count() },
        );
        Self {
            refresher: tokio::spawn(cluster.clone().keep_fresh()),
            searches: (0..changelogs).map(|_| Mutex::default()).collect(),
            cluster,
        }
    }

    async fn ask(&self, bucket: u16, deadline: Instant) -> Result<u64, Failure> {
        let route = self.cluster.topology().route(Some(bucket))?;
        let message = data::list_offsets(&route);
        let call = (self.cluster).call(&route.endpoint, Lane::Reads, message, deadline..deadline);
        let end = data::end_offset(&call.await?)?;
        let Some(search) = self.searches.get(usize::from(bucket)) else {
            return Ok(end);
        };
        let mut search = search.lock().await;
        if search.after_last_row > end {
            *search = Search::default();
        }
        // Mostly the last batch has rows, and then none before it matters.
        let mut from = (end.saturating_sub(1), BYTES_OF_A_GLANCE);
        while search.next < end {
            let how = Fetch {
                bytes: from.1,
                wait: Duration::ZERO,
                deadline,
            };
            let mut bytes = fetch(&self.cluster, &[(route.clone(), from.0)], how)
                .await?
                .remove(0)?;
            let mut reached = None;
            while let Some(batch) = take_batch(&mut bytes)? {
                let offsets = batch.offsets();
                if batch.row_count() > 0 {
                    search.after_last_row = search.after_last_row.max(offsets.end);
                }
                if batch.row_count() > 0 || offsets.start <= search.next {
                    search.next = search.next.max(offsets.end);
                }
                reached = Some(offsets.end);
            }
            reached
                .filter(|it| *it > from.0)
                .ok_or_else(|| bad_response("no batch below the log's end"))?;
            from = (search.next, BYTES_OF_A_SEARCH);
        }
        Ok(search.after_last_row)
    }
}

#[async_trait]
impl LogEnds for Ends {
    async fn end_of(&self, bucket: u16, deadline: Instant) -> Result<u64, Failure> {
        self.cluster.doubt_in_time();
        let end = self.ask(bucket, deadline).await;
        end.inspect_err(|_| self.cluster.doubt(None))
    }
}

impl Drop for Ends {
    fn drop(&mut self) {
        self.refresher.abort();
    }
}
