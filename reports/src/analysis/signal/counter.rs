//! Turns the readings of a counter on several nodes into rises, across resets and gaps.

use std::collections::{BTreeMap, VecDeque};

use faultgauge_record::{Combine, Micros, Phase, SECOND, Stat, seconds};

use super::STALE;
use super::reading::{Part, Reading, combined};
use super::tally::{Rise, Tally};
use crate::analysis::estimate::Estimate;
use crate::analysis::timeline::Span;

/// A second, with room for the jitter of readings.
const ABOUT_A_SECOND: Micros = SECOND + SECOND / 10;

#[derive(Default)]
struct Node {
    part: Part,
    down: bool,
    /// The value that its next reading is held against.
    value: Option<f64>,
    /// Everything that it counted before this time is accounted for.
    read_until: Micros,
    /// Its last reading gave a value.
    answering: bool,
    /// A reading has failed since its last value.
    missed: bool,
    /// Its latest rises, which together last about a second.
    recent: VecDeque<Rise>,
    /// The stretch that those cover, and its rate in it.
    rate: Option<(Span, f64)>,
    /// For a replicated counter: its progress, on the scale of [`Counter::level`].
    level: f64,
    /// For a replicated counter: it lost its place, so a jump may be only its catching up.
    adrift: bool,
    /// Its present process has not been read yet.
    is_new: bool,
}

impl Node {
    /// A source may be read several times a second, and a peak is the count in a whole one.
    fn note_rate(&mut self, rise: Rise) -> Span {
        let is_old = |old: &Rise| rise.span.to.saturating_sub(old.span.from) > ABOUT_A_SECOND;
        while self.recent.front().is_some_and(is_old) {
            self.recent.pop_front();
        }
        self.recent.push_back(rise);
        let span = Span {
            from: self.recent[0].span.from,
            to: rise.span.to,
        };
        let sure = self.recent.iter().filter(|rise| !rise.replayed);
        let amount = sure.fold(0.0, |sum, rise| sum + rise.amount);
        self.rate = Some((span, amount / seconds(span.length().max(SECOND))));
        span
    }

    fn is_current(&self, at: Micros) -> bool {
        self.answering && at.saturating_sub(self.read_until) <= STALE
    }
}

pub struct Counter {
    combine: Combine,
    nodes: BTreeMap<String, Node>,
    /// For a replicated counter: the progress of the node that is furthest, and when it was read.
    level: f64,
    read_until: Micros,
    /// A node that counted for some time in the window, of which no reading will ever tell.
    lost: Option<String>,
    load_has_ended: bool,
    pub tally: Tally,
}

impl Counter {
    pub fn new(combine: Combine) -> Self {
        Self {
            combine,
            nodes: BTreeMap::new(),
            level: 0.0,
            read_until: 0,
            lost: None,
            load_has_ended: false,
            tally: Tally::default(),
        }
    }

    /// Every source is read just before the load begins and ends, so those readings are exact.
    pub fn enter(&mut self, phase: Phase, at: Micros) {
        self.load_has_ended |= phase >= Phase::Verifying;
        if !matches!(phase, Phase::Running | Phase::Verifying) {
            return;
        }
        for node in self.nodes.values_mut() {
            let current = node.is_current(at);
            if current {
                node.read_until = at;
                self.read_until = at;
            }
            if phase == Phase::Running {
                node.recent.clear();
                node.level = self.level;
                node.adrift = !current;
            }
        }
    }

    pub fn push(&mut self, at: Micros, name: &str, reading: Reading, window: Option<Span>) {
        let summed = self.combine == Combine::Sum;
        let node = self.nodes.entry(name.to_owned()).or_default();
        node.part.learn(reading);
        let unread = Span {
            from: node.read_until,
            to: at,
        };
        let in_window = window.is_some_and(|window| unread.within(window).length() > 0);
        match reading {
            Reading::Started | Reading::Stopped => {
                let was_unread = !node.down && node.part.matters() && unread.length() > STALE;
                if summed && was_unread && in_window {
                    self.lost.get_or_insert(name.to_owned());
                }
                (node.down, node.is_new) = (reading == Reading::Stopped, true);
                (node.read_until, node.answering, node.missed) = (at, false, false);
                // A replicated counter may resume where it was, so only a fall shows a reset.
                if summed || node.value.is_none() {
                    node.value = Some(0.0);
                    node.adrift = true;
                }
            }
            // A reading can be overtaken by the end of its process.
            _ if node.down => {}
            Reading::Failed | Reading::Absent | Reading::Exempt => {
                (node.answering, node.missed) = (false, true);
                if summed && node.part.matters() {
                    self.tally.mark_gap(at, window);
                }
            }
            Reading::Value(value) => {
                if node.value.is_none() && summed && in_window {
                    self.lost.get_or_insert(name.to_owned());
                }
                self.read(at, name, value, window);
            }
            Reading::Ready | Reading::Line => {}
        }
    }

    fn read(&mut self, at: Micros, name: &str, value: f64, window: Option<Span>) {
        let mut others = self.nodes.iter().filter(|(other, _)| *other != name);
        let led = others.any(|(_, other)| !other.adrift && other.is_current(at));
        let Some(node) = self.nodes.get_mut(name) else {
            return;
        };
        let span = Span {
            from: std::mem::replace(&mut node.read_until, at),
            to: at,
        };
        let gap = std::mem::take(&mut node.missed) || span.length() > STALE;
        node.answering = true;
        let is_new = std::mem::take(&mut node.is_new);
        let Some(last) = node.value.replace(value) else {
            node.level = self.level;
            if !led && self.combine == Combine::Max {
                self.skip_to(at, name, window);
            }
            return;
        };
        let amount = if value < last { value } else { value - last };
        let replayed = self.combine == Combine::Max && is_new && value < last;
        let own = Rise {
            span,
            amount,
            gap,
            replayed,
        };
        let mut rise = own;
        if self.combine == Combine::Max {
            node.adrift = (node.adrift || value < last) && led;
            if node.adrift {
                node.level = self.level;
                return;
            }
            node.level += amount;
            rise.amount = (node.level - self.level).max(0.0);
            rise.span.from = std::mem::replace(&mut self.read_until, at);
            rise.gap &= !led;
            self.level = self.level.max(node.level);
        }
        let second = node.note_rate(own);
        if let Some(window) = window {
            self.tally.add(rise, window);
            self.tally
                .add_rate(second, self.rate_around(second), window);
        }
    }

    /// A replicated counter is first read at this time, so nothing is known of the time before.
    fn skip_to(&mut self, at: Micros, name: &str, window: Option<Span>) {
        let from = std::mem::replace(&mut self.read_until, at);
        if window.is_some_and(|window| window.within(Span { from, to: at }).length() > 0) {
            self.lost.get_or_insert(name.to_owned());
        }
    }

    /// The rate of all nodes in one round of readings. They are read at slightly different times.
    fn rate_around(&self, span: Span) -> f64 {
        let middle = span.from + span.length() / 2;
        let rates = self.nodes.values().filter_map(|node| node.rate);
        let rates = rates.filter(|(other, _)| other.contains(middle));
        combined(self.combine, rates.map(|(_, rate)| rate)).unwrap_or(0.0)
    }

    /// In the first second of a run, the reading from before it shows that the total is 0.
    pub fn is_observed(&self, now: Micros) -> bool {
        let is_read = self.nodes.values().any(|node| node.is_current(now));
        self.tally.has_data() || (is_read && !self.load_has_ended)
    }

    pub fn estimate(&self, stat: Stat, span: Span) -> Result<Estimate, String> {
        let behind = match self.combine {
            Combine::Max => (self.read_until < span.to).then_some("every node"),
            Combine::Sum => (self.nodes.iter())
                .find(|(_, node)| node.part.matters() && !node.down && node.read_until < span.to)
                .map(|(name, _)| name.as_str()),
        };
        let unread = behind.map(|name| format!("readings of {name} stop before the window ends"));
        let lost = self.lost.as_ref();
        let lost = lost.map(|name| format!("{name} was not read for part of the window"));
        let estimate = self.tally.estimate(stat, span)?;
        Ok(estimate.missing(Stat::Total, unread.or(lost)))
    }
}
