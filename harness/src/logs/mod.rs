//! Turns the logs of servers and clients into entries with templates, within bounds. In a flood
//! every entry is still counted, but only some keep their text.

mod entries;
pub mod files;
mod line;
mod template;

use std::collections::{BTreeMap, HashSet};

use faultgauge_record::{Level, LogEntry, Micros, SECOND};
use regex::Regex;

use entries::Entries;

/// Of each log, the entries that keep their text.
const TEXTS_PER_SECOND: usize = 3000;
const MOST_TEXT_BYTES: usize = 64 << 20;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("it is a valid pattern")
}

/// The template of a line, unless it is a part of a stack trace or has no words.
pub fn statement(line: &str) -> Option<String> {
    let goes_on = line.starts_with(char::is_whitespace) || line.starts_with("Caused by");
    let template = (!goes_on).then(|| template::template(&line::Line::new(line).message));
    template.filter(|it| it.contains(char::is_alphabetic))
}

#[derive(Default)]
pub struct Logs {
    by_node: BTreeMap<String, Log>,
    /// The templates so far: those below a warning, and the others.
    known: [HashSet<String>; 2],
}

#[derive(Default)]
struct Log {
    entries: Entries,
    second: Micros,
    texts_this_second: usize,
    text_bytes: usize,
    /// This second's entries without text.
    counted: BTreeMap<(Level, String), LogEntry>,
}

impl Logs {
    pub fn push(&mut self, node: &str, at: Micros, line: &str, record: &mut impl FnMut(LogEntry)) {
        let log = self.by_node.entry(node.to_owned()).or_default();
        if let Some(entry) = log.entries.push(at, line) {
            log.admit(node, entry, &mut self.known, record);
        }
    }

    /// Hands on what was held back until now. With `Micros::MAX` that is all.
    pub fn flush(&mut self, now: Micros, record: &mut impl FnMut(LogEntry)) {
        for (node, log) in &mut self.by_node {
            if let Some(entry) = log.entries.ended_by(now) {
                log.admit(node, entry, &mut self.known, record);
            }
            log.turn_to(now, record);
        }
    }
}

impl Log {
    fn admit(
        &mut self,
        node: &str,
        mut entry: LogEntry,
        known: &mut [HashSet<String>; 2],
        record: &mut impl FnMut(LogEntry),
    ) {
        self.turn_to(entry.at, record);
        entry.node = node.to_owned();
        let known = &mut known[usize::from(entry.level >= Level::Warn)];
        let is_new = !known.contains(&entry.template);
        let has_room = known.len() < LogEntry::MOST_TEMPLATES;
        match (is_new, has_room) {
            (true, true) => drop(known.insert(entry.template.clone())),
            (true, false) => entry.template = LogEntry::OTHERS.to_owned(),
            (false, _) => {}
        }
        let is_calm =
            self.texts_this_second < TEXTS_PER_SECOND && self.text_bytes < MOST_TEXT_BYTES;
        if is_calm || (is_new && has_room) {
            let texts = entry
                .text
                .iter()
                .chain(&entry.cause)
                .chain([&entry.template]);
            self.text_bytes += texts.map(String::len).sum::<usize>();
            self.texts_this_second += 1;
            return record(entry);
        }
        (entry.text, entry.cause) = (None, None);
        let same = self.counted.entry((entry.level, entry.template.clone()));
        same.and_modify(|same| same.count += 1).or_insert(entry);
    }

    fn turn_to(&mut self, time: Micros, record: &mut impl FnMut(LogEntry)) {
        if time / SECOND > self.second {
            (self.second, self.texts_this_second) = (time / SECOND, 0);
            std::mem::take(&mut self.counted)
                .into_values()
                .for_each(record);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_counted_whole_in_bounded_room_and_hides_no_new_error() {
        let (mut logs, mut all) = (Logs::default(), Vec::new());
        let mut record = |entry| all.push(entry);
        let word = |number: u32| {
            String::from_iter(number.to_string().bytes().map(|it| char::from(it + 60)))
        };
        for number in 0..20_000 {
            logs.push("a", 5, &format!("WARN retry {number}"), &mut record);
            logs.push("a", 5, &format!("INFO {}", word(number)), &mut record);
        }
        logs.push("a", 6, "ERROR the one that matters", &mut record);
        logs.flush(Micros::MAX, &mut record);

        let count = |level| {
            all.iter()
                .filter(|it| it.level == level)
                .map(|it| it.count)
                .sum::<u64>()
        };
        assert_eq!(
            [Level::Info, Level::Warn, Level::Error].map(count),
            [20_000, 20_000, 1]
        );
        assert!(all.len() < TEXTS_PER_SECOND + LogEntry::MOST_TEMPLATES);
        assert!(
            all.iter()
                .any(|it| it.text.as_deref() == Some("the one that matters"))
        );
    }
}
