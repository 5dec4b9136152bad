//! Reads each source of the system file on a timer, and each server's CPU and memory.

mod error;
mod exposition;
mod extract;
mod files;
mod fluss;
mod history;
mod json_buckets;
mod leaders;
mod observer;
pub mod pressure;
pub mod process;
mod progress;
mod reader;
mod readiness;
mod zookeeper;

use std::collections::BTreeMap;
use std::sync::Arc;

use faultgauge_faults::{Lab, Node};
use faultgauge_plan::spec::system::{Indicator, System, process::SOURCE};
use faultgauge_record::{Sample, clipped};
use futures_util::future::join_all;

pub use history::BucketHistory;
pub use leaders::Leaders;
pub use reader::{Surroundings, fetch};

use error::ReadingError;
use fluss::Holders;
use observer::Observer;
use reader::Reader;

/// No server counts this far. Below it, no sum of readings can overflow.
const MAX_VALUE: f64 = 1e30;

#[derive(Debug, Default)]
struct Reading {
    /// Until it is vetted, NaN also stands for a value that is there but is no number.
    samples: Vec<Sample>,
    /// By series, for a counter that starts again in each epoch.
    epochs: BTreeMap<String, u64>,
    unreadable: u64,
    first_unreadable: String,
}

impl Reading {
    fn note_unreadable(&mut self, line: &str) {
        if self.unreadable == 0 {
            self.first_unreadable = first_line(line);
        }
        self.unreadable += 1;
    }

    /// Refuses nonsense. Left out, it would lower a sum, and a counter that falls seems to have reset.
    fn vetted(mut self) -> Result<Self, ReadingError> {
        // This is how a summary says that it has seen nothing yet.
        let is_empty = |own: &Sample| own.value.is_nan() && own.labels.contains_key("quantile");
        self.samples.retain(|sample| !is_empty(sample));
        let is_nonsense = |own: &&Sample| !(-MAX_VALUE..MAX_VALUE).contains(&own.value);
        match self.samples.iter().find(is_nonsense) {
            Some(sample) => Err(ReadingError::NotANumber(sample.name.clone())),
            None => Ok(self),
        }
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

/// As much of an answer as a message quotes.
fn first_line(text: &str) -> String {
    clipped(text.lines().next().unwrap_or_default(), 200)
}

pub struct Observers(Vec<Arc<Observer>>);

impl Observers {
    /// Also watches for readiness and leaders, where no log line tells of them.
    pub fn start(
        system: &System,
        lab: &Lab,
        leaders: &Arc<Leaders>,
        around: &Surroundings,
    ) -> Self {
        let sink = &around.sink;
        let such_that = |wanted: &dyn Fn(&Node) -> bool| -> Vec<Arc<Node>> {
            let nodes = lab.nodes().iter().filter(|node| wanted(node));
            nodes.cloned().collect()
        };
        let holders = such_that(&|node| system.role[&node.role].holds_data);
        let holders: Arc<dyn Holders> = Arc::new(holders);
        let reader = |name: &str| Reader::new(name, system, Arc::clone(&holders), around);
        let mut all = Vec::new();
        let mut add = |name: &str, nodes: Vec<Arc<Node>>| {
            let (leaders, sink) = (Arc::clone(leaders), Arc::clone(sink));
            let observer = Arc::new(Observer::new(system, reader(name), nodes, leaders, sink));
            tokio::spawn(Arc::clone(&observer).keep_reading());
            all.push(observer);
        };
        for (name, source) in &system.source {
            let is_chosen =
                |node: &Node| source.nodes.is_empty() || source.nodes.contains(&node.name);
            let nodes = such_that(&|node| source.roles.contains(&node.role) && is_chosen(node));
            if source.cluster_wide {
                add(name, nodes);
            } else {
                nodes.into_iter().for_each(|node| add(name, vec![node]));
            }
        }
        for node in such_that(&|node| node.remote.is_none()) {
            add(SOURCE, vec![Arc::clone(&node)]);
            let test = match &system.role[&node.role].ready {
                Some(Indicator::Line(_)) => continue,
                Some(Indicator::Series(condition)) => (system.source.iter())
                    .find(|(_, source)| source.read.series().contains(&&*condition.series))
                    .map(|(name, _)| (reader(name), condition.clone())),
                None => None,
            };
            tokio::spawn(readiness::watch(node, test, Arc::clone(sink)));
        }
        Self(all)
    }

    /// Reads every source now, so that what follows starts from exact values.
    pub async fn read_all(&self) {
        join_all(self.0.iter().map(|observer| observer.read())).await;
    }
}
