//! The time from each counted line back to its cause.

use std::collections::BTreeMap;

use faultgauge_record::{
    Event, Explanation, Header, Measure, Micros, SignalSpec, Window, clipped, seconds,
};

use super::keyed::Keyed;
use crate::analysis::timeline::Timeline;
use crate::words::{LONGEST_LINE, count, time};

const MOST_LINES: usize = 100;

/// The windows over which a signal is explained: those of its checks, or else the run.
pub fn windows(spec: &SignalSpec, header: &Header) -> Vec<Window> {
    let mut windows = Vec::new();
    for check in &header.checks {
        let is_on_it = matches!(&check.measure, Measure::Signal(name) if *name == spec.name);
        if is_on_it && !windows.contains(&check.over) {
            windows.push(check.over.clone());
        }
    }
    if windows.is_empty() {
        windows.push(Window::default());
    }
    windows
}

pub struct Effect {
    pub at: Micros,
    pub node: String,
    pub key: Option<String>,
    /// `None` when its process had logged no cause.
    pub since_cause: Option<Micros>,
    pub too_soon: bool,
}

#[derive(Default)]
pub struct Effects {
    pub window: Window,
    /// The first lines in the window.
    pub first: Vec<Effect>,
    pub total: u64,
    pub too_soon: u64,
}

pub struct Causes {
    pub explanation: Explanation,
    /// For each node's present process, the time of the last cause with each key.
    last: BTreeMap<String, Keyed>,
    /// There were too many keys to remember every cause.
    pub overflowed: bool,
    pub windows: Vec<Effects>,
}

impl Causes {
    pub fn new(spec: &SignalSpec, header: &Header) -> Option<Self> {
        let windows = windows(spec, header).into_iter().map(|window| Effects {
            window,
            ..Effects::default()
        });
        Some(Self {
            explanation: spec.explanation.clone()?,
            last: BTreeMap::new(),
            overflowed: false,
            windows: windows.collect(),
        })
    }

    /// Such as "3 of 4 came sooner after their leader notification than the lag limit of 10 s allows".
    pub fn finding(&self, effects: &Effects) -> String {
        format!(
            "{} of {} came sooner after their {} than the {} of {} allows",
            count(effects.too_soon),
            count(effects.total),
            self.explanation.cause_title,
            self.explanation.limit_title,
            time(self.explanation.limit_seconds)
        )
    }

    /// `counted` says that the event is a line which the signal counts.
    pub fn push(&mut self, at: Micros, event: &Event, counted: bool, timeline: &Timeline) {
        match event {
            Event::NodeStarted { node, .. } => {
                self.last.remove(node);
            }
            Event::Log { node, key, .. } if counted => self.add_effect(at, node, key, timeline),
            Event::Log {
                node, pattern, key, ..
            } if *pattern == self.explanation.cause => {
                let causes = self.last.entry(node.clone()).or_default();
                self.overflowed |= !causes.set(key, at);
            }
            _ => {}
        }
    }

    fn add_effect(&mut self, at: Micros, node: &str, key: &Option<String>, timeline: &Timeline) {
        let cause = self.last.get(node).and_then(|causes| causes.get(key));
        let since_cause = cause.map(|cause| at.saturating_sub(cause));
        let too_soon = since_cause.is_some_and(|t| seconds(t) < self.explanation.limit_seconds);
        for effects in &mut self.windows {
            if !timeline
                .span(&effects.window)
                .is_some_and(|w| w.contains(at))
            {
                continue;
            }
            effects.total += 1;
            effects.too_soon += u64::from(too_soon);
            if effects.first.len() < MOST_LINES {
                effects.first.push(Effect {
                    at,
                    node: node.to_owned(),
                    key: key.as_ref().map(|key| clipped(key, LONGEST_LINE)),
                    since_cause,
                    too_soon,
                });
            }
        }
    }
}
