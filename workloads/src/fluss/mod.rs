//! The native Apache Fluss driver, and the reference for a correct client.
//!
//! It sends each request once and reports each error as it comes. What it does about an error is
//! to learn the cluster afresh, so that the next request goes to the right place.

mod actions;
mod admin;
mod arrow;
mod client;
mod cluster;
mod compacted;
mod connection;
mod data;
mod descriptor;
mod ends;
mod errors;
mod fetch;
mod frames;
mod layout;
mod log;
mod properties;
mod proto;
mod rows;
mod scanner;
#[cfg(test)]
mod tests;
mod topology;
mod writes;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bytes::Bytes;

pub use admin::USUAL_DATABASE;

use crate::schema::Merge;
use crate::{
    Bootstrap, Capabilities, Client, Credentials, DataSet, Driver, Failure, LogEnds, Lookup,
    Objection, Op, Placement, Replies, SetUp, Workload, system,
};
use actions::{Action, Write};
use admin::Query;
use cluster::Cluster;
use connection::Lane;
use layout::Layout;

const SET_UP_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Default)]
pub struct Fluss {
    /// For SASL/PLAIN.
    pub login: Option<Credentials>,
}

#[async_trait]
impl Driver for Fluss {
    async fn connect(
        &self,
        workload: Arc<Workload>,
        bootstrap: Bootstrap,
        replies: Replies,
    ) -> Result<Box<dyn Client>, Failure> {
        Ok(Box::new(
            client::connect(workload, bootstrap, self.login.clone(), replies).await?,
        ))
    }
}

#[inline]
fn bucket_index(data: &DataSet, layout: Layout, key: u64) -> Option<u16> {
    let partition = match &data.partitions {
        None => 0,
        Some(partitions) => key.checked_rem(partitions.len() as u64)?,
    };
    let bucket = match &data.schema {
        None => layout.bucket_of(key, data.buckets)?,
        Some(table) => layout::plain_bucket(
            &compacted::key(table, &table.bucket_key, &table.key_row(key, None)?),
            data.buckets,
        )?,
    };
    u16::try_from(partition * u64::from(data.buckets) + u64::from(bucket)).ok()
}

impl Capabilities for Fluss {
    fn ops(&self) -> Vec<Op> {
        actions::ops()
    }

    fn bucket_of(&self, data: &DataSet, key: u64) -> Option<u16> {
        bucket_index(data, Layout::of(data), key)
    }

    fn buckets_from(&self, data: &DataSet, first_key: u64, buckets: &mut [Option<u16>]) {
        let layout = Layout::of(data);
        for (bucket, key) in buckets.iter_mut().zip(first_key..) {
            *bucket = bucket_index(data, layout, key);
        }
    }

    fn objections(&self, data: &DataSet, cluster: &BTreeMap<String, String>) -> Vec<Objection> {
        properties::objections(data, cluster)
    }

    fn lacks(&self, op: &Op, data: &DataSet) -> Option<&'static str> {
        Action::named(&op.name).ok()?.lacks(data)
    }

    fn own_client_lacks(&self, op: &Op, data: &DataSet) -> Option<&'static str> {
        let reads_logs = matches!(
            Action::named(&op.name),
            Ok(Action::Scan | Action::Write(Write::Append))
        );
        (reads_logs && properties::has(data, log::FORMAT, "indexed"))
            .then_some("a log in the format `arrow` or `compacted`")
    }

    fn has_columns(&self) -> bool {
        true
    }

    fn merge(&self, config: &BTreeMap<String, String>) -> Merge {
        properties::merge(config)
    }

    fn acts_on_whole_data(&self, op: &Op) -> bool {
        op.needs_data && !op.needs_partitions
    }

    fn stays_in_database(&self, op: &Op) -> bool {
        op.needs_data || !op.kind.mutates()
    }

    fn error_names(&self) -> Option<Vec<String>> {
        Some(errors::error_names())
    }

    fn can_remove(&self) -> bool {
        true
    }

    fn has_placements(&self) -> bool {
        true
    }

    fn keeps_logs(&self) -> bool {
        true
    }
}

#[async_trait]
impl SetUp for Fluss {
    async fn create(&self, bootstrap: Bootstrap, data: &DataSet) -> Result<(), Failure> {
        let mut messages = admin::set_up(data);
        messages.extend(Query::TableInfo.message(Some(data)));
        admin::layout(&self.tell_coordinator(bootstrap, messages).await?, data)?.remember_for(data);
        Ok(())
    }

    async fn remove(&self, bootstrap: Bootstrap, data: &DataSet) -> Result<(), Failure> {
        let message = admin::tear_down(data).ok_or_else(system::cannot_remove)?;
        self.tell_coordinator(bootstrap, vec![message])
            .await
            .map(drop)
    }
}

#[async_trait]
impl Lookup for Fluss {
    async fn placements(
        &self,
        bootstrap: Bootstrap,
        data: &DataSet,
    ) -> Result<Vec<Placement>, Failure> {
        let cluster = self.discover(bootstrap, Some(data)).await?;
        let placements = cluster.topology().placements(data);
        Ok(placements)
    }

    async fn log_ends(
        &self,
        bootstrap: Bootstrap,
        data: &DataSet,
    ) -> Result<Box<dyn LogEnds>, Failure> {
        Ok(Box::new(ends::Ends::new(
            self.discover(bootstrap, Some(data)).await?,
            data,
        )))
    }
}

impl Fluss {
    async fn discover(
        &self,
        bootstrap: Bootstrap,
        data: Option<&DataSet>,
    ) -> Result<Cluster, Failure> {
        Cluster::discover(bootstrap, self.login.clone(), data.cloned()).await
    }

    /// Gives the answer to the last message.
    async fn tell_coordinator(
        &self,
        bootstrap: Bootstrap,
        messages: Vec<proto::Message>,
    ) -> Result<Bytes, Failure> {
        let cluster = self.discover(bootstrap, None).await?;
        let coordinator = cluster.topology().coordinator()?;
        let mut answer = Bytes::new();
        for message in messages {
            let deadline = Instant::now() + SET_UP_TIMEOUT;
            let call = cluster.call(&coordinator, Lane::Admin, message, deadline..deadline);
            answer = call.await?;
        }
        Ok(answer)
    }
}
