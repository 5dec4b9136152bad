//! Follows Fluss's buckets as ZooKeeper stores them: the only place that shows the coordinator
//! taking a server out of an ISR, and one that does not depend on any server being up.
//!
//! Emits `fluss_buckets_offline`, `fluss_buckets_under_replicated` and `fluss_isr_removals_total`.

mod connection;
mod mirror;
mod walk;

use std::collections::BTreeSet;
use std::io;
use std::net::SocketAddrV4;
use std::sync::{Arc, Mutex, MutexGuard};

use faultgauge_faults::Node;
use zookeeper_client::{Client, SessionInfo};

use super::Reading;
use crate::observe::ReadingError;
use connection::Connection;
use mirror::Mirror;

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

/// What outlives a connection.
struct Shared {
    mirror: Mutex<Mirror>,
    /// Opening or closing a session is a transaction, so one is kept for the whole run.
    session: Mutex<Option<SessionInfo>>,
    holders: Arc<dyn Holders>,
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
    pub fn new(holders: Arc<dyn Holders>) -> Self {
        Self {
            shared: Arc::new(Shared {
                mirror: Mutex::default(),
                session: Mutex::default(),
                holders,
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
        // Fluss, too, trims the slashes.
        let root = format!("/{}", root.trim_matches('/'));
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
