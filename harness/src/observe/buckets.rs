//! Follows Fluss's buckets as ZooKeeper stores them: the only place that shows the coordinator
//! taking a server out of an ISR, and one that does not depend on any server being up.
//!
//! Emits `fluss_buckets_offline`, `fluss_buckets_under_replicated` and `fluss_isr_removals_total`.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddrV4;
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinHandle;
use zookeeper_client::{AddWatchMode, Client, Error, EventType};

use super::{Reading, first_line};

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

/// A znode that was made as a parent is empty at first. What is not JSON becomes `false`, which has no member.
fn content_of(data: &[u8]) -> Value {
    serde_json::from_slice(data).unwrap_or_else(|_| {
        if data.is_empty() {
            Value::Null
        } else {
            false.into()
        }
    })
}

/// Without this member, a bucket would go uncounted, or be counted as offline.
fn is_as_fluss_writes_it(path: &str, value: &Value) -> bool {
    match path {
        _ if value.is_null() || path.starts_with("/tabletservers/ids/") => true,
        _ if path.starts_with("/metadata") => value["table_id"].is_u64(),
        _ if path.ends_with("/leader_isr") => value["leader"].is_i64() && value["isr"].is_array(),
        _ => value["buckets"].is_object(),
    }
}

fn absent_as_none<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(Error::NoNode) => Ok(None),
        other => other.map(Some),
    }
}

fn is_mirrored(path: &str) -> bool {
    let parts: Vec<&str> = path.split('/').skip(1).collect();
    matches!(
        parts[..],
        ["tabletservers", "ids" | "tables" | "partitions", _]
            | ["tabletservers", _, _, "buckets", _, "leader_isr"]
            | ["metadata", "databases", _, "tables", _]
            | ["metadata", "databases", _, "tables", _, "partitions", _]
    )
}

#[derive(Default)]
struct Mirror {
    znodes: BTreeMap<String, Value>,
    removals: u64,
}

fn ids(list: &Value) -> Vec<u64> {
    list.as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_u64)
        .collect()
}

impl Mirror {
    fn is_registered(&self, server: u64) -> bool {
        self.znodes
            .contains_key(&format!("/tabletservers/ids/{server}"))
    }

    /// A change that drops a dead or leaving server is the coordinator's. Any other is a leader's
    /// shrink, which its log counts, or the end of a dropped table.
    fn is_removal(&self, old: &Value, new: &Value, is_leaving: &dyn Fn(u64) -> bool) -> bool {
        let remaining = ids(&new["isr"]);
        ids(&old["isr"]).into_iter().any(|server| {
            !remaining.contains(&server) && (!self.is_registered(server) || is_leaving(server))
        })
    }

    fn update(&mut self, path: String, value: Option<Value>, is_leaving: &dyn Fn(u64) -> bool) {
        let Some(new) = value else {
            return drop(self.znodes.remove(&path));
        };
        self.removals += u64::from(
            self.znodes
                .get(&path)
                .is_some_and(|old| self.is_removal(old, &new, is_leaving)),
        );
        self.znodes.insert(path, new);
    }

    fn replace(&mut self, znodes: BTreeMap<String, Value>, is_leaving: &dyn Fn(u64) -> bool) {
        let before = std::mem::replace(&mut self.znodes, znodes);
        let changed = before
            .iter()
            .filter_map(|(path, old)| Some((old, self.znodes.get(path)?)));
        self.removals += changed
            .filter(|(old, new)| self.is_removal(old, new, is_leaving))
            .count() as u64;
    }

    /// Counts from the catalogue, since the buckets of a dropped table linger while a server is down.
    fn reading(&self) -> Result<Reading, String> {
        let mut znodes = self.znodes.iter();
        if let Some((path, _)) = znodes.find(|(path, value)| !is_as_fluss_writes_it(path, value)) {
            return Err(format!("cannot read the znode {}", first_line(path)));
        }
        let (mut offline, mut under_replicated) = (0, 0);
        for entry in self
            .znodes
            .iter()
            .filter(|(path, _)| path.starts_with("/metadata"))
            .map(|(_, entry)| entry)
        {
            let home = match entry.get("partition_id") {
                Some(partition) => format!("/tabletservers/partitions/{partition}"),
                None => format!("/tabletservers/tables/{}", entry["table_id"]),
            };
            let assignment = self
                .znodes
                .get(&home)
                .and_then(|assignment| assignment["buckets"].as_object());
            for (bucket, replicas) in assignment.into_iter().flatten() {
                let state = self
                    .znodes
                    .get(&format!("{home}/buckets/{bucket}/leader_isr"))
                    .unwrap_or(&Value::Null);
                let live_in_sync = ids(&state["isr"])
                    .into_iter()
                    .filter(|server| self.is_registered(*server))
                    .count();
                if !state["leader"]
                    .as_u64()
                    .is_some_and(|leader| self.is_registered(leader))
                {
                    offline += 1;
                } else if live_in_sync < ids(replicas).len() {
                    under_replicated += 1;
                }
            }
        }
        let counts = [offline, under_replicated, self.removals].map(|count| count as f64);
        Ok(SERIES.into_iter().zip(counts).collect())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const STATE: &str = "/tabletservers/tables/7/buckets/0/leader_isr";
    const TABLE: &str = "/metadata/databases/d/tables/t";

    /// Applies the changes to a healthy bucket on servers 1 to 3, of which 3 is leaving.
    fn after(changes: &[(&str, Option<Value>)]) -> Vec<f64> {
        let healthy = [
            ("/tabletservers/ids/1", json!({})),
            ("/tabletservers/ids/2", json!({})),
            ("/tabletservers/ids/3", json!({})),
            (TABLE, json!({"table_id": 7})),
            (
                "/tabletservers/tables/7",
                json!({"buckets": {"0": [1, 2, 3]}}),
            ),
            (STATE, json!({"leader": 1, "isr": [1, 2, 3]})),
        ];
        let mut mirror = Mirror::default();
        for (path, value) in healthy
            .map(|(path, value)| (path, Some(value)))
            .iter()
            .chain(changes)
        {
            assert!(is_mirrored(path));
            mirror.update((*path).to_owned(), value.clone(), &|server| server == 3);
        }
        let samples = mirror.reading().unwrap_or_default().samples;
        samples.iter().map(|sample| sample.value).collect()
    }

    fn isr(members: &[u64]) -> (&'static str, Option<Value>) {
        (STATE, Some(json!({"leader": 1, "isr": members})))
    }

    #[test]
    fn a_healthy_bucket_counts_as_nothing() {
        assert_eq!(after(&[]), [0.0, 0.0, 0.0]);
    }

    #[test]
    fn only_a_dead_or_leaving_server_is_removed_by_the_coordinator() {
        assert_eq!(after(&[isr(&[1, 3])]), [0.0, 1.0, 0.0]);
        assert_eq!(
            after(&[("/tabletservers/ids/2", None), isr(&[1, 3])]),
            [0.0, 1.0, 1.0]
        );
        assert_eq!(after(&[isr(&[1, 2]), isr(&[1, 2, 3])]), [0.0, 0.0, 1.0]);
    }

    #[test]
    fn a_bucket_without_a_live_leader_is_offline_unless_its_table_was_dropped() {
        assert_eq!(after(&[("/tabletservers/ids/1", None)]), [1.0, 0.0, 0.0]);
        assert_eq!(
            after(&[(STATE, Some(json!({"leader": -1, "isr": [1, 2, 3]})))]),
            [1.0, 0.0, 0.0]
        );
        assert_eq!(
            after(&[("/tabletservers/ids/1", None), (TABLE, None)]),
            [0.0, 0.0, 0.0]
        );
    }

    #[test]
    fn a_znode_that_cannot_be_read_leaves_a_gap() {
        for path in [TABLE, STATE, "/tabletservers/tables/7"] {
            for data in [b"\xff{".as_slice(), b"[]", br#"{"renamed": 7}"#] {
                assert!(
                    after(&[(path, Some(content_of(data)))]).is_empty(),
                    "{path}"
                );
            }
        }
        let parent = ("/metadata/databases/d/tables/new", Some(content_of(b"")));
        assert_eq!(after(&[parent]), [0.0, 0.0, 0.0]);
    }
}
