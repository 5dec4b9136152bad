//! `remove-files`: removes files and folders for good. The evidence is their names.

use std::path::Path;
use std::{fs, io};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::files::{Files, Folder, Glob, Pick};
use super::restart::StopSignal;
use super::{FaultError, Harm, Holding, Injection, Kind};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RemoveFiles {
    files: Glob,
    #[serde(default)]
    folder: Folder,
    #[serde(default)]
    pick: Pick,
    signal: Option<StopSignal>,
}

#[async_trait]
impl Kind for RemoveFiles {
    fn about(&self) -> String {
        self.files().about("remove")
    }

    fn harm(&self) -> Harm {
        Harm::Wiped
    }

    fn holding(&self) -> Holding {
        self.files().holding()
    }

    fn fewest_targets(&self) -> usize {
        self.files().fewest_targets()
    }

    async fn run(&self, injection: &Injection<'_>) -> Result<(), FaultError> {
        self.files()
            .run(injection, "removed", |_| true, remove)
            .await
    }
}

impl RemoveFiles {
    fn files(&self) -> Files<'_> {
        Files {
            pattern: &self.files,
            folder: self.folder,
            pick: self.pick,
            signal: self.signal,
            is_a_wipe: false,
        }
    }
}

pub(super) fn remove(path: &Path) -> io::Result<Option<String>> {
    if path.symlink_metadata()?.is_dir() {
        fs::remove_dir_all(path).map(|()| Some("/".to_owned()))
    } else {
        fs::remove_file(path).map(|()| Some(String::new()))
    }
}
