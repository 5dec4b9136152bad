//! Follows Fluss's buckets as ZooKeeper stores them: the only place that shows the coordinator
//! taking a server out of an ISR, and one that does not depend on any server being up.
//!
//! Emits `fluss_buckets_offline`, `fluss_buckets_under_replicated` and `fluss_isr_removals_total`.

mod mirror;

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddrV4;
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinHandle;
use zookeeper_client::{AddWatchMode, Client, Error, EventType};

use super::Reading;
use mirror::{Mirror, content_of, is_mirrored};

pub const SERIES: [&str; 3] = [
    "fluss_buckets_offline",
    "fluss_buckets_under_replicated",
    "fluss_isr_removals_total",
];

/// Says whether the server with this id is shutting down on request.
pub type IsLeaving = Arc<dyn Fn(u64) -> bool + Send + Sync>;

pub struct Buckets {
    mirror: Arc<Mutex<Mirror>>,
    is_leaving: IsLeaving,
    session: Option<(Client, JoinHandle<()>)>,
}

impl Buckets {
    pub fn new(is_leaving: IsLeaving) -> Self {
        Self {
            mirror: Arc::default(),
            is_leaving,
            session: None,
        }
    }

    pub async fn read(&mut self, zookeeper: SocketAddrV4, root: &str) -> Result<Reading, String> {
        if (self.session.as_ref()).is_none_or(|(_, follower)| follower.is_finished()) {
            (recognise(zookeeper).await).map_err(|error| error.to_string())?;
            let session = self.follow(zookeeper, root).await;
            self.session = Some(session.map_err(|error| error.to_string())?);
        }
        // A mirror of a ZooKeeper that does not answer is a gap, not a reading.
        let (client, _) = self.session.as_ref().expect("it was just set");
        (client.check_stat("/").await).map_err(|error| error.to_string())?;
        self.mirror.lock().expect("no holder panics").reading()
    }

    /// Copies the tree, and keeps the copy true until the connection breaks.
    async fn follow(
        &self,
        zookeeper: SocketAddrV4,
        root: &str,
    ) -> Result<(Client, JoinHandle<()>), Error> {
        let client = Client::connect(&format!("{zookeeper}{root}")).await?;
        let mut watcher = client.watch("/", AddWatchMode::PersistentRecursive).await?;
        let mut found = BTreeMap::new();
        let mut unvisited = vec!["/tabletservers".to_owned(), "/metadata".to_owned()];
        while let Some(path) = unvisited.pop() {
            let children = absent_as_none(client.list_children(&path).await)?.unwrap_or_default();
            unvisited.extend(children.iter().map(|child| format!("{path}/{child}")));
            if is_mirrored(&path) {
                found.extend(fetch(&client, &path).await?.map(|value| (path, value)));
            }
        }
        self.mirror
            .lock()
            .expect("no holder panics")
            .replace(found, &*self.is_leaving);

        let (mirror, is_leaving, reader) = (
            Arc::clone(&self.mirror),
            Arc::clone(&self.is_leaving),
            client.clone(),
        );
        let follower = tokio::spawn(async move {
            loop {
                let event = watcher.changed().await;
                let value = match event.event_type {
                    // Changes are not replayed after a broken connection, so the tree is copied anew.
                    EventType::Session => return,
                    _ if !is_mirrored(&event.path) => continue,
                    EventType::NodeDeleted => None,
                    _ => match fetch(&reader, &event.path).await {
                        Ok(value) => value,
                        Err(_) => return,
                    },
                };
                mirror
                    .lock()
                    .expect("no holder panics")
                    .update(event.path, value, &*is_leaving);
            }
        });
        Ok((client, follower))
    }
}

/// The client library buffers a frame of any length, so it is let loose only on a ZooKeeper. No
/// setting turns `srvr` off, and each answer to it opens with that name.
async fn recognise(endpoint: SocketAddrV4) -> io::Result<()> {
    let (mut stream, mut start) = (TcpStream::connect(endpoint).await?, Vec::new());
    stream.write_all(b"srvr").await?;
    stream.take(4096).read_to_end(&mut start).await?;
    if (String::from_utf8_lossy(&start).to_lowercase()).contains("zookeeper") {
        return Ok(());
    }
    Err(io::Error::other("what answers there is no ZooKeeper"))
}

async fn fetch(client: &Client, path: &str) -> Result<Option<Value>, Error> {
    Ok(absent_as_none(client.get_data(path).await)?.map(|(data, _)| content_of(&data)))
}

fn absent_as_none<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(Error::NoNode) => Ok(None),
        other => other.map(Some),
    }
}
