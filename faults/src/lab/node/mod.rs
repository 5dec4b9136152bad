//! One server: where it lives, and the life of its process.
//!
//! Records `NodeStarted`.

mod fitting;
mod folders;
mod output;
mod supervisor;

use std::io;
use std::net::SocketAddrV4;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use faultgauge_record::{Event, Sink, Span};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, setsid};
use regex::Regex;
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};
use tokio::sync::watch;
use tokio::time::timeout;

use super::log::{Allowance, LineWatch, Watchers};
use super::network::Host;
use super::{LabError, Launch, Place, Program, Remote, enter, log_file};
pub(crate) use fitting::{Fitting, Fittings};
use output::Output;
use supervisor::Supervisor;

/// How long a server may take over SIGTERM before it is killed, as in Kubernetes.
const GRACE: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Default)]
struct Life {
    pid: Option<u32>,
    ready: bool,
    failed: bool,
    /// The signal with which the harness asked it to end.
    asked_to_end: Option<Signal>,
    /// How the last process ended.
    ending: String,
}

pub struct Node {
    pub name: String,
    pub role: String,
    /// Set for a server of a cluster that the run attached to.
    pub remote: Option<Remote>,
    pub(crate) host: Host,
    place: Mutex<Place>,
    life: watch::Sender<Life>,
    watchers: Watchers,
    allowance: Allowance,
}

impl Node {
    pub(super) fn new(place: Place, host: Host) -> Self {
        Self {
            name: place.name.clone(),
            role: place.role.clone(),
            remote: None,
            host,
            place: Mutex::new(place),
            life: watch::Sender::default(),
            watchers: Watchers::default(),
            allowance: Allowance::default(),
        }
    }

    pub fn attached(place: Place, remote: Remote) -> io::Result<Self> {
        Ok(Self {
            remote: Some(remote),
            ..Self::new(place, Host::none()?)
        })
    }

    pub fn place(&self) -> Place {
        self.place.lock().expect("no holder panics").clone()
    }

    pub(crate) fn change_place(&self, change: impl FnOnce(&mut Place)) {
        change(&mut self.place.lock().expect("no holder panics"));
    }

    pub fn endpoint(&self) -> SocketAddrV4 {
        self.place().endpoint
    }

    pub fn pid(&self) -> Option<u32> {
        self.life.borrow().pid
    }

    pub fn is_ready(&self) -> bool {
        let life = self.life.borrow();
        self.remote.is_some() || (life.ready && life.pid.is_some())
    }

    /// Whether it has a process. An attached server's cannot be seen, so it is taken to have one.
    pub fn is_up(&self) -> bool {
        self.remote.is_some() || self.pid().is_some()
    }

    /// Says that this process is ready, when no line of its log does. `false` if that is no news.
    pub fn mark_ready(&self, pid: u32) -> bool {
        self.life.send_if_modified(|life| {
            let is_news = life.pid == Some(pid) && !life.ready && !life.failed;
            life.ready |= is_news;
            is_news
        })
    }

    pub fn has_failed(&self) -> bool {
        self.life.borrow().failed
    }

    /// Whether it has failed, and no step has taken it in hand since.
    pub(crate) fn is_stricken(&self) -> bool {
        let life = self.life.borrow();
        life.failed && life.asked_to_end.is_none()
    }

    /// Whether it was asked to shut down in good order, and has not been started since.
    pub fn is_leaving(&self) -> bool {
        self.life.borrow().asked_to_end == Some(Signal::SIGTERM)
    }

    pub fn watch_lines(&self, pattern: Regex) -> LineWatch {
        self.watchers.add(pattern)
    }

    /// Its TCP sockets, as `ss` lists them.
    pub async fn sockets(&self) -> Result<String, LabError> {
        self.host.run("ss", &["-tanp"], "").await
    }

    /// Signals the server together with any children that it started, and returns its id.
    pub(crate) fn signal(&self, signal: Signal) -> Result<u32, LabError> {
        let down = || LabError::NotRunning(self.name.clone());
        let pid = self.pid().ok_or_else(down)?;
        killpg(Pid::from_raw(pid as i32), signal).map_err(|_| down())?;
        Ok(pid)
    }

    /// Waits until this process has ended.
    pub(crate) async fn outlive(&self, pid: u32) {
        let _ = self
            .life
            .subscribe()
            .wait_for(|life| life.pid != Some(pid))
            .await;
    }

    /// Ends the process, and says how it ended.
    pub(crate) async fn stop(&self, signal: Signal) -> Result<String, LabError> {
        let pid = self.signal(signal)?;
        self.life
            .send_modify(|life| life.asked_to_end = Some(signal));
        let mut delay = String::new();
        if timeout(GRACE, self.outlive(pid)).await.is_err() {
            delay = format!(" after it outlasted {signal} by {}", Span(GRACE));
            // It may have ended by itself just now.
            let _ = self.signal(Signal::SIGKILL);
            self.outlive(pid).await;
        }
        Ok(format!(
            "{} (process {pid}) {}{delay}",
            self.name,
            self.life.borrow().ending
        ))
    }

    /// Starts the process, and waits until it is ready.
    pub(super) async fn start(
        self: &Arc<Self>,
        launch: Launch,
        program: Arc<dyn Program>,
        sink: Arc<dyn Sink>,
    ) -> Result<(), LabError> {
        if self.pid().is_some() {
            return Err(LabError::AlreadyRunning(self.name.clone()));
        }
        let (ready_within, log) = (launch.ready_within, launch.log.clone());
        let (child, pipe) = self.spawn(launch).map_err(|cause| LabError::Launch {
            node: self.name.clone(),
            cause,
        })?;
        self.life.send_replace(Life {
            pid: child.id(),
            ..Life::default()
        });
        sink.event(Event::NodeStarted {
            node: self.name.clone(),
            address: self.endpoint().to_string(),
        });
        let supervisor = Supervisor {
            node: Arc::clone(self),
            output: Output::new(Arc::clone(self), program, Arc::clone(&sink), log),
            sink,
        };
        tokio::spawn(supervisor.run(child, pipe, ready_within));

        let mut life = self.life.subscribe();
        match life
            .wait_for(|life| life.ready || life.failed || life.pid.is_none())
            .await
        {
            Ok(life) if life.ready => Ok(()),
            _ => Err(LabError::NotReady(self.name.clone())),
        }
    }

    fn spawn(&self, launch: Launch) -> io::Result<(Child, pipe::Receiver)> {
        log_file::append(&launch.log, b"")?;
        let (reader, writer) = io::pipe()?;
        let mut command = Command::from(launch.command);
        command
            .stdin(Stdio::null())
            .stdout(writer.try_clone()?)
            .stderr(writer);
        self.host.contain(&mut command);
        let refuses_root = launch.refuses_root;
        // SAFETY: both calls only make system calls, and neither allocates nor takes a lock.
        unsafe {
            command.pre_exec(move || {
                setsid()?;
                if refuses_root {
                    enter::leave_root()
                } else {
                    Ok(())
                }
            })
        };
        Ok((
            self.spawn_fitted(command)?,
            pipe::Receiver::from_owned_fd(reader.into())?,
        ))
    }
}
