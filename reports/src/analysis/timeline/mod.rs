//! When things happened: phases, the marks of steps, and the episodes that faults form.

mod episode;

use std::collections::BTreeMap;

use faultgauge_record::{
    Event, Header, Mark, Micros, Moment, Phase, StepAction, StepSpec, Window, clipped,
};

pub use episode::Episode;

use crate::analysis::StepSnapshot;

/// The record has the rest. One is enough to confirm a fault.
const MOST_EVIDENCE: usize = 100;
const LONGEST_EVIDENCE: usize = 2000;

/// From an instant up to, but not including, another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Span {
    pub from: Micros,
    pub to: Micros,
}

impl Span {
    pub fn length(self) -> Micros {
        self.to.saturating_sub(self.from)
    }

    pub fn contains(self, time: Micros) -> bool {
        self.from <= time && time < self.to
    }

    /// Whether the two share an instant, if only an end.
    pub fn touches(self, other: Span) -> bool {
        self.from <= other.to && other.from <= self.to
    }

    /// From the earlier start to the later end.
    pub fn joined(self, other: Span) -> Span {
        Span {
            from: self.from.min(other.from),
            to: self.to.max(other.to),
        }
    }

    /// The part that it shares with another, which may be empty.
    pub fn within(self, other: Span) -> Span {
        Span {
            from: self.from.max(other.from),
            to: self.to.min(other.to),
        }
    }

    /// The parts of it that are left between the others.
    pub fn outside(self, others: &[Span]) -> Vec<Span> {
        let cut = |parts: Vec<Span>, other: &Span| {
            let pieces = parts.into_iter().flat_map(|Span { from, to }| {
                let before = Span {
                    from,
                    to: to.min(other.from),
                };
                let after = Span {
                    from: from.max(other.to),
                    to,
                };
                [before, after]
            });
            pieces.filter(|piece| piece.length() > 0).collect()
        };
        others.iter().fold(vec![self], cut)
    }

    /// The same stretch, on a timeline that begins at `origin`.
    pub fn since(self, origin: Micros) -> Span {
        Span {
            from: self.from.saturating_sub(origin),
            to: self.to.saturating_sub(origin),
        }
    }
}

pub struct Timeline {
    /// The latest time in the record so far.
    pub now: Micros,
    pub phases: BTreeMap<Phase, Micros>,
    pub steps: Vec<StepSnapshot>,
    pub episodes: Vec<Episode>,
    pub interrupted: Option<Micros>,
    /// When the loads stopped, which is before the last readings.
    time_up: Option<Micros>,
    /// By step: whether it is a fault or an operation, and so may upset a load.
    disturbs: Vec<bool>,
    addresses: BTreeMap<String, String>,
    /// Whether a server has come back on another address.
    pub has_moved: bool,
}

impl Timeline {
    pub fn new(header: &Header) -> Self {
        let steps = header.steps.iter().map(|spec| StepSnapshot {
            name: spec.name.clone(),
            fault: match &spec.action {
                StepAction::Fault(kind) if !spec.skip => Some(kind.clone()),
                _ => None,
            },
            ..StepSnapshot::default()
        });
        let disturbs = |spec: &StepSpec| {
            !spec.skip && matches!(spec.action, StepAction::Fault(_) | StepAction::Op)
        };
        Self {
            time_up: None,
            disturbs: header.steps.iter().map(disturbs).collect(),
            addresses: BTreeMap::new(),
            has_moved: false,
            now: 0,
            phases: BTreeMap::new(),
            steps: steps.collect(),
            episodes: Vec::new(),
            interrupted: None,
        }
    }

    pub fn push(&mut self, at: Micros, event: &Event) {
        self.now = self.now.max(at);
        match event {
            Event::Phase(phase) => {
                self.phases.entry(*phase).or_insert(at);
            }
            Event::Interrupted | Event::Halted { .. } => {
                self.interrupted.get_or_insert(at);
            }
            Event::TimeUp => self.time_up = Some(at),
            Event::Rolling { step, node } => {
                if let Some(step) = self.index(step) {
                    self.begin_restart(step, node, at);
                }
            }
            Event::NodeReady { node } => self.end_restart(node, at),
            Event::NodeStarted { node, address } => {
                let before = self.addresses.insert(node.clone(), address.clone());
                self.has_moved |= before.is_some_and(|before| before != *address);
            }
            Event::Step { step, mark, nodes } => self.mark(step, *mark, nodes, at),
            Event::Evidence { step, text } => {
                if let Some(index) = self.index(step)
                    && self.steps[index].evidence.len() < MOST_EVIDENCE
                {
                    self.steps[index]
                        .evidence
                        .push(clipped(text, LONGEST_EVIDENCE));
                }
            }
            Event::StepMissed { step, .. } => {
                if let Some(index) = self.index(step) {
                    self.steps[index].has_missed = true;
                }
            }
            Event::StatementMet { step, template } => {
                if let Some(index) = self.index(step) {
                    self.steps[index].statement = Some(clipped(template, LONGEST_EVIDENCE));
                }
            }
            Event::StepFailed { step, reason } => {
                if let Some(index) = self.index(step) {
                    self.steps[index]
                        .failure
                        .get_or_insert(clipped(reason, LONGEST_EVIDENCE));
                }
            }
            _ => {}
        }
    }

    fn index(&self, step: &str) -> Option<usize> {
        self.steps.iter().position(|state| state.name == step)
    }

    fn mark(&mut self, step: &str, mark: Mark, nodes: &[String], at: Micros) {
        let Some(index) = self.index(step) else {
            return;
        };
        let overlaps = self.steps.iter().any(|step| step.active);
        let loaded = self.phase() < Phase::Verifying;
        let step = &mut self.steps[index];
        if step.marks.contains_key(&mark) {
            return;
        }
        step.marks.insert(mark, at);
        if !nodes.is_empty() {
            step.nodes = nodes.to_vec();
        }
        step.active = step.fault.is_some() && !step.marks.contains_key(&Mark::End);
        if step.active && mark == Mark::Start && loaded {
            match self.episodes.last_mut() {
                Some(episode) if overlaps => episode.steps.push(index),
                _ => self.episodes.push(Episode::new(index, at)),
            }
        }
    }

    pub fn phase(&self) -> Phase {
        self.phases.keys().max().copied().unwrap_or(Phase::SetUp)
    }

    /// The end of set-up.
    pub fn start(&self) -> Option<Micros> {
        self.phases.get(&Phase::Running).copied()
    }

    /// A time as reports give it: from the end of set-up, and so negative before.
    pub fn seconds_at(&self, time: Micros) -> f64 {
        (time as f64 - self.start().unwrap_or(0) as f64) / 1e6
    }

    fn load_end(&self) -> Option<Micros> {
        let after = self.phases.range(Phase::Verifying..).next();
        after.map(|(_, &at)| at)
    }

    /// The end of the load, or the present while it lasts.
    pub fn end(&self) -> Micros {
        self.load_end().unwrap_or(self.now)
    }

    /// The time in which the loads could plan operations.
    pub fn under_way(&self) -> Span {
        Span {
            from: self.start().unwrap_or(Micros::MAX),
            to: self.time_up.unwrap_or(Micros::MAX).min(self.end()),
        }
    }

    pub fn duration(&self) -> Micros {
        self.under_way().length()
    }

    pub fn moment(&self, moment: &Moment) -> Option<Micros> {
        let anchor = match &moment.anchor {
            None => self.start()?,
            Some((step, mark)) => *self.steps[self.index(step)?].marks.get(mark)?,
        };
        Some(anchor.saturating_add(moment.offset))
    }

    /// A window as far as it is known: an end that is not known yet lies in the future.
    pub fn span(&self, window: &Window) -> Option<Span> {
        let from = match &window.from {
            Some(moment) => self.moment(moment)?,
            None => self.start()?,
        };
        let to = window.to.as_ref().and_then(|moment| self.moment(moment));
        let to = to.into_iter().chain(self.load_end()).min();
        Some(Span {
            from,
            to: to.unwrap_or(Micros::MAX),
        })
    }

    /// The part of a window that has passed under load, or why there is none.
    pub fn elapsed(&self, window: &Window) -> Result<Span, String> {
        let span = self.span(window).filter(|span| span.from < self.end());
        let Some(Span { from, to }) = span else {
            return Err(match &window.from {
                Some(moment) => format!("the window's start, {moment}, never came"),
                None => "the load never began".to_owned(),
            });
        };
        if to <= from {
            return Err("the window ends before it starts".to_owned());
        }
        let to = to.min(self.end());
        Ok(Span { from, to })
    }

    /// Why the window has not been seen to its end, if it has not.
    pub fn cut_short(&self, window: &Window) -> Option<String> {
        match &window.to {
            Some(moment) if self.moment(moment).is_some_and(|to| to <= self.end()) => None,
            Some(moment) => Some(format!("the window's end, {moment}, never came")),
            None => match self.load_end() {
                Some(end) if self.interrupted.is_none_or(|at| at > end) => None,
                _ => Some("the load did not run to its end".to_owned()),
            },
        }
    }

    /// Each fault and each operation of a step that has started, by its place among the steps, with
    /// when it was at work. One that still is has no end.
    pub fn disturbing_steps(&self) -> impl Iterator<Item = (usize, Span)> {
        let steps = self.steps.iter().enumerate();
        steps
            .filter(|(place, _)| self.disturbs[*place])
            .filter_map(|(place, step)| {
                let from = *step.marks.get(&Mark::Start)?;
                let to = step.marks.get(&Mark::End).copied().unwrap_or(Micros::MAX);
                Some((place, Span { from, to }))
            })
    }

    pub fn disturbances(&self) -> Vec<Span> {
        self.disturbing_steps().map(|(_, span)| span).collect()
    }

    /// The last of those steps to have started by this time.
    pub fn last_disturbance(&self, time: Micros) -> Option<&StepSnapshot> {
        let started = self
            .disturbing_steps()
            .filter(|(_, span)| span.from <= time);
        Some(&self.steps[started.max_by_key(|(_, span)| span.from)?.0])
    }
}
