//! Folds a record again and reads its metrics as a scraper would have.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use faultgauge_record::{Entry, Event, Micros, Operation, ReadError, Reader, SECOND};
use faultgauge_reports::Analysis;

use super::recording::Recording;
use crate::metrics;
use crate::run::Run;

/// A longer silence, such as a suspended machine, stays a gap and is not filled with readings.
const LONGEST_FILLED_SILENCE: Micros = 60 * SECOND;

/// Reads each second, and at each mark of a step so that a short fault shows too.
pub fn replay(record: &Path) -> Result<(Run, Recording), ReadError> {
    let (header, mut reader) = Reader::open(BufReader::new(File::open(record)?))?;
    let mut analysis = Analysis::new(header);
    let mut recording = Recording::default();
    let mut read = |run: &Run, time| recording.add(run.unix_millis(time), metrics::families([run]));

    let mut next_tick: Micros = 0;
    while let Some(entry) = reader.next_entry()? {
        let time = time_of(&entry);
        next_tick = next_tick.max(time.saturating_sub(LONGEST_FILLED_SILENCE));
        while next_tick < time {
            read(&Run::so_far(&analysis), next_tick);
            next_tick = next_tick.saturating_add(SECOND);
        }
        analysis.push(&entry);
        if let Entry::Event {
            event: Event::Step { .. },
            ..
        } = entry
        {
            read(&Run::so_far(&analysis), time);
        }
    }
    let run = Run::ended(&analysis);
    read(&run, run.snapshot.time);
    Ok((run, recording))
}

/// The earliest time at which the entry can have been recorded.
fn time_of(entry: &Entry) -> Micros {
    match entry {
        Entry::Event { at, .. } => *at,
        Entry::Operations(batch) => batch.items.iter().map(Operation::ended).max().unwrap_or(0),
    }
}
