//! The lab: a private network with one host for each server, and the servers' processes.

pub(crate) mod active_faults;
mod commands;
mod enter;
mod log;
mod log_file;
mod names;
pub(crate) mod network;
pub(crate) mod node;
mod observer_host;
mod remote;
pub(crate) mod walk;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use faultgauge_record::{Event, Sink};
use futures_util::future::{join_all, try_join_all};
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::{Mutex, watch};

pub use commands::{CommandError, Commands, UserCommand};
pub(crate) use enter::isolation;
pub use enter::{EnterError, SCRATCH, enter, enter_on_disk};
pub use log::{LineWatch, Lines};
pub use log_file::keep_short;
pub use names::{Defect, Names, Naming, dns_name};
pub use network::find_tool;
pub use node::{Consumption, Node};
pub use remote::Remote;
pub use walk::walk;

use crate::{Kubernetes, KubernetesError, Survey, Target};
use active_faults::ActiveFaults;
use network::Host;
use node::{Owner, Rest, Watched};
use observer_host::ObserverHost;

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
    #[error(transparent)]
    Kubernetes(#[from] KubernetesError),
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
    /// Settings that a step has given it, which win over all others.
    pub config: BTreeMap<String, String>,
}

/// Ends the evidence that a server is back.
pub(crate) fn change_of(was: SocketAddrV4, now: SocketAddrV4) -> String {
    match was == now {
        true => "as before".to_owned(),
        false => format!("no longer on {was}"),
    }
}

/// Each takes a few processes, which mostly wait for the kernel.
const HOSTS_AT_ONCE: usize = 8;

pub struct Launch {
    pub command: std::process::Command,
    /// The file that its output is appended to.
    pub log: PathBuf,
    pub refuses_root: bool,
    pub ready_within: Duration,
    /// Whether it is started again after it has exited by itself.
    pub restarts: bool,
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

    /// The file that the output of an attached server is appended to.
    fn log_file(&self, server: &str) -> io::Result<PathBuf>;

    /// Called with each line of output, as it arrives. What it finds there goes to `record`.
    fn read_line(&self, node: &Node, line: &str, record: &mut dyn FnMut(Event)) -> LineMeaning;
}

pub struct Lab {
    pub(crate) bridge: Host,
    nodes: Vec<Arc<Node>>,
    names: Option<Names>,
    kubernetes: Option<Kubernetes>,
    commands: Commands,
    /// How many addresses have been given out. It is held for the length of a move.
    addresses_taken: Mutex<usize>,
    pub(crate) active_faults: watch::Sender<ActiveFaults>,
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
        let observer_host = Arc::new(ObserverHost::beside(&bridge).await?);
        let node = async |(number, mut place): (u8, Place)| {
            place.endpoint.set_ip(network::address(number));
            let mut node = Node::new(place, Host::attach(&bridge, number).await?);
            node.observer_host = Some(Arc::clone(&observer_host));
            Ok::<_, LabError>(Arc::new(node))
        };
        let nodes = stream::iter((1..).zip(places)).map(node);
        let nodes: Vec<Arc<Node>> = nodes.buffered(HOSTS_AT_ONCE).try_collect().await?;
        let places: Vec<Place> = nodes.iter().map(|node| node.place()).collect();
        let names = naming.map(|naming| Names::serve(naming, &places, Arc::clone(&sink)));
        Ok(Self {
            bridge,
            kubernetes: None,
            commands: Commands::new(run_folder, Arc::clone(&sink)),
            names: names.transpose().map_err(LabError::Names)?,
            addresses_taken: Mutex::new(nodes.len()),
            active_faults: watch::Sender::default(),
            nodes,
            program,
            sink,
        })
    }

    /// Stands for a cluster that already runs. It needs no namespace, and only `exec` and Kubernetes can act on it.
    pub async fn attach(
        servers: Vec<(Place, Remote)>,
        kubernetes: Option<(Target, Survey)>,
        run_folder: &Path,
        program: Arc<dyn Program>,
        sink: Arc<dyn Sink>,
    ) -> Result<Self, LabError> {
        let nodes = servers
            .into_iter()
            .map(|(place, remote)| remote::reach(place, remote));
        let (nodes, active_faults) = (try_join_all(nodes).await?, watch::Sender::default());
        let watch = |node: &Arc<Node>| {
            let log = program
                .log_file(&node.name)
                .map_err(|cause| LabError::Launch {
                    node: node.name.clone(),
                    cause,
                });
            let (program, sink) = (Arc::clone(&program), Arc::clone(&sink));
            Ok(Watched::new(
                Arc::clone(node),
                log?,
                program,
                active_faults.subscribe(),
                sink,
            ))
        };
        let pods = nodes
            .iter()
            .filter(|node| node.remote.as_ref().is_some_and(|it| it.is_pod));
        let pods = pods.map(watch).collect::<Result<_, LabError>>()?;
        let kubernetes = match kubernetes {
            Some(found) => Some(Kubernetes::connect(found, pods, Arc::clone(&sink)).await?),
            None => None,
        };
        Ok(Self {
            nodes,
            kubernetes,
            bridge: Host::none().map_err(LabError::Namespace)?,
            commands: Commands::new(run_folder, Arc::clone(&sink)),
            names: None,
            addresses_taken: Mutex::default(),
            active_faults,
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

    pub fn kubernetes(&self) -> Option<&Kubernetes> {
        self.kubernetes.as_ref()
    }

    pub fn commands(&self) -> &Commands {
        &self.commands
    }

    /// The TCP sockets of the harness and all clients, as `ss` lists them.
    pub async fn client_sockets(&self) -> Result<String, LabError> {
        self.bridge.run("ss", &["-tanp"], "").await
    }

    /// Gives the servers their owners, which start them together, and waits until all are ready.
    /// It is for the first start only.
    pub async fn start(&self, nodes: &[Arc<Node>]) -> Result<(), LabError> {
        let start = async |node: &Arc<Node>| {
            node.start();
            let owner = Owner {
                node: Arc::clone(node),
                cluster: self.nodes.clone(),
                active_faults: self.active_faults.subscribe(),
                program: Arc::clone(&self.program),
                sink: Arc::clone(&self.sink),
            };
            tokio::spawn(owner.run());
            let rest = node.at_rest().await;
            node.check_launch()?;
            match rest {
                Rest::Ready(_) => Ok(()),
                _ => Err(LabError::NotReady(node.name.clone())),
            }
        };
        try_join_all(nodes.iter().map(start)).await?;
        for node in nodes {
            let ports = node.listeners().into_iter().map(|(port, _)| port);
            node.first_ports.get_or_init(|| ports.collect());
        }
        Ok(())
    }

    /// Waits until each of the lab's own servers that is starting is ready, or has failed.
    pub async fn until_started(&self) {
        let own = self.nodes.iter().filter(|node| node.remote.is_none());
        join_all(own.map(|node| node.until_started())).await;
    }

    pub(crate) fn record(&self, event: Event) {
        self.sink.event(event);
    }

    /// Waits for so long, and then until a fault is in force.
    pub(crate) async fn until_disturbed_after(&self, time: Duration) {
        tokio::time::sleep(time).await;
        let mut active_faults = self.active_faults.subscribe();
        let _ = active_faults
            .wait_for(|it| !it.since(it.now()).is_empty())
            .await;
    }

    /// Whether a step has a fault in force, or a server is still starting.
    pub fn is_disturbed(&self) -> bool {
        self.is_disturbed_but_by("")
    }

    /// For how long no fault has been in force, since the last one.
    pub fn calm_for(&self) -> std::time::Duration {
        self.active_faults.borrow().calm_for()
    }

    pub(crate) fn is_disturbed_but_by(&self, step: &str) -> bool {
        let active_faults = self.active_faults.borrow();
        active_faults
            .since(active_faults.now())
            .iter()
            .any(|own| *own != step)
            || self.nodes.iter().any(|node| node.is_starting())
    }

    /// Gives these servers, which must be down, the addresses that `choose` returns. Those may be
    /// each other's. With `None`, or one that another server has taken, a server gets an unused one.
    pub(crate) async fn readdress(
        &self,
        nodes: &[Arc<Node>],
        choose: impl FnOnce(&[Ipv4Addr]) -> Vec<Option<Ipv4Addr>>,
    ) -> Result<(), LabError> {
        let mut taken = self.addresses_taken.lock().await;
        let addresses = |nodes: &[Arc<Node>]| -> Vec<Ipv4Addr> {
            nodes.iter().map(|node| *node.endpoint().ip()).collect()
        };
        let (old, all) = (
            addresses(nodes),
            BTreeSet::from_iter(addresses(&self.nodes)),
        );
        // An address comes round again only after all others have been used.
        let mut unused = || loop {
            *taken += 1;
            let address =
                network::address(((*taken - 1) % usize::from(network::OBSERVER - 1)) as u8 + 1);
            if !all.contains(&address) {
                return address;
            }
        };
        let is_free = |address: &Ipv4Addr| old.contains(address) || !all.contains(address);
        let new = choose(&old).into_iter();
        let new: Vec<Ipv4Addr> =
            (new.map(|chosen| chosen.filter(is_free).unwrap_or_else(&mut unused))).collect();
        for (node, address) in nodes.iter().zip(&old) {
            node.host.remove_address(*address).await?;
        }
        for (node, address) in nodes.iter().zip(&new) {
            node.host.add_address(*address).await?;
        }
        // All change at once, since another server may start at any moment and be told of them.
        for (node, address) in nodes.iter().zip(new) {
            node.change_place(|place| place.endpoint.set_ip(address));
            if let Some(names) = &self.names {
                names.follow(&node.name, address);
            }
        }
        // A stale neighbour entry makes old and new connections time out, which is another fault.
        let observer_host = self
            .nodes
            .iter()
            .find_map(|node| node.observer_host.as_deref());
        let hosts = self.nodes.iter().map(|node| &node.host);
        for host in hosts
            .chain([&self.bridge])
            .chain(observer_host.map(|it| &it.host))
        {
            host.forget_neighbours().await?;
        }
        Ok(())
    }
}
