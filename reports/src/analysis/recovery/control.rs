//! What the control client of a load found, which tells a stuck client from a cluster that is down.

use faultgauge_record::Micros;

use super::stream::StreamId;
use crate::analysis::timeline::Span;

struct Try {
    stream: StreamId,
    span: Span,
    error: Option<String>,
}

/// In the order in which they ended. There is at most one a second.
#[derive(Default)]
pub struct Controls(Vec<Try>);

#[derive(Debug, Clone, Default)]
pub struct Fresh {
    /// When the first of the successes that lasted to the horizon ended.
    pub worked_at: Option<Micros>,
    /// The name of the last error that a fresh client met.
    pub last_error: Option<String>,
}

impl Controls {
    pub fn push(&mut self, stream: StreamId, span: Span, error: Option<String>) {
        self.0.push(Try {
            stream,
            span,
            error,
        });
    }

    /// Success on other streams does not count while the last try on `stream` itself has failed, and
    /// a try before `trouble_from` says nothing about the trouble that began then.
    pub fn fresh(&self, span: Span, stream: Option<StreamId>, trouble_from: Micros) -> Fresh {
        let first = self.0.partition_point(|t| t.span.to < span.from);
        let tries = self.0[first..].iter().take_while(|t| t.span.to <= span.to);
        let mut fresh = Fresh::default();
        let mut stream_is_down = false;
        for attempt in tries.filter(|t| t.span.from >= span.from.max(trouble_from)) {
            if Some(attempt.stream) == stream {
                stream_is_down = attempt.error.is_some();
            }
            if attempt.error.is_some() {
                fresh.last_error.clone_from(&attempt.error);
                fresh.worked_at = None;
            } else if !stream_is_down {
                fresh.worked_at.get_or_insert(attempt.span.to);
            }
        }
        fresh
    }

    /// Since when every try on this stream has worked, if several have.
    pub fn steady_since(&self, span: Span, stream: StreamId) -> Option<Micros> {
        let own = self
            .0
            .iter()
            .filter(|t| t.stream == stream && span.from <= t.span.from && t.span.to <= span.to);
        let successes = Vec::from_iter(own.rev().take_while(|t| t.error.is_none()));
        successes
            .last()
            .filter(|_| successes.len() >= 3)
            .map(|first| first.span.to)
    }
}
