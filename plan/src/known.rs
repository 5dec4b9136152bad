//! Lists of known bugs, by which a hunt tells what is new.

use std::path::Path;

use include_dir::{Dir, include_dir};
use indexmap::IndexMap;
use serde::Deserialize;

use crate::input::{Document, InputError, Pattern, Words};

/// One file for each built-in system that has known bugs.
static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/known");

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KnownBugs {
    #[serde(default)]
    known: IndexMap<String, Bug>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Bug {
    link: String,
    signature: Pattern,
    /// Each has to match something that the run shows.
    #[serde(default)]
    evidence: Vec<Pattern>,
    /// The servers that have it. A user's own build may be any.
    versions: Option<Words>,
}

impl KnownBugs {
    pub fn built_in(system: &str) -> Result<Self, InputError> {
        let file = BUILT_IN.get_file(format!("{system}.toml"));
        let text = file
            .and_then(|file| file.contents_utf8())
            .unwrap_or_default();
        Document::parse(format!("the known bugs of {system}"), None, text)?.read()
    }

    pub fn open(file: &Path) -> Result<Self, InputError> {
        Document::from_file(file.to_owned())?.read()
    }

    /// Those of the other list are tried later. Of two with one name, the earlier stays.
    pub fn extend(&mut self, other: Self) {
        for (name, bug) in other.known {
            self.known.entry(name).or_insert(bug);
        }
    }

    /// The link of the first bug that fits. `evidence` is the facts and the log lines of the run.
    pub fn find(&self, signature: &str, version: Option<&str>, evidence: &[&str]) -> Option<&str> {
        let fits = |bug: &&Bug| {
            let versions = bug.versions.as_ref().zip(version);
            bug.signature.0.is_match(signature)
                && versions.is_none_or(|(all, own)| all.0.iter().any(|it| it == own))
                && bug
                    .evidence
                    .iter()
                    .all(|it| evidence.iter().any(|line| it.0.is_match(line)))
        };
        self.known.values().find(fits).map(|bug| bug.link.as_str())
    }
}
