//! Archives of the classes that each role's JVM loads during set-up, which shorten later set-ups.
//!
//! A run that finds no archive lists the classes, and the archive is made when that run has ended.
//! A server that starts after set-up gets none, so a restart takes as long as it does anywhere.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use faultgauge_plan::Plan;
use faultgauge_plan::spec::system::{Role, System};
use serde::{Deserialize, Serialize};

use super::checksum::sha256_of_texts;
use super::{Cache, Software, tool};
use crate::failure::Failure;
use crate::terminal;

/// In a run's folder, from the end of its set-up until the archives are made. It has a file for each role.
pub const LISTS_FOLDER: &str = "class-lists";
const FOLDER: &str = "class-data";
const ARCHIVE_FILE: &str = "classes.jsa";
const LIST_FILE: &str = "classes.txt";
/// Each nightly build gets its own, of some 40 MB.
const MOST_KEPT: usize = 12;
const DUMPS_WITHIN: Duration = Duration::from_secs(120);

/// What a role's servers do at their first start.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum ClassData {
    Use(PathBuf),
    List,
}

struct Archive<'a> {
    role: &'a str,
    java: &'a Path,
    class_path: String,
    /// In the cache.
    entry: String,
}

impl<'a> Archive<'a> {
    fn all_of(plan: &'a Plan, software: &'a Software) -> impl Iterator<Item = Self> {
        let system = &plan.system;
        let is_wanted = system.jvm.as_ref().is_some_and(|jvm| jvm.class_data);
        let roles = system.role.keys();
        let roles = roles.filter(move |_| is_wanted && !plan.cluster.is_attached());
        roles.filter_map(move |role| Self::of(system, software, role))
    }

    /// `None` unless its command is `{java}`, with a class path that is the same in each run.
    fn of(system: &System, software: &'a Software, role: &'a str) -> Option<Self> {
        let (java, words) = (software.java.as_deref()?, &system.role[role].command);
        let mut words = words.iter().skip_while(|word| *word != Role::JAVA);
        words.find(|word| *word == "-cp")?;
        let class_path = software.program_named(system, words.next()?)?;
        // A JVM ignores an archive once the size or the time of one of these has changed.
        let stamp = |file: PathBuf| {
            let about = fs::metadata(
                file.parent()
                    .filter(|_| file.ends_with("*"))
                    .unwrap_or(&file),
            );
            let about = about.ok()?;
            Some(format!(
                "{file:?} {} {:?}",
                about.len(),
                about.modified().ok()?
            ))
        };
        let files = std::env::split_paths(&class_path).chain([java.canonicalize().ok()?]);
        let stamps = files.map(stamp).collect::<Option<Vec<String>>>()?;
        let identity = sha256_of_texts(stamps.iter().map(String::as_str).chain([role]));
        Some(Self {
            entry: format!("{FOLDER}/{identity}"),
            role,
            java,
            class_path,
        })
    }

    /// If the JVM cannot make it, the entry holds only the list, so that it is not tried again.
    fn make(&self, cache: &Cache, list: &str) -> Result<PathBuf, Failure> {
        cache.entry(&self.entry, |folder| {
            fs::write(folder.join(LIST_FILE), list).map_err(|cause| cache.cannot_write(cause))?;
            let mut command = Command::new(self.java);
            command.env_clear().current_dir(folder);
            command.args(["-Xshare:dump", "-XX:-UsePerfData", "-cp", &self.class_path]);
            command.arg(format!("-XX:SharedClassListFile={LIST_FILE}"));
            command.arg(format!("-XX:SharedArchiveFile={ARCHIVE_FILE}"));
            let ran =
                tool::run(command, DUMPS_WITHIN).map_err(Failure::cannot("run", self.java))?;
            match ran.status.code() {
                Some(0) => Ok(()),
                Some(_) => {
                    let (role, why) = (self.role, ran.said.lines().last().unwrap_or_default());
                    terminal::warn(&format!("Java cannot archive the classes of {role}: {why}"));
                    // It may have written a part.
                    let _ = fs::remove_file(folder.join(ARCHIVE_FILE));
                    Ok(())
                }
                None => Err(Failure::harness(format_args!(
                    "Java broke off ({})",
                    ran.status
                ))),
            }
        })
    }
}

/// By role.
pub fn look_up(plan: &Plan, software: &Software) -> Result<BTreeMap<String, ClassData>, Failure> {
    let cache = Cache::open()?;
    let found = Archive::all_of(plan, software).filter_map(|archive| {
        let data = match cache.find(&archive.entry) {
            Some(entry) => {
                // It counts as new again. The cache may be read-only.
                let _ = File::open(&entry).and_then(|it| it.set_modified(SystemTime::now()));
                ClassData::Use(Some(entry.join(ARCHIVE_FILE)).filter(|it| it.exists())?)
            }
            None => cache.is_writable().then_some(ClassData::List)?,
        };
        Some((archive.role.to_owned(), data))
    });
    Ok(found.collect())
}

/// Makes the archives for which this ended run has left lists. A run needs none, so it only warns.
pub fn make_from(run: &Path, plan: &Plan, software: &Software) {
    let lists = run.join(LISTS_FOLDER);
    if !lists.exists() {
        return;
    }
    terminal::note("archiving the servers' classes, so that later runs start sooner");
    let made = Cache::open().and_then(|cache| {
        for archive in Archive::all_of(plan, software) {
            if let Ok(list) = fs::read_to_string(lists.join(archive.role)) {
                archive.make(&cache, &list)?;
            }
        }
        cache.evict(FOLDER, MOST_KEPT);
        Ok(())
    });
    if let Err(why) = made {
        terminal::warn(&format!("cannot archive the servers' classes: {why}"));
    }
    // They are of no further use, and do no harm if they stay.
    let _ = fs::remove_dir_all(lists);
}

impl ClassData {
    /// For the JVM. `list` is where it is to list its classes.
    pub fn flag(&self, list: &Path) -> String {
        match self {
            Self::Use(archive) => format!("-XX:SharedArchiveFile={}", archive.display()),
            Self::List => format!("-XX:DumpLoadedClassList={}", list.display()),
        }
    }
}
