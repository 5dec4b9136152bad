//! Text with `{placeholders}`. Only a lower-case word in braces is one, so JSON needs no escapes.

use std::sync::atomic::{AtomicU64, Ordering};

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
    Bucket,
    Name,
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
    pub const OF_REQUEST: [Self; 4] = [Self::Key, Self::Value, Self::Bucket, Self::Name];

    pub fn word(self) -> &'static str {
        match self {
            Self::Data => "data",
            Self::Buckets => "buckets",
            Self::Replicas => "replicas",
            Self::Followers => "followers",
            Self::Config => "config",
            Self::Key => "key",
            Self::Value => "value",
            Self::Bucket => "bucket",
            Self::Name => "name",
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
#[derive(Clone, Copy)]
pub(super) struct Values<'a> {
    pub data: Option<&'a DataSet>,
    pub request: Option<(&'a Workload, &'a Request)>,
}

/// Appends text in the form that its surroundings need.
pub(super) type Escape = fn(&str, &mut String);

impl Values<'_> {
    fn append(self, placeholder: Placeholder, escape: Escape, out: &mut String) -> Option<()> {
        let text = match placeholder {
            Placeholder::Data => self.data?.name.clone(),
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
            Placeholder::Value => {
                let (workload, request) = self.request?;
                let mut value = Vec::with_capacity(workload.value_bytes);
                workload.write_value(request.stamp, &mut value);
                String::from_utf8(value).ok()?
            }
            Placeholder::Bucket => self.request?.1.bucket?.to_string(),
            Placeholder::Name => self.request?.1.name.as_deref()?.to_owned(),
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

pub(super) struct Template {
    /// Each placeholder, with the text before it.
    parts: Vec<(String, Placeholder)>,
    end: String,
}

impl Template {
    pub fn parse(text: &str) -> Result<Self, Problem> {
        let is_word = |word: &str| {
            word.starts_with(|c: char| c.is_ascii_lowercase())
                && (word.bytes()).all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        };
        let mut parts = Vec::new();
        let mut start = 0;
        for (brace, _) in text.match_indices('{') {
            if let Some((word, _)) = text[brace + 1..].split_once('}')
                && is_word(word)
            {
                parts.push((text[start..brace].to_owned(), Placeholder::named(word)?));
                start = brace + word.len() + 2;
            }
        }
        let end = text[start..].to_owned();
        Ok(Self { parts, end })
    }

    pub fn uses(&self, placeholder: Placeholder) -> bool {
        self.parts.iter().any(|(_, used)| *used == placeholder)
    }

    /// The text without its placeholders.
    pub fn skeleton(&self) -> String {
        let before = self.parts.iter().map(|(text, _)| text.as_str());
        before.chain([self.end.as_str()]).collect()
    }

    /// Fails with the first placeholder that has no value.
    pub fn render(&self, values: Values, escape: Escape) -> Result<String, Placeholder> {
        let mut out = String::new();
        for (before, placeholder) in &self.parts {
            out.push_str(before);
            (values.append(*placeholder, escape, &mut out)).ok_or(*placeholder)?;
        }
        out.push_str(&self.end);
        Ok(out)
    }
}
