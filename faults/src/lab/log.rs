//! A server's output: split into lines, kept in a file, and offered to whoever waits for a line.

use std::collections::VecDeque;
use std::sync::Mutex;

use regex::Regex;
use tokio::sync::watch;

/// Longer lines reach the log file whole, but are matched only this far.
const MAX_LINE_BYTES: usize = 16 * 1024;
const TAIL_LINES: usize = 30;

/// Splits bytes into lines of bounded length, and remembers the last few.
#[derive(Default)]
pub(super) struct Lines {
    partial: Vec<u8>,
    tail: VecDeque<String>,
}

impl Lines {
    pub fn feed(&mut self, bytes: &[u8], mut each: impl FnMut(&str)) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let room = MAX_LINE_BYTES - self.partial.len();
            self.partial
                .extend_from_slice(&piece[..piece.len().min(room)]);
            if piece.ends_with(b"\n") {
                let line = String::from_utf8_lossy(self.partial.trim_ascii_end()).into_owned();
                self.partial.clear();
                each(&line);
                if self.tail.len() == TAIL_LINES {
                    self.tail.pop_front();
                }
                self.tail.push_back(line);
            }
        }
    }

    pub fn tail(&self) -> Vec<String> {
        let unfinished =
            (!self.partial.is_empty()).then(|| String::from_utf8_lossy(&self.partial).into_owned());
        self.tail.iter().cloned().chain(unfinished).collect()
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
                    line.clone_into(&mut matches.first);
                }
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_survive_odd_chunks_bad_bytes_and_floods() {
        let (mut lines, mut seen) = (Lines::default(), Vec::new());
        let flood = vec![b'x'; 3 * MAX_LINE_BYTES];
        for chunk in [
            b"one\r\ntw".as_slice(),
            b"o \xff\n",
            &flood,
            b"\nlast words",
        ] {
            lines.feed(chunk, |line| seen.push(line.to_owned()));
        }
        assert_eq!(seen, ["one", "two \u{fffd}", &"x".repeat(MAX_LINE_BYTES)]);
        assert_eq!(lines.tail().last().unwrap(), "last words");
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
