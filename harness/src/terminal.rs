//! Results go to stdout and everything else to stderr. A closed stream stops nothing.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use serde::Serialize;

pub fn result(text: impl Display) {
    let _ = writeln!(io::stdout(), "{}", text.to_string().trim_end());
}

pub fn json(value: &impl Serialize) {
    result(serde_json::to_string_pretty(value).expect("results have only string keys"));
}

pub fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "{text}");
}

pub fn warn(text: &str) {
    note(format_args!("warning: {text}"));
}

pub fn wants_colour() -> bool {
    io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}
