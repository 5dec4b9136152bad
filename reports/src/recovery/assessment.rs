//! What the streams of a load add up to at a horizon, and who is at fault.

use faultgauge_record::{LoadSpec, Micros, SECOND, seconds};

use super::control::Fresh;
use super::{Activity, Ending};
use crate::timeline::{Episode, Span, Timeline};
use crate::words::length;
use crate::{Recovery, RecoveryState};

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
}

impl Ending {
    pub fn name(&self, load: &LoadSpec) -> String {
        let name =
            |names: &[String], index: usize| names.get(index).cloned().unwrap_or(index.to_string());
        let op = name(&load.ops, self.id.op.into());
        match self.id.bucket {
            Some(bucket) => format!("{op}, bucket {}", name(&load.buckets, bucket.into())),
            None => op,
        }
    }
}

impl Assessment<'_> {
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

    /// The result for an episode. A failed client's operations say nothing about recovery.
    pub fn of_episode(
        &self,
        episode: &Episode,
        load: &LoadSpec,
        client_failure: Option<&str>,
        timeline: &Timeline,
    ) -> Recovery {
        let steps = timeline.step_names(episode);
        let from = self.span.from;
        let known = |base| self.is_known().then(|| seconds(self.at_least(base)));
        let slowest = self.slowest();
        let outage = self.streams.iter().filter_map(|s| s.outage).max();
        let fresh = self.fresh.worked_at;
        let since_set_up = |at: Micros| seconds(at.saturating_sub(timeline.start().unwrap_or(0)));
        let mut recovery = Recovery {
            load: load.name.clone(),
            step: steps.first().cloned().unwrap_or_default(),
            steps,
            state: self.state(),
            stream: slowest.map(|stream| stream.name(load)),
            from_injection_seconds: known(from),
            from_healing_seconds: timeline.healed(episode).and_then(known),
            not_within_seconds: (slowest.is_some() && !self.is_known())
                .then(|| seconds(self.at_least(from))),
            outage_seconds: outage.map(seconds),
            fresh_seconds: fresh.map(|at| seconds(self.activity.between(from, at))),
            finding: self.finding(from),
            start_seconds: since_set_up(from),
            end_seconds: since_set_up(match self.is_known() {
                true => slowest.map_or(from, |stream| stream.not_before),
                false => self.span.to.max(from),
            }),
        };
        // Anything more recent may be an operation that the fault caught in flight.
        let failing_before = slowest.and_then(|stream| stream.failing_before);
        if failing_before.is_some_and(|since| from.saturating_sub(since) > load.timeout) {
            recovery.finding += "; it was already failing before the fault";
        }
        if let (Some(reason), false) = (client_failure, self.is_known()) {
            recovery.state = RecoveryState::Unobserved;
            recovery.not_within_seconds = None;
            recovery.outage_seconds = None;
            recovery.finding = format!("the client's probe failed: {reason}");
        }
        recovery
    }
}
