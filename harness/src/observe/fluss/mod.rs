//! Follows Fluss's buckets as ZooKeeper stores them: the only place that shows the coordinator
//! taking a server out of an ISR, and one that does not depend on any server being up.
//!
//! Emits `fluss_buckets_offline`, `fluss_buckets_under_replicated` and `fluss_isr_removals_total`.

mod connection;
mod mirror;
mod states;
mod walk;

use std::collections::BTreeSet;
use std::io;
use std::net::SocketAddrV4;
use std::sync::{Arc, Mutex, MutexGuard};

use faultgauge_faults::Node;
use faultgauge_record::Micros;
use faultgauge_workloads::fluss::USUAL_DATABASE;
use serde_json::Value;
use zookeeper_client::{Client, SessionInfo};

use super::{BucketHistory, Reading};
use crate::observe::ReadingError;
use connection::Connection;
use mirror::Mirror;
use states::States;

pub use mirror::content_of;

const SERIES: [&str; 3] = faultgauge_plan::spec::system::Format::FLUSS_SERIES;

/// A coordinator makes this when it first starts.
const LANDMARK: &str = "/metadata/databases";

/// What the harness knows of the servers that hold buckets, by id, before ZooKeeper does.
pub trait Holders: Send + Sync {
    /// Whether it is shutting down on request.
    fn is_leaving(&self, id: u64) -> bool;
    /// Those with no process, or with a new one that has not registered yet.
    fn dead(&self) -> BTreeSet<u64>;
}

impl Holders for Vec<Arc<Node>> {
    fn is_leaving(&self, id: u64) -> bool {
        (self.iter()).any(|node| node.place().id as u64 == id && node.is_leaving())
    }

    fn dead(&self) -> BTreeSet<u64> {
        let dead = self.iter().filter(|node| !node.is_ready());
        dead.map(|node| node.place().id as u64).collect()
    }
}

/// Records the states of buckets from Fluss's znodes.
pub struct Historian {
    states: Mutex<States>,
    history: Arc<BucketHistory>,
}

impl Historian {
    pub fn new(history: Arc<BucketHistory>, own_database: Option<&str>) -> Self {
        let states = States::new(own_database.unwrap_or(USUAL_DATABASE));
        Self {
            states: Mutex::new(states),
            history,
        }
    }

    /// Each path is under Fluss's root. A time of `None` is now.
    pub fn record<'a>(
        &self,
        znodes: impl IntoIterator<Item = (Option<Micros>, &'a str, Option<&'a Value>)>,
    ) {
        let (mut states, now) = (
            self.states.lock().expect("no holder panics"),
            self.history.now(),
        );
        let state =
            |(at, path, value): (Option<Micros>, _, _)| states.push(at.unwrap_or(now), path, value);
        self.history.record(znodes.into_iter().filter_map(state));
    }
}

/// Fluss, too, trims the slashes.
pub fn root_path(setting: &str) -> String {
    format!("/{}", setting.trim_matches('/'))
}

/// What outlives a connection.
struct Shared {
    mirror: Mutex<Mirror>,
    /// Opening or closing a session is a transaction, so one is kept for the whole run.
    session: Mutex<Option<SessionInfo>>,
    holders: Arc<dyn Holders>,
    historian: Option<Historian>,
}

impl Shared {
    fn mirror(&self) -> MutexGuard<'_, Mirror> {
        self.mirror.lock().expect("no holder panics")
    }

    fn session(&self) -> MutexGuard<'_, Option<SessionInfo>> {
        self.session.lock().expect("no holder panics")
    }
}

pub struct Buckets {
    shared: Arc<Shared>,
    connection: Option<Connection>,
}

impl Buckets {
    pub fn new(holders: Arc<dyn Holders>, historian: Option<Historian>) -> Self {
        Self {
            shared: Arc::new(Shared {
                mirror: Mutex::default(),
                session: Mutex::default(),
                holders,
                historian,
            }),
            connection: None,
        }
    }

    /// A reading that is given up leaves the copying to go on, for the next one.
    pub async fn read(
        &mut self,
        zookeeper: SocketAddrV4,
        root: &str,
    ) -> Result<Reading, ReadingError> {
        let root = root_path(root);
        let client = self.client(zookeeper, &root).await?;
        // A mirror of a ZooKeeper that does not answer, or has lost its leader, is a gap.
        let (_, landmark) = tokio::try_join!(client.sync("/"), client.check_stat(LANDMARK))
            .map_err(io::Error::other)?;
        if landmark.is_none() {
            return Err(
                io::Error::other(format!("ZooKeeper has no Fluss cluster under {root}")).into(),
            );
        }
        self.shared.mirror().reading(self.shared.holders.dead())
    }

    /// Any server will do for as long as its connection lasts.
    async fn client(&mut self, zookeeper: SocketAddrV4, root: &str) -> io::Result<Client> {
        if let Some(connection) = &mut self.connection
            && let Ok(client) = connection.client().await
        {
            return Ok(client);
        }
        let connection = Connection::open(zookeeper, root, Arc::clone(&self.shared))?;
        self.connection.insert(connection).client().await
    }
}
