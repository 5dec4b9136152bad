//! How long each stream of a load took to recover, in each episode of faults and in the window of
//! each recovery check.

mod activity;
mod assessment;
mod control;
mod stream;

use faultgauge_record::{Event, LoadSpec, Micros, Operation, SECOND, Window};

use crate::load::{ended, error_name, is_good, is_held_up};
use crate::timeline::{Span, Timeline};
pub use activity::Activity;
pub use assessment::Assessment;
use control::Controls;
pub use stream::Ending;
use stream::{Attempt, Streak, Stream, StreamId, Streams};

/// A bad operation that was in flight when the next fault came is that fault's doing, unless it
/// had already waited this long.
const IN_FLIGHT: Micros = SECOND;

/// The streams of a load from one start to its horizon.
#[derive(Default)]
struct Watch {
    streams: Streams<Stream>,
    longest_lag: Micros,
}

/// The watches of one window: a single one when it has a start, and else one for each episode.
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
    match window {
        Window { from: None, .. } => {
            let starts = timeline.episodes.iter().map(|episode| episode.injected);
            let starts = starts.take_while(|&from| from < whole.to);
            starts.map(until_next_fault).collect()
        }
        Window { to: None, .. } => vec![until_next_fault(whole.from)],
        _ => vec![whole],
    }
}

impl Recoveries {
    /// The open window, which yields the episodes, is always watched.
    pub fn new<'a>(spec: &LoadSpec, checked: impl Iterator<Item = &'a Window>) -> Self {
        let mut windows: Vec<Watches> = Vec::new();
        for window in checked.cloned().chain([Window::default()]) {
            if windows.iter().all(|known| known.window != window) {
                let watches = Vec::new();
                windows.push(Watches { window, watches });
            }
        }
        Self {
            timeout: spec.timeout,
            activity: Activity::default(),
            controls: Controls::default(),
            streaks: Streams::default(),
            windows,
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
            };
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
                watch.longest_lag = watch.longest_lag.max(operation.lag.into());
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
        // While the load runs, nothing is known of operations that are still in flight.
        let known_until = match timeline.cut_short(&Window::default()) {
            Some(_) if self.activity.is_active() => self.recorded_until.saturating_add(1),
            _ => Micros::MAX,
        };
        let known = Span {
            from: 0,
            to: known_until.min(timeline.end()),
        };
        let unseen = Stream::default();
        let spans = spans(window, timeline).into_iter().enumerate();
        spans
            .map(|(index, span)| {
                let (span, watch) = (span.within(known), watches.get(index));
                let streams = self.streaks.iter().map(|(id, _)| {
                    let stream = watch.and_then(|watch| watch.streams.get(id));
                    stream.unwrap_or(&unseen).ending(id, span, &self.activity)
                });
                let mut streams: Vec<Ending> = streams.collect();
                streams.sort_by_key(|s| std::cmp::Reverse((s.state, s.not_before, s.outage)));
                let latest = streams.iter().rev().max_by_key(|s| s.not_before);
                Assessment {
                    span,
                    activity: &self.activity,
                    fresh: self.controls.fresh(span, latest.map(|stream| stream.id)),
                    longest_lag: watch.map_or(0, |watch| watch.longest_lag),
                    streams,
                }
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
