//! The servers of a cluster that already runs. The lab knows where they are, and nothing else.

use std::collections::BTreeMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::net::{TcpStream, lookup_host};
use tokio::time::{sleep, timeout};

use super::{LabError, Node, Place};

const ANSWERS_WITHIN: Duration = Duration::from_secs(10);
const LOOK_UP_EVERY: Duration = Duration::from_secs(1);
/// The kernel refuses to connect to it. The address that a name last had may be another server's by now.
pub(super) const NOWHERE: Ipv4Addr = Ipv4Addr::BROADCAST;

/// How to reach a server that the lab did not start.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Remote {
    /// A name or an address.
    pub host: String,
    /// By source: the port to read it on, in place of the system's.
    pub ports: BTreeMap<String, u16>,
    /// Whether Kubernetes says where it is.
    #[serde(default)]
    pub is_pod: bool,
}

/// Sees that the server answers. From then on its endpoint follows its name. A pod is found later.
pub(super) async fn reach(mut place: Place, remote: Remote) -> Result<Arc<Node>, LabError> {
    if remote.is_pod {
        place.endpoint.set_ip(NOWHERE);
        return Node::attached(place, remote)
            .map(Arc::new)
            .map_err(LabError::Namespace);
    }
    let (node, host) = (place.name.clone(), remote.host.clone());
    let endpoint = format!("{host}:{}", place.endpoint.port());
    let connect = async {
        place.endpoint.set_ip(look_up(&host).await?);
        TcpStream::connect(place.endpoint).await?;
        Node::attached(place, remote)
    };
    let reached = timeout(ANSWERS_WITHIN, connect)
        .await
        .unwrap_or_else(|late| Err(late.into()));
    let node = Arc::new(reached.map_err(|cause| LabError::Unreachable {
        node,
        endpoint,
        cause,
    })?);
    if host.parse::<Ipv4Addr>().is_err() {
        tokio::spawn(follow(Arc::clone(&node), host));
    }
    Ok(node)
}

async fn follow(node: Arc<Node>, host: String) {
    loop {
        sleep(LOOK_UP_EVERY).await;
        let address = look_up(&host).await.unwrap_or(NOWHERE);
        node.change_place(|place| place.endpoint.set_ip(address));
    }
}

async fn look_up(host: &str) -> io::Result<Ipv4Addr> {
    let found = lookup_host((host, 0))
        .await?
        .filter_map(|address| match address {
            SocketAddr::V4(address) => Some(*address.ip()),
            SocketAddr::V6(_) => None,
        });
    // A resolver may turn its answers round, and a counter must be read from one server.
    found
        .min()
        .ok_or_else(|| io::Error::other("it has no IPv4 address"))
}
