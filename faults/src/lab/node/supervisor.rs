//! Follows one server process from its start to its end.
//!
//! Records `NodeStopped` and `NodeFailed`.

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

use super::{Life, Node, Output};

/// How long to read on after a fatal line or an exit, so that the log's tail holds the cause.
const LAST_WORDS: Duration = Duration::from_millis(300);

pub(super) struct Supervisor {
    pub node: Arc<Node>,
    pub sink: Arc<dyn Sink>,
    pub output: Output,
}

impl Supervisor {
    pub async fn run(mut self, mut child: Child, mut pipe: pipe::Receiver, ready_within: Duration) {
        let group = child.id().map(|pid| Pid::from_raw(pid as i32));
        let ready_by = Instant::now() + ready_within;
        let mut buffer = vec![0; 16 * 1024];
        let mut fatal: Option<(Instant, String)> = None;
        let mut pipe_open = true;
        let status = loop {
            let Life { ready, failed, .. } = *self.node.life.borrow();
            tokio::select! {
                read = pipe.read(&mut buffer), if pipe_open => match read {
                    Ok(length @ 1..) => {
                        let line = self.output.take(&buffer[..length]);
                        fatal = fatal.or(line.map(|line| (Instant::now() + LAST_WORDS, line)));
                        // A server that floods its log must not keep readings and steps waiting.
                        tokio::task::yield_now().await;
                    }
                    _ => pipe_open = false,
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
            while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
                self.output.take(&buffer[..length]);
            }
        })
        .await;
        self.output.end();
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

    fn fail(&self, exited: bool, reason: String) {
        let node = self.node.name.clone();
        self.sink.event(Event::NodeFailed {
            node,
            reason,
            exited,
            log_tail: self.output.tail(),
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
