//! How long each stream of a load took to recover, in each episode of faults and in the window of
//! each recovery check.

mod activity;
mod assessment;
mod control;
mod episodes;
mod gaps;
mod outages;
mod stream;
mod unexplained;

use faultgauge_record::{CheckSpec, Event, LoadSpec, Measure, Micros, Operation, SECOND, Window};

pub use activity::Activity;
pub use assessment::Assessment;
pub use stream::{Ending, StreamId};

use crate::analysis::load::{ended, error_name, is_good, is_held_up};
use crate::analysis::timeline::{Span, Timeline};
use control::Controls;
use gaps::Keep;
use outages::Outages;
use stream::{Attempt, SUSTAINED_TIME, Streak, Stream, Streams};
use unexplained::{Setting, Unexplained};

/// A bad operation that was in flight when the next fault came is that fault's doing, unless it
/// had already waited this long.
const IN_FLIGHT: Micros = SECOND;
/// Of each stream: the outages that are longer than the limit of a check on recovery.
const MOST_LONG_OUTAGES: usize = 256;

/// The streams of a load from one start to its horizon.
#[derive(Default)]
struct Watch {
    streams: Streams<Stream>,
    longest_lag: Micros,
}

/// The watches of one window: one from its start, if it has one, and one for each later episode.
struct Watches {
    window: Window,
    watches: Vec<Watch>,
}

pub struct Recoveries {
    timeout: Micros,
    pub activity: Activity,
    controls: Controls,
    /// Each stream over the whole run.
    streaks: Streams<Streak>,
    windows: Vec<Watches>,
    /// For the window of each check on outages, and last for the whole run if recovery has a limit.
    outages: Vec<Outages>,
    /// The tightest limit of a check on recovery.
    limit: Option<Micros>,
    pub unexplained: Unexplained,
    /// The planned time of the latest operation.
    recorded_until: Micros,
}

/// From each start of a window to its horizon, as far as they are known.
fn spans(window: &Window, timeline: &Timeline) -> Vec<Span> {
    let Some(whole) = timeline.span(window) else {
        return Vec::new();
    };
    let until_next_fault = |from| Span {
        from,
        to: whole
            .to
            .min(timeline.next_injection(from).unwrap_or(Micros::MAX)),
    };
    let injections = timeline.episodes.iter().map(|episode| episode.injected);
    let injections = injections.take_while(|&from| from < whole.to);
    match window {
        Window { from: None, .. } => injections.map(until_next_fault).collect(),
        Window { to: None, .. } => {
            let later = injections.filter(|&from| from > whole.from);
            let starts = [whole.from].into_iter().chain(later);
            starts.map(until_next_fault).collect()
        }
        _ => vec![whole],
    }
}

impl Recoveries {
    /// `checks` are those on this load. The open window, which yields the episodes, is always watched.
    pub fn new(spec: &LoadSpec, checks: &[&CheckSpec]) -> Self {
        let on = |measure: Measure| checks.iter().filter(move |it| it.measure == measure);
        let mut windows: Vec<Watches> = Vec::new();
        let checked = on(Measure::Recovery).map(|check| check.over.clone());
        for window in checked.chain([Window::default()]) {
            if windows.iter().all(|known| known.window != window) {
                let watches = Vec::new();
                windows.push(Watches { window, watches });
            }
        }
        let limits = on(Measure::Recovery).filter_map(|check| check.max);
        let limit = limits.map(|max| (max * SECOND as f64) as Micros).min();
        let longest = on(Measure::Outage).map(|check| (check.over.clone(), 1, 0));
        let too_long = limit.map(|limit| (Window::default(), MOST_LONG_OUTAGES, limit));
        let outages = (longest.chain(too_long))
            .map(|(window, most, above)| Outages::new(window, Keep { most, above }));
        Self {
            timeout: spec.timeout,
            activity: Activity::default(),
            controls: Controls::default(),
            streaks: Streams::default(),
            windows,
            outages: outages.collect(),
            limit,
            unexplained: Unexplained::default(),
            recorded_until: 0,
        }
    }

    /// Takes an event of this load.
    pub fn push_event(&mut self, at: Micros, event: &Event) {
        match event {
            Event::LoadActive { active, .. } => self.activity.set(at, *active),
            Event::Control {
                op,
                bucket,
                started,
                error,
                ..
            } => {
                let (op, bucket, from) = (*op, *bucket, *started);
                let error = error.as_ref().map(error_name);
                self.controls
                    .push(StreamId { op, bucket }, Span { from, to: at }, error);
            }
            _ => {}
        }
    }

    pub fn push(&mut self, operations: &[(&Operation, u64)], timeline: &Timeline) {
        let spans: Vec<_> = (self.windows.iter())
            .map(|watches| spans(&watches.window, timeline))
            .collect();
        let outage_spans: Vec<_> = (self.outages.iter())
            .map(|outages| timeline.span(&outages.window))
            .collect();
        let disturbances = timeline.disturbances();
        let mut fresh_client_works = None;
        for &(operation, times) in operations {
            let id = StreamId {
                op: operation.op,
                bucket: operation.bucket,
            };
            let attempt = Attempt {
                times,
                planned: operation.planned,
                ended: ended(operation),
                good: is_good(operation, self.timeout),
                held_up: is_held_up(operation, self.timeout),
                lag: operation.lag.into(),
            };
            let mut setting = Setting::of(attempt, &disturbances);
            // A check on recovery has the last word on a stuck client. After a move, a fresh client
            // is given the new addresses, which explains why only it works.
            let may_be_stuck = !attempt.good && self.limit.is_none() && !timeline.has_moved;
            if let Some(from) = setting.last_step.filter(|_| may_be_stuck) {
                let works = || self.fresh_client_has_worked(from, attempt.planned);
                setting.fresh_client_works = *fresh_client_works.get_or_insert_with(works);
            }
            self.unexplained.push(id, attempt, setting);
            for (outages, span) in self.outages.iter_mut().zip(&outage_spans) {
                if let Some(span) = span {
                    outages.push(id, attempt, *span, &self.activity);
                }
            }
            let overtaken_at = match attempt.good {
                true => None,
                false => timeline.next_injection(attempt.planned),
            };
            let overtaken_at = overtaken_at.filter(|&at| at <= attempt.ended);
            let streak = self.streaks.slot(id).get_or_insert_default();
            for (watches, spans) in self.windows.iter_mut().zip(&spans) {
                let Some((watch, span)) = watches.at(attempt.planned, spans, &self.activity) else {
                    continue;
                };
                watch.longest_lag = watch.longest_lag.max(attempt.lag);
                let stream = watch.streams.slot(id);
                let stream = stream.get_or_insert_with(|| Stream::after(streak, span.from));
                match overtaken_at.filter(|&at| at >= span.to) {
                    Some(at) => stream.undecided |= at - attempt.planned > IN_FLIGHT,
                    None => stream.push(attempt, span.to, &self.activity),
                }
            }
            streak.push(attempt);
            self.recorded_until = self.recorded_until.max(attempt.planned);
        }
    }

    fn fresh_client_has_worked(&self, from: Micros, to: Micros) -> bool {
        let fresh = self.controls.fresh(Span { from, to }, None, from);
        (fresh.worked_at).is_some_and(|at| self.activity.between(at, to) >= SUSTAINED_TIME)
    }

    /// While the load runs, nothing is known of operations that are still in flight.
    fn known(&self, timeline: &Timeline) -> Span {
        let until = match timeline.cut_short(&Window::default()) {
            Some(_) if self.activity.is_active() => self.recorded_until.saturating_add(1),
            _ => Micros::MAX,
        };
        Span {
            from: 0,
            to: until.min(timeline.end()),
        }
    }

    /// In the window of a check on outages: the stream with the longest gap between successes, that
    /// gap, and the longest time for which an operation is known to have waited through one.
    pub fn outage(
        &self,
        window: &Window,
        timeline: &Timeline,
    ) -> Option<(StreamId, Micros, Micros)> {
        let outages = self.outages.iter().find(|it| it.window == *window)?;
        let horizon = timeline.span(window)?.within(self.known(timeline)).to;
        let (mut longest, mut waited) = (None, 0);
        for (id, gaps) in outages.until(horizon, &self.activity) {
            let gap = gaps.longest(horizon, &self.activity);
            longest = longest.filter(|(_, it)| *it >= gap).or(Some((id, gap)));
            let waits = gaps.waits().map(|it| self.activity.between(it.from, it.to));
            waited = waits.fold(waited, Micros::max);
        }
        let (id, gap) = longest.filter(|(_, gap)| *gap > 0)?;
        Some((id, gap, waited.saturating_sub(outages.longest_lag)))
    }

    /// Each time that an operation waited for a success for longer than recovery may take.
    pub fn long_waits(&self, timeline: &Timeline) -> Vec<(StreamId, Span)> {
        let whole_run = self.outages.last().filter(|_| self.limit.is_some());
        let horizon = self.known(timeline).to;
        let streams = whole_run
            .into_iter()
            .flat_map(|it| it.until(horizon, &self.activity));
        let waits = streams.flat_map(|(id, gaps)| Vec::from_iter(gaps.waits().map(|it| (id, it))));
        waits.collect()
    }

    /// How long the stream that has been failing longest has been, if any is.
    pub fn failing_for(&self, now: Micros) -> Option<Micros> {
        let streaks = self.streaks.iter();
        let since = streaks
            .filter_map(|(_, streak)| streak.failing_since)
            .min()?;
        Some(self.activity.between(since, now))
    }

    /// One for each start of a window that was given to [`Self::new`].
    pub fn assess(&self, window: &Window, timeline: &Timeline) -> Vec<Assessment<'_>> {
        let watches = self.windows.iter().find(|known| known.window == *window);
        let watches = watches.map_or(&[][..], |known| &known.watches);
        let known = self.known(timeline);
        let unseen = Stream::default();
        let spans = spans(window, timeline).into_iter().enumerate();
        spans
            .map(|(index, span)| {
                let in_a_roll = timeline.roll_continues_at(span.to);
                let (span, watch) = (span.within(known), watches.get(index));
                let streams = self.streaks.iter().map(|(id, _)| {
                    let stream = watch.and_then(|watch| watch.streams.get(id));
                    (stream.unwrap_or(&unseen)).ending(id, span, in_a_roll, &self.activity)
                });
                let longest_lag = watch.map_or(0, |watch| watch.longest_lag);
                Assessment::new(self, span, streams.collect(), longest_lag)
            })
            .collect()
    }
}

impl Watches {
    /// The watch that an operation planned at this time belongs to.
    fn at(
        &mut self,
        planned: Micros,
        spans: &[Span],
        activity: &Activity,
    ) -> Option<(&mut Watch, Span)> {
        let index = spans
            .partition_point(|s| s.from <= planned)
            .checked_sub(1)?;
        if !spans[index].contains(planned) {
            return None;
        }
        while self.watches.len() <= index {
            if let Some((watch, span)) = self.watches.iter_mut().zip(spans).last() {
                let streams = watch.streams.values_mut();
                streams.for_each(|stream| stream.close(span.to, activity));
            }
            self.watches.push(Watch::default());
        }
        Some((&mut self.watches[index], spans[index]))
    }
}
