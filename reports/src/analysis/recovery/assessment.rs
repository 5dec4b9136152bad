//! What the streams of a load add up to at a horizon, and who is at fault.

use std::cmp::Reverse;

use faultgauge_record::{Micros, SECOND};

use super::control::Fresh;
use super::{Activity, Ending, Recoveries};
use crate::analysis::RecoveryState;
use crate::analysis::timeline::Span;
use crate::words::length;

/// A client is blamed only for failures planned this long after a fresh one had worked, since even
/// a correct client needs a failure or two to learn that it must look again.
const TIME_TO_NOTICE: Micros = SECOND;

pub struct Assessment<'a> {
    /// From the start to the horizon.
    pub span: Span,
    pub activity: &'a Activity,
    /// The worst first.
    pub streams: Vec<Ending>,
    pub fresh: Fresh,
    pub longest_lag: Micros,
    load: &'a Recoveries,
}

impl<'a> Assessment<'a> {
    pub(super) fn new(
        load: &'a Recoveries,
        span: Span,
        mut streams: Vec<Ending>,
        longest_lag: Micros,
    ) -> Self {
        streams.sort_by_key(|s| Reverse((s.state, s.not_before, s.outage)));
        let latest = streams.iter().rev().max_by_key(|s| s.not_before);
        let trouble_from = latest.map_or(0, |stream| stream.spell_from);
        Self {
            span,
            activity: &load.activity,
            fresh: (load.controls).fresh(span, latest.map(|stream| stream.id), trouble_from),
            longest_lag,
            streams,
            load,
        }
    }

    /// This stretch and the next, judged as one.
    pub fn then(mut self, mut next: Self) -> Self {
        let span = Span {
            to: next.span.to,
            ..self.span
        };
        for streams in [&mut self.streams, &mut next.streams] {
            streams.sort_by_key(|stream| (stream.id.op, stream.id.bucket));
        }
        let pairs = self.streams.into_iter().zip(next.streams);
        let streams = pairs.map(|(first, next)| first.then(next, span, self.activity));
        let longest_lag = self.longest_lag.max(next.longest_lag);
        Self::new(self.load, span, streams.collect(), longest_lag)
    }

    pub fn state(&self) -> RecoveryState {
        let worst = self.streams.first();
        worst.map_or(RecoveryState::Unobserved, |stream| stream.state)
    }

    pub fn is_known(&self) -> bool {
        self.state() <= RecoveryState::Recovered
    }

    pub fn was_idle_throughout(&self) -> bool {
        self.activity.between(self.span.from, self.span.to) == 0
    }

    /// Of the streams that failed at all, the one that was last to stop.
    pub fn slowest(&self) -> Option<&Ending> {
        let affected = self.streams.iter().filter(|s| s.last_bad.is_some());
        affected.rev().max_by_key(|stream| stream.not_before)
    }

    /// The least time from `base` that the load can have taken. When it is known, it is exact.
    pub fn at_least(&self, base: Micros) -> Micros {
        self.slowest()
            .map_or(0, |stream| self.activity.between(base, stream.not_before))
    }

    /// The same, with every doubt that the harness's own lag casts decided in the load's favour.
    pub fn fairly_at_least(&self, base: Micros) -> Micros {
        let latest = self.streams.iter().map(|s| s.fairly_not_before).max();
        let time = self.activity.between(base, latest.unwrap_or(base));
        time.saturating_sub(self.longest_lag)
    }

    /// What happened and who is at fault, with times from `base`.
    pub fn finding(&self, base: Micros) -> String {
        let Some(slowest) = self.slowest() else {
            return match self.state() {
                RecoveryState::Unaffected => "no operation failed",
                _ if self.was_idle_throughout() => "the load was idle throughout",
                _ => "too few operations to tell",
            }
            .to_owned();
        };
        let time = self.at_least(base);
        let outcome = match slowest.state {
            RecoveryState::Never => format!("never recovered (not within {})", length(time)),
            RecoveryState::Recovered if slowest.not_before <= base => {
                "recovered before the healing".to_owned()
            }
            RecoveryState::Recovered => format!("recovered after {}", length(time)),
            _ => format!(
                "worked again after {}, too briefly to call it recovered",
                length(time)
            ),
        };
        let mut finding = format!("this client {outcome}{}", self.blame(slowest, base));
        if slowest.state == RecoveryState::Recovered && !self.is_known() {
            finding += "; some streams had too few operations to tell";
        }
        let idle = slowest.not_before.saturating_sub(base).saturating_sub(time);
        if idle >= SECOND / 10 {
            finding += &format!("; times leave out {} in which it was idle", length(idle));
        }
        finding
    }

    /// For how long after `base` a stream went on failing although a fresh client worked.
    pub fn stuck_for(&self, base: Micros) -> Micros {
        let Some((stream, Some(bad))) = self.slowest().map(|it| (it.id, it.last_bad)) else {
            return 0;
        };
        // A client may fail only now and then, and `fresh` speaks only of its last spell.
        let steady = self.load.controls.steady_since(self.span, stream);
        let worked = self.fresh.worked_at.into_iter().chain(steady).min();
        worked.map_or(0, |worked| self.activity.between(worked.max(base), bad))
    }

    fn blame(&self, stream: &Ending, base: Micros) -> String {
        let kept_failing = |worked_at: Micros| {
            let since = |bad| self.activity.between(worked_at, bad);
            stream.last_bad.map_or(0, since) > TIME_TO_NOTICE
        };
        match (self.fresh.worked_at, &self.fresh.last_error) {
            (Some(at), _) if kept_failing(at) && at <= base => {
                ", although a fresh one already worked".to_owned()
            }
            (Some(at), _) if kept_failing(at) => {
                let time = length(self.activity.between(base, at));
                format!(", although a fresh one worked after {time}")
            }
            (_, Some(error)) => {
                format!("; the cluster was down: a fresh client failed too ({error})")
            }
            (None, None) if stream.state == RecoveryState::Never => {
                "; no fresh client was tried, so the cluster may be at fault".to_owned()
            }
            _ => String::new(),
        }
    }
}
