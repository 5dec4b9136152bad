//! The native Apache Fluss driver, and the reference for a correct client.
//!
//! It sends each request once and reports each error as it comes. What it does about an error is
//! to learn the cluster afresh, so that the next request goes to the right place.

mod admin;
mod client;
mod cluster;
mod connection;
mod data;
mod ends;
mod errors;
mod frames;
mod layout;
mod properties;
mod proto;
mod rows;
#[cfg(test)]
mod tests;
mod topology;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bytes::Bytes;

pub use admin::USUAL_DATABASE;

use crate::{
    Bootstrap, Capabilities, Client, DataSet, Driver, Failure, LogEnds, Lookup, Objection, Op,
    OpKind, Placement, Replies, SetUp, Workload, logs, system,
};
use admin::{Change, Object, Query};
use cluster::Cluster;
use connection::Lane;
use layout::Layout;

const SET_UP_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Copy, Default)]
pub struct Fluss;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Action {
    Put,
    Lookup,
    ListOffsets,
    Query(Query),
    Change(Change),
}

const ACTIONS: [(&str, Action); 14] = {
    use Object::{Database, Partition, Table};
    [
        ("put", Action::Put),
        ("lookup", Action::Lookup),
        ("list-offsets", Action::ListOffsets),
        ("table-info", Action::Query(Query::TableInfo)),
        ("list-tables", Action::Query(Query::Tables)),
        ("list-partitions", Action::Query(Query::Partitions)),
        ("latest-snapshots", Action::Query(Query::Snapshots)),
        ("rebalance", Action::Change(Change::Rebalance)),
        ("create-database", Action::Change(Change::Create(Database))),
        ("drop-database", Action::Change(Change::Drop(Database))),
        ("create-table", Action::Change(Change::Create(Table))),
        ("drop-table", Action::Change(Change::Drop(Table))),
        (
            "create-partition",
            Action::Change(Change::Create(Partition)),
        ),
        ("drop-partition", Action::Change(Change::Drop(Partition))),
    ]
};

impl Action {
    fn named(name: &str) -> Result<Self, Failure> {
        let known = ACTIONS.iter().find(|(known, _)| *known == name);
        let message = || format!("Fluss has no operation `{name}`");
        known
            .map(|(_, action)| *action)
            .ok_or_else(|| Failure::refused("unknown-op", message()))
    }

    fn lane(self) -> Lane {
        match self {
            Self::Put => Lane::Writes,
            Self::Lookup | Self::ListOffsets | Self::Query(_) => Lane::Reads,
            Self::Change(_) => Lane::Admin,
        }
    }

    fn is_for_a_bucket(self) -> bool {
        matches!(self, Self::Put | Self::Lookup | Self::ListOffsets)
    }

    fn op(self, name: &str) -> Op {
        let object = match self {
            Self::Change(Change::Create(object) | Change::Drop(object)) => Some(object),
            Self::Query(Query::Partitions) => Some(Object::Partition),
            _ => None,
        };
        Op {
            name: name.to_owned(),
            kind: match self {
                Self::Put => OpKind::Write,
                Self::Lookup => OpKind::Read,
                Self::ListOffsets => OpKind::BucketQuery,
                Self::Query(_) => OpKind::Query,
                Self::Change(Change::Rebalance) => OpKind::Update,
                Self::Change(Change::Create(_)) => OpKind::Create,
                Self::Change(Change::Drop(_)) => OpKind::Drop(name.replace("drop", "create")),
            },
            needs_data: object != Some(Object::Database) && self != Self::Change(Change::Rebalance),
            needs_partitions: object == Some(Object::Partition),
        }
    }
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
            client::connect(workload, bootstrap, replies).await?,
        ))
    }
}

impl Capabilities for Fluss {
    fn ops(&self) -> Vec<Op> {
        let own = ACTIONS.map(|(name, action)| action.op(name));
        own.into_iter().chain(logs::ops()).collect()
    }

    fn bucket_of(&self, data: &DataSet, key: u64) -> Option<u16> {
        let partition = match &data.partitions {
            None => 0,
            Some(partitions) => key.checked_rem(partitions.len() as u64)?,
        };
        let bucket = Layout::of(data).bucket_of(key, data.buckets)?;
        u16::try_from(partition * u64::from(data.buckets) + u64::from(bucket)).ok()
    }

    fn objections(&self, data: &DataSet, cluster: &BTreeMap<String, String>) -> Vec<Objection> {
        properties::objections(data, cluster)
    }

    fn lacks(&self, op: &Op, data: &DataSet) -> Option<&'static str> {
        let asks_for_snapshots = Action::named(&op.name) == Ok(Action::Query(Query::Snapshots));
        (data.log && asks_for_snapshots).then_some("data with keys: a log has no snapshots")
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
        messages.push(Query::TableInfo.message(data));
        admin::layout(&tell_coordinator(bootstrap, messages).await?)?.remember_for(data);
        Ok(())
    }

    async fn remove(&self, bootstrap: Bootstrap, data: &DataSet) -> Result<(), Failure> {
        let message = admin::tear_down(data).ok_or_else(system::cannot_remove)?;
        tell_coordinator(bootstrap, vec![message]).await.map(drop)
    }
}

#[async_trait]
impl Lookup for Fluss {
    async fn placements(
        &self,
        bootstrap: Bootstrap,
        data: &DataSet,
    ) -> Result<Vec<Placement>, Failure> {
        let cluster = Cluster::discover(bootstrap, Some(data.clone())).await?;
        let placements = cluster.topology().placements(data);
        Ok(placements)
    }

    async fn log_ends(
        &self,
        bootstrap: Bootstrap,
        data: &DataSet,
    ) -> Result<Box<dyn LogEnds>, Failure> {
        Ok(Box::new(ends::Ends::open(bootstrap, data).await?))
    }
}

/// Gives the answer to the last message.
async fn tell_coordinator(
    bootstrap: Bootstrap,
    messages: Vec<proto::Message>,
) -> Result<Bytes, Failure> {
    let cluster = Cluster::discover(bootstrap, None).await?;
    let coordinator = cluster.topology().coordinator()?;
    let mut answer = Bytes::new();
    for message in messages {
        let deadline = Instant::now() + SET_UP_TIMEOUT;
        let call = cluster.call(&coordinator, Lane::Admin, message, deadline..deadline);
        answer = call.await?;
    }
    Ok(answer)
}
