//! A server's output: split into lines, and offered to whoever waits for a line.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use faultgauge_record::clipped;
use regex::Regex;
use tokio::sync::watch;

/// Longer lines reach the log file whole, but are matched only this far.
pub(super) const MAX_LINE_BYTES: usize = 1 << 20;
/// What the record takes of one server's matching lines, over all its processes.
pub(super) const MAX_RECORDED_BYTES: usize = 128 << 20;
const BYTES_AROUND_A_LINE: usize = 100;
const QUOTED_CHARS: usize = 2000;
const TAIL_LINES: usize = 30;

/// Splits bytes into lines of bounded length, and remembers the last few.
#[derive(Default)]
pub struct Lines {
    partial: Vec<u8>,
    /// The present line was too long, and its start has been handed on.
    skipping: bool,
    tail: VecDeque<String>,
}

impl Lines {
    /// Returns whether a line had to be cut.
    pub fn feed(&mut self, bytes: &[u8], mut each: impl FnMut(&str)) -> bool {
        let mut cut = false;
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let ends = piece.ends_with(b"\n");
            if !self.skipping {
                self.partial.extend_from_slice(piece);
                self.skipping = self.partial.len() > MAX_LINE_BYTES;
                cut |= self.skipping;
                if ends || self.skipping {
                    self.partial.truncate(MAX_LINE_BYTES);
                    let line = String::from_utf8_lossy(self.partial.trim_ascii_end());
                    each(&line);
                    if self.tail.len() == TAIL_LINES {
                        self.tail.pop_front();
                    }
                    self.tail.push_back(quoted(&line));
                    self.partial.clear();
                }
            }
            self.skipping &= !ends;
        }
        cut
    }

    pub fn is_in_a_line(&self) -> bool {
        self.skipping || !self.partial.is_empty()
    }

    pub fn tail(&self) -> Vec<String> {
        let unfinished =
            (!self.partial.is_empty()).then(|| quoted(&String::from_utf8_lossy(&self.partial)));
        self.tail.iter().cloned().chain(unfinished).collect()
    }
}

pub(super) fn quoted(line: &str) -> String {
    clipped(line, QUOTED_CHARS)
}

/// Counts what a server's lines have added to the record, and so to the memory of its readers.
#[derive(Default)]
pub(super) struct Allowance(AtomicUsize);

impl Allowance {
    pub fn admits(&self, line: &str) -> bool {
        let bytes = line.len() + BYTES_AROUND_A_LINE;
        self.0.fetch_add(bytes, Ordering::Relaxed) + bytes <= MAX_RECORDED_BYTES
    }
}

#[derive(Default, Clone)]
struct Matches {
    count: u64,
    first: String,
}

/// Counts the lines of one node that match a pattern, from now on.
pub struct LineWatch(watch::Receiver<Matches>);

impl LineWatch {
    pub fn count(&self) -> u64 {
        self.0.borrow().count
    }

    pub(crate) async fn until_any(&self) {
        Self(self.0.clone()).first().await;
    }

    pub(crate) fn first_so_far(&self) -> Option<String> {
        let matches = self.0.borrow();
        (matches.count > 0).then(|| matches.first.clone())
    }

    /// Waits for the first matching line.
    pub async fn first(&mut self) -> String {
        let matches = self.0.wait_for(|matches| matches.count > 0).await;
        matches
            .expect("a node outlives the watches on it")
            .first
            .clone()
    }
}

#[derive(Default)]
pub(super) struct Watchers(Mutex<Vec<(Regex, watch::Sender<Matches>)>>);

impl Watchers {
    pub fn add(&self, pattern: Regex) -> LineWatch {
        let (sender, receiver) = watch::channel(Matches::default());
        self.0
            .lock()
            .expect("no holder panics")
            .push((pattern, sender));
        LineWatch(receiver)
    }

    pub fn offer(&self, line: &str) {
        let mut watchers = self.0.lock().expect("no holder panics");
        watchers.retain(|(_, sender)| !sender.is_closed());
        for (_, sender) in watchers
            .iter()
            .filter(|(pattern, _)| pattern.is_match(line))
        {
            sender.send_modify(|matches| {
                matches.count += 1;
                if matches.count == 1 {
                    matches.first = quoted(line);
                }
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn lines_survive_odd_chunks_bad_bytes_and_floods() {
        let (mut lines, mut seen) = (Lines::default(), Vec::new());
        let flood = vec![b'x'; MAX_LINE_BYTES];
        let chunks = [
            b"one\r\ntw".as_slice(),
            b"o \xff\n",
            &flood,
            b"x",
            b"x\nlast words",
        ];
        let cuts = chunks.map(|chunk| lines.feed(chunk, |line| seen.push(line.to_owned())));
        assert_eq!(cuts, [false, false, false, true, false]);
        assert_eq!(seen, ["one", "two \u{fffd}", &"x".repeat(MAX_LINE_BYTES)]);
        let start_of_flood = "x".repeat(QUOTED_CHARS - 1) + "…";
        assert_eq!(lines.tail()[2..], [&start_of_flood, "last words"]);
    }

    #[test]
    fn an_allowance_runs_out_for_good() {
        let (allowance, line) = (Allowance::default(), "x".repeat(1024 - BYTES_AROUND_A_LINE));
        assert!((0..MAX_RECORDED_BYTES / 1024).all(|_| allowance.admits(&line)));
        assert!(!allowance.admits(""));
    }

    proptest! {
        #[test]
        fn lines_do_not_depend_on_how_they_arrive(text in "[aé€ \r\n]{0,40}\n", size in 1..9usize) {
            let (mut lines, mut seen) = (Lines::default(), Vec::new());
            for chunk in text.as_bytes().chunks(size) {
                lines.feed(chunk, |line| seen.push(line.to_owned()));
            }
            prop_assert_eq!(seen, Vec::from_iter(text.lines().map(str::trim_end)));
        }
    }

    #[test]
    fn a_watch_counts_only_later_matching_lines() {
        let watchers = Watchers::default();
        watchers.offer("ready early");
        let watch = watchers.add(Regex::new("ready").unwrap());
        watchers.offer("starting");
        assert_eq!(watch.count(), 0);
        watchers.offer("ready now");
        assert_eq!(watch.count(), 1);
    }
}
