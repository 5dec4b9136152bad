//! `--set KEY=VALUE`, and the flags that are short for it.

use std::str::FromStr;

use toml::{Table, Value};

use super::{Key, Problem};

/// The tables whose entries a scenario names itself. `--set` can change one, but a misspelt name
/// must not make a new one.
const NAMED: [&str; 5] = ["data", "load", "step", "pool", "check"];
const MAX_KEY_PARTS: usize = 16;

#[derive(Debug, Clone)]
pub struct Override {
    pub key: Key,
    pub value: String,
    /// Whether the value is text, however it looks.
    is_text: bool,
    /// As `run` takes it.
    pub words: [String; 2],
    /// The flag that it came from, if that was another.
    origin: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("write KEY=VALUE, such as {example}")]
pub struct OverrideError {
    pub(crate) example: &'static str,
}

impl FromStr for Override {
    type Err = OverrideError;

    fn from_str(setting: &str) -> Result<Self, OverrideError> {
        let usage = || OverrideError {
            example: "load.writes.rate=500/s",
        };
        let (path, value) = setting.split_once('=').ok_or_else(usage)?;
        // Server settings have dots in their own names.
        let (head, passed) = path
            .trim()
            .split_once(".config.")
            .map_or((path.trim(), None), |(a, b)| (a, Some(b)));
        let parts = head
            .split('.')
            .chain(passed.into_iter().flat_map(|name| ["config", name]));
        let key = Key(parts
            .map(|part| part.trim_matches(['"', '\'']).to_owned())
            .collect());
        if key.0.len() > MAX_KEY_PARTS || key.0.iter().any(String::is_empty) {
            return Err(usage());
        }
        let words = ["--set".to_owned(), setting.to_owned()];
        Ok(Self {
            key,
            value: value.trim().to_owned(),
            is_text: false,
            words,
            origin: None,
        })
    }
}

impl Override {
    pub fn from_flag(flag: &str, key: Key, value: &str) -> Self {
        Self {
            key,
            value: value.to_owned(),
            is_text: true,
            words: [flag, value].map(str::to_owned),
            origin: None,
        }
    }

    /// Has errors in its value name this flag.
    pub(crate) fn blaming(self, flag: String) -> Self {
        let origin = Some(flag);
        Self { origin, ..self }
    }

    /// As it was typed.
    pub(crate) fn flag(&self) -> String {
        self.origin.clone().unwrap_or_else(|| self.words.join(" "))
    }

    /// Whether one gives a version and the other a build, of which only one could count.
    pub(super) fn rivals(&self, other: &Self) -> bool {
        let builds = ["version", "dist"].map(|field| Key::new(["cluster", field]));
        self.key != other.key && builds.contains(&self.key) && builds.contains(&other.key)
    }

    /// Removes what this change takes the place of.
    fn make_room(&self, root: &mut Table) {
        let mut retain = |name: &str, keeps: fn(&str, &mut Value) -> bool| {
            if let Some(Value::Table(table)) = root.get_mut(name) {
                table.retain(keeps);
            }
        };
        if self.key == Key::new(["cluster", "version"]) {
            retain("cluster", |field, _| field != "dist");
        } else if self.key == Key::new(["bench"]) {
            retain("check", |_, check| check.is_bool());
            root.remove("duration");
        }
    }

    pub(super) fn apply(&self, root: &mut Table) -> Result<(), Problem> {
        self.make_room(root);
        let (last, parents) = self.key.0.split_last().expect("a key has a part");
        let mut table = root;
        for (depth, part) in parents.iter().enumerate() {
            if depth == 1 && NAMED.contains(&parents[0].as_str()) && !table.contains_key(part) {
                return Err(self.key.unknown(&parents[0], part, table.keys()));
            }
            let child = table.entry(part).or_insert_with(|| Table::new().into());
            table = child.as_table_mut().ok_or_else(|| {
                self.key
                    .problem(format_args!("`{part}` has no keys of its own"))
            })?;
        }
        // A version or a setting such as 2.10 must not turn into the number 2.1.
        let keeps_spelling =
            last == "version" || parents.last().is_some_and(|parent| parent == "config");
        let value = match self.value.parse::<Value>() {
            Ok(value) if !self.is_text && (value.is_str() || !keeps_spelling) => value,
            _ => Value::String(self.value.clone()),
        };
        table.insert(last.clone(), value);
        Ok(())
    }
}
