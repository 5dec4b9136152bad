//! What a client believes about the cluster, and how a server's answer changes that. No I/O.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::errors::LEADER_NOT_AVAILABLE;
use super::proto::{BucketMetadata, MetadataResponse, ServerNode};
use crate::{DataSet, Failure, Placement};

/// `host:port`.
pub type Endpoint = Arc<str>;

/// Where to send a request for a bucket, and what the server calls that bucket.
#[derive(Debug, Clone, PartialEq)]
pub struct Route {
    pub endpoint: Endpoint,
    pub table_id: i64,
    pub schema_id: i16,
    pub partition_id: Option<i64>,
    pub bucket_id: i32,
}

#[derive(Default)]
pub struct Topology {
    coordinator: Option<Endpoint>,
    /// The live ones, by id.
    tablet_servers: BTreeMap<i32, Endpoint>,
    /// Queries stay with one tablet server until it disappoints.
    query_turn: usize,
    table_id: i64,
    schema_id: i16,
    /// By bucket index.
    buckets: BTreeMap<u16, Bucket>,
}

struct Bucket {
    partition_id: Option<i64>,
    metadata: BucketMetadata,
}

impl Topology {
    pub fn learn(&mut self, answer: MetadataResponse, data: Option<&DataSet>) {
        if let Some(coordinator) = &answer.coordinator {
            self.coordinator = Some(endpoint(coordinator));
        }
        let servers = answer.tablet_servers.iter();
        self.tablet_servers = servers.map(|node| (node.id, endpoint(node))).collect();
        let (Some(data), Some(table)) = (data, answer.tables.into_iter().next()) else {
            return;
        };
        if table.id != self.table_id {
            self.buckets.clear();
        }
        (self.table_id, self.schema_id) = (table.id, table.schema_id as i16);
        let Some(names) = &data.partitions else {
            return self.learn_buckets(data, 0, None, table.buckets);
        };
        for partition in answer.partitions {
            if let Some(position) = names.iter().position(|name| *name == partition.name) {
                let first = position * usize::from(data.buckets);
                self.learn_buckets(data, first, Some(partition.id), partition.buckets);
            }
        }
    }

    fn learn_buckets(
        &mut self,
        data: &DataSet,
        first: usize,
        partition_id: Option<i64>,
        all: Vec<BucketMetadata>,
    ) {
        // Any other id would take the place of another partition's bucket.
        let ids = 0..i32::from(data.buckets);
        for metadata in all.into_iter().filter(|bucket| ids.contains(&bucket.id)) {
            let Ok(index) = u16::try_from(first as i64 + i64::from(metadata.id)) else {
                continue;
            };
            // A server that was paused or cut off still names the leaders of its day.
            let is_old_news = self.buckets.get(&index).is_some_and(|known| {
                (partition_id, metadata.leader_epoch)
                    < (known.partition_id, known.metadata.leader_epoch)
            });
            if !is_old_news {
                let bucket = Bucket {
                    partition_id,
                    metadata,
                };
                self.buckets.insert(index, bucket);
            }
        }
    }

    pub fn coordinator(&self) -> Result<Endpoint, Failure> {
        let unknown = || Failure::refused("CoordinatorNotAvailable", "no coordinator is known");
        self.coordinator.clone().ok_or_else(unknown)
    }

    pub fn tablet_servers(&self) -> impl Iterator<Item = &Endpoint> {
        self.tablet_servers.values()
    }

    pub fn query_server(&self) -> Result<Endpoint, Failure> {
        let turn = self.query_turn % self.tablet_servers.len().max(1);
        let unknown = || Failure::refused("ServerNotAvailable", "no tablet server is known");
        self.tablet_servers().nth(turn).cloned().ok_or_else(unknown)
    }

    pub fn avoid_for_queries(&mut self, endpoint: &Endpoint) {
        if self.query_server().as_ref() == Ok(endpoint) {
            self.query_turn += 1;
        }
    }

    pub fn route(&self, index: Option<u16>) -> Result<Route, Failure> {
        let route = || {
            let bucket = self.buckets.get(&index?)?;
            Some(Route {
                endpoint: self.tablet_servers.get(&bucket.metadata.leader?)?.clone(),
                table_id: self.table_id,
                schema_id: self.schema_id,
                partition_id: bucket.partition_id,
                bucket_id: bucket.metadata.id,
            })
        };
        let unknown = || Failure::refused(LEADER_NOT_AVAILABLE, "the bucket has no live leader");
        route().ok_or_else(unknown)
    }

    pub fn placements(&self, data: &DataSet) -> Vec<Placement> {
        let place = |(bucket, index): (String, u16)| {
            let known = self.buckets.get(&index).map(|bucket| &bucket.metadata);
            let leader = known.and_then(|known| known.leader);
            let live_leader = leader.filter(|id| self.tablet_servers.contains_key(id));
            let replicas = known.iter().flat_map(|known| &known.replicas);
            Placement {
                bucket,
                leader: live_leader.map(|id| id.to_string()),
                replicas: replicas.map(i32::to_string).collect(),
            }
        };
        let names = data.bucket_names().into_iter();
        names.zip(0..=u16::MAX).map(place).collect()
    }
}

fn endpoint(node: &ServerNode) -> Endpoint {
    format!("{}:{}", node.host, node.port).into()
}
