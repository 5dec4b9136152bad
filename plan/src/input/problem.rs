//! A mistake in a TOML file, known by the key that holds it.

use std::fmt::{self, Display};

use serde::de::DeserializeOwned;
use serde_path_to_error::{Deserializer, Segment, Track};

use super::InputError;

/// How many of the known names a message lists.
const MAX_LISTED: usize = 30;
/// The Jaro-Winkler similarity from which a name is offered in place of a misspelt one.
const ALIKE: f64 = 0.9;

/// A path of keys from the top of a file.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Key(pub(super) Vec<String>);

#[derive(Debug, thiserror::Error)]
#[error("{key}: {message}")]
pub struct Problem {
    pub(super) key: Key,
    pub(super) message: String,
    /// Whether the file is right, and only a build that it names is not there.
    pub(crate) lacks_build: bool,
}

impl Key {
    pub fn new<const N: usize>(parts: [&str; N]) -> Self {
        Self(parts.map(str::to_owned).into())
    }

    pub fn join(&self, part: &str) -> Self {
        Self(self.0.iter().cloned().chain([part.to_owned()]).collect())
    }

    pub fn problem(&self, message: impl Display) -> Problem {
        Problem {
            key: self.clone(),
            message: message.to_string(),
            lacks_build: false,
        }
    }

    /// For a name that is not among the `known` ones.
    pub fn unknown(
        &self,
        noun: &str,
        name: &str,
        known: impl IntoIterator<Item = impl Display>,
    ) -> Problem {
        let known: Vec<String> = known.into_iter().map(|name| name.to_string()).collect();
        if known.is_empty() {
            return self.problem(format_args!("unknown {noun} `{name}`: none is defined"));
        }
        let guess = closest(name, &known).map(|guess| format!(" (did you mean `{guess}`?)"));
        let listed = known[..known.len().min(MAX_LISTED)].join("`, `");
        let more = match known.len().saturating_sub(MAX_LISTED) {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        self.problem(format_args!(
            "unknown {noun} `{name}`{}, expected one of `{listed}`{more}",
            guess.unwrap_or_default()
        ))
    }

    /// Reads the value that stands at this key.
    pub fn read<T: DeserializeOwned>(&self, value: impl Into<toml::Value>) -> Result<T, Problem> {
        self.read_with(value.into(), |value| T::deserialize(value))
    }

    pub(crate) fn read_with<T>(
        &self,
        value: toml::Value,
        read: impl FnOnce(Deserializer<'_, '_, toml::Value>) -> Result<T, toml::de::Error>,
    ) -> Result<T, Problem> {
        let mut track = Track::new();
        let read = read(Deserializer::new(value, &mut track));
        read.map_err(|error| {
            let path = track.path();
            let key = path
                .iter()
                .fold(self.clone(), |key, segment| match segment {
                    Segment::Map { key: part } | Segment::Enum { variant: part } => key.join(part),
                    Segment::Seq { .. } | Segment::Unknown => key,
                });
            key.problem(in_plain_words(error.message()))
        })
    }
}

impl Problem {
    /// For a mistake that no file holds.
    pub(crate) fn in_flag(self, flag: String) -> InputError {
        let message = self.message;
        InputError::InFlag { flag, message }
    }

    /// For a table whose `keys` were read apart from the rest, and so are not among those expected.
    pub(crate) fn also_expecting(mut self, table: &Key, keys: &[&str]) -> Self {
        if self.message.starts_with("unknown key") && self.key.0.len() == table.0.len() + 1 {
            self.message = self.message.replace(", no further key applies here", "");
            let link = if self.message.contains("expected") {
                "or"
            } else {
                "expected one of"
            };
            self.message += &format!(", {link} `{}`", keys.join("`, `"));
        }
        self
    }

    /// For a mistake in something that was made from another part of the file.
    pub(crate) fn moved(mut self, from: &Key, to: &Key) -> Self {
        if let Some(rest) = self.key.0.strip_prefix(&from.0[..]) {
            self.key = Key([&to.0[..], rest].concat());
        }
        self
    }

    pub fn with_advice(mut self, advice: &str) -> Self {
        self.message = format!("{}. {advice}", self.message);
        self
    }
}

/// Capitals, dashes and underscores make no difference.
fn closest<'a>(name: &str, known: &'a [String]) -> Option<&'a String> {
    let letters = |name: &str| -> String {
        let letters = name.chars().filter(|c| c.is_alphanumeric());
        letters.take(64).flat_map(char::to_lowercase).collect()
    };
    let name = letters(name);
    let scores = (known.iter().rev()).map(|own| (strsim::jaro_winkler(&name, &letters(own)), own));
    let (score, best) = scores.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (score >= ALIKE).then_some(best)
}

/// Replaces the words of Rust and serde with those of TOML.
fn in_plain_words(message: &str) -> String {
    const WORDS: [(&str, &str); 11] = [
        ("unknown field", "unknown key"),
        ("missing field", "missing key"),
        ("there are no fields", "no further key applies here"),
        ("unknown variant", "unknown value"),
        (
            "expected a sequence",
            "expected a list, such as [\"a\", \"b\"]",
        ),
        ("expected a map", "expected a table"),
        ("expected a string", "expected text in quotes"),
        ("expected u16", "expected a whole number from 0 to 65535"),
        ("expected u32", "expected a whole number, 0 or more"),
        ("expected u64", "expected a whole number, 0 or more"),
        ("expected usize", "expected a whole number, 0 or more"),
    ];
    let message = message
        .split_once("expected struct ")
        .map_or(message.to_owned(), |(head, _)| {
            format!("{head}expected a table")
        });
    WORDS.iter().fold(message, |message, (theirs, ours)| {
        message.replace(theirs, ours)
    })
}

impl Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("."))
    }
}
