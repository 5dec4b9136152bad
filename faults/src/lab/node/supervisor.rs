//! Follows one life of a server for its owner: it signals the processes, and decides who is to blame.
//!
//! Records `NodeStopped` and `NodeFailed`, and a `Note` for a start that ran into a fault.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use faultgauge_record::{Event, Span};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::process::Child;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::Node;
use super::output::Output;
use super::owner::Owner;
use super::state::{Start, State, Task};
use crate::lab::active_faults::{Point, name_steps};

/// How long to read on after a fatal line or an exit, so that the log's tail holds the cause.
const LAST_WORDS: Duration = Duration::from_millis(300);
/// How long a server may take over SIGTERM before it is killed, as in Kubernetes.
const GRACE: Duration = Duration::from_secs(30);
/// The harness is not told when a process ends that is not its own child.
const LOOK_EVERY: Duration = Duration::from_millis(50);

pub(super) struct Supervisor<'a> {
    owner: &'a Owner,
    node: &'a Node,
    output: Output,
    ready_within: Duration,
    began: (Instant, Point),
    /// When its first fatal line is acted on, and that line.
    fatal: Option<(Instant, String)>,
    kill_at: Option<Instant>,
    outlasted_grace: bool,
    /// Set when its start has failed, and another step's fault may be the cause.
    excuse: Option<String>,
}

enum Alarm {
    Fatal,
    NotReady,
    GraceOver,
}

impl<'a> Supervisor<'a> {
    pub fn new(owner: &'a Owner, output: Output, ready_within: Duration) -> Self {
        Self {
            owner,
            node: &owner.node,
            output,
            ready_within,
            began: (Instant::now(), owner.active_faults.borrow().now()),
            fatal: None,
            kill_at: None,
            outlasted_grace: false,
            excuse: None,
        }
    }

    pub async fn run(mut self, child: Child, mut pipe: pipe::Receiver) {
        let (mut state, mut active_faults) = (
            self.node.state.subscribe(),
            self.owner.active_faults.clone(),
        );
        let mut ended = std::pin::pin!(until_ended(self.node, child));
        let mut buffer = vec![0; 16 * 1024];
        let mut pipe_open = true;
        let (ending, was_asked) = loop {
            self.do_tasks();
            let alarm = self.next_alarm();
            tokio::select! {
                read = pipe.read(&mut buffer), if pipe_open => match read {
                    Ok(length @ 1..) => {
                        self.take(&buffer[..length]);
                        // A server that floods its log must not keep readings and steps waiting.
                        tokio::task::yield_now().await;
                    }
                    _ => pipe_open = false,
                },
                () = sleep_until(alarm.map_or(self.began.0, |(at, _)| at)), if alarm.is_some() => self.ring(),
                _ = state.changed() => {}
                Ok(()) = active_faults.changed() => {}
                ending = &mut ended => break ending,
            }
        };
        let _ = timeout(LAST_WORDS, async {
            while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
                self.take(&buffer[..length]);
            }
        })
        .await;
        self.output.end();
        self.close(ending, was_asked);
    }

    fn state(&self) -> tokio::sync::watch::Ref<'a, State> {
        self.node.state.borrow()
    }

    fn take(&mut self, bytes: &[u8]) {
        if let Some(line) = self.output.take(bytes) {
            self.fatal
                .get_or_insert((Instant::now() + LAST_WORDS, line));
        }
    }

    fn do_tasks(&mut self) {
        loop {
            let task = self.state().next_task(&self.owner.active_faults.borrow());
            match task {
                None | Some(Task::Start) => return,
                Some(Task::End(signal)) => self.end(signal),
                Some(task @ (Task::Freeze | Task::Thaw)) => {
                    let frozen = task == Task::Freeze;
                    (self.node).signal([Signal::SIGCONT, Signal::SIGSTOP][usize::from(frozen)]);
                    self.node.state.send_modify(|state| state.frozen = frozen);
                }
            }
        }
    }

    fn end(&mut self, signal: Signal) {
        self.node.signal(signal);
        (self.node.state).send_modify(|state| state.asked_to_end = Some(signal));
        self.kill_at = (signal != Signal::SIGKILL).then(|| Instant::now() + GRACE);
    }

    fn next_alarm(&self) -> Option<(Instant, Alarm)> {
        let state = self.state();
        if state.asked_to_end.is_some() {
            Some((self.kill_at?, Alarm::GraceOver))
        } else if state.failed {
            None
        } else if let Some((at, _)) = &self.fatal {
            Some((*at, Alarm::Fatal))
        } else {
            // It has all of its time on a healed cluster.
            let calm = self.owner.active_faults.borrow().calm_since(self.began.0)?;
            (!state.ready).then_some((calm + self.ready_within, Alarm::NotReady))
        }
    }

    fn ring(&mut self) {
        // Things may have changed since the alarm was set.
        match self.next_alarm().filter(|(at, _)| *at <= Instant::now()) {
            None => {}
            Some((_, Alarm::GraceOver)) => {
                self.node.signal(Signal::SIGKILL);
                (self.kill_at, self.outlasted_grace) = (None, true);
            }
            Some((_, Alarm::NotReady)) => {
                let reason = format!("was not ready within {}", Span(self.ready_within));
                self.blame(false, reason);
            }
            Some((_, Alarm::Fatal)) => {
                self.judge_fatal_line();
                if self.excuse.is_some() {
                    self.end(Signal::SIGKILL);
                }
            }
        }
    }

    fn judge_fatal_line(&mut self) {
        if let Some((_, line)) = self.fatal.take().filter(|_| !self.state().failed) {
            self.judge(false, format!("logged a fatal error: {line}"));
        }
    }

    /// A start is held against a server only if it was made on a healed cluster.
    fn judge(&mut self, exited: bool, reason: String) {
        let active_faults = self.owner.active_faults.borrow().clone();
        let mut steps = active_faults.since(self.began.1);
        // A step that is only now ending it did not make it fail.
        steps.retain(|step| !self.state().down.contains_key(*step));
        if steps.is_empty() || self.state().ready || self.state().failed {
            return self.blame(exited, reason);
        }
        let steps = name_steps(steps);
        self.excuse = Some(format!("{reason}, but it started during {steps}"));
    }

    fn blame(&self, exited: bool, mut reason: String) {
        let gone = (self.owner.cluster.iter())
            .find(|other| other.is_gone() && other.name != self.node.name);
        if let Some(gone) = gone.filter(|_| !self.state().ready) {
            reason += &format!(", while {} was down for good", gone.name);
        }
        self.owner.sink.event(Event::NodeFailed {
            node: self.node.name.clone(),
            reason,
            exited,
            log_tail: self.output.tail(),
        });
        self.node.state.send_modify(|state| state.failed = true);
    }

    fn close(mut self, mut ending: String, was_asked: bool) {
        let (name, sink) = (&self.node.name, &self.owner.sink);
        if !was_asked {
            self.judge(true, ending.clone());
        } else if self.excuse.is_none() {
            self.judge_fatal_line();
        }
        if was_asked || self.excuse.is_some() {
            sink.event(Event::NodeStopped {
                node: name.clone(),
                status: ending.clone(),
            });
        }
        if let Some(excuse) = &self.excuse {
            let text = format!("{name} {excuse}. It starts again when a fault has healed");
            sink.event(Event::Note { text });
        }
        if self.outlasted_grace {
            ending += &format!(" after it outlasted SIGTERM by {}", Span(GRACE));
        }
        self.node.state.send_modify(|state| {
            let pid = state.pid.take().unwrap_or_default();
            state.ending = format!("(process {pid}) {ending}");
            if self.excuse.is_some() && state.start == Start::No {
                state.start = Start::AfterHealing(self.began.1);
            }
        });
    }
}

/// Returns when none of the server's processes is left, with how it ended and whether it was asked to.
async fn until_ended(node: &Node, mut first: Child) -> (String, bool) {
    let status = first.wait().await;
    let State {
        ready,
        asked_to_end,
        ..
    } = *node.state.borrow();

    let is_daemon = status.as_ref().is_ok_and(ExitStatus::success)
        && asked_to_end.is_none()
        && !node.processes().is_empty()
        && (!ready || node.is_listening());
    if asked_to_end.is_none() && !is_daemon {
        // After a crash the rest go with it, as they would in a container.
        node.signal(Signal::SIGKILL);
    }
    // A process leaves its host a moment before it has closed its files, so each is followed to its end.
    let mut left: Vec<Pid> = Vec::new();
    loop {
        left.retain(|pid| kill(*pid, None).is_ok());
        let now = node.processes().into_iter().map(|it| Pid::from_raw(it.pid));
        let new: Vec<Pid> = now.filter(|pid| !left.contains(pid)).collect();
        left.extend(new);
        if left.is_empty() {
            break;
        }
        sleep(LOOK_EVERY).await;
    }
    if !is_daemon {
        return (describe_exit(status), asked_to_end.is_some());
    }
    // The status of a daemon goes to the lab's PID 1.
    match node.state.borrow().asked_to_end {
        Some(signal) => (format!("ended after {signal}"), true),
        None => ("ended: none of its processes is left".to_owned(), false),
    }
}

fn describe_exit(status: io::Result<ExitStatus>) -> String {
    let status = match status {
        Ok(status) => status,
        Err(error) => return format!("was lost: {error}"),
    };
    let signal = status.signal().and_then(|it| Signal::try_from(it).ok());
    match (status.code(), signal) {
        (Some(code), _) => format!("exited with status {code}"),
        (None, Some(signal)) => format!("was ended by {signal}"),
        (None, None) => format!("ended: {status}"),
    }
}
