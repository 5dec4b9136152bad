//! The numbers of a run that a sweep follows. It tests none of them, so it can afford them all.

use std::collections::{BTreeMap, BTreeSet};

use faultgauge_record::{ISR_SHRINKS, METADATA_WRITES, Unit};
use serde::{Deserialize, Serialize};

use crate::analysis::{CheckResult, Summary};
use crate::comparison::metric::{self, MetricKind, Value};

pub const UNBATCHED: &str = "unbatched_metadata_writes";

/// In the order in which reports tell them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    Headline,
    Load,
    Check,
    Signal,
    /// The metadata writes to one pattern of paths.
    Path,
    /// Those of them that had a transaction of their own.
    UnbatchedPath,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Measure {
    pub title: String,
    pub unit: Unit,
    pub source: Source,
    /// A change of no more than this means nothing.
    pub noise: f64,
    /// Of a path: the servers that write to it.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub writers: BTreeSet<String>,
}

impl Measure {
    fn new(title: String, unit: Unit, source: Source) -> Self {
        Self {
            title,
            unit,
            source,
            noise: 0.0,
            writers: BTreeSet::new(),
        }
    }
}

/// By name. What the run did not observe in full is left out.
pub fn measure(run: &Summary) -> BTreeMap<String, (Measure, Value)> {
    let mut all = BTreeMap::new();
    for (metric, value) in metric::measure(run) {
        let name = metric
            .kind
            .signal()
            .map_or(metric.to_string(), |it| it.name.clone());
        let source = match &metric.kind {
            MetricKind::Signal(_) if [ISR_SHRINKS, METADATA_WRITES].contains(&&*name) => {
                Source::Headline
            }
            MetricKind::Signal(_) => Source::Signal,
            MetricKind::LatencyP99 | MetricKind::Sustained => Source::Headline,
            _ => Source::Load,
        };
        let measure = Measure {
            noise: metric.kind.absolute_floor(),
            ..Measure::new(metric.title(), metric.kind.unit(), source)
        };
        all.insert(name, (measure, value));
    }
    let mut add =
        |name: String, measure: Measure, value: f64| all.insert(name, (measure, Value(value)));

    let length = Measure::new("time under load".to_owned(), Unit::Seconds, Source::Load);
    add("duration_seconds".to_owned(), length, run.duration_seconds);
    for load in &run.loads {
        let (name, bad) = (&load.name, load.failed + load.unknown + load.late);
        let errors = Measure::new(
            format!("bad operations of {name}"),
            Unit::Count,
            Source::Load,
        );
        add(format!("errors/{name}"), errors, bad as f64);
        let own = run
            .each_recovery()
            .into_iter()
            .filter(|it| it.load == *name);
        if let Some(longest) = own.filter_map(|it| it.outage_seconds).reduce(f64::max) {
            let outage = Measure {
                noise: MetricKind::Recovery.absolute_floor(),
                ..Measure::new(
                    format!("longest outage of {name}"),
                    Unit::Seconds,
                    Source::Headline,
                )
            };
            add(format!("outage_seconds/{name}"), outage, longest);
        }
    }
    for check in run.checks.iter().filter(|check| check.measure.is_some()) {
        let measure = Measure::new(
            format!("check {}", check.name),
            unit_of(check, run),
            Source::Check,
        );
        check
            .value
            .map(|value| add(format!("check/{}", check.name), measure, value));
    }
    let paths = &run.metadata_paths;
    if !paths.is_empty() && !run.incomplete_signals.contains_key(METADATA_WRITES) {
        let unbatched = Measure::new(
            "unbatched metadata writes".to_owned(),
            Unit::Count,
            Source::Signal,
        );
        add(
            UNBATCHED.to_owned(),
            unbatched,
            paths.iter().map(|it| it.unbatched as f64).sum(),
        );
        for path in paths {
            let of = |source| Measure {
                writers: path.writers().into_iter().map(str::to_owned).collect(),
                ..Measure::new(path.pattern.clone(), Unit::Count, source)
            };
            add(
                format!("{METADATA_WRITES}:{}", path.pattern),
                of(Source::Path),
                path.writes as f64,
            );
            add(
                format!("{UNBATCHED}:{}", path.pattern),
                of(Source::UnbatchedPath),
                path.unbatched as f64,
            );
        }
    }
    all
}

fn unit_of(check: &CheckResult, run: &Summary) -> Unit {
    use faultgauge_record::Measure::*;
    let measure = check.measure.clone().unwrap_or_default();
    match [Latency, Recovery, Outage, Leaderless]
        .iter()
        .any(|it| it.to_string() == measure)
    {
        true => Unit::Seconds,
        false => run
            .signal_metrics
            .get(&measure)
            .map_or(Unit::Count, |it| it.unit),
    }
}
