//! Recovers events from a meter that gives only their rate over the recent past.
//!
//! The meter rises when it learns of events, and falls again when they have grown too old.

use faultgauge_record::{Micros, SECOND, seconds};

/// A meter is refreshed every few seconds, so it may show an event this much longer than its span.
const REFRESHED_WITHIN: Micros = 10 * SECOND;
/// What a meter has shown lasts for exactly its span, but for the jitter of its timer.
const JITTER: Micros = 2 * SECOND;
/// Events this close together are remembered as one batch, which bounds the memory.
const BATCH: Micros = SECOND / 100;

#[derive(Clone, Copy)]
struct Batch {
    at: Micros,
    events: f64,
    /// When the meter is sure to have let go of it.
    gone_by: Micros,
}

pub struct Average {
    span: Micros,
    /// The events that the meter showed at its last reading.
    shown: f64,
    /// Oldest first.
    batches: Vec<Batch>,
    total: f64,
}

impl Average {
    pub fn over(span: Micros) -> Self {
        Self {
            span,
            shown: 0.0,
            batches: Vec::new(),
            total: 0.0,
        }
    }

    /// An event whose time is known, and which the meter will show soon.
    pub fn add_event(&mut self, at: Micros) {
        self.add(at, 1.0, REFRESHED_WITHIN);
    }

    pub fn hear(&mut self, at: Micros, rate: f64) {
        let shown = (rate * seconds(self.span)).round().max(0.0);
        let mut fall = (std::mem::replace(&mut self.shown, shown) - shown).max(0.0);
        for batch in &mut self.batches {
            let gone = batch.events.min(fall);
            (batch.events, fall) = (batch.events - gone, fall - gone);
        }
        let is_over = |batch: &mut Batch| batch.events == 0.0 || batch.gone_by <= at;
        let overdue: Vec<Batch> = self.batches.extract_if(.., is_over).collect();
        let mut new = shown - self.batches.iter().map(|batch| batch.events).sum::<f64>();
        // Where the meter did not fall for a batch, as many new events took its place.
        for old in overdue {
            let hidden = old.events.min(new);
            self.add(old.at.saturating_add(self.span), hidden, JITTER);
            new -= hidden;
        }
        self.add(at, new, JITTER);
    }

    fn add(&mut self, at: Micros, events: f64, slack: Micros) {
        if events <= 0.0 {
            return;
        }
        self.total += events;
        let gone_by = at.saturating_add(self.span).saturating_add(slack);
        let place = self.batches.partition_point(|batch| batch.at <= at);
        match self.batches[..place].last_mut() {
            Some(last) if at - last.at < BATCH => last.events += events,
            _ => self.batches.insert(
                place,
                Batch {
                    at,
                    events,
                    gone_by,
                },
            ),
        }
    }

    /// What the meter would show now, had it begun at this time.
    pub fn since(&self, from: Micros, now: Micros) -> f64 {
        let counts = |batch: &&Batch| batch.at >= from && now.saturating_sub(batch.at) < self.span;
        let events = self.batches.iter().filter(counts);
        events.fold(0.0, |sum, batch| sum + batch.events) / seconds(self.span)
    }

    /// All the events that it has learnt of.
    pub fn total(&self) -> f64 {
        self.total
    }
}
