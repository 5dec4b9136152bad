//! Finds the level and the message of a line, in the formats that servers commonly use.

use std::sync::LazyLock;

use faultgauge_record::Level;
use regex::Regex;
use serde_json::Value;

use super::pattern;

/// A level further along is a word of the message.
const LEVEL_WITHIN: usize = 160;

static LEVEL: LazyLock<Regex> = LazyLock::new(|| {
    let words = "TRACE|DEBUG|INFO|NOTICE|LOG|WARN|WARNING|ERROR|SEVERE|FATAL|CRITICAL|PANIC";
    pattern(&format!(
        r#"(?x-u)
          (?:^|[\s\[<|]) ({words}) (?:\s*[\]>|:]|\s|$)                       # log4j, Python, PostgreSQL
        | (?i: (?:^|\s) (?:level|lvl) = "? ({words}) "? )                     # logfmt
        | (?i: \[ ({words}|emerg|alert|crit) \] | ^ ({words}) : )             # nginx, Go's panic
        | ^ [\d\-/]+ \s [\d:.]+ \s ([DINWEC]) \s \|                           # etcd before 3.5
        | ^ ([IWEF]) \d{{4}} \s [\d:.]+                                       # glog
        | ^ \d+:[MSCX] \s \d+ \s [A-Za-z]+ \s \d+ \s [\d:.]+ \s ([.*\#\-]) \s  # Redis
        "#
    ))
});
static STAMP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^\[?(\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d([.,]\d+)?(Z|[+-][\d:]+)?\]?")
});

#[derive(Debug, PartialEq)]
pub struct Line {
    pub level: Option<Level>,
    /// Without what comes before the level, such as the time and the thread.
    pub message: String,
    pub has_time: bool,
}

impl Line {
    pub fn new(line: &str) -> Self {
        if let Some(line) = Self::of_json(line) {
            return line;
        }
        let stamp = STAMP.find(line);
        let start = (0..=LEVEL_WITHIN.min(line.len()))
            .rev()
            .find_map(|end| line.get(..end));
        let found = start.and_then(|start| LEVEL.captures(start));
        let word = found
            .as_ref()
            .and_then(|it| it.iter().skip(1).flatten().next());
        let head = found.as_ref().map(|it| it.get_match()).or(stamp);
        let message = &line[head.map_or(0, |head| head.end())..];
        Self {
            level: word.map(|word| level_of(word.as_str())),
            message: message.trim_start_matches([' ', '\t', ':', '-']).to_owned(),
            has_time: stamp.is_some(),
        }
    }

    fn of_json(line: &str) -> Option<Self> {
        let fields: Value = line
            .starts_with('{')
            .then(|| serde_json::from_str(line).ok())??;
        let field = |names: &[&str]| names.iter().find_map(|name| fields[name].as_str());
        let message = field(&["msg", "message"])?;
        Some(Self {
            level: field(&["level", "severity", "log.level"]).map(level_of),
            message: match field(&["error", "err"]) {
                Some(error) => format!("{message}: {error}"),
                None => message.to_owned(),
            },
            has_time: true,
        })
    }
}

fn level_of(word: &str) -> Level {
    match word.chars().next().map(|first| first.to_ascii_uppercase()) {
        Some('T' | 'D' | '.' | '-') => Level::Debug,
        Some('W' | '#') => Level::Warn,
        Some('E' | 'S' | 'F' | 'C' | 'P' | 'A') => Level::Error,
        _ => Level::Info,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn common_formats_give_their_level_and_their_message() {
        use Level::{Debug, Error, Info, Warn};
        for (line, level, message) in [
            (
                "2026-01-02T06:46:11,555 WARN  Replica - no ERROR",
                Some(Warn),
                "Replica - no ERROR",
            ),
            (
                "2026-01-02T06:46:26.28Z netty(EPOLL)-2-1 ERROR Failed",
                Some(Error),
                "Failed",
            ),
            (
                "[2026-01-02T06:46:11,555][INFO ][o.n.Node] up",
                Some(Info),
                "[o.n.Node] up",
            ),
            ("WARNING:root:careful", Some(Warn), "root:careful"),
            (
                "2026-01-02 06:46:11.5 UTC [7] FATAL:  no role",
                Some(Error),
                "no role",
            ),
            ("ts=1 level=debug msg=hello", Some(Debug), "msg=hello"),
            (
                "2026/01/02 06:46:11 [crit] 7#7: open() failed",
                Some(Error),
                "7#7: open() failed",
            ),
            (
                "2026-01-02 06:46:11.123456 W | rafthttp: lost",
                Some(Warn),
                "rafthttp: lost",
            ),
            (
                "E0102 06:46:11.123456 7 a.go:1] bad",
                Some(Error),
                "7 a.go:1] bad",
            ),
            (
                "7:M 02 Jan 2026 06:46:11.123 # Short read",
                Some(Warn),
                "Short read",
            ),
            ("panic: oh no", Some(Error), "oh no"),
            (
                r#"{"level":"warn","ts":1,"msg":"slow","error":"EOF"}"#,
                Some(Warn),
                "slow: EOF",
            ),
            (
                "06:46:11 NO_ERRORS and no error",
                None,
                "NO_ERRORS and no error",
            ),
        ] {
            let found = Line::new(line);
            assert_eq!(
                (found.level, found.message.as_str()),
                (level, message),
                "{line}"
            );
        }
    }
}
