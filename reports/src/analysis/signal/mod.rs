//! Signals: what the servers' own numbers and log lines come to, over the run and over windows.

mod average;
mod counter;
mod dead;
mod explanation;
mod gauge;
mod keyed;
mod lines;
mod meter;
mod reading;
mod series;
mod tally;

use std::collections::BTreeMap;

use faultgauge_record::{
    Event, Header, Measure, Micros, SECOND, SERVER_CPU, SERVER_MEMORY, SignalKind, SignalSource,
    SignalSpec, Stat, Window,
};

pub use explanation::{Causes, Effects};

use crate::analysis::bins::Point;
use crate::analysis::estimate::Estimate;
use crate::analysis::timeline::Timeline;
use crate::analysis::{SignalSnapshot, SignalSummary};
use dead::Dead;
use lines::Lines;
use meter::Meter;
use reading::Reading;
use series::Series;

/// Sources are read about once a second. A reading that is older than this says nothing of now.
const STALE: Micros = 5 * SECOND;

/// The nodes and the window that a signal is measured over.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Scope {
    /// A node or a role, or `None` for all.
    pub of: Option<String>,
    pub over: Window,
}

impl Scope {
    pub fn node(name: &str) -> Self {
        Self {
            of: Some(name.to_owned()),
            over: Window::default(),
        }
    }

    pub fn window(over: &Window) -> Self {
        Self {
            of: None,
            over: over.clone(),
        }
    }
}

pub struct Signal {
    pub spec: SignalSpec,
    /// One for each scope that anything asks about.
    meters: Vec<Meter>,
    lines: Option<Lines>,
    series: Option<Series>,
    /// For an average: the log lines that tell just when each of its events came.
    events: Option<Lines>,
    dead: Option<Dead>,
    pub causes: Option<Causes>,
}

impl Signal {
    pub fn new(spec: &SignalSpec, header: &Header) -> Self {
        let mut scopes = vec![Scope::default()];
        if [SERVER_CPU, SERVER_MEMORY].contains(&spec.name.as_str()) {
            scopes.extend(header.nodes.iter().map(|node| Scope::node(&node.name)));
        }
        for check in &header.checks {
            if matches!(&check.measure, Measure::Signal(name) if *name == spec.name) {
                let (of, over) = (check.of.clone(), check.over.clone());
                scopes.push(Scope { of, over });
            }
        }
        for explained in &header.signals {
            let mut costs = explained.explanation.iter().flat_map(|e| &e.costs);
            if explained.name == spec.name || costs.any(|cost| *cost == spec.name) {
                let windows = explanation::windows(explained, header);
                scopes.extend(windows.iter().map(Scope::window));
            }
        }
        let mut meters: Vec<Meter> = Vec::new();
        for scope in scopes {
            if meters.iter().all(|meter| meter.scope != scope) {
                meters.push(Meter::new(spec, scope, header));
            }
        }
        let series = Series::new(spec, header);
        let corrections = series.as_ref().map(Series::corrections);
        let witnessed = header.signals.iter().find(|other| {
            matches!(&other.source, SignalSource::Log { witness: Some(own), .. } if *own == spec.name)
        });
        Self {
            events: (witnessed.filter(|_| corrections.is_some_and(|it| it.average_over.is_some())))
                .and_then(|witnessed| Lines::new(witnessed, header)),
            dead: corrections.and_then(|it| it.while_dead.clone().map(Dead::new)),
            series,
            spec: spec.clone(),
            meters,
            lines: Lines::new(spec, header),
            causes: Causes::new(spec, header),
        }
    }

    pub fn push(&mut self, at: Micros, event: &Event, timeline: &Timeline) {
        let counted = self.lines.as_mut().and_then(|lines| lines.push(at, event));
        if let Some(causes) = &mut self.causes {
            causes.push(at, event, counted.is_some(), timeline);
        }
        let least = self.dead.as_mut().and_then(|dead| dead.push(event));
        let read = counted.or_else(|| self.read(at, event));
        for meter in &mut self.meters {
            if let Event::Phase(phase) = event {
                meter.enter(*phase, at);
            }
            if let Some(least) = least {
                meter.set_least(at, least, timeline);
            }
            if let Some((node, mut reading)) = read {
                if let Some(series) = &self.series {
                    reading = series.within(timeline.span(&meter.scope.over), at, node, reading);
                }
                meter.push(at, node, reading, timeline);
            }
        }
    }

    fn read<'a>(&mut self, at: Micros, event: &'a Event) -> Option<(&'a str, Reading)> {
        let series = self.series.as_mut()?;
        match self.events.as_mut().and_then(|lines| lines.push(at, event)) {
            Some((node, _)) => Some((node, series.date_event(at, node)?)),
            None => series.push(at, event),
        }
    }

    fn meter(&self, scope: &Scope) -> Option<&Meter> {
        self.meters.iter().find(|meter| meter.scope == *scope)
    }

    /// Why its log lines cannot be trusted, if they cannot.
    fn contradiction(&self, timeline: &Timeline) -> Option<String> {
        self.lines.as_ref()?.contradiction(timeline)
    }

    /// A statistic over one of the scopes that the header asks about, or why there is none.
    pub fn estimate(
        &self,
        scope: &Scope,
        stat: Stat,
        timeline: &Timeline,
    ) -> Result<Estimate, String> {
        let meter = self.meter(scope).ok_or("it was not measured")?;
        let estimate = meter.estimate(stat, timeline)?;
        if let Some(why) = self.lines.as_ref().and_then(Lines::confusion) {
            return Err(why);
        }
        match self.contradiction(timeline) {
            Some(why) if estimate.value == 0.0 => Err(why),
            // The lines that were counted did happen, but any number of others may have too.
            why => Ok(estimate.missing(Stat::Total, why)),
        }
    }

    /// The statistic that sums it up: a counter's total, or a gauge's highest value.
    pub fn main_stat(&self) -> Stat {
        match self.spec.kind {
            SignalKind::Counter => Stat::Total,
            SignalKind::Gauge => Stat::Max,
        }
    }

    /// A counter's total since set-up ended, or a gauge's present value.
    pub fn value(&self, scope: &Scope, timeline: &Timeline) -> Option<f64> {
        let value = self.meter(scope)?.value(timeline);
        value.filter(|_| self.contradiction(timeline).is_none())
    }

    pub fn summary(&self, scope: &Scope, timeline: &Timeline) -> Option<SignalSummary> {
        let summary = self.meter(scope)?.summary(timeline);
        summary.filter(|_| self.contradiction(timeline).is_none())
    }

    /// What is missing from its figures for the whole run, if anything is.
    pub fn shortfall(&self, timeline: &Timeline) -> Option<String> {
        match self.estimate(&Scope::default(), self.main_stat(), timeline) {
            Ok(estimate) => estimate.shortfall,
            Err(why) => Some(why),
        }
    }

    /// A counter's rate each second, or a gauge's highest value, over the whole run.
    pub fn points(&self, scope: &Scope, timeline: &Timeline) -> Vec<Point> {
        match self.meter(scope) {
            Some(meter) if self.contradiction(timeline).is_none() => meter.points(timeline),
            _ => Vec::new(),
        }
    }

    pub fn snapshot(&self, header: &Header, timeline: &Timeline) -> SignalSnapshot {
        let mut nodes = BTreeMap::new();
        if [SERVER_CPU, SERVER_MEMORY].contains(&self.spec.name.as_str()) {
            nodes.extend(header.nodes.iter().filter_map(|node| {
                let value = self.value(&Scope::node(&node.name), timeline)?;
                Some((node.name.clone(), value))
            }));
        }
        SignalSnapshot {
            name: self.spec.name.clone(),
            kind: self.spec.kind,
            unit: self.spec.unit,
            value: self.value(&Scope::default(), timeline),
            nodes,
        }
    }
}
