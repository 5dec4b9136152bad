//! Asks the leaders where the buckets of a log table end.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use tokio::task::JoinHandle;

use super::cluster::Cluster;
use super::connection::Lane;
use super::data;
use crate::{Bootstrap, DataSet, Failure, LogEnds};

/// A deposed leader answers too, with an old end and no error, so a view is never trusted for long.
const TRUSTED_FOR: Duration = Duration::from_secs(1);

pub struct Ends {
    cluster: Arc<Cluster>,
    trusted_since: Mutex<Instant>,
    refresher: JoinHandle<()>,
}

impl Ends {
    pub async fn open(bootstrap: Bootstrap, data: &DataSet) -> Result<Self, Failure> {
        let cluster = Arc::new(Cluster::discover(bootstrap, Some(data.clone())).await?);
        Ok(Self {
            refresher: tokio::spawn(cluster.clone().keep_fresh()),
            trusted_since: Mutex::new(Instant::now()),
            cluster,
        })
    }

    fn doubt_in_time(&self) {
        let mut since = self.trusted_since.lock().expect("no holder panics");
        if since.elapsed() >= TRUSTED_FOR {
            *since = Instant::now();
            self.cluster.doubt(None);
        }
    }

    async fn ask(&self, bucket: u16, deadline: Instant) -> Result<u64, Failure> {
        let route = self.cluster.topology().route(Some(bucket))?;
        let message = data::list_offsets(&route);
        let call = (self.cluster).call(&route.endpoint, Lane::Reads, message, deadline..deadline);
        data::end_offset(&call.await?)
    }
}

#[async_trait]
impl LogEnds for Ends {
    async fn end_of(&self, bucket: u16, deadline: Instant) -> Result<u64, Failure> {
        self.doubt_in_time();
        let end = self.ask(bucket, deadline).await;
        end.inspect_err(|_| self.cluster.doubt(None))
    }
}

impl Drop for Ends {
    fn drop(&mut self) {
        self.refresher.abort();
    }
}
