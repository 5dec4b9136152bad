//! Moves lines to and from a running probe, and notices when it dies, hangs or writes nonsense.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use faultgauge_record::{Event, Sink, clipped};
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::Notify;

use super::clients::Clients;
use super::process::{Pipes, Process};
use super::protocol;
use crate::driver::MAX_MESSAGE_CHARS;

const PING_PERIOD: Duration = Duration::from_millis(500);
/// Patience is counted in periods that the harness was awake for, and not read off the clock,
/// so a stall of the harness or of the whole machine costs a probe just one.
const PATIENCE_PERIODS: u32 = 16;

pub(super) struct Supervisor {
    pub name: String,
    pub process: Process,
    clients: Mutex<Clients>,
    outbox_filled: Notify,
}

impl Supervisor {
    pub fn new(name: &str, process: Process) -> Self {
        Self {
            name: name.to_owned(),
            process,
            clients: Mutex::default(),
            outbox_filled: Notify::new(),
        }
    }

    /// Acts on the clients, and has whatever that adds to the outbox written.
    pub fn update<T>(&self, action: impl FnOnce(&mut Clients) -> T) -> T {
        let result = action(&mut self.clients());
        self.outbox_filled.notify_one();
        result
    }

    /// Serves the probe until it fails, and records that.
    pub async fn run(self: Arc<Self>, mut pipes: Pipes, sink: Arc<dyn Sink>) {
        let reason = tokio::select! {
            biased;
            reason = self.read(&mut pipes.output) => reason,
            reason = self.write(&mut pipes.input) => reason,
            reason = self.watch() => reason,
        };
        // Left alive, it might still apply writes that nobody accounts for.
        self.process.kill();
        let log_tail = self.process.log_tail().await;
        // The event comes first, so that no reader blames the cluster for the errors that follow.
        sink.event(Event::ClientFailed {
            client: self.name.clone(),
            reason: reason.clone(),
            log_tail,
        });
        self.clients().end(format!("{} {reason}", self.name));
    }

    async fn read(&self, output: &mut BufReader<ChildStdout>) -> String {
        loop {
            let handled = match protocol::read(output).await {
                Ok(Some(message)) => self.clients().receive(message),
                Ok(None) => return self.process.why_closed().await,
                Err(violation) => Err(violation),
            };
            if let Err(violation) = handled {
                return clipped(&violation.to_string(), MAX_MESSAGE_CHARS);
            }
            // A probe that floods its output must not keep the other two jobs from running.
            if !output.buffer().contains(&b'\n') {
                tokio::task::yield_now().await;
            }
        }
    }

    async fn write(&self, input: &mut ChildStdin) -> String {
        loop {
            let chunk = self.clients().outbox.take(Instant::now());
            if chunk.is_empty() {
                self.outbox_filled.notified().await;
            } else if input.write_all(&chunk).await.is_err() {
                return self.process.why_closed().await;
            }
        }
    }

    async fn watch(&self) -> String {
        let mut pong = self.update(Clients::ping);
        let mut silent_periods = 0;
        while silent_periods < PATIENCE_PERIODS {
            tokio::time::sleep(PING_PERIOD).await;
            // Its own children may hold the pipes open after it has gone.
            if let Some(exit) = self.process.exit() {
                return exit;
            }
            if pong.try_recv().is_ok() {
                pong = self.update(Clients::ping);
                silent_periods = 0;
            } else {
                silent_periods += 1;
            }
        }
        let patience = PING_PERIOD * PATIENCE_PERIODS;
        format!("hung: it answered no ping for {} s", patience.as_secs())
    }

    fn clients(&self) -> MutexGuard<'_, Clients> {
        self.clients.lock().expect("no holder of the lock panics")
    }
}
