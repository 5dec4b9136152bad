//! Text with `{placeholders}`. Only a lower-case word in braces is one, so JSON needs no escapes.

use std::sync::atomic::{AtomicU64, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::spec::Problem;
use crate::{DataSet, Request, Workload};

/// Shared by all clients, since each fresh one counts its requests from the start.
static NEXT_UNIQUE: AtomicU64 = AtomicU64::new(0);

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Placeholder {
    Data,
    Buckets,
    Replicas,
    Followers,
    /// The data's settings as members of a JSON object, each after a comma.
    Config,
    Key,
    Value,
    Expected,
    Bucket,
    Name,
    /// Where a watch begins.
    Offset,
    /// Differs in each call, for an update that a server would skip if it changed nothing.
    Unique,
}

impl Placeholder {
    pub const OF_DATA: [Self; 5] = [
        Self::Data,
        Self::Buckets,
        Self::Replicas,
        Self::Followers,
        Self::Config,
    ];
    pub const OF_REQUEST: [Self; 6] = [
        Self::Key,
        Self::Value,
        Self::Expected,
        Self::Bucket,
        Self::Name,
        Self::Offset,
    ];

    pub fn word(self) -> &'static str {
        match self {
            Self::Data => "data",
            Self::Buckets => "buckets",
            Self::Replicas => "replicas",
            Self::Followers => "followers",
            Self::Config => "config",
            Self::Key => "key",
            Self::Value => "value",
            Self::Expected => "expected",
            Self::Bucket => "bucket",
            Self::Name => "name",
            Self::Offset => "offset",
            Self::Unique => "unique",
        }
    }

    fn named(word: &str) -> Result<Self, Problem> {
        let all = || {
            (Self::OF_DATA.into_iter())
                .chain(Self::OF_REQUEST)
                .chain([Self::Unique])
        };
        all().find(|known| known.word() == word).ok_or_else(|| {
            let words: Vec<&str> = all().map(Self::word).collect();
            Problem::UnknownPlaceholder(word.to_owned(), words.join(", "))
        })
    }
}

/// What placeholders stand for in one call.
#[derive(Clone, Copy, Default)]
pub(super) struct Values<'a> {
    pub data: Option<&'a DataSet>,
    pub request: Option<(&'a Workload, &'a Request)>,
    pub offset: Option<u64>,
}

/// Appends text in the form that its surroundings need.
pub(super) type Escape = fn(&str, &mut String);

impl Values<'_> {
    fn append(self, placeholder: Placeholder, escape: Escape, out: &mut String) -> Option<()> {
        let text = match placeholder {
            Placeholder::Data => match &self.data?.database {
                Some(database) => format!("{database}_{}", self.data?.name),
                None => self.data?.name.clone(),
            },
            Placeholder::Buckets => self.data?.buckets.to_string(),
            Placeholder::Replicas => self.data?.replicas.to_string(),
            Placeholder::Followers => self.data?.replicas.saturating_sub(1).to_string(),
            Placeholder::Config => {
                for (key, value) in &self.data?.config {
                    out.push_str(&format!(", {}: {}", quoted(key), quoted(value)));
                }
                return Some(());
            }
            Placeholder::Key => self.request?.1.key.to_string(),
            Placeholder::Value => self.request.map(|(load, it)| load.value(it.stamp))?,
            Placeholder::Expected => self.request.map(|(load, it)| load.value(it.expected))?,
            Placeholder::Bucket => self.request?.1.bucket?.to_string(),
            Placeholder::Name => self.request?.1.name.as_deref()?.to_owned(),
            Placeholder::Offset => self.offset?.to_string(),
            Placeholder::Unique => NEXT_UNIQUE.fetch_add(1, Ordering::Relaxed).to_string(),
        };
        escape(&text, out);
        Some(())
    }
}

fn quoted(text: &str) -> String {
    serde_json::to_string(text).expect("any string has a JSON form")
}

pub(super) fn for_json_string(text: &str, out: &mut String) {
    let quoted = quoted(text);
    out.push_str(&quoted[1..quoted.len() - 1]);
}

pub(super) fn for_url(text: &str, out: &mut String) {
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
            out.push(char::from(byte));
        } else {
            out.push_str(&format!("%{byte:02X}"));
        }
    }
}

const BASE64: &str = "{base64:";

pub(super) struct Template(Vec<Part>);

enum Part {
    Text(String),
    Value(Placeholder),
    /// `{base64:...}`: the encoding of all that is inside.
    Base64(Template),
}

/// The word of the placeholder that `text` starts with, and what follows it.
fn take_placeholder(text: &str) -> Option<(&str, &str)> {
    let (word, rest) = text.strip_prefix('{')?.split_once('}')?;
    let is_word = word.starts_with(|c: char| c.is_ascii_lowercase())
        && (word.bytes()).all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    is_word.then_some((word, rest))
}

/// Splits at the first closing brace that ends no placeholder.
fn take_encoded(text: &str) -> Option<(&str, &str)> {
    let mut rest = text;
    loop {
        rest = &rest[rest.find(['{', '}'])?..];
        if let Some(after) = rest.strip_prefix('}') {
            return Some((&text[..text.len() - rest.len()], after));
        }
        rest = take_placeholder(rest)?.1;
    }
}

impl Template {
    pub fn parse(mut text: &str) -> Result<Self, Problem> {
        let mut parts = Vec::new();
        while let Some(first) = text.chars().next() {
            if let Some((word, rest)) = take_placeholder(text) {
                parts.push(Part::Value(Placeholder::named(word)?));
                text = rest;
            } else if let Some(inside) = text.strip_prefix(BASE64) {
                let (inside, rest) = take_encoded(inside).ok_or(Problem::Base64)?;
                parts.push(Part::Base64(Self::parse(inside)?));
                text = rest;
            } else {
                match parts.last_mut() {
                    Some(Part::Text(before)) => before.push(first),
                    _ => parts.push(Part::Text(first.into())),
                }
                text = &text[first.len_utf8()..];
            }
        }
        Ok(Self(parts))
    }

    pub fn uses(&self, placeholder: Placeholder) -> bool {
        self.0.iter().any(|part| match part {
            Part::Text(_) => false,
            Part::Value(used) => *used == placeholder,
            Part::Base64(inside) => inside.uses(placeholder),
        })
    }

    /// The text without its placeholders.
    pub fn skeleton(&self) -> String {
        let texts = self.0.iter().filter_map(|part| match part {
            Part::Text(text) => Some(text.as_str()),
            Part::Value(_) | Part::Base64(_) => None,
        });
        texts.collect()
    }

    /// Fails with the first placeholder that has no value.
    pub fn render(&self, values: Values, escape: Escape) -> Result<String, Placeholder> {
        let mut out = String::new();
        for part in &self.0 {
            match part {
                Part::Text(text) => out.push_str(text),
                Part::Value(placeholder) => {
                    (values.append(*placeholder, escape, &mut out)).ok_or(*placeholder)?;
                }
                Part::Base64(inside) => {
                    let plain = inside.render(values, |text, out| out.push_str(text))?;
                    escape(&BASE64_STANDARD.encode(plain), &mut out);
                }
            }
        }
        Ok(out)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    fn render(template: &Template, text: &str, escape: Escape) -> Result<String, Placeholder> {
        let data = DataSet {
            name: text.to_owned(),
            config: [(format!("k{text}"), text.to_owned())].into(),
            ..DataSet::default()
        };
        template.render(
            Values {
                data: Some(&data),
                ..Values::default()
            },
            escape,
        )
    }

    proptest! {
        #[test]
        fn any_text_stays_one_string_or_one_path_segment(text in "([\"\\\\\n\r\0 é/?#%&{}$`']|\\{data\\}){0,8}") {
            let body = Template::parse(r#"{"a": "{data}", "b": "{base64:{data}}"{config}}"#).unwrap();
            let body: Value = serde_json::from_str(&render(&body, &text, for_json_string).unwrap()).unwrap();
            prop_assert_eq!(body, json!({"a": text, "b": BASE64_STANDARD.encode(&text), format!("k{text}"): text}));
            let path = render(&Template::parse("/{data}/{base64:{data}}").unwrap(), &text, for_url).unwrap();
            let uri = http::Uri::try_from(&path).unwrap();
            prop_assert_eq!((uri.path(), path.matches('/').count()), (&*path, 2));
        }

        #[test]
        fn a_template_is_refused_or_keeps_its_own_text(text in "(\\{|\\}|é|\"|data|x|base64:|\\{data\\}|\\{base64:){0,8}") {
            if let Ok(template) = Template::parse(&text) {
                let rendered = render(&template, "N", for_url).unwrap();
                let expected = text.replace("{data}", "N");
                prop_assert!(text.contains(BASE64) || rendered == expected);
            }
        }
    }
}
