//! Takes one reading of one source from one server: over HTTP, over TCP or from a command.

use std::io;
use std::net::SocketAddrV4;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use faultgauge_faults::{Folder, Node, Place};
use faultgauge_plan::spec::system::{Format, Source, System, process};
use faultgauge_record::{Sink, Span};
use faultgauge_workloads::{ProcessGroup, Security, http};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::fluss::{Buckets, Historian, Holders};
use super::zookeeper::TransactionLog;
use super::{BucketHistory, Reading, exposition, extract, files, first_line, json_buckets};
use crate::observe::ReadingError;

pub(super) const ANSWERS_WITHIN: Duration = Duration::from_secs(2);
const MAX_ANSWER_BYTES: usize = 16 << 20;

/// Fills the words of a command for one server.
pub type Commands = Arc<dyn Fn(&Node, &[String]) -> io::Result<Command> + Send + Sync>;

/// What all the readers of a run share.
pub struct Surroundings {
    pub commands: Commands,
    pub history: Arc<BucketHistory>,
    /// The run's own database, if it has one.
    pub database: Option<String>,
    pub security: Security,
    pub sink: Arc<dyn Sink>,
}

pub(super) struct Reader {
    pub name: String,
    /// `None` reads the server's process.
    pub source: Option<Source>,
    commands: Commands,
    /// It is only for the port that clients use.
    security: Security,
    /// If this is the source of the run's buckets.
    history: Option<Arc<BucketHistory>>,
    follower: Option<Follower>,
}

/// The formats that take up where their last reading ended.
enum Follower {
    Buckets(Buckets, String),
    Transactions(Box<TransactionLog>),
}

impl Reader {
    pub fn new(
        name: &str,
        system: &System,
        holders: Arc<dyn Holders>,
        around: &Surroundings,
    ) -> Self {
        let source = system.source.get(name).cloned();
        let tells_of_buckets = system.buckets.sources.first().is_some_and(|it| it == name);
        let history = tells_of_buckets.then(|| Arc::clone(&around.history));
        let historian = (history.clone()).map(|it| Historian::new(it, around.database.as_deref()));
        let follower = match source.as_ref().map(|source| &source.read) {
            Some(Format::FlussBuckets { root }) => Some(Follower::Buckets(
                Buckets::new(holders, historian),
                root.clone(),
            )),
            Some(Format::ZookeeperLog {
                names_under,
                fluss_root,
            }) => {
                let (fluss, sink) = (fluss_root.as_ref().zip(historian), Arc::clone(&around.sink));
                Some(Follower::Transactions(Box::new(TransactionLog::new(
                    names_under,
                    fluss,
                    sink,
                ))))
            }
            _ => None,
        };
        Self {
            name: name.to_owned(),
            security: source
                .iter()
                .find(|it| it.port.is_none())
                .map(|_| around.security.clone())
                .unwrap_or_default(),
            source,
            commands: Arc::clone(&around.commands),
            history,
            follower,
        }
    }

    pub async fn read(&mut self, node: &Node) -> Result<Reading, ReadingError> {
        // A fault against clients has to meet a reader that is one.
        let reading = match self
            .source
            .as_ref()
            .is_some_and(|it| it.read.has_own_client())
        {
            true => timeout(ANSWERS_WITHIN, self.fetch(node)).await,
            false => timeout(ANSWERS_WITHIN, node.observe(self.fetch(node))).await,
        };
        reading
            .map_err(|_| ReadingError::NoAnswer(Span(ANSWERS_WITHIN)))??
            .vetted()
    }

    async fn fetch(&mut self, node: &Node) -> Result<Reading, ReadingError> {
        let Some(source) = &self.source else {
            let usage = node.consumption().ok_or(ReadingError::NotRunning)?;
            return Ok(Reading::from_iter([
                (process::CPU, usage.cpu_seconds),
                (process::MEMORY, usage.resident_bytes as f64),
            ]));
        };
        let mut endpoint = node.endpoint();
        let mapped =
            (node.remote.as_ref()).and_then(|remote| remote.ports.get(&self.name).copied());
        endpoint.set_port(mapped.or(source.port).unwrap_or(endpoint.port()));
        match &mut self.follower {
            Some(Follower::Buckets(buckets, root)) => return buckets.read(endpoint, root).await,
            Some(Follower::Transactions(log)) => {
                let srvr = ask(endpoint, "srvr").await?;
                let data = node.place().data_folder();
                return log.read(&node.name, &data, &String::from_utf8_lossy(&srvr));
            }
            None => {}
        }
        let (commands, security) = (&self.commands, &self.security);
        let text = async {
            let bytes = match (&source.command, source.read.path()) {
                (Some(words), _) => run(commands(node, words)).await,
                (None, Some(path)) => fetch(endpoint, security, (path, None)).await,
                (None, None) => ask(endpoint, source.read.send().unwrap_or_default()).await,
            };
            bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        };
        match &source.read {
            Format::Prometheus { series, .. } => exposition::parse(&text.await?, |name| {
                series.iter().any(|wanted| wanted == name)
            }),
            Format::Json {
                series, buckets, ..
            } => {
                let root = serde_json::from_str(&text.await?)?;
                if let (Some(buckets), Some(history)) = (buckets, &self.history) {
                    history.record_all(json_buckets::read(&root, buckets, history.now())?);
                }
                Ok(extract::from_json(&root, series))
            }
            Format::Text { series, .. } => {
                let text = text.await?;
                extract::from_text(&text, series)
                    .ok_or_else(|| ReadingError::NoMatch(first_line(&text)))
            }
            Format::Files { folder, series } => {
                let root = match folder {
                    Folder::Data => node.place().data_folder(),
                    Folder::Shared => Place::shared_folder(),
                };
                Ok(files::read(root, series).await?)
            }
            Format::FlussBuckets { .. } | Format::ZookeeperLog { .. } => {
                unreachable!("it has a follower")
            }
        }
    }
}

/// The request is a path, and the body of a POST.
pub async fn fetch(
    endpoint: SocketAddrV4,
    security: &Security,
    request: (&str, Option<&str>),
) -> io::Result<Vec<u8>> {
    let response = http::fetch(endpoint.into(), security, request, MAX_ANSWER_BYTES).await;
    match response.map_err(io::Error::other)? {
        (200, body) => Ok(body.into()),
        (status, _) => Err(io::Error::other(format!("HTTP status {status}"))),
    }
}

async fn ask(endpoint: SocketAddrV4, word: &str) -> io::Result<Vec<u8>> {
    let mut stream = TcpStream::connect(endpoint).await?;
    stream.write_all(word.as_bytes()).await?;
    read_all(stream).await
}

/// Its standard output, if it succeeds. It and its children end with the reading.
async fn run(command: io::Result<Command>) -> io::Result<Vec<u8>> {
    let mut child = tokio::process::Command::from(command?)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .process_group(0)
        .spawn()
        .map_err(|error| io::Error::other(format!("cannot run the command: {error}")))?;
    let _group = ProcessGroup::led_by(&child);
    let (out, errors) = (child.stdout.take().zip(child.stderr.take())).expect("both are piped");
    let (out, errors, status) = tokio::try_join!(read_all(out), read_all(errors), child.wait())?;
    if status.success() {
        return Ok(out);
    }
    let said = first_line(&String::from_utf8_lossy(&[errors, out].concat()));
    Err(io::Error::other(format!(
        "the command failed ({status}): {said}"
    )))
}

async fn read_all(from: impl AsyncRead + Unpin) -> io::Result<Vec<u8>> {
    let mut answer = Vec::new();
    (from
        .take(MAX_ANSWER_BYTES as u64 + 1)
        .read_to_end(&mut answer))
    .await?;
    if answer.len() > MAX_ANSWER_BYTES {
        let why = format!("the answer is over {} MiB", MAX_ANSWER_BYTES >> 20);
        return Err(io::Error::other(why));
    }
    Ok(answer)
}
