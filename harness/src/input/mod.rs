//! Reads the TOML files that users write, and points at the line of each mistake in them.

mod builtin;
mod overrides;
mod problem;
mod values;

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use toml::Table;
use toml::de::DeTable;

pub use builtin::Kind;
pub use overrides::Override;
pub use problem::{Key, Problem};
pub use values::{Pattern, Settings, Words, check_name, is_plain, parse_number, parse_rate};

use crate::failure::Failure;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// A TOML file, with the command line's changes to it.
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
    pub fn open(kind: Kind, name: &str, folder: &Path) -> Result<Self, Failure> {
        if let Some(text) = kind.builtin(name) {
            return Self::parse(name.to_owned(), None, text);
        }
        let path = folder.join(name);
        if !path.exists() {
            let builtins: Vec<&str> = kind.builtins().into_iter().map(|(name, _)| name).collect();
            let noun = kind.noun();
            return Err(Failure::BadInput(format!(
                "there is no file or built-in {noun} named `{}`. The built-in {noun}s are {}",
                path.display(),
                builtins.join(", ")
            )));
        }
        let text = read_text(&path)
            .map_err(|why| Failure::BadInput(format!("cannot read {}: {why}", path.display())))?;
        Self::parse(path.display().to_string(), Some(path), &text)
    }

    fn parse(name: String, path: Option<PathBuf>, text: &str) -> Result<Self, Failure> {
        let text = text.trim_start_matches('\u{feff}').to_owned();
        let mut document = Self {
            name,
            path,
            text,
            table: Table::new(),
            overrides: Vec::new(),
        };
        document.table = document.text.parse().map_err(|error: toml::de::Error| {
            let hint = if document.text.contains(['“', '”', '\u{a0}']) {
                " (the file has curly quotes or no-break spaces: TOML needs plain ones)"
            } else {
                ""
            };
            document.point_at(error.span(), &format!("{}{hint}", error.message()))
        })?;
        Ok(document)
    }

    pub fn set(&mut self, change: &Override) -> Result<(), Failure> {
        self.overrides.push(change.clone());
        // A version replaces whatever build was named before it.
        if change.key == Key::new(["cluster", "version"]) {
            self.table
                .get_mut("cluster")
                .and_then(toml::Value::as_table_mut)
                .and_then(|cluster| cluster.remove("dist"));
        }
        change
            .apply(&mut self.table)
            .map_err(|problem| self.explain(problem))
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        Key::default()
            .read(self.table.clone())
            .map_err(|problem| self.explain(problem))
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

    pub fn explain(&self, Problem { key, message }: Problem) -> Failure {
        match self.override_of(&key) {
            Some(change) => Failure::BadInput(format!("{}: {message}", change.words.join(" "))),
            None if key.0.is_empty() => self.point_at(None, &message),
            None => self.point_at(self.span_of(&key), &format!("{key}: {message}")),
        }
    }

    /// The last override that set this key, or that brought it into being.
    fn override_of(&self, key: &Key) -> Option<&Override> {
        let is_new = || self.spans_along(key).len() < key.0.len();
        let mut newest_first = self.overrides.iter().rev();
        newest_first.find(|change| {
            key.0.starts_with(&change.key.0) || (change.key.0.starts_with(&key.0) && is_new())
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

    fn point_at(&self, span: Option<Range<usize>>, message: &str) -> Failure {
        let Some((before, span)) = span.and_then(|span| Some((self.text.get(..span.start)?, span)))
        else {
            return Failure::BadInput(format!("{}: {message}", self.name));
        };
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let number = before.matches('\n').count() + 1;
        let line = self.text[line_start..]
            .lines()
            .next()
            .unwrap_or_default()
            .replace(char::is_control, " ");
        let indent = " ".repeat(before[line_start..].chars().count());
        let width = self
            .text
            .get(span)
            .and_then(|text| text.lines().next())
            .map_or(0, |text| text.chars().count());
        Failure::BadInput(format!(
            "{}:{number}: {message}\n{number:>5} | {line}\n      | {indent}{}",
            self.name,
            "^".repeat(width.max(1))
        ))
    }
}

fn read_text(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| error.to_string())?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err("it is larger than the limit of 1 MiB".to_owned());
    }
    if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
        return Err("it is saved as UTF-16: save it as UTF-8".to_owned());
    }
    String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = valid.iter().filter(|byte| **byte == b'\n').count() + 1;
        format!("line {line} is not UTF-8: save the file as UTF-8")
    })
}
