//! The folder that keeps downloads and builds between runs.
//!
//! An entry is made in a temporary folder, sealed with its checksums and renamed into place, so
//! that it is whole or absent. One run makes entries at a time, since Maven's own repository does
//! not bear two writers either.

use std::cmp::Reverse;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::checksum::sha256_of_file;
use crate::failure::Failure;
use crate::terminal;

/// In each entry, as `sha256sum` writes it.
const SEAL: &str = ".faultgauge.sha256";
/// Only folders with this prefix are swept, since the cache may be a folder with other uses.
const UNFINISHED: &str = "faultgauge-unfinished-";
const LOCK: &str = "faultgauge.lock";
pub const MAKE_ROOM: &str =
    "make room there, or set FAULTGAUGE_CACHE to a folder that you can write to";

pub struct Cache {
    root: PathBuf,
}

/// The right to make an entry, and an empty folder to make it in.
struct Workbench {
    /// It is removed before the lock is released.
    folder: TempDir,
    _lock: File,
}

impl Cache {
    pub fn open() -> Result<Self, Failure> {
        let from = |name: &str| {
            std::env::var_os(name)
                .filter(|value| !value.is_empty())
                .map(PathBuf::from)
        };
        let root = from("FAULTGAUGE_CACHE")
            .or_else(|| Some(from("XDG_CACHE_HOME")?.join("faultgauge")))
            .or_else(|| Some(std::env::home_dir()?.join(".cache/faultgauge")))
            .ok_or_else(|| {
                Failure::harness(
                    "there is no home folder: set FAULTGAUGE_CACHE to a folder for downloads",
                )
            })?;
        let root = std::path::absolute(&root).map_err(Failure::cannot("find", &root))?;
        let cache = Self { root };
        // A warm cache may be read-only, and a run that holds the lock has swept already.
        if let Ok(lock) = File::options().write(true).open(cache.root.join(LOCK))
            && lock.try_lock().is_ok()
        {
            cache.sweep();
        }
        Ok(cache)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn is_writable(&self) -> bool {
        fs::create_dir_all(&self.root).is_ok() && access(&self.root, AccessFlags::W_OK).is_ok()
    }

    /// The folder of an entry, unless it is missing or damaged.
    pub fn find(&self, name: &str) -> Option<PathBuf> {
        Some(self.root.join(name)).filter(|entry| is_whole(entry))
    }

    /// Removes the entries of a folder, except for those that changed last.
    pub fn evict(&self, folder: &str, kept: usize) {
        let entries = fs::read_dir(self.root.join(folder)).into_iter().flatten();
        let mut entries = Vec::from_iter(entries.flatten());
        entries.sort_by_cached_key(|it| Reverse(it.metadata().and_then(|it| it.modified()).ok()));
        for entry in entries.iter().skip(kept) {
            // What is left of it counts as damaged.
            let _ = fs::remove_dir_all(entry.path());
        }
    }

    /// The folder of an entry. If it is missing or damaged, `make` fills a new one.
    pub fn entry(
        &self,
        name: &str,
        make: impl FnOnce(&Path) -> Result<(), Failure>,
    ) -> Result<PathBuf, Failure> {
        let entry = self.root.join(name);
        if !is_whole(&entry) {
            let bench = self.workbench()?;
            // The run that this one waited for may have made it.
            if !is_whole(&entry) {
                if entry.exists() {
                    let entry = entry.display();
                    terminal::note(format_args!("{entry} is damaged, and is made again"));
                }
                make(&bench.made())?;
                self.keep(&bench, &entry)?;
            }
        }
        Ok(entry)
    }

    /// For what changes under its name. `make` always runs, and names the entry by its content.
    pub fn fresh_entry(
        &self,
        make: impl FnOnce(&Path) -> Result<String, Failure>,
    ) -> Result<PathBuf, Failure> {
        let bench = self.workbench()?;
        let entry = self.root.join(make(&bench.made())?);
        if !is_whole(&entry) {
            self.keep(&bench, &entry)?;
        }
        Ok(entry)
    }

    fn workbench(&self) -> Result<Workbench, Failure> {
        let prepare = || {
            fs::create_dir_all(&self.root)?;
            let lock = File::create(self.root.join(LOCK))?;
            if let Err(TryLockError::WouldBlock) = lock.try_lock() {
                terminal::note("waiting for another run that is filling the cache");
            }
            lock.lock()?;
            self.sweep();
            let folder = TempDir::with_prefix_in(UNFINISHED, &self.root)?;
            let bench = Workbench {
                folder,
                _lock: lock,
            };
            fs::create_dir(bench.made()).map(|()| bench)
        };
        prepare().map_err(|cause| self.cannot_write(cause))
    }

    /// Removes what killed runs have left. The caller holds the lock.
    fn sweep(&self) {
        for item in fs::read_dir(&self.root).into_iter().flatten().flatten() {
            if item.file_name().to_string_lossy().starts_with(UNFINISHED) {
                // The next run tries again.
                let _ = fs::remove_dir_all(item.path());
            }
        }
    }

    fn keep(&self, bench: &Workbench, entry: &Path) -> Result<(), Failure> {
        let made = bench.made();
        let seal = seal_of(&made)?;
        let place = || {
            fs::write(made.join(SEAL), seal)?;
            fs::create_dir_all(entry.parent().unwrap_or(&self.root))?;
            if entry.symlink_metadata().is_ok() {
                fs::rename(entry, bench.folder.path().join("damaged"))?;
            }
            fs::rename(&made, entry)
        };
        place().map_err(|cause| self.cannot_write(cause))
    }

    pub fn cannot_write(&self, cause: impl std::fmt::Display) -> Failure {
        Failure::Harness(format!(
            "cannot write to the cache, {}: {MAKE_ROOM}\n{cause}",
            self.root.display()
        ))
    }
}

impl Workbench {
    fn made(&self) -> PathBuf {
        self.folder.path().join("entry")
    }
}

fn seal_of(folder: &Path) -> Result<String, Failure> {
    let mut seal = String::new();
    for item in WalkDir::new(folder).sort_by_file_name() {
        let item = item
            .map_err(io::Error::from)
            .map_err(Failure::cannot("read", folder))?;
        if item.file_type().is_file() {
            let name = item.path().strip_prefix(folder).unwrap_or(item.path());
            seal += &format!("{}  {}\n", sha256_of_file(item.path())?, name.display());
        }
    }
    Ok(seal)
}

/// The checksum of a file in an entry that has just been found whole.
pub fn sealed_sum(entry: &Path, file: &str) -> Option<String> {
    let seal = fs::read_to_string(entry.join(SEAL)).ok()?;
    let mut lines = seal.lines().filter_map(|line| line.split_once("  "));
    lines.find_map(|(sum, name)| (name == file).then(|| sum.to_owned()))
}

/// Files that came later do no harm: a server may write into its unpacked distribution.
fn is_whole(entry: &Path) -> bool {
    let holds = |line: &str| {
        let (sum, name) = line.split_once("  ").unwrap_or_default();
        sha256_of_file(&entry.join(name)).is_ok_and(|found| found == sum)
    };
    fs::read_to_string(entry.join(SEAL))
        .is_ok_and(|seal| !seal.is_empty() && seal.lines().all(holds))
}

/// Whether a tool or a library says that the disk is full.
pub fn tells_of_no_room(said: &str) -> bool {
    ["No space left", "quota exceeded"]
        .iter()
        .any(|words| said.contains(words))
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;

    #[test]
    fn eviction_keeps_the_entries_that_were_used_last() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache {
            root: folder.path().to_owned(),
        };
        let entries = [("some/a", 3), ("some/b", 1), ("some/c", 2), ("other/d", 0)];
        for (name, used) in entries {
            let fill =
                |folder: &Path| fs::write(folder.join("file"), name).map_err(Failure::harness);
            let entry = File::open(cache.entry(name, fill).unwrap()).unwrap();
            entry
                .set_modified(UNIX_EPOCH + Duration::from_secs(used))
                .unwrap();
        }
        cache.evict("some", 2);
        assert_eq!(
            entries.map(|(name, _)| cache.find(name).is_some()),
            [true, false, true, true]
        );
    }
}
