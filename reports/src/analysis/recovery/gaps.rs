//! The gaps between the successes of one stream, which arrive in planned order and not as they ended.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use faultgauge_record::Micros;

use super::Activity;
use super::stream::Attempt;
use crate::analysis::timeline::Span;

/// Successes this close together count as one instant, which bounds how many wait to be sorted.
const RESOLUTION: Micros = 1000;

/// Which waits to remember: the `most` longest of those that are longer than `above`.
#[derive(Clone, Copy, Default)]
pub struct Keep {
    pub most: usize,
    pub above: Micros,
}

#[derive(Clone, Default)]
pub struct Gaps {
    first_success: Option<Micros>,
    /// Or else the start.
    last_success: Micros,
    longest: Micros,
    unsorted: BinaryHeap<Reverse<Micros>>,
    last_noted: Option<Micros>,
    /// The first operation that was planned after the last success.
    next_due: Option<Micros>,
    keep: Keep,
    /// The part of a gap in which an operation was waiting. A slow load has long gaps without one.
    waits: BinaryHeap<Reverse<(Micros, Micros, Micros)>>,
}

impl Gaps {
    pub fn since(from: Micros) -> Self {
        Self {
            last_success: from,
            ..Self::default()
        }
    }

    pub fn keeping(self, keep: Keep) -> Self {
        Self { keep, ..self }
    }

    pub fn push(&mut self, attempt: Attempt, horizon: Micros, activity: &Activity) {
        self.settle(attempt.planned, activity);
        self.next_due.get_or_insert(attempt.planned);
        let is_new = |last: Micros| last.abs_diff(attempt.ended) >= RESOLUTION;
        if attempt.good && attempt.ended < horizon && self.last_noted.is_none_or(is_new) {
            self.unsorted.push(Reverse(attempt.ended));
            self.last_noted = Some(attempt.ended);
        } else if attempt.good && !self.last_noted.is_none_or(is_new) && self.unsorted.is_empty() {
            // It counts as the success that has already been taken, so nothing is waiting.
            self.next_due = None;
        }
    }

    /// No success that is yet to be noted lies before `time`.
    fn settle(&mut self, time: Micros, activity: &Activity) {
        while let Some(&Reverse(success)) = self.unsorted.peek().filter(|next| next.0 <= time) {
            self.unsorted.pop();
            if success.saturating_sub(self.last_success) > self.longest {
                let gap = activity.between(self.last_success, success);
                self.longest = self.longest.max(gap);
            }
            // With none due since the last success, this one was in flight even then.
            let from = self.next_due.take().unwrap_or(self.last_success);
            self.note_wait(from, success, activity);
            self.first_success.get_or_insert(success);
            self.last_success = success;
        }
    }

    fn note_wait(&mut self, from: Micros, to: Micros, activity: &Activity) {
        if self.keep.most == 0 || to.saturating_sub(from) <= self.keep.above {
            return;
        }
        self.waits
            .push(Reverse((activity.between(from, to), from, to)));
        if self.waits.len() > self.keep.most
            && let Some(Reverse((shortest, ..))) = self.waits.pop()
        {
            self.keep.above = self.keep.above.max(shortest);
        }
    }

    /// No further operation comes.
    pub fn close(&mut self, horizon: Micros, activity: &Activity) {
        self.settle(horizon, activity);
        self.unsorted = BinaryHeap::new();
        if let Some(from) = self.next_due.take() {
            self.note_wait(from, horizon, activity);
        }
    }

    /// Once it is closed.
    pub fn longest(&self, horizon: Micros, activity: &Activity) -> Micros {
        self.longest
            .max(activity.between(self.last_success, horizon))
    }

    pub fn waits(&self) -> impl Iterator<Item = Span> {
        (self.waits.iter()).map(|&Reverse((_, from, to))| Span { from, to })
    }

    /// From the first to the last.
    pub fn successes(&self) -> Option<Span> {
        let (from, to) = (self.first_success?, self.last_success);
        Some(Span { from, to })
    }
}
