//! The course of one load in detail: when each bucket failed it, with examples of how.

use std::sync::Arc;

use faultgauge_record::{ErrorKind, LoadSpec, Micros, Operation, SECOND, clipped};

use crate::analysis::bins::{Bin, FineBins};
use crate::analysis::load::{ended, is_good};
use crate::analysis::samples::Samples;
use crate::analysis::timeline::Span;
use crate::words::LONGEST_LINE;

/// A client that retries by itself hides an outage in the latency of an operation that works.
const STALL: Micros = 2 * SECOND;
/// Trouble with good operations in between is one outage, up to this far apart.
const SAME_OUTAGE: Micros = SECOND;
/// After a longer time without operations, the next good one does not say when an outage ended.
const IDLE: Micros = 10 * SECOND;
const MOST_OUTAGES: usize = 200_000;
const MOST_FAILURES: usize = 2000;

/// A time in which a bucket's operations failed or stalled.
pub struct Outage {
    pub bucket: Option<u16>,
    pub span: Span,
    pub operations: u64,
    /// Whether a good operation followed.
    pub is_over: bool,
    last_planned: Micros,
}

pub struct Failure {
    pub operation: Operation,
    pub message: Arc<str>,
}

impl Failure {
    /// Such as "put on orders/2 ends with NotLeader: server 3 does not lead".
    pub fn describe(&self, load: &LoadSpec, error: &str) -> String {
        let op = load.ops.get(usize::from(self.operation.op));
        let bucket = self
            .operation
            .bucket
            .map(|it| format!(" on {}", load.bucket_name(it)));
        let (op, bucket) = (
            op.map_or("an operation", String::as_str),
            bucket.unwrap_or_default(),
        );
        let text = match self.message.starts_with(error) {
            true => format!("{op}{bucket} ends with {}", self.message),
            false => format!("{op}{bucket} ends with {error}: {}", self.message),
        };
        text.trim_end_matches([':', ' ']).to_owned()
    }
}

#[derive(Default)]
pub struct Tick {
    pub good: u64,
    pub bad: u64,
    pub slowest: u32,
}

impl Bin for Tick {
    fn absorb(&mut self, next: Self) {
        self.good += next.good;
        self.bad += next.bad;
        self.slowest = self.slowest.max(next.slowest);
    }
}

pub struct Course {
    /// By planned time.
    pub ticks: FineBins<Tick, { SECOND / 10 }>,
    /// In the order of their starts.
    pub outages: Vec<Outage>,
    /// By bucket, after one for no bucket: the place of its latest outage.
    latest: Vec<Option<usize>>,
    /// By the load's errors.
    pub failures: Samples<Failure>,
}

impl Default for Course {
    fn default() -> Self {
        Self {
            ticks: FineBins::default(),
            outages: Vec::new(),
            latest: Vec::new(),
            failures: Samples::new(MOST_FAILURES),
        }
    }
}

impl Course {
    /// `errors` has each error of the batch with its place among the load's. `start` is the end of set-up.
    pub fn push(
        &mut self,
        alike: &[(&Operation, u64)],
        errors: &[(usize, &ErrorKind)],
        (start, timeout): (Micros, Micros),
    ) {
        let message = |(_, kind): &(usize, &ErrorKind)| clipped(&kind.example, LONGEST_LINE).into();
        let messages: Vec<Arc<str>> = errors.iter().map(message).collect();
        for &(operation, times) in alike {
            let is_good = is_good(operation, timeout);
            let tick = self.ticks.at(operation.planned.saturating_sub(start));
            *(if is_good {
                &mut tick.good
            } else {
                &mut tick.bad
            }) += times;
            tick.slowest = tick.slowest.max(operation.latency);
            if let Some(error) = operation
                .error
                .map(usize::from)
                .filter(|it| *it < errors.len())
            {
                self.failures.push(errors[error].0, || Failure {
                    operation: *operation,
                    message: Arc::clone(&messages[error]),
                });
            }
            match is_good && Micros::from(operation.latency) < STALL {
                true => self.end_outage(operation),
                false => self.extend_outage(operation, times),
            }
        }
    }

    fn latest_of(&mut self, operation: &Operation) -> &mut Option<usize> {
        let place = operation.bucket.map_or(0, |it| usize::from(it) + 1);
        if self.latest.len() <= place {
            self.latest.resize(place + 1, None);
        }
        &mut self.latest[place]
    }

    fn end_outage(&mut self, good: &Operation) {
        let outage = self.latest_of(good).map(|place| &mut self.outages[place]);
        if let Some(outage) = outage.filter(|it| !it.is_over) {
            outage.is_over = true;
            if good.planned.saturating_sub(outage.last_planned) <= IDLE {
                outage.span.to = ended(good);
            }
        }
    }

    fn extend_outage(&mut self, operation: &Operation, times: u64) {
        let is_same = |it: &Outage| {
            !it.is_over || operation.planned <= it.span.to.saturating_add(SAME_OUTAGE)
        };
        let latest = (*self.latest_of(operation)).filter(|&place| is_same(&self.outages[place]));
        if latest.is_none() && self.outages.len() >= MOST_OUTAGES {
            return;
        }
        let place = latest.unwrap_or_else(|| {
            let (from, to) = (operation.planned, operation.planned);
            self.outages.push(Outage {
                bucket: operation.bucket,
                span: Span { from, to },
                operations: 0,
                is_over: false,
                last_planned: from,
            });
            self.outages.len() - 1
        });
        *self.latest_of(operation) = Some(place);
        let outage = &mut self.outages[place];
        outage.span.to = outage.span.to.max(ended(operation));
        outage.operations += times;
        (outage.is_over, outage.last_planned) = (false, operation.planned);
    }
}
