//! A probe as a [`Driver`]: the handshake, and the clients that it hands out.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use faultgauge_record::{Sink, clipped};
use tokio::io::AsyncWriteExt;
use tokio::task::JoinHandle;

use super::clients::Clients;
use super::process::{Pipes, Process};
use super::protocol::{self, FromProbe, ToProbe, VERSION};
use super::supervisor::Supervisor;
use crate::driver::MAX_MESSAGE_CHARS;
use crate::{Bootstrap, Client, Driver, Failure, Feed, Replies, Request, Security, Workload};

/// Enough for a JVM that starts beside a whole cluster on two cores.
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum ProbeError {
    #[error("cannot open the client's log {}: {source}", .path.display())]
    Log { path: PathBuf, source: io::Error },
    #[error("cannot run `{}`: {source}", .program.display())]
    Spawn { program: PathBuf, source: io::Error },
    #[error("client {client} speaks protocol {theirs}, and this faultgauge speaks {VERSION}")]
    Version { client: String, theirs: u32 },
    #[error("client {client} did not start: it {reason}{}", indented(.log_tail))]
    Handshake {
        client: String,
        reason: String,
        log_tail: Vec<String>,
    },
}

fn indented(lines: &[String]) -> String {
    lines.iter().flat_map(|line| ["\n    ", line]).collect()
}

/// A child process that serves any number of independent clients. It is killed when dropped.
pub struct Probe {
    supervisor: Arc<Supervisor>,
    task: JoinHandle<()>,
    security: Security,
}

impl Probe {
    /// Runs `command` with its standard error appended to `log`. A failure after the handshake
    /// goes to `sink`, once, as [`faultgauge_record::Event::ClientFailed`].
    pub async fn start(
        name: &str,
        command: Command,
        log: &Path,
        sink: Arc<dyn Sink>,
    ) -> Result<Self, ProbeError> {
        let (process, mut pipes) = Process::spawn(command, log)?;
        let client = name.to_owned();
        match exchange_hellos(&process, &mut pipes).await {
            Ok(VERSION) => {
                let supervisor = Arc::new(Supervisor::new(name, process));
                let task = tokio::spawn(supervisor.clone().run(pipes, sink));
                Ok(Self {
                    supervisor,
                    task,
                    security: Security::default(),
                })
            }
            Ok(theirs) => Err(ProbeError::Version { client, theirs }),
            Err(reason) => Err(ProbeError::Handshake {
                client,
                reason,
                log_tail: process.log_tail().await,
            }),
        }
    }

    /// Each client that it opens is told this.
    pub fn secured(mut self, security: Security) -> Self {
        self.security = security;
        self
    }

    pub fn pid(&self) -> u32 {
        self.supervisor.process.pid
    }

    /// Waits until the probe has answered a new ping, or its failure has been recorded.
    ///
    /// Ask before a run ends: a hang takes seconds to notice, and until then it looks just like
    /// a client that never recovered.
    pub async fn responds(&self) -> bool {
        self.supervisor.update(Clients::ping).await.is_ok()
    }
}

/// The probe's version, or what it did in place of telling it.
async fn exchange_hellos(process: &Process, pipes: &mut Pipes) -> Result<u32, String> {
    // If it has gone already, its output says more than the failed write.
    let hello = ToProbe::Hello { protocol: VERSION }.line();
    let _ = pipes.input.write_all(&hello).await;
    match tokio::time::timeout(HANDSHAKE_LIMIT, protocol::read(&mut pipes.output)).await {
        Ok(Ok(Some(FromProbe::Hello { protocol }))) => Ok(protocol),
        Ok(Ok(Some(_))) => Err("sent another message before `hello`".to_owned()),
        Ok(Ok(None)) => Err(process.why_closed().await),
        Ok(Err(violation)) => Err(clipped(&violation.to_string(), MAX_MESSAGE_CHARS)),
        Err(_) => Err(format!(
            "sent no `hello` within {} s (does it flush its output?)",
            HANDSHAKE_LIMIT.as_secs()
        )),
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        self.task.abort();
        self.supervisor.process.kill();
        let reason = format!("{} was stopped", self.supervisor.name);
        self.supervisor.update(|clients| clients.end(reason));
    }
}

#[async_trait]
impl Driver for Probe {
    async fn connect(
        &self,
        workload: Arc<Workload>,
        bootstrap: Bootstrap,
        replies: Replies,
    ) -> Result<Box<dyn Client>, Failure> {
        let supervisor = self.supervisor.clone();
        let (number, opened) = supervisor
            .update(|clients| clients.open(workload, &bootstrap, &self.security, replies))?;
        // Made before the wait, so that a failed or abandoned attempt is closed too.
        let client = ProbeClient { supervisor, number };
        opened.await.expect("an open client is always answered")?;
        Ok(Box::new(client))
    }
}

struct ProbeClient {
    supervisor: Arc<Supervisor>,
    number: u64,
}

impl Client for ProbeClient {
    fn send(&mut self, requests: Vec<Request>) {
        (self.supervisor).update(|clients| clients.send(self.number, &requests, Instant::now()));
    }

    fn subscribe(&mut self, bucket: u16, offset: u64, feed: &Feed) {
        (self.supervisor).update(|clients| clients.subscribe(self.number, bucket, offset, feed));
    }
}

impl Drop for ProbeClient {
    fn drop(&mut self) {
        self.supervisor.update(|clients| clients.close(self.number));
    }
}
