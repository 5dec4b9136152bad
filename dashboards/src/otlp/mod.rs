//! Exports metrics and traces over OTLP, from a thread that no run ever waits for.

mod attributes;
mod client;
mod pauses;
mod points;
mod settings;
mod trace;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceResponse;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceResponse;
use opentelemetry_proto::tonic::resource::v1::Resource;
use prost::Message;
use tokio::sync::mpsc;

use crate::background::Background;
use crate::board::Board;
use crate::run::Run;
use client::{Client, PostError};
use pauses::Holds;
use settings::Settings;

const MOST_QUEUED_RUNS: usize = 16;
const LONGEST_FLUSH: Duration = Duration::from_secs(5);
/// Prometheus refuses a second value for a series within one millisecond.
const LEAST_NANOS_BETWEEN_POINTS: u64 = 1_000_000;

pub struct Exporter {
    ended: mpsc::Sender<Arc<Run>>,
    worker: Background,
    warning: Arc<Warning>,
}

impl Exporter {
    /// `None` when the variables ask for nothing that can be done.
    pub fn start(
        variable: &dyn Fn(&str) -> Option<String>,
        board: Arc<Board>,
        warn: fn(&str),
    ) -> Option<Self> {
        let (settings, complaints) = Settings::read(variable);
        complaints.iter().for_each(|complaint| warn(complaint));
        let settings = settings?;
        let warning = Arc::new(Warning {
            warn,
            given: AtomicBool::new(false),
        });
        let worker = Worker {
            traces: settings.traces.map(Client::new),
            metrics: settings.metrics.map(Client::new),
            resource: Resource {
                attributes: attributes::texts(&settings.resource),
                ..Resource::default()
            },
            last_point: None,
            holds: Holds::default(),
            warning: warning.clone(),
        };
        let (ended, queue) = mpsc::channel(MOST_QUEUED_RUNS);
        let work = worker.work(queue, board, settings.interval);
        let worker = Background::spawn("otlp", || Ok(work));
        let worker = worker.inspect_err(|error| warning.give(&format!("cannot start: {error}")));
        Some(Self {
            ended,
            worker: worker.ok()?,
            warning,
        })
    }

    pub fn send(&self, ended: Arc<Run>) {
        if self.ended.try_send(ended).is_err() {
            self.warning
                .give("dropped a run, since the collector is too slow");
        }
    }

    pub fn flush(self) {
        drop(self.ended);
        if !self.worker.ends_within(LONGEST_FLUSH) {
            let problem = format!("was given up at exit, after {LONGEST_FLUSH:?}");
            self.warning.give(&problem);
        }
    }
}

/// Only the first failure is told.
struct Warning {
    warn: fn(&str),
    given: AtomicBool,
}

impl Warning {
    fn give(&self, problem: &str) {
        if !self.given.swap(true, Ordering::Relaxed) {
            (self.warn)(&format!(
                "OTLP export {problem}. Results are not affected, and later failures are not shown"
            ));
        }
    }
}

struct Worker {
    traces: Option<Client>,
    metrics: Option<Client>,
    resource: Resource,
    /// The run and the time of the latest points.
    last_point: Option<(String, u64)>,
    holds: Holds,
    warning: Arc<Warning>,
}

impl Worker {
    async fn work(
        mut self,
        mut queue: mpsc::Receiver<Arc<Run>>,
        board: Arc<Board>,
        interval: Duration,
    ) {
        loop {
            match tokio::time::timeout(interval, queue.recv()).await {
                Ok(Some(run)) => {
                    self.send_trace(&run).await;
                    self.send_metrics(&run).await;
                }
                Ok(None) => return,
                Err(_) => {
                    if let Some(run) = board.live().filter(|run| !run.has_ended()) {
                        self.send_metrics(&run).await;
                    }
                }
            }
        }
    }

    async fn send_trace(&mut self, run: &Run) {
        if let (Some(client), Some(summary)) = (&mut self.traces, &run.summary) {
            let request = trace::request(run, summary, &self.resource);
            let rejected = |answer: ExportTraceServiceResponse| {
                answer.partial_success.map_or(0, |p| p.rejected_spans)
            };
            deliver(client, &mut self.holds, request, rejected, &self.warning).await;
        }
    }

    async fn send_metrics(&mut self, run: &Run) {
        let Some(client) = &mut self.metrics else {
            return;
        };
        let mut time = run.unix_nanos(run.snapshot.time);
        // Values can change while the record's time stands still.
        if let Some((_, last)) = self.last_point.take().filter(|(id, _)| *id == run.id()) {
            time = time.max(last.saturating_add(LEAST_NANOS_BETWEEN_POINTS));
        }
        self.last_point = Some((run.id(), time));
        let request = points::request(run, time, &self.resource);
        let rejected = |answer: ExportMetricsServiceResponse| {
            answer.partial_success.map_or(0, |p| p.rejected_data_points)
        };
        deliver(client, &mut self.holds, request, rejected, &self.warning).await;
    }
}

async fn deliver<Answer: Message + Default>(
    client: &mut Client,
    holds: &mut Holds,
    request: impl Message,
    rejected: impl Fn(Answer) -> i64,
    warning: &Warning,
) {
    let error = match client.post(request.encode_to_vec().into(), holds).await {
        Ok(body) => match Answer::decode(body).map_or(0, rejected) {
            0 => return,
            count => PostError::Rejected(count),
        },
        Err(error) => error,
    };
    warning.give(&format!("to {} failed: {error}", client.authority()));
}
