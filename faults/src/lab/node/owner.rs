//! The one task that starts a server. Steps only say what they want of it.
//!
//! Records `NodeStarted`.

use std::io;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use faultgauge_record::{Event, Sink};
use nix::unistd::setsid;
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::Node;
use super::output::Output;
use super::state::{Start, State, Task};
use super::supervisor::Supervisor;
use crate::lab::active_faults::ActiveFaults;
use crate::lab::{Launch, Place, Program, enter, log_file};

const LONGEST_BACK_OFF: Duration = Duration::from_secs(10);

pub(in crate::lab) struct Owner {
    pub node: Arc<Node>,
    pub cluster: Vec<Arc<Node>>,
    pub active_faults: watch::Receiver<ActiveFaults>,
    pub program: Arc<dyn Program>,
    pub sink: Arc<dyn Sink>,
}

impl Owner {
    /// Runs for as long as the lab does.
    pub async fn run(mut self) {
        let mut state = self.node.state.subscribe();
        let (mut crashes, mut restart_at) = (0, None);
        loop {
            let task = state
                .borrow_and_update()
                .next_task(&self.active_faults.borrow());
            if task == Some(Task::Start) {
                restart_at = self.live_once(crashes).await;
                crashes += u32::from(restart_at.is_some());
                continue;
            }
            tokio::select! {
                () = sleep_until(restart_at.unwrap_or_else(Instant::now)), if restart_at.is_some() => {
                    restart_at = None;
                    self.node.start();
                }
                _ = state.changed() => {}
                changed = self.active_faults.changed() => if changed.is_err() { return },
            }
        }
    }

    /// Returns when to start it again, if it has exited by itself and is to be restarted.
    async fn live_once(&self, crashes: u32) -> Option<Instant> {
        let (node, began) = (&self.node, self.active_faults.borrow().now());
        let cluster: Vec<Place> = self.cluster.iter().map(|node| node.place()).collect();
        let launched = (self.program.prepare(&node.place(), &cluster)).and_then(|launch| {
            let rest = (launch.ready_within, launch.log.clone(), launch.restarts);
            Ok((self.spawn(launch)?, rest))
        });
        let ((child, pipe), (ready_within, log, restarts)) = match launched {
            Ok(launched) => launched,
            // Its first files may have met a full disk.
            Err(_) if !self.active_faults.borrow().since(began).is_empty() => {
                (node.state).send_modify(|state| state.start = Start::AfterHealing(began));
                return None;
            }
            Err(error) => {
                node.state.send_modify(|state| {
                    state.begin_life(None);
                    (state.failed, state.launch_error) = (true, Some(error.to_string()));
                });
                return None;
            }
        };
        *node.cpu.lock().expect("no holder panics") = Default::default();
        node.state.send_modify(|state| state.begin_life(child.id()));
        self.sink.event(Event::NodeStarted {
            node: node.name.clone(),
            address: node.endpoint().to_string(),
        });
        let (program, sink) = (Arc::clone(&self.program), Arc::clone(&self.sink));
        let output = Output::new(Arc::clone(node), program, sink, log);
        (Supervisor::new(self, output, ready_within).run(child, pipe)).await;
        let State {
            failed,
            asked_to_end,
            ..
        } = *node.state.borrow();
        if !(restarts && failed && asked_to_end.is_none()) {
            return None;
        }
        // As in Kubernetes, the first restart comes at once, and each later one after a longer wait.
        if crashes == 0 {
            node.start();
        }
        Some(Instant::now() + LONGEST_BACK_OFF.min(Duration::from_secs(crashes.into())))
    }

    fn spawn(&self, launch: Launch) -> io::Result<(Child, pipe::Receiver)> {
        log_file::append(&launch.log, b"")?;
        let (reader, writer) = io::pipe()?;
        let mut command = Command::from(launch.command);
        command
            .stdin(Stdio::null())
            .stdout(writer.try_clone()?)
            .stderr(writer);
        self.node.host.contain(&mut command);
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
            self.node.spawn_with_extensions(command)?,
            pipe::Receiver::from_owned_fd(reader.into())?,
        ))
    }
}
