//! Why a file cannot be used. Each message says where the mistake is.

use std::path::PathBuf;
use std::{fmt, io};

use super::Kind;

#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error(
        "there is no file or built-in {noun} named `{}`. The built-in {noun}s are {}",
        .path.display(),
        Vec::from_iter(.kind.builtins().iter().map(|(name, _)| *name)).join(", "),
        noun = .kind.noun()
    )]
    NotFound { kind: Kind, path: PathBuf },
    #[error("cannot read {}: {cause}", .path.display())]
    Unreadable { path: PathBuf, cause: Unreadable },
    #[error("{file}: {message}")]
    InFile { file: String, message: String },
    #[error("{file}:{}: {message}{line}", .line.number)]
    InLine {
        file: String,
        line: Line,
        message: String,
    },
    #[error("{flag}: {message}")]
    InFlag { flag: String, message: String },
    /// The input is right, but a build that it names is not there.
    #[error(transparent)]
    NoBuild(Box<InputError>),
    #[error("{0} and {1} both name the servers' build: give one")]
    TwoBuilds(String, String),
    #[error("--repeat is at most {0} in a suite")]
    TooManyRuns(u32),
}

#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is larger than the limit of 1 MiB")]
    TooLarge,
    #[error("it is saved as UTF-16: save it as UTF-8")]
    Utf16,
    #[error("line {0} is not UTF-8: save the file as UTF-8")]
    NotUtf8(usize),
}

/// The line that holds a mistake. The place and the length of that are in characters.
#[derive(Debug)]
pub struct Line {
    pub number: usize,
    pub(super) text: String,
    pub(super) column: usize,
    pub(super) length: usize,
}

/// The line with its mistake marked, unless it is too long to quote.
impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MAX_QUOTED_CHARS: usize = 300;
        if self.text.chars().count() > MAX_QUOTED_CHARS {
            return Ok(());
        }
        let text = faultgauge_record::plain_lines(&self.text);
        let (indent, marks) = (" ".repeat(self.column), "^".repeat(self.length.max(1)));
        write!(f, "\n{:>5} | {text}\n      | {indent}{marks}", self.number)
    }
}
