//! Small values that several kinds of file share.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use super::{Key, Problem};

const MAX_NAME_CHARS: usize = 48;

#[derive(Debug, thiserror::Error)]
pub enum ValueError {
    #[error("the setting {0:?} holds a line break")]
    LineBreak(String),
    #[error(transparent)]
    Pattern(#[from] regex::Error),
    #[error("this pattern matches even empty text: make it ask for something")]
    MatchesEmpty,
}

/// Settings that pass through to a server or a client. Dotted names need no quotes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Table")]
#[schemars(with = "BTreeMap<String, serde_json::Value>")]
pub struct Settings(pub BTreeMap<String, String>);

impl TryFrom<Table> for Settings {
    type Error = ValueError;

    fn try_from(table: Table) -> Result<Self, ValueError> {
        let mut flat = BTreeMap::new();
        for (name, value) in table {
            match value {
                Value::Table(inner) => {
                    let inner = Self::try_from(inner)?.0.into_iter();
                    flat.extend(inner.map(|(rest, value)| (format!("{name}.{rest}"), value)));
                }
                Value::String(text) => drop(flat.insert(name, text)),
                other => drop(flat.insert(name, other.to_string())),
            }
        }
        match flat
            .iter()
            .find(|(name, value)| [name, value].iter().any(|text| text.contains(['\n', '\r'])))
        {
            Some((name, _)) => Err(ValueError::LineBreak(name.clone())),
            None => Ok(Self(flat)),
        }
    }
}

/// One word, or a list of them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "OneOrMore", into = "OneOrMore")]
pub struct Words(pub Vec<String>);

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected text in quotes, or a list of such")]
enum OneOrMore {
    One(String),
    More(Vec<String>),
}

impl From<OneOrMore> for Words {
    fn from(words: OneOrMore) -> Self {
        let words = match words {
            OneOrMore::One(word) => vec![word],
            OneOrMore::More(words) => words,
        };
        Self(words.iter().map(|word| word.trim().to_owned()).collect())
    }
}

impl From<Words> for OneOrMore {
    fn from(Words(mut words): Words) -> Self {
        match words.len() {
            1 => Self::One(words.remove(0)),
            _ => Self::More(words),
        }
    }
}

/// A number, or text such as "10s" or "1%". Its key says which units it may have.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a number, or text in quotes")]
pub enum Amount {
    Whole(i64),
    Fraction(f64),
    Text(String),
}

impl Amount {
    pub fn text(&self) -> String {
        match self {
            Self::Whole(number) => number.to_string(),
            Self::Fraction(number) => format!("{number:?}"),
            Self::Text(text) => text.trim().to_owned(),
        }
    }
}

/// A regular expression, checked when its file is read.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern(pub regex::Regex);

impl TryFrom<String> for Pattern {
    type Error = ValueError;

    fn try_from(text: String) -> Result<Self, ValueError> {
        let regex = regex::Regex::new(&text)?;
        if regex.is_match("") {
            return Err(ValueError::MatchesEmpty);
        }
        Ok(Self(regex))
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.0.as_str().to_owned()
    }
}

/// Reads a rate such as `200/s` or `30/m`, in events per second.
pub fn parse_rate(text: &str) -> Option<f64> {
    let (count, unit) = text.split_once('/')?;
    let period = faultgauge_record::parse_duration(&format!("1{}", unit.trim())).ok()?;
    let rate = parse_number(count)? / period.as_secs_f64();
    (unit.trim().chars().all(char::is_alphabetic) && rate.is_finite()).then_some(rate)
}

/// Reads a finite number that is not negative, with `_` allowed between digits.
pub fn parse_number(text: &str) -> Option<f64> {
    text.trim()
        .replace('_', "")
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite() && *number >= 0.0)
}

/// Reads `5%` or `0.05`. A bare 5 could be meant as 5% or as five times, so it is refused.
pub fn parse_share(text: &str) -> Option<f64> {
    match text.trim().strip_suffix('%') {
        Some(percent) => parse_number(percent).map(|percent| percent / 100.0),
        None => parse_number(text).filter(|&share| share < 1.0),
    }
}

pub fn is_plain(name: &str) -> bool {
    name.len() <= MAX_NAME_CHARS
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
}

/// Names end up in paths, labels and firewall rules, so they are kept plain.
pub fn check_name(key: &Key, name: &str) -> Result<(), Problem> {
    if is_plain(name) && name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        return Ok(());
    }
    Err(key.problem(format_args!(
        "{name:?} is not a usable name: start with a letter, and use at most {MAX_NAME_CHARS} letters, digits, `-` and `_`"
    )))
}
