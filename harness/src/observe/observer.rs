//! Reads one source on a timer: from one server, or from any that can speak for the cluster.
//!
//! Records `Scraped`, `ScrapeFailed` and `UnreadableLines`.

use std::sync::Arc;
use std::time::Duration;

use faultgauge_faults::Node;
use faultgauge_plan::spec::system::{Condition, Source, System};
use faultgauge_record::{Event, SignalKind, Sink};
use tokio::sync::Mutex;
use tokio::time::{MissedTickBehavior, interval};

use super::progress::Progress;
use super::reader::Reader;
use super::{Leaders, Reading};
use crate::observe::ReadingError;

pub(super) struct Observer {
    nodes: Vec<Arc<Node>>,
    cluster_wide: bool,
    period: Duration,
    /// What shows, in this source, that its server leads.
    leads_if: Option<Condition>,
    /// Held for the length of a reading. If two overlapped, a counter could seem to fall.
    state: Mutex<State>,
    leaders: Arc<Leaders>,
    sink: Arc<dyn Sink>,
}

struct State {
    reader: Reader,
    progress: Progress,
}

impl Observer {
    pub fn new(
        system: &System,
        reader: Reader,
        nodes: Vec<Arc<Node>>,
        leaders: Arc<Leaders>,
        sink: Arc<dyn Sink>,
    ) -> Self {
        let source = reader.source.as_ref();
        let cluster_wide = source.is_some_and(|source| source.cluster_wide);
        let series = source.map_or(Vec::new(), |source| source.read.series());
        let counters = (system.signal.values())
            .filter(|signal| signal.kind == SignalKind::Counter)
            .filter_map(|signal| signal.series.clone());
        let leads_if = (nodes.first())
            .and_then(|node| system.role[&node.role].leader.as_ref()?.condition())
            .filter(|condition| series.contains(&condition.series.as_str()));
        Self {
            cluster_wide,
            period: source.map_or(Source::USUAL_PERIOD, Source::period),
            leads_if: leads_if.cloned(),
            state: Mutex::new(State {
                reader,
                progress: Progress::of(counters.collect(), cluster_wide),
            }),
            nodes,
            leaders,
            sink,
        }
    }

    pub async fn keep_reading(self: Arc<Self>) {
        let mut ticks = interval(self.period);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            self.read().await;
        }
    }

    pub async fn read(&self) {
        let state = &mut *self.state.lock().await;
        let mut result = (self.cluster_wide).then_some(Err(ReadingError::NoServer));
        let reads_process = state.reader.source.is_none();
        let can_answer = |node: &&Arc<Node>| node.is_up() && (reads_process || node.is_ready());
        let mut nodes: Vec<&Arc<Node>> = self.nodes.iter().filter(can_answer).collect();
        // The leader goes first, since a follower may be cut off and stale.
        nodes.sort_by_key(|node| self.leaders.of(&node.role).as_ref() != Some(&node.name));
        for node in nodes {
            let life = node.life();
            let reading = state.reader.read(node).await;
            // What an ended process said must not be put down to its successor.
            if node.life() != life {
                continue;
            }
            if let Some(condition) = &self.leads_if
                && let Ok(reading) = &reading
            {
                self.leaders
                    .hear(node, condition.holds_in(&reading.samples));
            }
            result = Some(reading.and_then(|reading| state.progress.advance(reading)));
            if matches!(result, Some(Ok(_))) {
                break;
            }
        }
        if let Some(result) = result {
            self.record(state.reader.name.clone(), result);
        }
    }

    fn record(&self, source: String, result: Result<Reading, ReadingError>) {
        let node = self.nodes.first().filter(|_| !self.cluster_wide);
        let node = node.map(|node| node.name.clone());
        let reading = match result {
            Ok(reading) => reading,
            Err(error) => {
                return self.sink.event(Event::ScrapeFailed {
                    node,
                    source,
                    error: error.to_string(),
                });
            }
        };
        if reading.unreadable > 0 {
            self.sink.event(Event::UnreadableLines {
                node: node.clone(),
                source: source.clone(),
                count: reading.unreadable,
                example: reading.first_unreadable,
            });
        }
        self.sink.event(Event::Scraped {
            node,
            source,
            samples: reading.samples,
        });
    }
}
