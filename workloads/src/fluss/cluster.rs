//! One client's view of the cluster: its connections, and the upkeep of its topology.

use std::collections::{HashMap, HashSet};
use std::net::SocketAddr;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use tokio::net::lookup_host;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::admin::{database, table_path};
use super::connection::{Connection, Lane};
use super::errors::{PARTITION_NOT_EXIST, bad_response, decode};
use super::proto::{Api, Message, MetadataRequest, MetadataResponse, PartitionPath};
use super::topology::{Endpoint, Topology};
use crate::{Bootstrap, Credentials, DataSet, Failure};

const BETWEEN_REFRESHES: Duration = Duration::from_millis(200);
/// A server that has not answered by then is not waited for alone: the next is asked too.
const ASK_NEXT_AFTER: Duration = Duration::from_millis(200);
const METADATA_TIMEOUT: Duration = Duration::from_secs(3);
const LOOK_UP_TIMEOUT: Duration = Duration::from_secs(1);
/// The coordinator knows best, but answers from its event queue, which is being measured. So it is
/// asked first only once in this many refreshes.
const COORDINATOR_FIRST_EVERY: usize = 8;
/// A deposed leader answers too, with an old log and no error, so a view of logs is never trusted for long.
const TRUSTED_FOR: Duration = Duration::from_secs(1);
/// A client may open a connection to each.
const MAX_TABLET_SERVERS: usize = 1000;

pub struct Cluster {
    bootstrap: Vec<Endpoint>,
    login: Option<Credentials>,
    /// The table whose buckets to follow.
    data: Option<DataSet>,
    topology: Mutex<Topology>,
    /// By endpoint, never by server id: ids move between addresses.
    connections: Mutex<HashMap<(Endpoint, Lane), Connection>>,
    doubted: Notify,
    trusted_since: Mutex<Instant>,
}

impl Cluster {
    pub async fn discover(
        bootstrap: Bootstrap,
        login: Option<Credentials>,
        data: Option<DataSet>,
    ) -> Result<Self, Failure> {
        let cluster = Self {
            bootstrap: bootstrap.into_iter().map(Endpoint::from).collect(),
            data,
            topology: Mutex::default(),
            connections: Mutex::default(),
            doubted: Notify::new(),
            trusted_since: Mutex::new(Instant::now()),
            login,
        };
        cluster.refresh(cluster.bootstrap.clone()).await?;
        Ok(cluster)
    }

    pub fn topology(&self) -> MutexGuard<'_, Topology> {
        self.topology.lock().expect("no holder of the lock panics")
    }

    /// Queues a request at once, so that requests leave in the order of the calls. It is not sent
    /// after the start of `deadlines`, and not awaited after their end.
    pub fn call(
        &self,
        endpoint: &Endpoint,
        lane: Lane,
        message: Message,
        deadlines: Range<Instant>,
    ) -> impl Future<Output = Result<Bytes, Failure>> + use<> {
        let mut connections = self
            .connections
            .lock()
            .expect("no holder of the lock panics");
        let key = (endpoint.clone(), lane);
        if connections.get(&key).is_none_or(Connection::is_spent) {
            connections.retain(|_, connection| !connection.is_spent());
        }
        let open = || Connection::open(endpoint.clone(), lane, self.login.clone());
        let connection = connections.entry(key).or_insert_with(open);
        connection.call(message, deadlines)
    }

    /// Asks for a refresh, after trouble with a server or for want of one.
    pub fn doubt(&self, endpoint: Option<&Endpoint>) {
        if let Some(endpoint) = endpoint {
            self.topology().avoid_for_queries(endpoint);
        }
        self.doubted.notify_one();
    }

    pub fn doubt_in_time(&self) {
        let mut since = self.trusted_since.lock().expect("no holder panics");
        if since.elapsed() >= TRUSTED_FOR {
            *since = Instant::now();
            self.doubt(None);
        }
    }

    /// Refreshes the topology whenever it is in doubt, one refresh at a time.
    pub async fn keep_fresh(self: Arc<Self>) {
        for round in 1.. {
            self.doubted.notified().await;
            // If it fails, so will the requests that needed it, and they ask for another.
            let _ = tokio::join!(self.refresh(self.sources(round)), self.follow_names());
            sleep(BETWEEN_REFRESHES).await;
        }
    }

    /// Drops each connection whose name has moved on. A stale name may have led to another server,
    /// which keeps the connection open, and nothing in the metadata shows that.
    async fn follow_names(&self) {
        let connections = || {
            self.connections
                .lock()
                .expect("no holder of the lock panics")
        };
        let endpoints: HashSet<Endpoint> = connections().keys().map(|(it, _)| it.clone()).collect();
        let follow = async |endpoint: Endpoint| {
            if let Ok(Ok(found)) = timeout(LOOK_UP_TIMEOUT, lookup_host(endpoint.to_string())).await
            {
                let addresses: Vec<SocketAddr> = found.collect();
                connections()
                    .retain(|(own, _), it| *own != endpoint || !it.leads_elsewhere(&addresses));
            }
        };
        join_all(endpoints.into_iter().map(follow)).await;
    }

    /// Whom to ask, in order. The order turns, so that no one server can mislead for long.
    fn sources(&self, round: usize) -> Vec<Endpoint> {
        let topology = self.topology();
        let mut tablet_servers: Vec<Endpoint> = topology.tablet_servers().cloned().collect();
        let mut others: Vec<Endpoint> = topology.coordinator().into_iter().collect();
        for endpoint in &self.bootstrap {
            if !tablet_servers.contains(endpoint) && !others.contains(endpoint) {
                others.push(endpoint.clone());
            }
        }
        let turn = |list: &mut [Endpoint], by: usize| list.rotate_left(by % list.len().max(1));
        turn(&mut tablet_servers, round);
        turn(&mut others, round / COORDINATOR_FIRST_EVERY);
        match round % COORDINATOR_FIRST_EVERY {
            0 => [others, tablet_servers].concat(),
            _ => [tablet_servers, others].concat(),
        }
    }

    /// Learns from the first source that answers.
    async fn refresh(&self, sources: Vec<Endpoint>) -> Result<(), Failure> {
        let mut sources = sources.into_iter();
        let mut asked = FuturesUnordered::new();
        let mut first_failure = None;
        loop {
            asked.extend(sources.next().map(|source| self.ask(source)));
            let answer = tokio::select! {
                answer = asked.next() => answer,
                () = sleep(ASK_NEXT_AFTER), if sources.len() > 0 => continue,
            };
            match answer {
                Some(Ok(answer)) => {
                    self.topology().learn(answer, self.data.as_ref());
                    return Ok(());
                }
                Some(Err(failure)) => first_failure = first_failure.or(Some(failure)),
                None => {
                    let nobody = || Failure::refused("NoBootstrap", "no server to ask");
                    return Err(first_failure.unwrap_or_else(nobody));
                }
            }
        }
    }

    async fn ask(&self, source: Endpoint) -> Result<MetadataResponse, Failure> {
        let partitions = self.data.as_ref().and_then(|it| it.partitions.as_deref());
        let partitions = partitions.unwrap_or_default();
        let answer = match self.fetch(&source, partitions).await {
            // One dropped partition fails the whole request, and must not hide the others.
            Err(failure) if failure.kind.name == PARTITION_NOT_EXIST => {
                let mut answer = self.fetch(&source, &[]).await?;
                for partition in partitions.chunks(1) {
                    match self.fetch(&source, partition).await {
                        Ok(one) => answer.partitions.extend(one.partitions),
                        Err(failure) if failure.kind.name == PARTITION_NOT_EXIST => {}
                        Err(failure) => return Err(failure),
                    }
                }
                answer
            }
            answer => answer?,
        };
        if answer.coordinator.is_none() && answer.tablet_servers.is_empty() {
            let message = format!("{source} has not heard from a coordinator yet");
            return Err(Failure::refused("ServerNotAvailable", message));
        }
        if answer.tablet_servers.len() > MAX_TABLET_SERVERS {
            return Err(bad_response(format!(
                "{source} names more than {MAX_TABLET_SERVERS} tablet servers"
            )));
        }
        Ok(answer)
    }

    async fn fetch(
        &self,
        source: &Endpoint,
        partitions: &[String],
    ) -> Result<MetadataResponse, Failure> {
        let mut request = MetadataRequest::default();
        if let Some(data) = &self.data {
            request.tables.push(table_path(data));
            let path = |name: &String| PartitionPath {
                database: database(data).to_owned(),
                table: data.name.clone(),
                partition: Some(name.clone()),
            };
            request.partitions = partitions.iter().map(path).collect();
        }
        let deadline = Instant::now() + METADATA_TIMEOUT;
        let message = Api::Metadata.with(&request);
        let call = self.call(source, Lane::Metadata, message, deadline..deadline);
        decode(&call.await?)
    }
}
