//! One server: where it lives, and the life of its process.
//!
//! Records `NodeStarted`, `NodeReady`, `NodeStopped` and `NodeFailed`.

use std::fs::File;
use std::io::{self, Write};
use std::net::SocketAddrV4;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use faultgauge_record::{Event, Sink, Span};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, setsid};
use regex::Regex;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout};

use super::log::{LineWatch, Lines, Watchers};
use super::network::Host;
use super::{LabError, Launch, LineMeaning, Place, Program, enter};

/// How long a server may take over SIGTERM before it is killed, as in Kubernetes.
const GRACE: Duration = Duration::from_secs(30);
/// How long to read on after a fatal line or an exit, so that the log's tail holds the cause.
const LAST_WORDS: Duration = Duration::from_millis(300);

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
    pub(crate) host: Host,
    place: Mutex<Place>,
    life: watch::Sender<Life>,
    watchers: Watchers,
}

impl Node {
    pub(super) fn new(place: Place, host: Host) -> Self {
        Self {
            name: place.name.clone(),
            role: place.role.clone(),
            host,
            place: Mutex::new(place),
            life: watch::Sender::default(),
            watchers: Watchers::default(),
        }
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
        life.ready && life.pid.is_some()
    }

    pub fn has_failed(&self) -> bool {
        self.life.borrow().failed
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

    /// Ends the process, and says how it ended.
    pub(crate) async fn stop(&self, signal: Signal) -> Result<String, LabError> {
        let pid = self.signal(signal)?;
        self.life
            .send_modify(|life| life.asked_to_end = Some(signal));
        let mut life = self.life.subscribe();
        let mut gone = async || life.wait_for(|life| life.pid != Some(pid)).await.map(drop);
        let mut delay = String::new();
        if timeout(GRACE, gone()).await.is_err() {
            delay = format!(" after it outlasted {signal} by {}", Span(GRACE));
            // It may have ended by itself just now.
            let _ = self.signal(Signal::SIGKILL);
            let _ = gone().await;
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
        let ready_within = launch.ready_within;
        let (child, output, log) = self.spawn(launch).map_err(|cause| LabError::Launch {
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
        let node = Arc::clone(self);
        let supervisor = Supervisor {
            node,
            program,
            sink,
            log,
            lines: Lines::default(),
        };
        tokio::spawn(supervisor.run(child, output, ready_within));

        let mut life = self.life.subscribe();
        match life
            .wait_for(|life| life.ready || life.failed || life.pid.is_none())
            .await
        {
            Ok(life) if life.ready => Ok(()),
            _ => Err(LabError::NotReady(self.name.clone())),
        }
    }

    fn spawn(&self, launch: Launch) -> io::Result<(Child, pipe::Receiver, File)> {
        let log = File::options()
            .create(true)
            .append(true)
            .open(&launch.log)?;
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
            command.spawn()?,
            pipe::Receiver::from_owned_fd(reader.into())?,
            log,
        ))
    }
}

/// Follows one process from its start to its end.
struct Supervisor {
    node: Arc<Node>,
    program: Arc<dyn Program>,
    sink: Arc<dyn Sink>,
    log: File,
    lines: Lines,
}

impl Supervisor {
    async fn run(mut self, mut child: Child, mut output: pipe::Receiver, ready_within: Duration) {
        let group = child.id().map(|pid| Pid::from_raw(pid as i32));
        let ready_by = Instant::now() + ready_within;
        let mut buffer = vec![0; 16 * 1024];
        let mut fatal: Option<(Instant, String)> = None;
        let mut output_open = true;
        let status = loop {
            let Life { ready, failed, .. } = *self.node.life.borrow();
            tokio::select! {
                read = output.read(&mut buffer), if output_open => match read {
                    Ok(length @ 1..) => {
                        let line = self.take(&buffer[..length]);
                        fatal = fatal.or(line.map(|line| (Instant::now() + LAST_WORDS, line)));
                    }
                    _ => output_open = false,
                },
                () = sleep_until(fatal.as_ref().map_or(ready_by, |(at, _)| *at)), if !failed && (fatal.is_some() || !ready) => {
                    self.fail(false, match &fatal {
                        Some((_, line)) => format!("logged a fatal error: {line}"),
                        None => format!("was not ready within {}", Span(ready_within)),
                    });
                }
                status = child.wait() => break status,
            }
        };

        // Its children go with it, as they would in a container.
        let _ = group.map(|group| killpg(group, Signal::SIGKILL));
        let _ = timeout(LAST_WORDS, async {
            while let Ok(length @ 1..) = output.read(&mut buffer).await {
                self.take(&buffer[..length]);
            }
        })
        .await;
        let ending = status.map_or_else(|error| format!("was lost: {error}"), describe_exit);
        let Life {
            asked_to_end,
            failed,
            ..
        } = *self.node.life.borrow();
        if asked_to_end.is_none() {
            self.fail(true, ending.clone());
        } else {
            if let Some((_, line)) = fatal.filter(|_| !failed) {
                self.fail(false, format!("logged a fatal error: {line}"));
            }
            self.sink.event(Event::NodeStopped {
                node: self.node.name.clone(),
                status: ending.clone(),
            });
        }
        self.node
            .life
            .send_modify(|life| (life.pid, life.ending) = (None, ending));
    }

    /// Handles a piece of output, and returns the first fatal line in it.
    fn take(&mut self, bytes: &[u8]) -> Option<String> {
        let Self {
            node,
            program,
            sink,
            log,
            lines,
        } = self;
        if let Err(error) = log.write_all(bytes) {
            sink.event(Event::HarnessFailed {
                reason: format!("cannot write the log of {}: {error}", node.name),
            });
        }
        let mut fatal = None;
        lines.feed(bytes, |line| {
            node.watchers.offer(line);
            let Life {
                ready,
                asked_to_end,
                ..
            } = *node.life.borrow();
            match program.read_line(node, line) {
                LineMeaning::Ready if !ready => {
                    sink.event(Event::NodeReady {
                        node: node.name.clone(),
                    });
                    node.life.send_modify(|life| life.ready = true);
                }
                // What a server says while it is being stopped is no failure of its own.
                LineMeaning::Fatal if asked_to_end.is_none() => {
                    fatal.get_or_insert_with(|| line.to_owned());
                }
                _ => {}
            }
        });
        fatal
    }

    fn fail(&self, exited: bool, reason: String) {
        let node = self.node.name.clone();
        self.sink.event(Event::NodeFailed {
            node,
            reason,
            exited,
            log_tail: self.lines.tail(),
        });
        self.node.life.send_modify(|life| life.failed = true);
    }
}

fn describe_exit(status: ExitStatus) -> String {
    match (
        status.code(),
        status
            .signal()
            .and_then(|number| Signal::try_from(number).ok()),
    ) {
        (Some(code), _) => format!("exited with status {code}"),
        (None, Some(signal)) => format!("was ended by {signal}"),
        (None, None) => format!("ended: {status}"),
    }
}
