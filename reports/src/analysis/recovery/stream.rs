//! One stream of operations (a load, an operation and a bucket) over one stretch of time.

use faultgauge_record::{LoadSpec, Micros, SECOND};

use super::Activity;
use super::gaps::Gaps;
use crate::analysis::RecoveryState;
use crate::analysis::timeline::Span;

/// What a run of good operations must reach before it counts as sustained.
pub const SUSTAINED_TIME: Micros = 3 * SECOND;
pub const SUSTAINED_OPERATIONS: u64 = 5;
/// Bad operations with good ones between them are one spell of trouble, up to this far apart.
const SAME_SPELL: Micros = SECOND;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct StreamId {
    pub op: u8,
    pub bucket: Option<u16>,
}

impl StreamId {
    pub fn name(self, load: &LoadSpec) -> String {
        let name =
            |names: &[String], index: usize| names.get(index).cloned().unwrap_or(index.to_string());
        let op = name(&load.ops, self.op.into());
        match self.bucket {
            Some(bucket) => format!("{op}, bucket {}", name(&load.buckets, bucket.into())),
            None => op,
        }
    }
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
    pub lag: Micros,
}

/// The bad operations that a stream had last, and the good ones since.
#[derive(Clone, Copy, Default)]
pub struct Streak {
    last_bad: Option<Attempt>,
    /// The planned time of the last bad operation that the harness did not hold up.
    last_fair_bad: Option<Micros>,
    /// The planned time of the first of the present bad operations.
    pub failing_since: Option<Micros>,
    /// The same for the last spell of trouble, which may be over, and may have had good ones too.
    spell_from: Micros,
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
            let is_near =
                |last: Attempt| attempt.planned <= last.planned.saturating_add(SAME_SPELL);
            if self.failing_since.is_none() && !self.last_bad.is_some_and(is_near) {
                self.spell_from = attempt.planned;
            }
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
    gaps: Gaps,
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
    /// When its last spell of trouble began.
    pub spell_from: Micros,
    /// Since when it had been failing, if it was at the start.
    pub failing_before: Option<Micros>,
    pub operations: u64,
    pub bad: u64,
    /// The longest time without a success.
    pub outage: Option<Micros>,
    /// From its first success to its last.
    successes: Option<Span>,
}

impl Ending {
    /// How it came through this stretch and the next together, which make up `span`.
    pub fn then(self, next: Self, span: Span, activity: &Activity) -> Self {
        let across = activity.between(
            self.successes.map_or(span.from, |it| it.to),
            next.successes.map_or(span.to, |it| it.from),
        );
        let outage = self.outage.max(next.outage);
        let last_trouble = if next.last_bad.is_some() { next } else { self };
        Self {
            state: match next.state {
                RecoveryState::Unaffected if self.last_bad.is_some() => RecoveryState::Recovered,
                state => state,
            },
            failing_before: self.failing_before,
            operations: self.operations + next.operations,
            bad: self.bad + next.bad,
            outage: outage.map(|longest| longest.max(across)),
            successes: (self.successes.into_iter().chain(next.successes)).reduce(|first, last| {
                Span {
                    to: last.to,
                    ..first
                }
            }),
            ..last_trouble
        }
    }
}

impl Stream {
    /// A stream that had not yet had a success by `from` still has to recover.
    pub fn after(earlier: &Streak, from: Micros) -> Self {
        let pending = earlier.first_completion.is_none_or(|first| first > from);
        let mut stream = Self {
            gaps: Gaps::since(from),
            ..Self::default()
        };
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
        self.gaps.push(attempt, horizon, activity);
    }

    /// Frees what only further operations would need.
    pub fn close(&mut self, horizon: Micros, activity: &Activity) {
        self.gaps.close(horizon, activity);
    }

    /// A roll goes on only once the cluster has settled, so there any success is a recovery.
    pub fn ending(&self, id: StreamId, span: Span, in_a_roll: bool, activity: &Activity) -> Ending {
        let mut gaps = self.gaps.clone();
        gaps.close(span.to, activity);
        let streak = &self.streak;
        let sustained = streak.first_completion.is_some_and(|first| {
            let lasted = activity.between(first, span.to);
            (in_a_roll && lasted > 0)
                || (streak.good >= SUSTAINED_OPERATIONS && lasted >= SUSTAINED_TIME)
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
            spell_from: streak.spell_from,
            outage: (self.operations > 0).then(|| gaps.longest(span.to, activity)),
            successes: gaps.successes(),
        }
    }
}
