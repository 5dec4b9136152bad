//! Follows one server process from its start to its end.
//!
//! Records `NodeReady`, `NodeStopped` and `NodeFailed`.

use std::fs::File;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use faultgauge_record::{Event, Sink, Span};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::process::Child;
use tokio::time::{Instant, sleep_until, timeout};

use super::{Life, Lines, Node};
use crate::{LineMeaning, Program};

/// How long to read on after a fatal line or an exit, so that the log's tail holds the cause.
const LAST_WORDS: Duration = Duration::from_millis(300);

pub(super) struct Supervisor {
    pub node: Arc<Node>,
    pub program: Arc<dyn Program>,
    pub sink: Arc<dyn Sink>,
    pub log: File,
    pub lines: Lines,
}

impl Supervisor {
    pub async fn run(
        mut self,
        mut child: Child,
        mut output: pipe::Receiver,
        ready_within: Duration,
    ) {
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
                    // It may have been marked ready since the guard was computed.
                    if fatal.is_none() && self.node.is_ready() {
                        continue;
                    }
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
