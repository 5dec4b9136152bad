//! Puts the logs of servers and clients on the run's clock.
//!
//! Records `Logged`.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use faultgauge_record::{Event, LogEntry, Micros, Sink};

use tokio::sync::broadcast;

use super::secrets::Secrets;
use crate::logs::Logs;
use crate::logs::files::Tail;

/// Less than the time for which an entry waits for its stack trace, which two looks may split.
const LOOK_EVERY: Duration = Duration::from_millis(80);

pub struct RunLogs {
    state: Mutex<State>,
    /// A line is masked before its template is made, which would keep a part of a secret.
    secrets: Secrets,
    sink: Arc<dyn Sink>,
    lines: broadcast::Sender<(String, String)>,
}

#[derive(Default)]
struct State {
    logs: Logs,
    /// A client writes its own file, so that its log can never hold it up.
    clients: Vec<(String, Tail)>,
}

impl RunLogs {
    pub fn start(sink: Arc<dyn Sink>, secrets: Secrets) -> Arc<Self> {
        let logs = Arc::new(Self {
            state: Mutex::default(),
            secrets,
            sink,
            lines: broadcast::Sender::new(1024),
        });
        let own = Arc::clone(&logs);
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(LOOK_EVERY).await;
                own.catch_up(own.sink.clock().now());
            }
        });
        logs
    }

    pub fn follow(&self, client: String, log: Tail) {
        self.state().clients.push((client, log));
    }

    pub fn take(&self, server: &str, line: &str) {
        let (now, masked) = (self.sink.clock().now(), self.secrets.masked(line));
        let line = masked.as_deref().unwrap_or(line);
        if self.lines.receiver_count() > 0 {
            let _ = self.lines.send((server.to_owned(), line.to_owned()));
        }
        (self.state().logs).push(server, now, line, &mut |entry| self.record(entry));
    }

    /// Each further line of each server, after the server's name.
    pub fn listen(&self) -> broadcast::Receiver<(String, String)> {
        self.lines.subscribe()
    }

    /// Records what was still held back.
    pub fn end(&self) {
        self.catch_up(Micros::MAX);
    }

    fn catch_up(&self, until: Micros) {
        let State { logs, clients } = &mut *self.state();
        let (now, mut record) = (self.sink.clock().now(), |entry| self.record(entry));
        for (client, log) in clients {
            // The client meets any trouble with its file too.
            let _ = log.read(|line| {
                logs.push(
                    client,
                    now,
                    self.secrets.masked(line).as_deref().unwrap_or(line),
                    &mut record,
                )
            });
        }
        logs.flush(until, &mut record);
    }

    fn record(&self, entry: LogEntry) {
        self.sink.event(Event::Logged(entry));
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }
}
