//! The run's one sink: it writes the record, and feeds the analysis that triggers read.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use faultgauge_record::{
    Clock, Entry, Event, Header, Micros, Moment, Operations, RECORD_FILE, Sink, Writer,
};
use faultgauge_reports::Analysis;
use tokio::sync::watch;

use crate::failure::Exit;
use crate::terminal;

pub struct Recorder {
    clock: Clock,
    state: Mutex<(Writer<File>, Analysis)>,
    /// Ticks when a moment may have become known.
    marks: watch::Sender<()>,
}

impl Recorder {
    pub fn create(folder: &Path, mut header: Header) -> io::Result<Self> {
        let clock = Clock::start();
        header.started_unix_micros = std::time::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_micros() as u64;
        let writer = Writer::create(File::create_new(folder.join(RECORD_FILE))?, &header)?;
        Ok(Self {
            clock,
            state: Mutex::new((writer, Analysis::new(header))),
            marks: watch::Sender::new(()),
        })
    }

    pub fn read<T>(&self, read: impl FnOnce(&Analysis) -> T) -> T {
        read(&self.lock().1)
    }

    pub fn flush(&self) {
        or_give_up(self.lock().0.flush());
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
        let (writer, _) = &mut *self.lock();
        or_give_up(
            writer
                .append(&Entry::Event {
                    at: self.clock.now(),
                    event,
                })
                .and_then(|()| writer.flush()),
        );
        std::process::exit(Exit::Pass as i32)
    }

    /// For a panic hook. The panic may have come from under the lock, so it does not wait for it.
    pub fn note_crash(&self, reason: String) {
        if let Ok(mut state) = self.state.try_lock() {
            let entry = Entry::Event {
                at: self.clock.now(),
                event: Event::HarnessFailed { reason },
            };
            let _ = state.0.append(&entry).and_then(|()| state.0.flush());
        }
    }

    fn lock(&self) -> MutexGuard<'_, (Writer<File>, Analysis)> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The entry is made under the lock, so that times never go back.
    fn put(&self, entry: impl FnOnce() -> Entry) {
        let (writer, analysis) = &mut *self.lock();
        let entry = entry();
        or_give_up(writer.append(&entry));
        analysis.push(&entry);
    }
}

impl Sink for Recorder {
    fn clock(&self) -> Clock {
        self.clock
    }

    fn event(&self, event: Event) {
        let is_mark = matches!(event, Event::Step { .. } | Event::Phase(_));
        let is_urgent =
            is_mark || matches!(event, Event::NodeFailed { .. } | Event::ClientFailed { .. });
        self.put(|| Entry::Event {
            at: self.clock.now(),
            event,
        });
        if is_urgent {
            self.flush();
        }
        if is_mark {
            self.marks.send_replace(());
        }
    }

    fn operations(&self, operations: Operations) {
        self.put(|| Entry::Operations(operations));
    }
}

/// A run that cannot be recorded has no purpose.
fn or_give_up(written: io::Result<()>) {
    if let Err(error) = written {
        terminal::note(format_args!("error: cannot write the record: {error}"));
        std::process::exit(Exit::Error as i32);
    }
}
