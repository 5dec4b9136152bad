//! A gauge on several nodes, as one value over a window.

use std::collections::BTreeMap;

use faultgauge_record::{Combine, Micros, SECOND, Stat};

use super::STALE;
use super::reading::{Part, Reading, combined};
use crate::analysis::bins::{Bin, FineBins, Point};
use crate::analysis::estimate::Estimate;
use crate::analysis::timeline::Span;

#[derive(Default, Clone, Copy, PartialEq)]
enum State {
    /// It is down, or need not have the series, so nothing is missing without it.
    #[default]
    Out,
    /// It is not expected to answer yet.
    Starting,
    Gap {
        since: Micros,
        /// Its process gave the series before, and has answered without it.
        withdrawn: bool,
    },
    Read {
        value: f64,
        at: Micros,
    },
}

#[derive(Default)]
struct Node {
    part: Part,
    down: bool,
    state: State,
}

impl Node {
    /// Says whether this ends a gap in which the window may have missed something.
    fn push(&mut self, at: Micros, reading: Reading, window: Option<Span>) -> bool {
        self.part.learn(reading);
        self.down = reading == Reading::Stopped || (self.down && reading != Reading::Started);
        let before = self.state;
        self.state = match (reading, before) {
            _ if self.down => State::Out,
            (Reading::Started, _) | (Reading::Failed, State::Starting) => State::Starting,
            (Reading::Value(value), _) => State::Read { value, at },
            (Reading::Failed | Reading::Absent, State::Gap { .. }) => before,
            (Reading::Failed | Reading::Absent, _) if self.part.matters() => State::Gap {
                since: at,
                withdrawn: reading == Reading::Absent && matches!(before, State::Read { .. }),
            },
            (Reading::Exempt, _) | (Reading::Ready, State::Starting) => State::Out,
            _ => before,
        };
        if matches!(self.state, State::Gap { .. }) {
            return false;
        }
        let (State::Gap { since, withdrawn }, Some(window)) = (before, window) else {
            return false;
        };
        let missed = Span {
            from: since,
            to: at,
        }
        .within(window)
        .length();
        // A reading may fail now and then, and a server that shuts down drops its series first.
        let is_back = matches!(reading, Reading::Value(_));
        missed > STALE || (withdrawn && is_back && missed > 0)
    }
}

#[derive(Default)]
struct HighestBin {
    /// From all nodes.
    whole: Option<f64>,
    /// From those that could be read.
    partial: Option<f64>,
}

fn higher(a: Option<f64>, b: Option<f64>) -> Option<f64> {
    a.into_iter().chain(b).reduce(f64::max)
}

impl Bin for HighestBin {
    fn absorb(&mut self, next: Self) {
        self.whole = higher(self.whole, next.whole);
        self.partial = higher(self.partial, next.partial);
    }
}

/// The value held from one reading to the next, summed over the window.
#[derive(Default, Clone, Copy)]
struct Held {
    until: Micros,
    /// The time for which every node had a value.
    covered: Micros,
    area: f64,
    /// The value at the end of the time so far.
    last: Option<f64>,
}

pub struct Gauge {
    combine: Combine,
    nodes: BTreeMap<String, Node>,
    /// A node that could not be read does not hide what the others showed.
    pub highest: Option<f64>,
    lowest: Option<f64>,
    /// What it is known to be at least, whatever the nodes say.
    least: Option<f64>,
    /// A node that had a gap in the window, of which no reading will ever tell.
    lost: Option<String>,
    held: Held,
    bins: FineBins<HighestBin>,
}

impl Gauge {
    pub fn new(combine: Combine) -> Self {
        Self {
            combine,
            nodes: BTreeMap::new(),
            highest: None,
            lowest: None,
            least: None,
            lost: None,
            held: Held::default(),
            bins: FineBins::default(),
        }
    }

    fn advance(&mut self, at: Micros, window: Option<Span>) {
        if let Some(window) = window {
            self.draw_until(at, window);
            self.held = self.held_until(at, window);
        }
        self.held.until = at;
    }

    pub fn set_least(&mut self, at: Micros, least: Option<f64>, window: Option<Span>) {
        self.advance(at, window);
        self.least = least;
        if window.is_some_and(|window| window.contains(at)) {
            self.highest = higher(self.highest, least);
        }
    }

    pub fn push(&mut self, at: Micros, name: &str, mut reading: Reading, window: Option<Span>) {
        self.advance(at, window);
        // A node may give up the series, as a leader does, but only to another.
        let has_it = |node: &Node| matches!(node.state, State::Read { .. });
        let is_taken_over = (self.nodes.iter()).any(|(other, node)| other != name && has_it(node));
        let node = self.nodes.entry(name.to_owned()).or_default();
        if reading == Reading::Exempt && node.part == Part::Yes && !is_taken_over {
            reading = Reading::Absent;
        }
        if node.push(at, reading, window) {
            self.lost.get_or_insert(name.to_owned());
        }
        let Some(window) = window.filter(|window| window.contains(at)) else {
            return;
        };
        if let Reading::Value(_) = reading {
            // What was read before the window began must not decide a check on it.
            let (value, whole) = self.level(at, window.from);
            self.highest = higher(self.highest, value);
            if whole {
                self.lowest = self.lowest.into_iter().chain(value).reduce(f64::min);
            }
            let bin = self.bin(at);
            self.bins.at(at - window.from).absorb(bin);
        }
    }

    /// The value from readings since a time, and whether no node is missing from it.
    fn level(&self, now: Micros, since: Micros) -> (Option<f64>, bool) {
        let since = since.max(now.saturating_sub(STALE));
        let mut whole = true;
        let values = self.nodes.values().filter_map(|node| match node.state {
            State::Read { value, at } if at >= since => Some(value),
            State::Out | State::Starting => None,
            State::Read { .. } | State::Gap { .. } => {
                whole = false;
                None
            }
        });
        let value = combined(self.combine, values);
        (value.and(higher(value, self.least)), whole)
    }

    pub fn present(&self, now: Micros) -> Option<f64> {
        let (value, whole) = self.level(now, 0);
        value.filter(|_| whole)
    }

    fn bin(&self, at: Micros) -> HighestBin {
        HighestBin {
            whole: self.present(at),
            partial: self.level(at, 0).0,
        }
    }

    /// Readings drift against the bins, and a bin that they happen to skip is no gap.
    fn draw_until(&mut self, to: Micros, window: Span) {
        let from = self.held.until;
        let span = Span { from, to }.within(window);
        if (1..=STALE).contains(&span.length()) {
            let HighestBin { whole, partial } = self.bin(from);
            self.bins.across(span.since(window.from), |bin, length| {
                if bin.partial.is_none() && length >= SECOND {
                    bin.absorb(HighestBin { whole, partial });
                }
            });
        }
    }

    fn held_until(&self, to: Micros, window: Span) -> Held {
        let mut held = self.held;
        let from = held.until;
        let span = Span { from, to }.within(window);
        if span.length() == 0 {
            return held;
        }
        if let Some(value) = self.present(from) {
            let to = from.saturating_add(STALE);
            let length = span.within(Span { from, to }).length();
            held.covered = held.covered.saturating_add(length);
            held.area += value * length as f64;
        }
        held.last = self.present(span.to);
        held
    }

    pub fn estimate(&self, stat: Stat, span: Span) -> Result<Estimate, String> {
        let highest = self.highest.ok_or("it was not read in the window")?;
        let held = self.held_until(span.to, span);
        let value = match stat {
            Stat::Max => Some(highest),
            Stat::Min => self.lowest,
            Stat::Mean => (held.covered > 0).then(|| held.area / held.covered as f64),
            Stat::Last => Some(held.last.ok_or("the window ends in a gap")?),
            _ => return Err("a gauge has no such statistic".to_owned()),
        };
        let value = value.ok_or("some node could not be read at any time in the window")?;
        let covered = held.covered as f64 / span.length() as f64;
        let sparse = (covered < 0.5)
            .then(|| format!("readings cover only {:.0}% of the window", covered * 100.0));
        let stops = |node: &Node| matches!(node.state, State::Gap { since, .. } if since < span.to);
        let unread = self.nodes.iter().find(|(_, node)| stops(node));
        let unread =
            unread.map(|(name, _)| format!("readings of {name} stop before the window ends"));
        let lost = self.lost.as_ref();
        let lost = lost.map(|name| format!("{name} was not read for part of the window"));
        Ok(Estimate::exact(value).missing(stat, unread.or(lost).or(sparse)))
    }

    pub fn points(&self, end: Micros) -> Vec<Point> {
        let points = self.bins.until(end).map(|(span, bin)| Point {
            span,
            value: bin.partial,
            partial: bin.whole.is_none(),
        });
        points.collect()
    }
}
