//! Joins the lines of one log into entries, so that a stack trace stays with its line.

use std::sync::LazyLock;

use faultgauge_record::{Level, LogEntry, Micros, clipped};
use regex::Regex;

use super::line::Line;
use super::pattern;
use super::template::template;

/// The lines of one entry are written at once.
pub const TOGETHER: Micros = 100_000;
const LONGEST_TEXT: usize = 500;
/// Enough for the level and the text. A line of JSON has to be read whole.
const LONGEST_LINE: usize = 8000;
const UNCAUGHT: &str = "Exception in thread ";
const PYTHON: &str = "Traceback (most recent call last)";

static EXCEPTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"^(?<cause>Caused by: )?(?:Exception in thread ".*?" )?(?:[A-Za-z0-9_$]+\.)*(?<whole>(?<name>[A-Za-z0-9_$]*(?:Exception|Error|Throwable|Interrupt))(?::.*)?)$"#,
    )
});
static FRAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"^\s+(?:at (?:\S*[./])?(?<java>[^\s.(]+\.[^\s.(]+) ?\(|File ".*", line \d+, in (?<python>\S+))"#,
    )
});

struct Pending {
    at: Micros,
    last_line_at: Micros,
    line: Line,
    /// The outermost one's name.
    exception: Option<String>,
    frame: Option<String>,
    cause: Option<String>,
    /// Python names the exception after its frames, of which the last is the top one.
    is_python: bool,
}

#[derive(Default)]
pub struct Entries(Option<Pending>);

impl Entries {
    /// Gives the entry before this line, if the line begins another. It has no node yet.
    pub fn push(&mut self, at: Micros, text: &str) -> Option<LogEntry> {
        if text.trim().is_empty() {
            return None;
        }
        let mut ended = self.ended_by(at);
        let text = &clipped(text, LONGEST_LINE);
        if !self.0.as_mut().is_some_and(|pending| pending.takes(text)) {
            ended = ended.or_else(|| self.0.take()?.into_entry());
            self.0 = Some(Pending::new(at, text));
        }
        self.0
            .iter_mut()
            .for_each(|pending| pending.last_line_at = at);
        ended
    }

    /// The last entry, once no more of it can come.
    pub fn ended_by(&mut self, now: Micros) -> Option<LogEntry> {
        let is_over = |it: &mut Pending| now.saturating_sub(it.last_line_at) > TOGETHER;
        self.0.take_if(is_over)?.into_entry()
    }
}

impl Pending {
    fn new(at: Micros, text: &str) -> Self {
        let mut pending = Self {
            at,
            last_line_at: at,
            line: Line::new(text),
            exception: None,
            frame: None,
            cause: None,
            is_python: false,
        };
        // A word in an exception's message is no level.
        if !text.starts_with([' ', '\t']) && pending.read_trace(text) {
            pending.line = Line {
                level: Some(Level::Error),
                message: text.to_owned(),
                has_time: false,
            };
        }
        pending
    }

    /// Whether the line belongs to this entry.
    fn takes(&mut self, text: &str) -> bool {
        let is_told = self.exception.is_some() && self.frame.is_some();
        let is_another = |found: regex::Captures<'_>| found.name("cause").is_none();
        let begins_a_trace =
            text.starts_with(PYTHON) || EXCEPTION.captures(text).is_some_and(is_another);
        if text.starts_with(UNCAUGHT) || (is_told && begins_a_trace) {
            return false;
        }
        if self.read_trace(text) || text.starts_with([' ', '\t']) {
            return true;
        }
        // In a log whose entries have a time, a line without one is the rest of a message.
        self.line.has_time
            && matches!(
                Line::new(text),
                Line {
                    level: None,
                    has_time: false,
                    ..
                }
            )
    }

    /// Whether the line is part of a stack trace.
    fn read_trace(&mut self, text: &str) -> bool {
        if text.starts_with(PYTHON) {
            self.is_python = true;
        } else if let Some(found) = FRAME.captures(text) {
            let is_top = self.is_python || (self.exception.is_some() && self.frame.is_none());
            if let Some(frame) = found
                .name("java")
                .or(found.name("python"))
                .filter(|_| is_top)
            {
                self.frame = Some(frame.as_str().to_owned());
            }
        } else if let Some(found) = EXCEPTION.captures(text) {
            self.exception
                .get_or_insert_with(|| found["name"].to_owned());
            self.cause = Some(clipped(&found["whole"], LONGEST_TEXT));
        } else {
            return false;
        }
        true
    }

    fn into_entry(self) -> Option<LogEntry> {
        let text = clipped(self.line.message.trim(), LONGEST_TEXT);
        let is_bare = EXCEPTION.is_match(&text) || text.starts_with(PYTHON);
        let trace = self.exception.map(|name| match self.frame {
            Some(frame) => clipped(
                &format!("{name} at {}", without_numbers(&frame)),
                LONGEST_TEXT,
            ),
            None => clipped(&name, LONGEST_TEXT),
        });
        let template = match trace {
            Some(trace) if is_bare || text.is_empty() => trace,
            Some(trace) => format!("{} [{trace}]", template(&text)),
            None if text.is_empty() => return None,
            None => template(&text),
        };
        Some(LogEntry {
            at: self.at,
            node: String::new(),
            level: self.line.level.unwrap_or(Level::Info),
            template,
            cause: self.cause.filter(|cause| !text.ends_with(cause)),
            text: Some(text),
            count: 1,
        })
    }
}

/// A JVM numbers its proxies and lambdas anew in each process.
fn without_numbers(frame: &str) -> String {
    frame.replace(|c: char| c.is_ascii_digit(), "")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each entry as "LEVEL template | cause".
    fn entries(log: &str) -> Vec<String> {
        let mut entries = Entries::default();
        let mut all = Vec::from_iter(log.lines().filter_map(|line| entries.push(0, line)));
        all.extend(entries.ended_by(Micros::MAX));
        let brief = |it: LogEntry| {
            format!(
                "{} {} | {}",
                it.level.name(),
                it.template,
                it.cause.unwrap_or_default()
            )
        };
        all.into_iter().map(brief).collect()
    }

    #[test]
    fn a_stack_trace_is_part_of_its_line_and_is_known_by_its_exception_and_top_frame() {
        let log = "\
2026-01-02T06:46:11,555 WARN  Replica - retrying for 1 times
org.example.StorageException: Fail to init 7
on a second line
\tat org.example.Replica.init(Replica.java:10) ~[a.jar:1]
\tat org.example.Replica.lead(Replica.java:20)
Caused by: java.io.FileNotFoundException: /snap-1 (No such file)
\tat java.base/java.io.FileInputStream.open0(Native Method)
\t... 6 more

2026-01-02T06:46:11,556 INFO  Config - values:
\tsize = 1
Exception in thread \"main-1\" java.lang.IllegalStateException: ERROR 3
\tat java.base/a.B.lambda$c$12(B.java:1)
java.lang.NullPointerException
\tat a.D.e(D.java:1)
2026-01-02 06:46:12
Full thread dump OpenJDK:
\"main\" #1 prio=5
\tat a.B.c(B.java:1)";
        assert_eq!(
            entries(log),
            [
                "WARN Replica - retrying for * times [StorageException at Replica.init] | FileNotFoundException: /snap-1 (No such file)",
                "INFO Config - values: | ",
                "ERROR IllegalStateException at B.lambda$c$ | ",
                "ERROR NullPointerException at D.e | ",
            ]
        );
    }

    #[test]
    fn without_times_each_line_is_an_entry_and_pythons_traces_hold_together() {
        let log = "\
listening on 10.0.0.1:80
lost peer 3
ERROR cannot store
Traceback (most recent call last):
  File \"a.py\", line 3, in serve
    store()
  File \"a.py\", line 9, in store
OSError: [Errno 28] No space left
reached peer 3";
        assert_eq!(
            entries(log),
            [
                "INFO listening on * | ",
                "INFO lost peer * | ",
                "ERROR cannot store [OSError at store] | OSError: [Errno 28] No space left",
                "INFO reached peer * | ",
            ]
        );
    }

    #[test]
    fn a_trace_that_comes_later_is_not_put_down_to_the_line_before_it() {
        let mut entries = Entries::default();
        assert_eq!(entries.push(0, "06:46:11 INFO all is well"), None);
        let before = entries
            .push(TOGETHER + 1, "java.io.IOException: no")
            .unwrap();
        assert_eq!((before.level, before.cause), (Level::Info, None));
        assert_eq!(entries.ended_by(Micros::MAX).unwrap().level, Level::Error);
    }
}
