//! Folds a record again and reads its metrics as a scraper would have.

use faultgauge_record::{Entry, Event, Header, Micros, Operation, SECOND};
use faultgauge_reports::Analysis;

use super::recording::Recording;
use crate::metrics;
use crate::run::Run;

/// A longer silence, such as a suspended machine, stays a gap and is not filled with readings.
const LONGEST_FILLED_SILENCE: Micros = 60 * SECOND;

/// Reads each second, and at each mark of a step so that a short fault shows too.
pub struct Replay {
    pub analysis: Analysis,
    recording: Recording,
    next_tick: Micros,
}

impl Replay {
    pub fn new(header: Header) -> Self {
        Self {
            analysis: Analysis::new(header),
            recording: Recording::default(),
            next_tick: 0,
        }
    }

    pub fn push(&mut self, entry: &Entry) {
        let time = time_of(entry);
        self.next_tick = self
            .next_tick
            .max(time.saturating_sub(LONGEST_FILLED_SILENCE));
        while self.next_tick < time {
            self.read(&Run::so_far(&self.analysis), self.next_tick);
            self.next_tick = self.next_tick.saturating_add(SECOND);
        }
        self.analysis.push(entry);
        if let Entry::Event {
            event: Event::Step { .. },
            ..
        } = entry
        {
            self.read(&Run::so_far(&self.analysis), time);
        }
    }

    pub fn finish(mut self) -> (Run, Recording) {
        let run = Run::ended(&self.analysis);
        self.read(&run, run.snapshot.time);
        (run, self.recording)
    }

    fn read(&mut self, run: &Run, time: Micros) {
        self.recording
            .add(run.unix_millis(time), metrics::whole(run));
    }
}

/// The earliest time at which the entry can have been recorded.
fn time_of(entry: &Entry) -> Micros {
    match entry {
        Entry::Event { at, .. } => *at,
        Entry::Operations(batch) => batch.items.iter().map(Operation::ended).max().unwrap_or(0),
    }
}
