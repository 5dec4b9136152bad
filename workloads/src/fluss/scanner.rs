//! Follows the buckets of a log or a changelog, with one fetch in flight to each of their leaders.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::mpsc;
use tokio::time::sleep;

use super::cluster::Cluster;
use super::errors;
use super::fetch::{Fetch, fetch};
use super::log::{Codec, take_batch};
use super::topology::{Endpoint, Route};
use crate::{Failure, Feed, Scanned, Workload};

const BYTES_OF_A_BUCKET: i32 = 1 << 20;
/// How long a leader holds a fetch that it has nothing for, and a bucket rests after an error.
const POLL: Duration = Duration::from_millis(100);

/// A bucket, and the offset to begin at.
pub type Subscription = (u16, u64, Feed);

/// Buckets, and the route and the offset of each.
type Due = (Vec<u16>, Vec<(Route, u64)>);

struct Bucket {
    offset: u64,
    feed: Feed,
    /// `None` while it is being fetched.
    due: Option<Instant>,
}

pub struct Scanner {
    workload: Arc<Workload>,
    cluster: Arc<Cluster>,
    codec: Codec,
    buckets: BTreeMap<u16, Bucket>,
    busy: HashSet<Endpoint>,
}

impl Scanner {
    pub fn new(workload: Arc<Workload>, cluster: Arc<Cluster>, codec: Codec) -> Self {
        Self {
            workload,
            cluster,
            codec,
            buckets: BTreeMap::new(),
            busy: HashSet::new(),
        }
    }

    /// Until its client has gone.
    pub async fn run(mut self, mut subscriptions: mpsc::UnboundedReceiver<Subscription>) {
        let (cluster, mut fetches) = (self.cluster.clone(), FuturesUnordered::new());
        loop {
            for (endpoint, (indexes, wanted)) in self.take_due() {
                let (cluster, deadline) =
                    (&*cluster, Instant::now() + POLL + self.workload.timeout);
                let how = Fetch {
                    bytes: BYTES_OF_A_BUCKET,
                    wait: POLL,
                    deadline,
                };
                fetches
                    .push(async move { (endpoint, indexes, fetch(cluster, &wanted, how).await) });
            }
            tokio::select! {
                biased;
                subscription = subscriptions.recv() => {
                    let Some((index, offset, feed)) = subscription else { return };
                    self.buckets.insert(index, Bucket { offset, feed, due: Some(Instant::now()) });
                }
                Some((endpoint, indexes, results)) = fetches.next() => {
                    self.busy.remove(&endpoint);
                    let results = results.unwrap_or_else(|failure| vec![Err(failure); Vec::len(&indexes)]);
                    indexes.into_iter().zip(results).for_each(|(index, result)| self.take(index, result));
                }
                () = sleep(POLL) => {}
            }
        }
    }

    /// By leader.
    fn take_due(&mut self) -> BTreeMap<Endpoint, Due> {
        self.cluster.doubt_in_time();
        let (now, mut all) = (Instant::now(), BTreeMap::<Endpoint, Due>::new());
        for (index, bucket) in &mut self.buckets {
            let route = self.cluster.topology().route(Some(*index));
            match route {
                Ok(route)
                    if !self.busy.contains(&route.endpoint)
                        && bucket.due.take_if(|it| *it <= now).is_some() =>
                {
                    let (indexes, wanted) = all.entry(route.endpoint.clone()).or_default();
                    indexes.push(*index);
                    wanted.push((route, bucket.offset));
                }
                Ok(_) => {}
                Err(_) => self.cluster.doubt(None),
            }
        }
        self.busy.extend(all.keys().cloned());
        all
    }

    fn take(&mut self, index: u16, result: Result<Bytes, Failure>) {
        let bucket = self
            .buckets
            .get_mut(&index)
            .expect("no bucket is ever dropped");
        let delivered = result.and_then(|mut bytes| {
            while let Some(batch) = take_batch(&mut bytes)? {
                if batch.offsets().end > bucket.offset {
                    let mut rows = self.codec.read(&batch, self.workload.seed)?;
                    rows.retain(|row| row.offset >= bucket.offset);
                    bucket.offset = batch.offsets().end;
                    // The scanner may be closing.
                    let _ = bucket.feed.send(Scanned::Rows {
                        bucket: index,
                        rows,
                    });
                }
            }
            Ok(())
        });
        bucket.due = Some(Instant::now() + POLL * u32::from(delivered.is_err()));
        if let Err(failure) = delivered {
            self.cluster.doubt(None);
            // An error fails the scans of every bucket. One that a new route mends shows as this bucket's delay.
            if !errors::is_of_the_route(&failure) {
                let _ = bucket.feed.send(Scanned::Error(failure));
            }
        }
    }
}
