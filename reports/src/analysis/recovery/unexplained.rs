//! The bad operations of a load that no step explains.
//!
//! A step explains what fails while it is at work, and afterwards until the stream has recovered or
//! a fresh client has been working for a while.

use faultgauge_record::{Micros, SECOND};

use super::stream::{Attempt, SUSTAINED_OPERATIONS, SUSTAINED_TIME, StreamId, Streams};
use crate::analysis::timeline::Span;

/// A shorter burst at the very end does not show that a load has stopped working.
const STOPPED_FOR: Micros = SECOND;

/// What was going on around an operation.
#[derive(Clone, Copy)]
pub struct Setting {
    is_disturbed: bool,
    /// When the last step before it was over.
    pub last_step: Option<Micros>,
    /// The cluster is known to have got over that step.
    pub fresh_client_works: bool,
}

impl Setting {
    pub fn of(attempt: Attempt, disturbances: &[Span]) -> Self {
        let begun = || disturbances.iter().filter(|it| it.from <= attempt.ended);
        Self {
            is_disturbed: begun().any(|it| it.to >= attempt.planned),
            last_step: begun().map(|it| it.to).max(),
            fresh_client_works: false,
        }
    }
}

#[derive(Default)]
pub struct Unexplained {
    /// All operations before the first step, and the bad ones among them.
    pub early: u64,
    pub early_bad: u64,
    /// For each stream, and for each operation over all its buckets.
    scores: Streams<Score>,
}

/// A stream that does not work.
pub struct Broken {
    pub stream: StreamId,
    /// `None` when most of its operations failed over the whole run.
    pub since: Option<Micros>,
    pub bad: u64,
    pub all: u64,
}

#[derive(Default)]
struct Score {
    has_ever_worked: bool,
    /// The end of the last step that the stream has recovered from.
    got_over: Option<Micros>,
    /// The start and the count of the present run of good operations.
    good_run: Option<(Micros, u64)>,
    /// Outside steps: the good operations, the bad ones, and those of them that nothing explains.
    good: u64,
    bad: u64,
    unexplained: u64,
    tail: Option<Tail>,
}

/// The longest stretch up to now in which more operations failed than not.
#[derive(Clone, Copy)]
struct Tail {
    span: Span,
    good: u64,
    bad: u64,
}

impl Tail {
    fn is_clear(self) -> bool {
        self.bad >= self.good + SUSTAINED_OPERATIONS
    }
}

impl Unexplained {
    pub fn push(&mut self, id: StreamId, attempt: Attempt, setting: Setting) {
        if setting.last_step.is_none() {
            self.early += attempt.times;
            self.early_bad += attempt.times * u64::from(!attempt.good);
        }
        let whole = id.bucket.map(|_| StreamId { bucket: None, ..id });
        for id in whole.into_iter().chain([id]) {
            let score = self.scores.slot(id).get_or_insert_default();
            match attempt.good {
                true => score.push_good(attempt, setting),
                false => score.push_bad(attempt, setting),
            }
        }
    }

    /// An operation that fails on all buckets comes before its buckets.
    pub fn first_broken(&self) -> Option<Broken> {
        self.scores.iter().find_map(|(stream, score)| {
            let is_enough = |bad: u64| bad >= SUSTAINED_OPERATIONS;
            let never_worked = !score.has_ever_worked
                && (is_enough(score.bad) || (stream.bucket.is_none() && score.unexplained > 0));
            let (since, bad, good) = match score.tail {
                _ if never_worked => (None, score.bad, 0),
                Some(tail) if tail.is_clear() && tail.span.length() >= STOPPED_FOR => {
                    (Some(tail.span.from), tail.bad, tail.good)
                }
                _ if is_enough(score.unexplained) && score.unexplained > score.good => {
                    (None, score.unexplained, score.good)
                }
                _ => return None,
            };
            Some(Broken {
                stream,
                since,
                bad,
                all: bad + good,
            })
        })
    }
}

impl Score {
    fn push_good(&mut self, attempt: Attempt, setting: Setting) {
        self.has_ever_worked = true;
        let (from, count) = self.good_run.get_or_insert((attempt.planned, 0));
        *count += attempt.times;
        let has_lasted = |from: Micros| {
            *count >= SUSTAINED_OPERATIONS && attempt.planned.saturating_sub(from) >= SUSTAINED_TIME
        };
        if has_lasted(*from) {
            self.tail = None;
        }
        if setting.is_disturbed {
            return;
        }
        if has_lasted(setting.last_step.unwrap_or(0).max(*from)) {
            self.got_over = setting.last_step;
        }
        self.good += attempt.times;
        self.tail.iter_mut().for_each(|it| it.good += attempt.times);
        self.tail.take_if(|tail| tail.good >= tail.bad);
    }

    fn push_bad(&mut self, attempt: Attempt, setting: Setting) {
        self.good_run = None;
        if setting.is_disturbed {
            return;
        }
        self.bad += attempt.times;
        let is_calm = self.got_over == setting.last_step;
        self.unexplained += attempt.times * u64::from(is_calm);
        // A step does not explain what was failing before it.
        if is_calm || setting.fresh_client_works || self.tail.is_some_and(Tail::is_clear) {
            let (from, to) = (attempt.planned, attempt.planned);
            let tail = self.tail.get_or_insert(Tail {
                span: Span { from, to },
                good: 0,
                bad: 0,
            });
            tail.span.to = to;
            tail.bad += attempt.times;
        }
    }
}
