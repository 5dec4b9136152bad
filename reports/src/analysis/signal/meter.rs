//! One signal over one scope, whichever way it is measured.

use faultgauge_record::{
    Header, Micros, Phase, SignalKind, SignalSource, SignalSpec, Stat, Window,
};

use super::Scope;
use super::counter::Counter;
use super::gauge::Gauge;
use super::reading::Reading;
use super::tally::LineTally;
use crate::analysis::SignalSummary;
use crate::analysis::bins::Point;
use crate::analysis::estimate::Estimate;
use crate::analysis::timeline::Timeline;

enum Kind {
    Counter(Counter),
    Gauge(Gauge),
    Lines(LineTally),
}

pub struct Meter {
    pub scope: Scope,
    /// The nodes that the scope names, or `None` for all of them and the cluster.
    nodes: Option<Vec<String>>,
    kind: Kind,
}

impl Meter {
    pub fn new(spec: &SignalSpec, scope: Scope, header: &Header) -> Self {
        let nodes = scope.of.as_ref().map(|of| {
            let named = header
                .nodes
                .iter()
                .filter(|n| n.name == *of || n.role == *of);
            named.map(|node| node.name.clone()).collect()
        });
        let kind = match (&spec.source, spec.kind) {
            (SignalSource::Log { .. }, _) => Kind::Lines(LineTally::default()),
            (SignalSource::Series { combine, .. }, SignalKind::Counter) => {
                Kind::Counter(Counter::new(*combine))
            }
            (SignalSource::Series { combine, .. }, SignalKind::Gauge) => {
                Kind::Gauge(Gauge::new(*combine))
            }
        };
        Self { scope, nodes, kind }
    }

    pub fn enter(&mut self, phase: Phase, at: Micros) {
        if let Kind::Counter(counter) = &mut self.kind {
            counter.enter(phase, at);
        }
    }

    pub fn push(&mut self, at: Micros, node: &str, reading: Reading, timeline: &Timeline) {
        let elsewhere = |nodes: &Vec<String>| nodes.iter().all(|name| name != node);
        if self.nodes.as_ref().is_some_and(elsewhere) {
            return;
        }
        let window = timeline.span(&self.scope.over);
        match &mut self.kind {
            Kind::Counter(counter) => counter.push(at, node, reading, window),
            Kind::Gauge(gauge) => gauge.push(at, node, reading, window),
            Kind::Lines(tally) => tally.push(at, window),
        }
    }

    /// What is missing from the whole cluster says nothing of some of its nodes.
    pub fn set_least(&mut self, at: Micros, least: Option<f64>, timeline: &Timeline) {
        if let (Kind::Gauge(gauge), None) = (&mut self.kind, &self.nodes) {
            gauge.set_least(at, least, timeline.span(&self.scope.over));
        }
    }

    pub fn estimate(&self, stat: Stat, timeline: &Timeline) -> Result<Estimate, String> {
        if self.nodes.as_ref().is_some_and(Vec::is_empty) {
            return Err("no node has that name or role".to_owned());
        }
        let span = timeline.elapsed(&self.scope.over)?;
        match &self.kind {
            Kind::Counter(counter) => counter.estimate(stat, span),
            Kind::Gauge(gauge) => gauge.estimate(stat, span),
            Kind::Lines(tally) => tally.estimate(stat, span),
        }
    }

    pub fn value(&self, timeline: &Timeline) -> Option<f64> {
        match (&self.kind, self.summary(timeline)) {
            (Kind::Gauge(gauge), _) => gauge.present(timeline.now),
            (_, Some(SignalSummary::Counter { total, .. })) => Some(total),
            _ => None,
        }
    }

    /// A counter's figures hold only what is sure to lie in the window, so they never fall.
    pub fn summary(&self, timeline: &Timeline) -> Option<SignalSummary> {
        timeline.span(&self.scope.over)?;
        let (total, peak_per_second) = match &self.kind {
            Kind::Counter(counter) if counter.is_observed(timeline.now) => counter.tally.certain(),
            Kind::Counter(_) => return None,
            Kind::Lines(tally) => tally.certain(),
            Kind::Gauge(gauge) => return gauge.highest.map(|max| SignalSummary::Gauge { max }),
        };
        Some(SignalSummary::Counter {
            total,
            peak_per_second,
        })
    }

    pub fn points(&self, timeline: &Timeline) -> Vec<Point> {
        let window = timeline.elapsed(&Window::default());
        let end = window.map_or(0, |span| span.length());
        match &self.kind {
            Kind::Counter(counter) => counter.tally.points(end),
            Kind::Gauge(gauge) => gauge.points(end),
            Kind::Lines(tally) => tally.points(end),
        }
    }
}
