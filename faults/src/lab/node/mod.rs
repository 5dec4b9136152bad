//! One server: where it lives, and how it is.
//!
//! Steps say what they want of it in `requests`. Its `owner` alone acts on its processes, as `state` decides.

mod extension;
mod folders;
mod output;
mod owner;
mod processes;
mod requests;
mod state;
mod supervisor;
mod watched;

use std::collections::BTreeSet;
use std::io;
use std::net::SocketAddrV4;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use nix::sys::signal::Signal;
use regex::Regex;
use tokio::sync::watch;

pub(crate) use extension::{Extension, Extensions};
pub(super) use owner::Owner;
pub use processes::Consumption;
pub(crate) use requests::{Down, Paused};
pub(crate) use state::Rest;
pub(crate) use watched::Watched;

use super::log::{Allowance, LineWatch, Watchers};
use super::network::Host;
use super::observer_host::ObserverHost;
use super::{LabError, Place, Remote};
use processes::CpuMeter;
use state::{Start, State};

pub struct Node {
    pub name: String,
    pub role: String,
    /// Set for a server of a cluster that the run attached to.
    pub remote: Option<Remote>,
    /// Whether clients are given its remote host, and not its address.
    has_name: AtomicBool,
    pub(crate) host: Host,
    pub(super) observer_host: Option<Arc<ObserverHost>>,
    /// The TCP ports that it listened on after its first start.
    pub(crate) first_ports: OnceLock<BTreeSet<u16>>,
    place: watch::Sender<Place>,
    state: watch::Sender<State>,
    cpu: Mutex<CpuMeter>,
    watchers: Watchers,
    allowance: Allowance,
}

impl Node {
    pub(super) fn new(place: Place, host: Host) -> Self {
        Self {
            name: place.name.clone(),
            role: place.role.clone(),
            remote: None,
            has_name: AtomicBool::new(true),
            host,
            observer_host: None,
            first_ports: OnceLock::new(),
            place: watch::Sender::new(place),
            state: watch::Sender::default(),
            cpu: Mutex::default(),
            watchers: Watchers::default(),
            allowance: Allowance::default(),
        }
    }

    /// Only a pod's process can be seen. Any other is taken to be there, and ready.
    pub fn attached(place: Place, remote: Remote) -> io::Result<Self> {
        let node = Self::new(place, Host::none()?);
        if !remote.is_pod {
            node.state
                .send_modify(|state| (state.pid, state.ready) = (Some(1), true));
        }
        Ok(Self {
            remote: Some(remote),
            ..node
        })
    }

    /// The host by which clients know an attached server, unless they know it by its address.
    pub fn remote_host(&self) -> Option<&str> {
        let remote = self
            .remote
            .as_ref()
            .filter(|_| self.has_name.load(Ordering::Relaxed));
        remote.map(|remote| remote.host.as_str())
    }

    pub fn place(&self) -> Place {
        self.place.borrow().clone()
    }

    pub(crate) fn change_place(&self, change: impl FnOnce(&mut Place)) {
        self.place.send_modify(change);
    }

    pub(crate) fn watch_place(&self) -> watch::Receiver<Place> {
        self.place.subscribe()
    }

    pub fn endpoint(&self) -> SocketAddrV4 {
        self.place.borrow().endpoint
    }

    /// The first process of its present life, if that is on this machine. A daemon outlives it.
    pub fn pid(&self) -> Option<u32> {
        self.life().filter(|_| self.remote.is_none())
    }

    /// A number that tells its present life from the others.
    pub fn life(&self) -> Option<u32> {
        self.state.borrow().pid
    }

    pub fn is_ready(&self) -> bool {
        let state = self.state.borrow();
        state.ready && state.pid.is_some()
    }

    /// Whether it has a process.
    pub fn is_up(&self) -> bool {
        self.life().is_some()
    }

    /// Whether it runs or is about to, has not failed, and no step wants it down.
    pub fn is_alive(&self) -> bool {
        self.state.borrow().is_alive()
    }

    /// Whether it is meant to be ready, and is not yet. It may be waiting for another try.
    pub fn is_starting(&self) -> bool {
        self.state.borrow().is_starting()
    }

    /// Whether it is a pod that its StatefulSet is not meant to have now.
    pub fn is_scaled_away(&self) -> bool {
        self.remote.is_some() && !self.state.borrow().down.is_empty()
    }

    pub fn is_frozen(&self) -> bool {
        self.state.borrow().frozen
    }

    pub fn is_gone(&self) -> bool {
        self.state.borrow().gone
    }

    /// Says that this process is ready, when no line of its log does. `false` if that is no news.
    pub fn mark_ready(&self, pid: u32) -> bool {
        self.state.send_if_modified(|state| {
            let is_news = state.pid == Some(pid) && !state.ready && !state.failed;
            state.ready |= is_news;
            is_news
        })
    }

    pub fn has_failed(&self) -> bool {
        self.state.borrow().failed
    }

    /// Whether it has failed, and no step has taken it in hand since.
    pub(crate) fn is_stricken(&self) -> bool {
        self.state.borrow().rest() == Some(Rest::Failed)
    }

    /// Whether it was asked to shut down in good order, and has not been started since.
    pub fn is_leaving(&self) -> bool {
        self.state.borrow().asked_to_end == Some(Signal::SIGTERM)
    }

    pub fn watch_lines(&self, pattern: Regex) -> LineWatch {
        self.watchers.add(pattern)
    }

    /// Its TCP sockets, as `ss` lists them.
    pub async fn sockets(&self) -> Result<String, LabError> {
        self.host.run("ss", &["-tanp"], "").await
    }

    /// Waits until the life that this process began has ended.
    pub(crate) async fn outlive(&self, pid: u32) {
        self.until(|state| (state.pid != Some(pid)).then_some(()))
            .await;
    }

    pub(super) fn start(&self) {
        self.state.send_modify(|state| state.start = Start::Now);
    }

    /// An error if the harness could not even begin its last start.
    pub(crate) fn check_launch(&self) -> Result<(), LabError> {
        let error = self.state.borrow().launch_error.clone();
        error.map_or(Ok(()), |why| {
            Err(LabError::Launch {
                node: self.name.clone(),
                cause: io::Error::other(why),
            })
        })
    }

    async fn until<T>(&self, find: impl Fn(&State) -> Option<T>) -> T {
        let mut state = self.state.subscribe();
        loop {
            if let Some(found) = find(&state.borrow_and_update()) {
                return found;
            }
            state.changed().await.expect("this node is the sender");
        }
    }
}
