//! The lab: a private network with one host for each server, and the servers' processes.

mod commands;
mod enter;
mod log;
mod log_file;
mod names;
pub(crate) mod network;
pub(crate) mod node;
mod remote;

use std::io;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use faultgauge_record::{Event, Sink};
use futures_util::future::try_join_all;

pub use commands::{Commands, Order};
pub use enter::{EnterError, SCRATCH, enter};
pub use log::LineWatch;
pub use log_file::keep_short;
pub use names::{Defect, Names, Naming, dns_name};
use network::Host;
pub use network::find_tool;
pub use node::Node;
pub use remote::Remote;

/// Leaves most of the address range for servers that move.
pub const MAX_NODES: usize = 64;

#[derive(Debug, thiserror::Error)]
pub enum LabError {
    #[error("cannot create a network namespace: {0}")]
    Namespace(io::Error),
    #[error("`{0}` is not installed: `faultgauge doctor` gives the fix")]
    MissingTool(&'static str),
    #[error("`{tool}` failed: {message}")]
    Tool { tool: &'static str, message: String },
    #[error("cannot give the servers names: {0}")]
    Names(io::Error),
    #[error("cannot reach {node} at {endpoint}: {cause}")]
    Unreachable {
        node: String,
        endpoint: String,
        cause: io::Error,
    },
    #[error("cannot launch {node}: {cause}")]
    Launch { node: String, cause: io::Error },
    #[error("{0} did not become ready")]
    NotReady(String),
    #[error("{0} is not running")]
    NotRunning(String),
    #[error("{0} is already running")]
    AlreadyRunning(String),
}

/// Who a server is, and where and from what it next starts.
#[derive(Debug, Clone, PartialEq)]
pub struct Place {
    pub name: String,
    pub role: String,
    /// Its number within its role, from 1.
    pub id: usize,
    pub endpoint: SocketAddrV4,
    /// The version or folder that it runs, when that is not the cluster's own.
    pub build: Option<String>,
}

pub struct Launch {
    pub command: std::process::Command,
    /// The file that its output is appended to.
    pub log: PathBuf,
    pub refuses_root: bool,
    pub ready_within: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LineMeaning {
    Ready,
    Fatal,
    Other,
}

/// What the lab needs to know of the system that it runs.
pub trait Program: Send + Sync {
    /// Called before each start, since this server or its peers may have moved.
    fn prepare(&self, server: &Place, cluster: &[Place]) -> io::Result<Launch>;

    /// Called with each line of output, as it arrives. What it finds there goes to `record`.
    fn read_line(&self, node: &Node, line: &str, record: &mut dyn FnMut(Event)) -> LineMeaning;
}

pub struct Lab {
    pub(crate) bridge: Host,
    nodes: Vec<Arc<Node>>,
    names: Option<Names>,
    commands: Commands,
    addresses_taken: AtomicUsize,
    program: Arc<dyn Program>,
    sink: Arc<dyn Sink>,
}

impl Lab {
    /// Builds the network, and starts nothing. Each place is given an address in place of its own.
    /// The process must have called [`enter`].
    pub async fn build(
        places: Vec<Place>,
        naming: Option<Naming>,
        run_folder: &Path,
        program: Arc<dyn Program>,
        sink: Arc<dyn Sink>,
    ) -> Result<Self, LabError> {
        let bridge = Host::bridge().await?;
        let mut nodes = Vec::new();
        for (number, mut place) in (1..).zip(places) {
            place.endpoint.set_ip(network::address(number));
            nodes.push(Arc::new(Node::new(
                place,
                Host::attach(&bridge, number).await?,
            )));
        }
        let places: Vec<Place> = nodes.iter().map(|node| node.place()).collect();
        let names = naming.map(|naming| Names::serve(naming, &places, Arc::clone(&sink)));
        Ok(Self {
            bridge,
            commands: Commands::new(run_folder, Arc::clone(&sink)),
            names: names.transpose().map_err(LabError::Names)?,
            addresses_taken: AtomicUsize::new(nodes.len()),
            nodes,
            program,
            sink,
        })
    }

    /// Stands for a cluster that already runs. It needs no namespace, and only `exec` can act on it.
    pub async fn attach(
        servers: Vec<(Place, Remote)>,
        run_folder: &Path,
        program: Arc<dyn Program>,
        sink: Arc<dyn Sink>,
    ) -> Result<Self, LabError> {
        let nodes = servers
            .into_iter()
            .map(|(place, remote)| remote::reach(place, remote));
        Ok(Self {
            nodes: try_join_all(nodes).await?,
            bridge: Host::none().map_err(LabError::Namespace)?,
            commands: Commands::new(run_folder, Arc::clone(&sink)),
            names: None,
            addresses_taken: AtomicUsize::default(),
            program,
            sink,
        })
    }

    /// Tries what a run needs of the kernel and the tools, on an empty network.
    pub async fn try_network() -> Result<(), LabError> {
        Host::attach(&Host::bridge().await?, 1).await.map(drop)
    }

    pub fn nodes(&self) -> &[Arc<Node>] {
        &self.nodes
    }

    /// `None` when servers are known by their addresses.
    pub fn names(&self) -> Option<&Names> {
        self.names.as_ref()
    }

    pub fn commands(&self) -> &Commands {
        &self.commands
    }

    /// The TCP sockets of the harness and all clients, as `ss` lists them.
    pub async fn client_sockets(&self) -> Result<String, LabError> {
        self.bridge.run("ss", &["-tanp"], "").await
    }

    /// Starts the servers together, and waits until all are ready.
    pub async fn start(&self, nodes: &[Arc<Node>]) -> Result<(), LabError> {
        let cluster: Vec<Place> = self.nodes.iter().map(|node| node.place()).collect();
        let start = async |node: &Arc<Node>| {
            let launch = self.program.prepare(&node.place(), &cluster);
            let launch = launch.map_err(|cause| LabError::Launch {
                node: node.name.clone(),
                cause,
            })?;
            node.start(launch, Arc::clone(&self.program), Arc::clone(&self.sink))
                .await
        };
        try_join_all(nodes.iter().map(start)).await.map(drop)
    }

    /// An address that nobody holds. One comes round again only after all others have been used.
    pub(crate) fn unused_address(&self) -> Ipv4Addr {
        loop {
            let turn = self.addresses_taken.fetch_add(1, Ordering::Relaxed);
            let address = network::address((turn % usize::from(network::BRIDGE - 1)) as u8 + 1);
            if self
                .nodes
                .iter()
                .all(|node| *node.endpoint().ip() != address)
            {
                return address;
            }
        }
    }

    /// Gives the servers new addresses, which may be each other's.
    pub(crate) async fn readdress(&self, moves: &[(&Arc<Node>, Ipv4Addr)]) -> Result<(), LabError> {
        for (node, _) in moves {
            node.host.remove_address(*node.endpoint().ip()).await?;
        }
        for (node, address) in moves {
            node.host.add_address(*address).await?;
            node.change_place(|place| place.endpoint.set_ip(*address));
            if let Some(names) = &self.names {
                names.follow(&node.name, *address);
            }
        }
        // A stale neighbour entry makes old and new connections time out, which is another fault.
        for host in self
            .nodes
            .iter()
            .map(|node| &node.host)
            .chain([&self.bridge])
        {
            host.forget_neighbours().await?;
        }
        Ok(())
    }
}
