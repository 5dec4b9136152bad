//! What the faults on files share: finding them, and keeping servers down meanwhile.
//!
//! A pattern is never opened as a path. It is compared with what a walk of the folder finds, and
//! that walk follows no link, so nothing outside the folder can match.

use std::future::ready;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{fs, io};

use glob::{MatchOptions, Pattern};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::amount::BadValue;
use super::restart::{self, StopSignal};
use super::{FaultError, Holding, Injection};
use crate::lab::node::Extension;
use crate::lab::walk::unless_gone;
use crate::{Node, Place, SCRATCH};

/// How many names a line of evidence lists.
const NAMES_SHOWN: usize = 5;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Folder {
    #[default]
    Data,
    Shared,
}

/// Which of a folder's matches, by the time of their last change.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Pick {
    #[default]
    All,
    Newest,
    Oldest,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Glob(Pattern);

impl Glob {
    /// The path is from the folder's root.
    pub fn matches(&self, path: &Path) -> bool {
        let options = MatchOptions {
            require_literal_separator: true,
            ..MatchOptions::new()
        };
        self.0.matches_path_with(path, options)
    }
}

impl TryFrom<String> for Glob {
    type Error = BadValue;

    fn try_from(text: String) -> Result<Self, BadValue> {
        if text.split('/').any(|part| matches!(part, "" | "." | "..")) {
            return Err(BadValue::new(
                text.clone(),
                "a path inside the folder",
                "write one such as \"**/*.log\", with no `.`, `..` or outer slash",
            ));
        }
        Pattern::new(&text)
            .map(Self)
            .map_err(|error| BadValue::new(text.clone(), "a pattern", error.msg))
    }
}

impl From<Glob> for String {
    fn from(glob: Glob) -> Self {
        glob.0.to_string()
    }
}

pub(super) struct Files<'a> {
    pub pattern: &'a Glob,
    pub folder: Folder,
    pub pick: Pick,
    /// Ends the targets first, and restarts them after the hold.
    pub signal: Option<StopSignal>,
    /// All that it wants is an empty folder, so one that an earlier wipe emptied will do.
    pub is_a_wipe: bool,
}

#[derive(Default)]
struct Wiped(OnceLock<()>);

impl Extension for Wiped {}

impl Files<'_> {
    pub fn about(&self, verb: &str) -> String {
        let pick = match self.pick {
            Pick::All => "",
            Pick::Newest => "the newest of ",
            Pick::Oldest => "the oldest of ",
        };
        let folder = match self.folder {
            Folder::Data => "data",
            Folder::Shared => "shared",
        };
        let what = format!("{verb} {pick}{} in the {folder} folder", self.pattern.0);
        match self.signal {
            Some(_) => format!("stop, {what}, and restart"),
            None => what,
        }
    }

    pub fn holding(&self) -> Holding {
        self.signal.map_or(Holding::Never, |_| Holding::Briefly)
    }

    pub fn fewest_targets(&self) -> usize {
        usize::from(self.folder == Folder::Data || self.signal.is_some())
    }

    /// Harms each match that is `wanted`. `harm` returns what it adds to the file's name in the evidence.
    pub async fn run(
        &self,
        injection: &Injection<'_>,
        done: &str,
        wanted: fn(&fs::Metadata) -> bool,
        harm: impl Fn(&Path) -> io::Result<Option<String>>,
    ) -> Result<(), FaultError> {
        let folders = match self.folder {
            Folder::Shared => vec![("the shared folder".to_owned(), Place::shared_folder())],
            Folder::Data => (injection.targets.iter())
                .map(|node| {
                    (
                        format!("the data of {}", node.name),
                        node.place().data_folder(),
                    )
                })
                .collect(),
        };
        // Another step may have taken the files, and the server may make them again.
        let has_match = |root| self.find(root, wanted).is_ok_and(|found| !found.is_empty());
        let was_wiped = |node: &Arc<Node>| node.extension::<Wiped>().0.get().is_some();
        let is_done = || self.is_a_wipe && injection.targets.iter().any(was_wiped);
        let any_match = || ready(is_done() || folders.iter().any(|(_, root)| has_match(root)));
        (injection
            .control
            .while_running(Box::pin(injection.until_struck(any_match))))
        .await;
        let stopped = match self.signal {
            Some(signal) => Some(restart::stop(injection, injection.targets, signal).await),
            None => None,
        };
        let (mut harmed_any, mut lines) = (false, Vec::new());
        let harm_all = folders.iter().try_for_each(|(title, root)| {
            let failed = |error| FaultError::NoEffect(format!("cannot change {title}: {error}"));
            let mut names = Vec::new();
            for path in self.find(root, wanted).map_err(failed)? {
                let remark = unless_gone(harm(&root.join(&path))).map_err(failed)?;
                names.extend(
                    remark
                        .flatten()
                        .map(|remark| format!("{}{remark}", path.display())),
                );
            }
            harmed_any |= !names.is_empty();
            lines.push(format!("{done} in {title}: {}", list(&names)));
            Ok(())
        });
        if self.is_a_wipe && harmed_any {
            for node in injection.targets {
                node.extension::<Wiped>().0.get_or_init(|| ());
            }
        }
        let has_struck = harmed_any || is_done();
        let outcome = harm_all.and_then(|()| {
            let endings = stopped.iter().flat_map(|stopped| stopped.endings.clone());
            let why = format!(
                "nothing was {done}: {} matches nothing that could be",
                self.pattern.0
            );
            injection.record_evidence(endings.chain(lines).filter(|_| has_struck), &why)
        });
        if matches!(outcome, Ok(()) | Err(FaultError::NoChance(_))) {
            injection.control.injected();
            injection.control.hold().await;
        }
        if let Some(stopped) = stopped {
            stopped.restart().await?;
        }
        outcome
    }

    /// The matches, as paths from the root. Nothing inside a wanted folder is listed.
    fn find(&self, root: &Path, wanted: fn(&fs::Metadata) -> bool) -> io::Result<Vec<PathBuf>> {
        if root
            .ancestors()
            .take_while(|it| *it != Path::new(SCRATCH))
            .any(Path::is_symlink)
        {
            return Err(io::Error::other(
                "it is a link, which may lead out of the lab",
            ));
        }
        let (mut folders, mut found) = (vec![PathBuf::new()], Vec::new());
        while let Some(folder) = folders.pop() {
            for entry in unless_gone(fs::read_dir(root.join(&folder)))?
                .into_iter()
                .flatten()
            {
                let entry = entry?;
                let Some(metadata) = unless_gone(entry.metadata())? else {
                    continue;
                };
                let path = folder.join(entry.file_name());
                if wanted(&metadata) && self.pattern.matches(&path) {
                    found.push((metadata.modified()?, path));
                } else if metadata.is_dir() {
                    folders.push(path);
                }
            }
        }
        found.sort();
        let paths = found.into_iter().map(|(_, path)| path);
        Ok(match self.pick {
            Pick::All => paths.collect(),
            Pick::Newest => paths.rev().take(1).collect(),
            Pick::Oldest => paths.take(1).collect(),
        })
    }
}

pub(super) fn list(names: &[String]) -> String {
    match names.split_at_checked(NAMES_SHOWN) {
        Some((shown, rest @ [_, ..])) => format!("{} and {} more", shown.join(", "), rest.len()),
        _ if names.is_empty() => "nothing".to_owned(),
        _ => names.join(", "),
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;

    #[test]
    fn a_pattern_that_points_outside_is_refused() {
        for text in [
            "",
            "/tmp/a",
            "../a",
            "a/../../b",
            "**/..",
            "./a",
            "a/",
            "a**",
        ] {
            assert!(Glob::try_from(text.to_owned()).is_err(), "{text}");
        }
    }

    #[test]
    fn matches_stay_inside_the_folder_whatever_links_it_holds() {
        let desk = tempfile::tempdir().unwrap();
        let root = desk.path().join("data");
        fs::create_dir_all(root.join("t/0")).unwrap();
        for (age, name) in (0..).zip(["data/t/0/1.log", "data/0.log", "outside.log"]) {
            let file = fs::File::create(desk.path().join(name)).unwrap();
            file.set_modified(UNIX_EPOCH + Duration::from_secs(age))
                .unwrap();
        }
        symlink(desk.path(), root.join("up")).unwrap();
        symlink(desk.path().join("outside.log"), root.join("link.log")).unwrap();
        let find = |text: &str, pick| {
            let pattern = &Glob::try_from(text.to_owned()).unwrap();
            let files = Files {
                pattern,
                folder: Folder::Data,
                pick,
                signal: None,
                is_a_wipe: false,
            };
            files.find(&root, fs::Metadata::is_file).unwrap()
        };
        assert_eq!(
            find("**/*.log", Pick::All),
            ["t/0/1.log", "0.log"].map(PathBuf::from)
        );
        assert_eq!(find("**/*.log", Pick::Newest), [PathBuf::from("0.log")]);
        assert_eq!(find("**/*.log", Pick::Oldest), [PathBuf::from("t/0/1.log")]);
        assert_eq!(find("*.log", Pick::All), [PathBuf::from("0.log")]);
        for text in ["up/*", ".?/*", "[.][.]/*"] {
            assert!(find(text, Pick::All).is_empty(), "{text}");
        }
    }
}
