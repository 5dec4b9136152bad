//! The files that are built into the binary.

use include_dir::{Dir, File, include_dir};

static SCENARIOS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/scenarios");
static SUITES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/suites");
static SYSTEMS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/systems");

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Scenario,
    Suite,
    System,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Scenario, Self::Suite, Self::System];

    pub fn noun(self) -> &'static str {
        match self {
            Self::Scenario => "scenario",
            Self::Suite => "suite",
            Self::System => "system",
        }
    }

    /// The name and text of each built-in file of this kind, by name.
    pub fn builtins(self) -> Vec<(&'static str, &'static str)> {
        let root = match self {
            Self::Scenario => &SCENARIOS,
            Self::Suite => &SUITES,
            Self::System => &SYSTEMS,
        };
        let entry = |file: &'static File<'_>| {
            Some((
                file.path().to_str()?.strip_suffix(".toml")?,
                file.contents_utf8()?,
            ))
        };
        let files = root.files().chain(root.dirs().flat_map(Dir::files));
        let mut all: Vec<(&str, &str)> = files.filter_map(entry).collect();
        all.sort_unstable();
        all
    }

    pub fn builtin(self, name: &str) -> Option<&'static str> {
        self.builtins()
            .into_iter()
            .find(|(own, _)| *own == name)
            .map(|(_, text)| text)
    }
}
