//! One connection to ZooKeeper, which copies the tree and keeps the copy true until it breaks.
//!
//! It has a thread and a runtime of its own. The client library would go on dialling one address
//! after a break, and take the session from the next connection. It ends with that runtime.

use std::io;
use std::net::SocketAddrV4;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::timeout;
use zookeeper_client::{AddWatchMode, Client, Error, EventType};

use super::Shared;
use super::walk::{IN_FLIGHT, copy_tree, fetch, is_mirrored};

const CONNECTS_WITHIN: Duration = Duration::from_secs(3);
const SILENT_FOR_AT_MOST: Duration = Duration::from_secs(3);
/// The session has to outlast a fault. A server lowers this to its `maxSessionTimeout`.
const SESSION_LASTS: Duration = Duration::from_secs(600);

/// `None` until the tree has been copied.
type State = Option<Result<Client, String>>;

pub struct Connection(watch::Receiver<State>);

impl Connection {
    pub fn open(endpoint: SocketAddrV4, root: &str, shared: Arc<Shared>) -> io::Result<Self> {
        let (state, watcher) = watch::channel(None);
        let root = root.to_owned();
        std::thread::Builder::new().spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build();
            let followed = follow(endpoint, &root, &shared, &state);
            let ended = runtime.and_then(|runtime| runtime.block_on(followed));
            let why = ended.map_or_else(|why| why.to_string(), |()| "the connection broke".into());
            state.send_replace(Some(Err(why)));
        })?;
        Ok(Self(watcher))
    }

    /// Waits until the mirror is true, or says why the connection has ended.
    pub async fn client(&mut self) -> io::Result<Client> {
        let state = self.0.wait_for(Option::is_some).await.map(|it| it.clone());
        let has_ended = self.0.has_changed().is_err();
        match state {
            Ok(Some(Err(why))) => Err(io::Error::other(why)),
            Ok(Some(Ok(client))) if !has_ended => Ok(client),
            _ => Err(io::Error::other("the client library has crashed")),
        }
    }
}

/// Changes are not replayed after a break, so each connection copies the tree anew.
async fn follow(
    endpoint: SocketAddrV4,
    root: &str,
    shared: &Shared,
    state: &watch::Sender<State>,
) -> io::Result<()> {
    let client = &timeout(CONNECTS_WITHIN, connect(endpoint, root, shared)).await??;
    let mut session = client.state_watcher();
    let is_leaving = |id| shared.holders.is_leaving(id);
    let keep_true = async {
        let watcher = client.watch("/", AddWatchMode::PersistentRecursive).await?;
        let tree = copy_tree(client).await?;
        if let Some(historian) = &shared.historian {
            historian.record(
                tree.iter()
                    .map(|(path, it)| (None, path.as_str(), Some(it))),
            );
        }
        shared.mirror().replace(tree, &is_leaving);
        state.send_replace(Some(Ok(client.clone())));

        let events = stream::unfold(watcher, async |mut watcher| {
            let event = watcher.changed().await;
            (event.event_type != EventType::Session).then_some((event, watcher))
        });
        let changes = events
            .filter(|event| std::future::ready(is_mirrored(&event.path)))
            .map(async |event| match event.event_type {
                EventType::NodeDeleted => Ok((event.path, None)),
                _ => fetch(client, event.path).await,
            });
        let mut changes = pin!(changes.buffered(IN_FLIGHT));
        while let Some((path, value)) = changes.try_next().await? {
            if let Some(historian) = &shared.historian {
                historian.record([(None, path.as_str(), value.as_ref())]);
            }
            shared.mirror().update(path, value, &is_leaving);
        }
        Ok::<(), Error>(())
    };
    tokio::select! {
        ended = keep_true => ended.map_err(io::Error::other),
        _ = session.changed() => Ok(()),
    }
}

async fn connect(endpoint: SocketAddrV4, root: &str, shared: &Shared) -> io::Result<Client> {
    recognise(endpoint).await?;
    let mut connector = Client::connector()
        .with_session_timeout(SESSION_LASTS)
        .with_connection_timeout(SILENT_FOR_AT_MOST)
        .with_detached()
        .with_fail_eagerly();
    if let Some(session) = shared.session().clone() {
        connector = connector.with_session(session);
    }
    let connected = connector.connect(&format!("{endpoint}{root}")).await;
    match &connected {
        Ok(client) => *shared.session() = Some(client.session().clone()),
        Err(Error::SessionExpired) => *shared.session() = None,
        Err(_) => {}
    }
    connected.map_err(io::Error::other)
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
