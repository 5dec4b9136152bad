//! One stream of operations (a load, an operation and a bucket) over one stretch of time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use faultgauge_record::{Micros, SECOND};

use super::Activity;
use crate::RecoveryState;
use crate::timeline::Span;

/// What a run of good operations must reach before it counts as sustained.
const SUSTAINED_TIME: Micros = 3 * SECOND;
const SUSTAINED_OPERATIONS: u64 = 5;
/// Successes this close together count as one instant, which bounds how many wait to be sorted.
const OUTAGE_RESOLUTION: Micros = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct StreamId {
    pub op: u8,
    pub bucket: Option<u16>,
}

/// A value for each stream of a load, found without hashing.
pub struct Streams<T>(Vec<Vec<Option<T>>>);

impl<T> Default for Streams<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Streams<T> {
    fn place(id: StreamId) -> (usize, usize) {
        (id.op.into(), id.bucket.map_or(0, |b| usize::from(b) + 1))
    }

    pub fn slot(&mut self, id: StreamId) -> &mut Option<T> {
        let (row, column) = Self::place(id);
        if self.0.len() <= row {
            self.0.resize_with(row + 1, Vec::new);
        }
        if self.0[row].len() <= column {
            self.0[row].resize_with(column + 1, || None);
        }
        &mut self.0[row][column]
    }

    pub fn get(&self, id: StreamId) -> Option<&T> {
        let (row, column) = Self::place(id);
        self.0.get(row)?.get(column)?.as_ref()
    }

    pub fn iter(&self) -> impl Iterator<Item = (StreamId, &T)> {
        self.0.iter().enumerate().flat_map(|(op, row)| {
            row.iter().enumerate().filter_map(move |(column, value)| {
                let bucket = column.checked_sub(1).map(|bucket| bucket as u16);
                let op = op as u8;
                Some((StreamId { op, bucket }, value.as_ref()?))
            })
        })
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.iter_mut().flatten().flatten()
    }
}

/// An operation, as recovery sees it.
#[derive(Clone, Copy)]
pub struct Attempt {
    /// How many went just so.
    pub times: u64,
    pub planned: Micros,
    pub ended: Micros,
    pub good: bool,
    pub held_up: bool,
}

/// The bad operations that a stream had last, and the good ones since.
#[derive(Clone, Copy, Default)]
pub struct Streak {
    last_bad: Option<Attempt>,
    /// The planned time of the last bad operation that the harness did not hold up.
    last_fair_bad: Option<Micros>,
    /// The planned time of the first of the present bad operations.
    pub failing_since: Option<Micros>,
    good: u64,
    first_completion: Option<Micros>,
}

impl Streak {
    pub fn push(&mut self, attempt: Attempt) {
        if attempt.good {
            self.failing_since = None;
            self.good += attempt.times;
            let first = self.first_completion.unwrap_or(Micros::MAX);
            self.first_completion = Some(first.min(attempt.ended));
        } else {
            self.failing_since.get_or_insert(attempt.planned);
            self.last_bad = Some(attempt);
            if !attempt.held_up {
                self.last_fair_bad = Some(attempt.planned);
            }
            self.good = 0;
            self.first_completion = None;
        }
    }
}

#[derive(Default)]
pub struct Stream {
    operations: u64,
    bad: u64,
    streak: Streak,
    /// An operation hung, and then the next fault came: either may be why it failed.
    pub undecided: bool,
    /// When the bad operations began that it came in with.
    failing_before: Option<Micros>,
    outage: Outage,
}

/// How a stream came through.
#[derive(Debug, Clone, Copy)]
pub struct Ending {
    pub id: StreamId,
    pub state: RecoveryState,
    /// It did not recover before this time. In the state recovered, it did then.
    pub not_before: Micros,
    /// The same, if every operation that the harness held up had been good.
    pub fairly_not_before: Micros,
    /// The planned time of its last bad operation.
    pub last_bad: Option<Micros>,
    /// Since when it had been failing, if it was at the start.
    pub failing_before: Option<Micros>,
    pub operations: u64,
    pub bad: u64,
    /// The longest time without a success.
    pub outage: Option<Micros>,
}

impl Stream {
    /// A stream that had not yet had a success by `from` still has to recover.
    pub fn after(earlier: &Streak, from: Micros) -> Self {
        let pending = earlier.first_completion.is_none_or(|first| first > from);
        let mut stream = Self::default();
        stream.outage.last_success = from;
        if earlier.last_bad.is_some() && pending {
            stream.streak = *earlier;
            stream.failing_before = earlier.failing_since;
        }
        stream
    }

    pub fn push(&mut self, attempt: Attempt, horizon: Micros, activity: &Activity) {
        self.operations += attempt.times;
        self.bad += attempt.times * u64::from(!attempt.good);
        self.streak.push(attempt);
        self.outage.settle(attempt.planned, activity);
        if attempt.good && attempt.ended < horizon {
            self.outage.note(attempt.ended);
        }
    }

    /// Frees what only further operations would need.
    pub fn close(&mut self, horizon: Micros, activity: &Activity) {
        self.outage.settle(horizon, activity);
        self.outage.unsorted = BinaryHeap::new();
    }

    pub fn ending(&self, id: StreamId, span: Span, activity: &Activity) -> Ending {
        let streak = &self.streak;
        let sustained = streak.first_completion.is_some_and(|first| {
            streak.good >= SUSTAINED_OPERATIONS
                && activity.between(first, span.to) >= SUSTAINED_TIME
        });
        let settled = sustained && !self.undecided;
        let (state, not_before) = match (streak.last_bad, streak.first_completion) {
            (Some(_), None) => (RecoveryState::Never, span.to),
            (Some(_), Some(first)) if settled => (RecoveryState::Recovered, first),
            (Some(_), Some(first)) => (RecoveryState::Unobserved, first.min(span.to)),
            (None, _) if settled => (RecoveryState::Unaffected, span.from),
            (None, _) => (RecoveryState::Unobserved, span.from),
        };
        Ending {
            id,
            state,
            not_before,
            fairly_not_before: match streak.last_bad {
                Some(bad) if bad.held_up => streak.last_fair_bad.unwrap_or(span.from),
                _ => not_before,
            },
            last_bad: streak.last_bad.map(|bad| bad.planned),
            failing_before: self.failing_before,
            operations: self.operations,
            bad: self.bad,
            outage: (self.operations > 0).then(|| self.outage.longest_until(span.to, activity)),
        }
    }
}

/// Finds the longest gap between successes, which arrive in planned order and not as they ended.
#[derive(Clone, Default)]
struct Outage {
    last_success: Micros,
    longest: Micros,
    unsorted: BinaryHeap<Reverse<Micros>>,
    last_noted: Option<Micros>,
}

impl Outage {
    fn note(&mut self, success: Micros) {
        let is_new = |last: Micros| last.abs_diff(success) >= OUTAGE_RESOLUTION;
        if self.last_noted.is_none_or(is_new) {
            self.unsorted.push(Reverse(success));
            self.last_noted = Some(success);
        }
    }

    /// No success that is yet to be noted lies before `time`.
    fn settle(&mut self, time: Micros, activity: &Activity) {
        while let Some(&Reverse(success)) = self.unsorted.peek().filter(|next| next.0 <= time) {
            self.unsorted.pop();
            if success.saturating_sub(self.last_success) > self.longest {
                self.longest = self
                    .longest
                    .max(activity.between(self.last_success, success));
            }
            self.last_success = success;
        }
    }

    fn longest_until(&self, horizon: Micros, activity: &Activity) -> Micros {
        let mut all = self.clone();
        all.settle(horizon, activity);
        all.longest.max(activity.between(all.last_success, horizon))
    }
}
