//! Takes in what one server process prints: it keeps it in the log file, and has each line matched.
//!
//! Records `NodeReady` and `LinesDropped`, and what the program finds in the lines.

use std::mem;
use std::path::PathBuf;
use std::sync::Arc;

use faultgauge_record::{Event, Sink};

use super::{Node, State};
use crate::lab::log::{Lines, MAX_LINE_BYTES, MAX_RECORDED_BYTES, quoted};
use crate::lab::log_file;
use crate::{LineMeaning, Program};

pub(crate) struct Output {
    node: Arc<Node>,
    program: Arc<dyn Program>,
    sink: Arc<dyn Sink>,
    /// `None` once it could not be written.
    log: Option<PathBuf>,
    lines: Lines,
    has_dropped: bool,
}

impl Output {
    pub fn new(
        node: Arc<Node>,
        program: Arc<dyn Program>,
        sink: Arc<dyn Sink>,
        log: PathBuf,
    ) -> Self {
        Self {
            node,
            program,
            sink,
            log: Some(log),
            lines: Lines::default(),
            has_dropped: false,
        }
    }

    /// Returns the first fatal line that these bytes complete.
    pub fn take(&mut self, bytes: &[u8]) -> Option<String> {
        self.save(bytes);
        let (node, sink) = (&self.node, &self.sink);
        let (mut fatal, mut is_spent) = (None, false);
        let is_cut = self.lines.feed(bytes, |line| {
            node.watchers.offer(line);
            let State {
                ready,
                asked_to_end,
                ..
            } = *node.state.borrow();
            let mut record = |event| match node.allowance.admits(line) {
                true => sink.event(event),
                false => is_spent = true,
            };
            match self.program.read_line(node, line, &mut record) {
                LineMeaning::Ready if !ready => {
                    sink.event(Event::NodeReady {
                        node: node.name.clone(),
                    });
                    node.state.send_modify(|state| state.ready = true);
                }
                // What a server says while it is being stopped is no failure of its own.
                LineMeaning::Fatal if asked_to_end.is_none() => {
                    fatal.get_or_insert_with(|| quoted(line));
                }
                _ => {}
            }
        });
        if is_cut {
            self.note_drop("in one line", MAX_LINE_BYTES);
        } else if is_spent {
            self.note_drop("of lines that match a pattern", MAX_RECORDED_BYTES);
        }
        fatal
    }

    /// The last line counts even if the process did not finish it.
    pub fn end(&mut self) {
        if self.lines.is_in_a_line() {
            self.take(b"\n");
        }
    }

    pub fn tail(&self) -> Vec<String> {
        self.lines.tail()
    }

    fn save(&mut self, bytes: &[u8]) {
        if let Some(log) = &self.log
            && let Err(error) = log_file::append(log, bytes)
        {
            self.log = None;
            self.sink.event(Event::HarnessFailed {
                reason: format!("cannot write the log of {}: {error}", self.node.name),
            });
        }
    }

    fn note_drop(&mut self, what: &str, limit_bytes: usize) {
        if !mem::replace(&mut self.has_dropped, true) {
            self.sink.event(Event::LinesDropped {
                node: self.node.name.clone(),
                reason: format!("logged more than {} MiB {what}", limit_bytes >> 20),
            });
        }
    }
}
