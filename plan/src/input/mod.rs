//! Reads the TOML files that users write, and points at the line of each mistake in them.

mod builtin;
mod error;
mod overrides;
mod paths;
mod problem;
mod size;
mod values;

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use faultgauge_record::plain_lines;
use serde::de::DeserializeOwned;
use toml::Table;
use toml::de::DeTable;

pub use builtin::Kind;
pub use error::InputError;
pub use overrides::{Override, OverrideError};
pub use problem::{Key, Problem};
pub use values::{
    Amount, Pattern, Settings, Words, check_name, is_plain, parse_number, parse_rate, parse_share,
};

use error::{Line, Unreadable};

const MAX_FILE_BYTES: u64 = 1 << 20;
/// What a word processor or a web page puts in place of a quote or a space.
const LOOK_ALIKES: [char; 7] = ['“', '”', '„', '‘', '’', '\u{a0}', '\u{202f}'];

/// A TOML file, with the command line's changes to it.
#[derive(Clone)]
pub struct Document {
    /// A built-in's name, or the path as it was given.
    pub name: String,
    /// `None` for a built-in.
    path: Option<PathBuf>,
    text: String,
    table: Table,
    overrides: Vec<Override>,
}

impl Document {
    /// Opens the built-in of that name, or else the file at that path from `folder`.
    pub fn open(kind: Kind, name: &str, folder: &Path) -> Result<Self, InputError> {
        if let Some(text) = kind.builtin(name) {
            return Self::parse(name.to_owned(), None, text);
        }
        let path = folder.join(name);
        if !path.exists() {
            return Err(InputError::NotFound { kind, path });
        }
        Self::from_file(path)
    }

    pub(crate) fn from_file(path: PathBuf) -> Result<Self, InputError> {
        let text = read_text(&path).map_err(|cause| {
            let path = path.clone();
            InputError::Unreadable { path, cause }
        })?;
        Self::parse(path.display().to_string(), Some(path), &text)
    }

    pub fn parse(name: String, path: Option<PathBuf>, text: &str) -> Result<Self, InputError> {
        // A carriage return would otherwise reach the files that a system writes.
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let mut document = Self {
            name,
            path,
            text,
            table: Table::new(),
            overrides: Vec::new(),
        };
        document.table = document.text.parse().map_err(|error: toml::de::Error| {
            let line = error.span().and_then(|span| document.line_at(span.start));
            let hint = match line.is_some_and(|(_, line)| line.contains(LOOK_ALIKES)) {
                true => " (this line has curly quotes or no-break spaces: TOML needs plain ones)",
                false => "",
            };
            document.point_at(error.span(), &format!("{}{hint}", error.message()))
        })?;
        size::check(&document.table).map_err(|problem| document.explain(problem))?;
        Ok(document)
    }

    pub fn set(&mut self, change: &Override) -> Result<(), InputError> {
        let rival = self.overrides.iter().find(|other| change.rivals(other));
        if let Some(rival) = rival {
            let [one, other] = [rival, change].map(Override::flag);
            return Err(InputError::TwoBuilds(one, other));
        }
        self.overrides.push(change.clone());
        (change.apply(&mut self.table))
            .and_then(|()| size::check(&self.table))
            .map_err(|problem| self.explain(problem))
    }

    /// Whether the command line or a suite set this key, or one below it.
    pub fn is_overridden(&self, key: &Key) -> bool {
        (self.overrides.iter()).any(|change| change.key.0.starts_with(&key.0))
    }

    /// Whether the file itself has this key.
    pub fn has(&self, key: &Key) -> bool {
        self.spans_along(key).len() == key.0.len()
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T, InputError> {
        Key::default()
            .read(self.table.clone())
            .map_err(|problem| self.explain(problem))
    }

    /// The same file with other text. Relative paths in it still start where they did.
    pub(crate) fn with_text(&self, text: &str) -> Result<Self, InputError> {
        Ok(Self {
            overrides: self.overrides.clone(),
            ..Self::parse(self.name.clone(), self.path.clone(), text)?
        })
    }

    /// The file as it was written, without the overrides.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn about(&self) -> &str {
        let about = self.table.get("about").and_then(toml::Value::as_str);
        about.unwrap_or_default()
    }

    /// Its keys and values, with the overrides applied.
    pub fn table(&self) -> &Table {
        &self.table
    }

    /// The name without folder and ending, or a built-in's whole name.
    pub fn title(&self) -> String {
        let stem = self.path.as_deref().and_then(Path::file_stem);
        stem.map_or_else(
            || self.name.clone(),
            |stem| stem.to_string_lossy().into_owned(),
        )
    }

    /// The folder that holds the file. A built-in has none.
    pub fn folder(&self) -> Option<PathBuf> {
        let file = std::path::absolute(self.path.as_ref()?).ok()?;
        file.parent().map(Path::to_owned)
    }

    /// Where a relative path at this key starts: beside the file, unless it was typed as a flag.
    pub fn folder_for(&self, key: &Key) -> &Path {
        let own = self
            .path
            .as_deref()
            .filter(|_| self.override_of(key).is_none());
        own.and_then(Path::parent).unwrap_or(Path::new(""))
    }

    pub fn explain(&self, problem: Problem) -> InputError {
        let (key, message) = (problem.key, plain_lines(&problem.message));
        let error = match self.override_of(&key) {
            Some(change) => InputError::InFlag {
                flag: change.flag(),
                message,
            },
            None if key.0.is_empty() => self.point_at(None, &message),
            None => {
                let place = plain_lines(&key.to_string());
                self.point_at(self.span_of(&key), &format!("{place}: {message}"))
            }
        };
        match problem.lacks_build {
            true => InputError::NoBuild(Box::new(error)),
            false => error,
        }
    }

    /// The last override that set this key, or that brought it into being.
    fn override_of(&self, key: &Key) -> Option<&Override> {
        let mut newest_first = self.overrides.iter().rev();
        newest_first.find(|change| {
            key.0.starts_with(&change.key.0) || (change.key.0.starts_with(&key.0) && !self.has(key))
        })
    }

    fn span_of(&self, key: &Key) -> Option<Range<usize>> {
        self.spans_along(key).pop()
    }

    /// Where each part of the key stands, as far as the file has them.
    fn spans_along(&self, key: &Key) -> Vec<Range<usize>> {
        let Ok(root) = DeTable::parse(&self.text) else {
            return Vec::new();
        };
        let mut table = Some(root.get_ref());
        let spans = key.0.iter().map_while(|part| {
            let (name, value) = table?.iter().find(|(name, _)| name.get_ref() == part)?;
            table = value.get_ref().as_table();
            Some(name.span())
        });
        spans.collect()
    }

    /// Where the line that holds this byte starts, and its text.
    fn line_at(&self, byte: usize) -> Option<(usize, &str)> {
        let newline = self.text.get(..byte)?.rfind('\n');
        let start = newline.map_or(0, |newline| newline + 1);
        Some((start, self.text[start..].lines().next().unwrap_or_default()))
    }

    fn point_at(&self, span: Option<Range<usize>>, message: &str) -> InputError {
        let (file, message) = (self.name.clone(), message.to_owned());
        let place = span.and_then(|span| Some((self.line_at(span.start)?, span)));
        let Some(((start, text), span)) = place else {
            return InputError::InFile { file, message };
        };
        let column = self.text[start..span.start].chars().count();
        let marked = self.text.get(span).and_then(|text| text.lines().next());
        let line = Line {
            number: self.text[..start].matches('\n').count() + 1,
            text: text.to_owned(),
            column,
            length: marked.map_or(0, |text| text.chars().count()),
        };
        InputError::InLine {
            file,
            line,
            message,
        }
    }
}

fn read_text(path: &Path) -> Result<String, Unreadable> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(Unreadable::TooLarge);
    }
    if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
        return Err(Unreadable::Utf16);
    }
    String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        Unreadable::NotUtf8(valid.iter().filter(|byte| **byte == b'\n').count() + 1)
    })
}
