//! Results go to stdout and everything else to stderr. A closed stream stops nothing.

use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::sync::OnceLock;

use faultgauge_record::plain_lines;
use serde::Serialize;

static LOST_RESULT: OnceLock<io::Error> = OnceLock::new();

pub fn result(text: impl Display) {
    match writeln!(io::stdout(), "{}", text.to_string().trim_end()) {
        // A reader that went away has all that it wanted.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => drop(LOST_RESULT.set(error)),
        _ => {}
    }
}

/// Why a result did not arrive whole, as on a full disk.
pub fn lost_result() -> Option<&'static io::Error> {
    LOST_RESULT.get()
}

pub fn json(value: &impl Serialize) {
    result(serde_json::to_string_pretty(value).expect("results have only string keys"));
}

/// Names and errors come from anywhere, and none may steer the terminal.
pub fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "{}", plain_lines(&text.to_string()));
}

pub fn warn(text: &str) {
    note(format_args!("warning: {text}"));
}

pub fn wants_colour() -> bool {
    io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}
