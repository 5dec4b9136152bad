//! Exports metrics and traces over OTLP, from a thread that no run ever waits for.

mod collector;
mod pauses;
mod points;
mod settings;
mod trace;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use opentelemetry::{InstrumentationScope, KeyValue};
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SpanExporter as _;
use tokio::sync::mpsc;

use crate::background::Background;
use crate::board::Board;
use crate::run::Run;
use collector::Collector;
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
        let (ended, queue) = mpsc::channel(MOST_QUEUED_RUNS);
        let (interval, own) = (settings.interval, Arc::clone(&warning));
        let work = async move {
            Worker::new(settings, &own)
                .work(queue, board, interval)
                .await
        };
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

fn scope() -> InstrumentationScope {
    let scope = InstrumentationScope::builder("faultgauge");
    scope.with_version(env!("CARGO_PKG_VERSION")).build()
}

struct Worker {
    traces: Option<(SpanExporter, Arc<Collector>)>,
    metrics: Option<Arc<Collector>>,
    resource: Resource,
    /// The run and the time of the latest points.
    last_point: Option<(String, u64)>,
}

impl Worker {
    fn new(settings: Settings, warning: &Arc<Warning>) -> Self {
        let attributes = settings
            .resource
            .into_iter()
            .map(|(key, value)| KeyValue::new(key, value));
        let resource = Resource::builder_empty()
            .with_attributes(attributes)
            .build();
        let holds = Arc::default();
        let connect = |to| Collector::new(to, &holds, warning);
        let traces = settings.traces.and_then(connect).and_then(|collector| {
            let mut exporter = collector.span_exporter()?;
            exporter.set_resource(&resource);
            Some((exporter, collector))
        });
        Self {
            traces,
            metrics: settings.metrics.and_then(connect),
            resource,
            last_point: None,
        }
    }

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

    async fn send_trace(&self, run: &Run) {
        if let (Some((exporter, collector)), Some(summary)) = (&self.traces, &run.summary)
            && let Err(error) = exporter.export(trace::spans(run, summary)).await
        {
            collector.warn(error);
        }
    }

    async fn send_metrics(&mut self, run: &Run) {
        let Some(collector) = &self.metrics else {
            return;
        };
        let mut time = run.unix_nanos(run.snapshot.time);
        // Values can change while the record's time stands still.
        if let Some((_, last)) = self.last_point.take().filter(|(id, _)| *id == run.id()) {
            time = time.max(last.saturating_add(LEAST_NANOS_BETWEEN_POINTS));
        }
        self.last_point = Some((run.id(), time));
        collector
            .send_metrics(points::request(run, time, &self.resource))
            .await;
    }
}
