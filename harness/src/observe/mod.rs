//! Reads each source of the system file on a timer, and each server's CPU and memory.
//!
//! Records `Scraped`, `ScrapeFailed` and `UnreadableLines`.

mod buckets;
mod exposition;
mod extract;
pub mod process;

use std::collections::BTreeMap;
use std::net::SocketAddrV4;
use std::sync::Arc;
use std::time::Duration;

use faultgauge_faults::{Lab, Node};
use faultgauge_record::{Event, Sample, Sink, Span};
use faultgauge_workloads::http;
use futures_util::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::Mutex;
use tokio::time::{MissedTickBehavior, interval, timeout};

use crate::spec::system::{Format, Source, System};
use buckets::{Buckets, IsLeaving};

const DEFAULT_PERIOD: Duration = Duration::from_secs(1);
const ANSWERS_WITHIN: Duration = Duration::from_secs(2);
const MAX_ANSWER_BYTES: usize = 16 << 20;

#[derive(Debug, Default)]
struct Reading {
    samples: Vec<Sample>,
    unreadable: u64,
    first_unreadable: String,
}

impl Reading {
    fn note_unreadable(&mut self, line: &str) {
        if self.unreadable == 0 {
            self.first_unreadable = line.chars().take(200).collect();
        }
        self.unreadable += 1;
    }
}

impl<'a> FromIterator<(&'a str, f64)> for Reading {
    fn from_iter<I: IntoIterator<Item = (&'a str, f64)>>(values: I) -> Self {
        let sample = |(name, value): (&str, f64)| Sample {
            name: name.to_owned(),
            labels: BTreeMap::new(),
            value,
        };
        Self {
            samples: values.into_iter().map(sample).collect(),
            ..Self::default()
        }
    }
}

/// The series that a source can yield.
pub fn series_names(format: &Format) -> Vec<&str> {
    match format {
        Format::Prometheus { series, .. } => series.iter().map(String::as_str).collect(),
        Format::Json { series, .. } => series.keys().map(String::as_str).collect(),
        Format::Text { series, .. } => series.keys().map(String::as_str).collect(),
        Format::FlussBuckets { .. } => buckets::SERIES.to_vec(),
    }
}

pub struct Observers(Vec<Arc<Observer>>);

impl Observers {
    pub fn start(system: &System, lab: &Lab, sink: &Arc<dyn Sink>) -> Self {
        let holders: Vec<Arc<Node>> = lab
            .nodes()
            .iter()
            .filter(|node| system.role[&node.role].holds_data)
            .cloned()
            .collect();
        let is_leaving: IsLeaving = Arc::new(move |id| {
            holders
                .iter()
                .any(|node| node.place().id as u64 == id && node.is_leaving())
        });
        let mut all = Vec::new();
        let mut add = |name: &str, source: Option<&Source>, nodes: Vec<Arc<Node>>| {
            let buckets = Mutex::new(Buckets::new(Arc::clone(&is_leaving)));
            all.push(Arc::new(Observer {
                name: name.to_owned(),
                source: source.cloned(),
                nodes,
                buckets,
                sink: Arc::clone(sink),
            }));
        };
        for (name, source) in &system.source {
            let nodes = lab
                .nodes()
                .iter()
                .filter(|node| source.roles.contains(&node.role))
                .cloned();
            if source.cluster_wide {
                add(name, Some(source), nodes.collect());
            } else {
                nodes.for_each(|node| add(name, Some(source), vec![node]));
            }
        }
        lab.nodes()
            .iter()
            .for_each(|node| add(process::SOURCE, None, vec![Arc::clone(node)]));
        all.iter()
            .for_each(|observer| drop(tokio::spawn(Arc::clone(observer).keep_reading())));
        Self(all)
    }

    /// Reads every source now, so that what follows starts from exact values.
    pub async fn read_all(&self) {
        join_all(self.0.iter().map(|observer| observer.read())).await;
    }
}

struct Observer {
    name: String,
    /// `None` reads the server's process.
    source: Option<Source>,
    /// One server, or all that can speak for the cluster.
    nodes: Vec<Arc<Node>>,
    /// Also held for the length of any reading. If two overlapped, a counter could seem to fall.
    buckets: Mutex<Buckets>,
    sink: Arc<dyn Sink>,
}

impl Observer {
    async fn keep_reading(self: Arc<Self>) {
        let period = self.source.as_ref().and_then(|source| source.every);
        let mut ticks = interval(period.map_or(DEFAULT_PERIOD, |period| period.0));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            self.read().await;
        }
    }

    async fn read(&self) {
        let mut buckets = self.buckets.lock().await;
        let cluster_wide = self
            .source
            .as_ref()
            .is_some_and(|source| source.cluster_wide);
        let mut result = cluster_wide.then(|| Err("no server that has it is up".to_owned()));
        for node in self
            .nodes
            .iter()
            .filter(|node| self.source.is_none() || node.is_ready())
        {
            let Some(pid) = node.pid() else { continue };
            let reading = timeout(ANSWERS_WITHIN, self.fetch(node, pid, &mut buckets)).await;
            // What an ended process said must not be put down to its successor.
            if node.pid() == Some(pid) {
                result =
                    Some(reading.unwrap_or_else(|_| {
                        Err(format!("no answer within {}", Span(ANSWERS_WITHIN)))
                    }));
            }
            if matches!(result, Some(Ok(_))) {
                break;
            }
        }
        let (node, source) = (
            self.nodes
                .first()
                .filter(|_| !cluster_wide)
                .map(|node| node.name.clone()),
            self.name.clone(),
        );
        match result {
            Some(Ok(Reading {
                mut samples,
                unreadable,
                first_unreadable,
            })) => {
                if unreadable > 0 {
                    let (node, source) = (node.clone(), source.clone());
                    self.sink.event(Event::UnreadableLines {
                        node,
                        source,
                        count: unreadable,
                        example: first_unreadable,
                    });
                }
                samples.retain(|sample| sample.value.is_finite());
                self.sink.event(Event::Scraped {
                    node,
                    source,
                    samples,
                });
            }
            Some(Err(error)) => self.sink.event(Event::ScrapeFailed {
                node,
                source,
                error,
            }),
            None => {}
        }
    }

    async fn fetch(&self, node: &Node, pid: u32, buckets: &mut Buckets) -> Result<Reading, String> {
        let Some(source) = &self.source else {
            let usage = process::Usage::of(pid).map_err(|error| error.to_string())?;
            return Ok(Reading::from_iter([
                (process::CPU, usage.cpu_seconds),
                (process::MEMORY, usage.resident_bytes as f64),
            ]));
        };
        let endpoint = SocketAddrV4::new(
            *node.endpoint().ip(),
            source.port.unwrap_or(node.endpoint().port()),
        );
        match &source.read {
            Format::Prometheus { path, series } => {
                Ok(exposition::parse(&get(endpoint, path).await?, |name| {
                    series.iter().any(|wanted| wanted == name)
                }))
            }
            Format::Json { path, series } => {
                let root = serde_json::from_str(&get(endpoint, path).await?)
                    .map_err(|error| format!("the answer is not JSON: {error}"))?;
                Ok(extract::from_json(&root, series))
            }
            Format::Text { send, series } => {
                let answer = ask(endpoint, send)
                    .await
                    .map_err(|error| error.to_string())?;
                let reading = extract::from_text(&answer, series);
                let first_line: String = answer
                    .lines()
                    .next()
                    .unwrap_or_default()
                    .chars()
                    .take(200)
                    .collect();
                if reading.samples.is_empty() {
                    Err(format!("nothing matches in the answer: {first_line}"))
                } else {
                    Ok(reading)
                }
            }
            Format::FlussBuckets { root } => buckets
                .read(endpoint, root)
                .await
                .map_err(|error| error.to_string()),
        }
    }
}

async fn get(endpoint: SocketAddrV4, path: &str) -> Result<String, String> {
    match http::get(endpoint.into(), path, MAX_ANSWER_BYTES)
        .await
        .map_err(|error| error.to_string())?
    {
        (200, body) => Ok(String::from_utf8_lossy(&body).into_owned()),
        (status, _) => Err(format!("HTTP status {status}")),
    }
}

async fn ask(endpoint: SocketAddrV4, word: &str) -> std::io::Result<String> {
    let mut stream = TcpStream::connect(endpoint).await?;
    stream.write_all(word.as_bytes()).await?;
    let mut answer = Vec::new();
    stream
        .take(MAX_ANSWER_BYTES as u64)
        .read_to_end(&mut answer)
        .await?;
    Ok(String::from_utf8_lossy(&answer).into_owned())
}
