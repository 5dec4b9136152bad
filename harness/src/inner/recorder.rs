//! The run's one sink: it writes the record, and feeds the analysis that triggers read.
//!
//! Whoever records only adds to a queue. Compressing, writing and analysing happen on the
//! recorder's own thread, so they cannot delay the pacer.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use faultgauge_record::{
    Clock, Entry, Event, Header, Micros, Moment, Operations, RECORD_FILE, Sink, Writer,
};
use faultgauge_reports::Analysis;
use tokio::sync::watch;

use super::secrets::Secrets;
use crate::failure::Exit;
use crate::terminal;

/// The thread looks by itself, since waking it would cost the pacer a system call.
const DRAINS_EVERY: Duration = Duration::from_millis(100);
/// About 100 MB. Beyond it the disk has stalled, and the load waits and reports that as its lag.
const MAX_QUEUED_OPERATIONS: usize = 2_000_000;

pub struct Recorder {
    clock: Clock,
    pub secrets: Secrets,
    queue: Mutex<Queue>,
    output: Mutex<Output>,
    /// Ticks when a moment may have become known.
    marks: watch::Sender<()>,
}

#[derive(Default)]
struct Queue {
    entries: Vec<Entry>,
    operations: usize,
}

struct Output {
    writer: Writer<File>,
    analysis: Analysis,
}

impl Recorder {
    pub fn start(folder: &Path, mut header: Header, secrets: Secrets) -> io::Result<Arc<Self>> {
        let clock = Clock::start();
        header.started_unix_micros = std::time::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_micros() as u64;
        let writer = Writer::create(File::create_new(folder.join(RECORD_FILE))?, &header)?;
        let analysis = Analysis::new(header);
        let recorder = Arc::new(Self {
            clock,
            secrets,
            queue: Mutex::default(),
            output: Mutex::new(Output { writer, analysis }),
            marks: watch::Sender::new(()),
        });
        let weak = Arc::downgrade(&recorder);
        let thread = std::thread::Builder::new().name("recorder".to_owned());
        thread.spawn(move || {
            while weak.upgrade().map(|it| drop(it.drained())).is_some() {
                std::thread::sleep(DRAINS_EVERY);
            }
        })?;
        Ok(recorder)
    }

    /// The analysis has taken all that was recorded before this call.
    pub fn read<T>(&self, read: impl FnOnce(&Analysis) -> T) -> T {
        read(&self.drained().analysis)
    }

    pub fn flush(&self) {
        or_give_up(self.drained().writer.flush());
    }

    /// Returns when the moment has come.
    pub async fn reach(&self, moment: &Moment) {
        let time = self.time_of(moment).await;
        tokio::time::sleep_until(self.clock.instant(time).into()).await;
    }

    /// Returns as soon as that is known.
    pub async fn time_of(&self, moment: &Moment) -> Micros {
        let mut marks = self.marks.subscribe();
        loop {
            if let Some(time) = self.read(|analysis| analysis.moment(moment)) {
                return time;
            }
            marks
                .changed()
                .await
                .expect("the recorder holds the sender");
        }
    }

    /// Records the last event and exits, which ends the lab. Nothing can be recorded after it.
    pub fn close(&self, event: Event) -> ! {
        let mut output = lock(&self.output);
        or_give_up(self.write_last(&mut output.writer, event));
        std::process::exit(Exit::Pass as i32)
    }

    /// For a panic hook. The panic may have come from under the lock, so it waits only briefly.
    pub fn note_crash(&self, reason: String) {
        for _ in 0..100 {
            if let Ok(mut output) = self.output.try_lock() {
                let _ = self.write_last(&mut output.writer, Event::HarnessFailed { reason });
                return;
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    fn write_last(&self, writer: &mut Writer<File>, event: Event) -> io::Result<()> {
        let (mut entries, at) = (self.take_queued(), self.clock.now());
        entries.push(Entry::Event { at, event });
        entries
            .last_mut()
            .into_iter()
            .for_each(|it| self.secrets.mask(it));
        entries.iter().try_for_each(|entry| writer.append(entry))?;
        writer.flush()
    }

    fn drained(&self) -> MutexGuard<'_, Output> {
        let mut output = lock(&self.output);
        for entry in self.take_queued() {
            or_give_up(output.writer.append(&entry));
            // No trigger reads these, and the outer process keeps them for the report.
            if !entry.can_wait() {
                output.analysis.push(&entry);
            }
        }
        output
    }

    /// Only for the holder of the output, so that entries stay in order.
    fn take_queued(&self) -> Vec<Entry> {
        let mut entries = std::mem::take(&mut *lock(&self.queue)).entries;
        entries.iter_mut().for_each(|it| self.secrets.mask(it));
        entries
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Sink for Recorder {
    fn clock(&self) -> Clock {
        self.clock
    }

    fn event(&self, event: Event) {
        let is_mark = matches!(event, Event::Step { .. } | Event::Phase(_));
        // None of these comes from the load's thread.
        let is_urgent = is_mark || matches!(event, Event::NodeFailed { .. });
        {
            // It is stamped under the lock, so that times never go back.
            let mut queue = lock(&self.queue);
            let at = self.clock.now();
            queue.entries.push(Entry::Event { at, event });
        }
        if is_urgent {
            self.flush();
        }
        if is_mark {
            self.marks.send_replace(());
        }
    }

    fn operations(&self, operations: Operations) {
        let mut queue = lock(&self.queue);
        queue.operations += operations.items.len();
        queue.entries.push(Entry::Operations(operations));
        if queue.operations > MAX_QUEUED_OPERATIONS {
            drop(queue);
            drop(self.drained());
        }
    }
}

/// A run that cannot be recorded has no purpose.
fn or_give_up(written: io::Result<()>) {
    if let Err(error) = written {
        terminal::note(format_args!("error: cannot write the record: {error}"));
        std::process::exit(Exit::Error as i32);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recording_never_waits_for_the_analysis_and_a_reader_sees_it_all() {
        let folder = tempfile::tempdir().unwrap();
        let recorder =
            Recorder::start(folder.path(), Header::default(), Secrets::default()).unwrap();
        let (done, finished) = std::sync::mpsc::channel();
        recorder.read(|_| {
            let recorder = Arc::clone(&recorder);
            std::thread::spawn(move || {
                recorder.operations(Operations::default());
                recorder.event(Event::HarnessUsage {
                    cpu_seconds: 7.0,
                    peak_rss_bytes: 1,
                });
                done.send(()).unwrap();
            });
            finished.recv_timeout(Duration::from_secs(60)).unwrap();
        });
        let usage = recorder.read(|analysis| analysis.summary().harness);
        assert_eq!(usage.cpu_seconds, Some(7.0));
    }
}
