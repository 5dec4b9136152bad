//! The one mapping from results to metrics. `/metrics`, `metrics.om` and OTLP only encode its result.
//!
//! What is not known has no series. `docs/metrics.md` lists every metric.

mod buckets;
mod faults;
mod history;
mod hunt;
mod names;
mod own;
mod servers;

use std::collections::BTreeMap;

use faultgauge_record::{Build, plain_lines};
use faultgauge_reports::LatencyBuckets;
use faultgauge_reports::history::Entry;
use faultgauge_reports::hunt::Hunt;

use crate::run::Run;

pub type Labels = BTreeMap<String, String>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Counter,
    Gauge,
    Histogram,
    /// A server's own series, whose type the record does not hold.
    Untyped,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Number(f64),
    Histogram(Box<LatencyBuckets>),
}

pub struct Family<V = Value> {
    pub kind: Kind,
    pub help: String,
    pub series: BTreeMap<Labels, V>,
}

/// By name. A counter's name ends in `_total`, and no family is empty.
pub type Families<V = Value> = BTreeMap<String, Family<V>>;

/// So many of each sort of fault are in a scrape, which therefore does not grow with the run.
const LATEST_FAULTS: usize = 20;

/// For what is read again and again while runs go on.
pub fn families<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Families {
    of_runs(runs, LATEST_FAULTS)
}

/// For a file, which has all of a run's faults.
pub fn whole(run: &Run) -> Families {
    of_runs([run], usize::MAX)
}

fn of_runs<'a>(runs: impl IntoIterator<Item = &'a Run>, most_faults: usize) -> Families {
    let mut families = Families::new();
    for run in runs {
        let mut out = Builder {
            families: &mut families,
            shared: Labels::from([
                ("run".to_owned(), run.id()),
                ("scenario".to_owned(), run.header.scenario.clone()),
            ]),
        };
        own::add(run, &mut out);
        faults::add(run, most_faults, &mut out);
        buckets::add(run, &mut out);
        servers::add(run, &mut out);
    }
    families
}

pub fn of_entry(entry: &Entry) -> Families {
    let mut families = Families::new();
    let mut out = Builder {
        families: &mut families,
        shared: Labels::from([
            ("suite".to_owned(), entry.suite.clone()),
            ("cell".to_owned(), entry.cell.clone()),
        ]),
    };
    history::add(entry, &mut out);
    families
}

pub fn of_hunt(hunt: &Hunt) -> Families {
    let mut families = Families::new();
    let shards = Vec::from_iter(hunt.shards.iter().map(u32::to_string));
    let mut out = Builder {
        families: &mut families,
        shared: Labels::from([
            ("scenario".to_owned(), hunt.scenario.clone()),
            ("shard".to_owned(), shards.join(",")),
        ]),
    };
    hunt::add(hunt, &mut out);
    families
}

/// Adds the series of one run, one hunt or one entry of a history, each with the labels that name it.
struct Builder<'a> {
    families: &'a mut Families,
    shared: Labels,
}

impl Builder<'_> {
    fn counter(&mut self, name: &str, help: &str, labels: &[(&str, &str)], value: f64) {
        self.add(Kind::Counter, name, help, labels, Value::Number(value));
    }

    fn gauge(&mut self, name: &str, help: &str, labels: &[(&str, &str)], value: impl Into<f64>) {
        self.add(Kind::Gauge, name, help, labels, Value::Number(value.into()));
    }

    /// A gauge whose labels say what was tested: the build, and the user's own labels.
    fn of_build(
        &mut self,
        name: &str,
        help: &str,
        (system, given): (&Build, &Labels),
        more: &[(&str, &str)],
        value: f64,
    ) {
        let keys = Vec::from_iter(
            given
                .keys()
                .map(|key| names::valid(&format!("label_{key}"))),
        );
        let mut labels = vec![
            ("system", system.name.as_str()),
            ("version", system.version.as_deref().unwrap_or("")),
            ("sha256", &system.sha256),
        ];
        labels.extend(more);
        labels.extend(
            keys.iter()
                .map(String::as_str)
                .zip(given.values().map(String::as_str)),
        );
        self.gauge(name, help, &labels, value);
    }

    /// Of two series with one identity the first stays, since Prometheus refuses duplicates.
    fn add(&mut self, kind: Kind, name: &str, help: &str, labels: &[(&str, &str)], value: Value) {
        let mut all = self.shared.clone();
        // To Prometheus, a label that is empty is not there.
        let labels = labels.iter().filter(|(_, value)| !value.is_empty());
        all.extend(labels.map(|&(name, value)| (name.to_owned(), value.to_owned())));
        // The text formats can escape a line feed, but no other control character.
        for value in all
            .values_mut()
            .filter(|value| value.contains(char::is_control))
        {
            *value = plain_lines(value);
        }
        let family = self.families.entry(name.to_owned());
        let family = family.or_insert_with(|| Family {
            kind,
            help: plain_lines(help),
            series: BTreeMap::new(),
        });
        family.series.entry(all).or_insert(value);
    }
}
