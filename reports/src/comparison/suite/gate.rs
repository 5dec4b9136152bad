//! Which run a cell of a gate makes next.

use std::time::Duration;

use super::{Attempt, Cell, Purpose};
use crate::comparison::compare::{has_answer, pairs_to_pass};

/// After so many runs in a row without an answer, a further one is not likely to have one.
pub(super) const MOST_SPOILED: usize = 3;

impl Attempt {
    fn has_answer(&self) -> bool {
        self.summary.as_ref().is_some_and(has_answer)
    }
}

impl Cell {
    pub fn is_gate(&self) -> bool {
        self.baseline.as_ref().is_some_and(|it| it.gate.is_some())
    }

    fn answers(&self, side: Purpose) -> usize {
        let own = self.attempts.iter().filter(|it| it.purpose == side);
        own.filter(|it| it.has_answer()).count()
    }

    /// Those in which both sides have an answer.
    pub fn pairs(&self) -> usize {
        self.answers(Purpose::Baseline)
            .min(self.answers(Purpose::Candidate))
    }

    /// For the pairs that a pass still needs, at the pace so far. `None` before the first pair.
    pub fn least_time_to_pass(&self) -> Option<Duration> {
        let spent: f64 = self.attempts.iter().map(|it| it.elapsed_seconds).sum();
        let missing = pairs_to_pass().saturating_sub(self.pairs());
        Duration::try_from_secs_f64(spent / self.pairs() as f64 * missing as f64).ok()
    }

    /// The last attempt, if it is the end of too many without an answer.
    pub(super) fn hopeless(&self) -> Option<&Attempt> {
        let last: &[Attempt; MOST_SPOILED] = self.attempts.last_chunk()?;
        self.attempts
            .last()
            .filter(|_| !last.iter().any(Attempt::has_answer))
    }

    /// The side of the next run, or `None` when the cell is done. A side without an answer runs again.
    pub fn next_in_gate(&self) -> Option<Purpose> {
        let pairs = self.pairs();
        // In the order ABBA, a machine that drifts favours neither side.
        let mut order = [Purpose::Baseline, Purpose::Candidate];
        order.rotate_left(pairs % 2);
        let next = order.into_iter().find(|side| self.answers(*side) == pairs);
        let is_settled = self
            .comparison()
            .is_some_and(|it| it.map_or(true, |it| it.is_settled()));
        next.filter(|_| !is_settled && pairs < self.runs && self.hopeless().is_none())
    }
}
