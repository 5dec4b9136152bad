//! The times without a success of each stream of a load in one window, whatever its episodes.

use faultgauge_record::{Micros, Window};

use super::Activity;
use super::gaps::{Gaps, Keep};
use super::stream::{Attempt, StreamId, Streams};
use crate::analysis::timeline::Span;

pub struct Outages {
    pub window: Window,
    keep: Keep,
    streams: Streams<Gaps>,
    pub longest_lag: Micros,
}

impl Outages {
    pub fn new(window: Window, keep: Keep) -> Self {
        Self {
            window,
            keep,
            streams: Streams::default(),
            longest_lag: 0,
        }
    }

    /// `span` is the window as far as it is known.
    pub fn push(&mut self, id: StreamId, attempt: Attempt, span: Span, activity: &Activity) {
        // Even a stream with no operation in the window has had no success in it.
        let new = || Gaps::since(span.from).keeping(self.keep);
        let gaps = self.streams.slot(id).get_or_insert_with(new);
        if attempt.planned < span.to && attempt.ended >= span.from {
            let planned = attempt.planned.max(span.from);
            gaps.push(Attempt { planned, ..attempt }, span.to, activity);
            self.longest_lag = self.longest_lag.max(attempt.lag);
        }
    }

    pub fn until<'a>(
        &'a self,
        horizon: Micros,
        activity: &'a Activity,
    ) -> impl Iterator<Item = (StreamId, Gaps)> + 'a {
        self.streams.iter().map(move |(id, gaps)| {
            let mut gaps = gaps.clone();
            gaps.close(horizon, activity);
            (id, gaps)
        })
    }
}
