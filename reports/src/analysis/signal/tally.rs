//! What a counter came to in a window: from readings, whose timing is rough, or from log lines.

use std::collections::VecDeque;

use faultgauge_record::{Micros, SECOND, Stat, seconds};

use crate::analysis::bins::{Bin, FineBins, Point};
use crate::analysis::estimate::Estimate;
use crate::analysis::timeline::Span;

/// What a counter gained between two readings.
#[derive(Debug, Clone, Copy)]
pub struct Rise {
    pub span: Span,
    pub amount: f64,
    /// Readings are missing in between.
    pub gap: bool,
    /// It may be only what a restarted server has replayed of its past.
    pub replayed: bool,
}

#[derive(Default)]
struct RateBin {
    amount: f64,
    read: bool,
    gap: bool,
}

impl Bin for RateBin {
    fn absorb(&mut self, next: Self) {
        self.amount += next.amount;
        self.read |= next.read;
        self.gap |= next.gap;
    }
}

/// A rise that straddles an edge of the window may or may not belong to it.
#[derive(Default, Clone, Copy)]
struct Range {
    certain: f64,
    possible: f64,
}

#[derive(Default)]
pub struct Tally {
    /// `None` until a rise, even one of 0, touches the window.
    total: Option<Range>,
    /// The total, with each straddling rise shared out by time.
    prorated: f64,
    peak: Range,
    bins: FineBins<RateBin>,
}

const NO_SUCH_STAT: &str = "a counter has no such statistic";

impl Tally {
    pub fn add(&mut self, rise: Rise, window: Span) {
        let shared = rise.span.within(window);
        let inside = shared == rise.span;
        if shared.length() == 0 && !inside {
            return;
        }
        let per_micro = rise.amount / rise.span.length().max(1) as f64;
        let total = self.total.get_or_insert_default();
        total.possible += rise.amount;
        if inside && !rise.replayed {
            total.certain += rise.amount;
            self.prorated += rise.amount;
        } else {
            self.prorated += per_micro * shared.length() as f64;
        }
        let is_vague = rise.gap || rise.replayed;
        if is_vague {
            // All of it may have come in a single second.
            self.peak.possible = self.peak.possible.max(rise.amount);
        }
        self.bins.across(shared.since(window.from), |bin, length| {
            if is_vague {
                bin.gap = true;
            } else {
                bin.read = true;
                bin.amount += per_micro * length as f64;
            }
        });
    }

    pub fn add_rate(&mut self, span: Span, rate: f64, window: Span) {
        let shared = span.within(window);
        if shared.length() > 0 {
            self.peak.possible = self.peak.possible.max(rate);
            if shared == span {
                self.peak.certain = self.peak.certain.max(rate);
            }
        }
    }

    pub fn mark_gap(&mut self, at: Micros, window: Option<Span>) {
        if let Some(window) = window.filter(|window| window.contains(at)) {
            self.bins.at(at - window.from).gap = true;
        }
    }

    pub fn has_data(&self) -> bool {
        self.total.is_some()
    }

    /// The total, and the peak in one second.
    pub fn certain(&self) -> (f64, f64) {
        (self.total.unwrap_or_default().certain, self.peak.certain)
    }

    pub fn estimate(&self, stat: Stat, span: Span) -> Result<Estimate, String> {
        let total = self.total.ok_or("it was not read in the window")?;
        let estimate = |value, range: Range| {
            Estimate::exact(value).between(range.certain, range.possible, || {
                "the readings are too far apart to say just when it rose".to_owned()
            })
        };
        match stat {
            Stat::Total => Ok(estimate(total.possible, total)),
            Stat::Rate => Ok(estimate(self.prorated, total).per(seconds(span.length()))),
            Stat::Peak => Ok(estimate(self.peak.certain, self.peak)),
            _ => Err(NO_SUCH_STAT.to_owned()),
        }
    }

    pub fn points(&self, end: Micros) -> Vec<Point> {
        let points = self.bins.until(end).map(|(span, bin)| Point {
            span,
            value: bin.read.then(|| bin.amount / seconds(span.length())),
            partial: bin.gap,
        });
        points.collect()
    }
}

/// Log lines, whose times are known one by one.
#[derive(Default)]
pub struct LineTally {
    total: u64,
    peak: usize,
    last_second: VecDeque<Micros>,
    bins: FineBins<RateBin>,
}

impl LineTally {
    pub fn push(&mut self, at: Micros, window: Option<Span>) {
        let Some(window) = window.filter(|window| window.contains(at)) else {
            return;
        };
        self.total += 1;
        let is_old = |earlier: &Micros| at.saturating_sub(*earlier) >= SECOND;
        while self.last_second.front().is_some_and(is_old) {
            self.last_second.pop_front();
        }
        self.last_second.push_back(at);
        self.peak = self.peak.max(self.last_second.len());
        self.bins.at(at - window.from).amount += 1.0;
    }

    /// The total, and the peak in one second.
    pub fn certain(&self) -> (f64, f64) {
        (self.total as f64, self.peak as f64)
    }

    pub fn estimate(&self, stat: Stat, span: Span) -> Result<Estimate, String> {
        let (total, peak) = self.certain();
        match stat {
            Stat::Total => Ok(Estimate::exact(total)),
            Stat::Rate => Ok(Estimate::exact(total).per(seconds(span.length()))),
            Stat::Peak => Ok(Estimate::exact(peak)),
            _ => Err(NO_SUCH_STAT.to_owned()),
        }
    }

    /// Logs are followed all the time, so the quiet after the last line is a true 0.
    pub fn points(&self, end: Micros) -> Vec<Point> {
        let point = |span: Span, amount: f64| Point {
            span,
            value: Some(amount / seconds(span.length())),
            partial: false,
        };
        let bins = self.bins.until(end);
        let mut points: Vec<Point> = bins.map(|(span, bin)| point(span, bin.amount)).collect();
        let from = points.last().map_or(0, |point| point.span.to);
        if from < end {
            let drawn = self.bins.until(end).map(|(_, bin)| bin.amount).sum::<f64>();
            points.push(point(Span { from, to: end }, self.total as f64 - drawn));
        }
        points
    }
}
