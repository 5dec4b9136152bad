//! A copy of each file in a server's data folder, as it was at its last sync. That is what a disk
//! is sure to hold after a power loss.

use std::collections::HashSet;
use std::fs::{self, File, Metadata};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::time::UNIX_EPOCH;

use nix::errno::Errno;
use nix::unistd::{Whence, lseek};
use procfs::process::{MMapPath, Process};

use super::bytes;
use super::seccomp::{Call, Subject};
use crate::lab::walk::{unless_gone, walk};

/// After so many syncs, the copies of files that have been deleted are removed.
const TIDY_EVERY: u64 = 1000;

pub(super) struct Synced {
    data: PathBuf,
    copies: PathBuf,
    /// It is locked while a copy is made or put back.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    syncs: u64,
    /// Why the copies may lack something that the server did sync.
    doubt: Option<String>,
}

impl Synced {
    pub fn new(data: PathBuf, copies: PathBuf) -> Self {
        Self {
            data,
            copies,
            state: Mutex::default(),
        }
    }

    /// For a server's start. A kernel may write files out at any time, so this claims nothing wrong.
    pub fn keep_all(&self) -> io::Result<()> {
        let mut state = self.state();
        state.doubt = None;
        fs::create_dir_all(&self.copies)?;
        self.files()?.iter().try_for_each(|path| self.keep(path))
    }

    /// For a call that is about to succeed.
    pub fn follow(&self, call: &Call) {
        let mut state = self.state();
        state.syncs += 1;
        let mut kept = match call.subject {
            Subject::File(descriptor) => {
                self.keep_if_own(format!("/proc/{}/fd/{descriptor}", call.thread).as_ref())
            }
            Subject::Memory { start, length } => self.keep_mapped(call.thread, start, length),
            Subject::Everything => {
                (self.files()).and_then(|files| files.iter().try_for_each(|path| self.keep(path)))
            }
            Subject::Unseen(way) => Err(io::Error::other(format!(
                "it writes through {way}, whose syncs cannot be seen"
            ))),
        };
        if kept.is_ok() && state.syncs.is_multiple_of(TIDY_EVERY) {
            kept = self.tidy();
        }
        if let Err(why) = kept {
            state.doubt.get_or_insert(why.to_string());
        }
    }

    /// Empties each file that was never synced, and puts the others back. Returns those that changed.
    pub fn drop_the_rest(&self) -> io::Result<Vec<String>> {
        let state = self.state();
        if let Some(doubt) = &state.doubt {
            return Err(io::Error::other(doubt.clone()));
        }
        let mut changed = Vec::new();
        for path in self.files()? {
            let file = bytes::open(&path)?;
            let length = file.metadata()?.len();
            match unless_gone(File::open(self.copy_of(&file.metadata()?)))? {
                Some(copy) if is_equal(&copy, &file)? => continue,
                Some(copy) => copy_sparsely(&copy, &file)?,
                None if length == 0 => continue,
                None => file.set_len(0)?,
            }
            let name = path.strip_prefix(&self.data).unwrap_or(&path).display();
            changed.push(match file.metadata()?.len() {
                left if left == length => name.to_string(),
                left => format!("{name} (from {length} to {left} bytes)"),
            });
        }
        Ok(changed)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }

    fn files(&self) -> io::Result<Vec<PathBuf>> {
        let files = walk(&self.data)?.into_iter();
        Ok(files.map(|(path, _)| self.data.join(path)).collect())
    }

    /// A file keeps this name when it is renamed, and a new one with a reused inode does not get it.
    fn copy_of(&self, file: &Metadata) -> PathBuf {
        let born = file
            .created()
            .ok()
            .and_then(|it| it.duration_since(UNIX_EPOCH).ok());
        (self.copies).join(format!(
            "{}-{}",
            file.ino(),
            born.unwrap_or_default().as_nanos()
        ))
    }

    /// A file that is synced elsewhere on the same disk may still be moved into the data folder.
    fn keep_if_own(&self, path: &Path) -> io::Result<()> {
        match unless_gone(fs::metadata(path))? {
            Some(file) if file.is_file() && file.dev() == fs::metadata(&self.data)?.dev() => {
                self.keep(path)
            }
            _ => Ok(()),
        }
    }

    fn keep_mapped(&self, thread: u32, start: u64, length: u64) -> io::Result<()> {
        // The caller may have been killed just now.
        let Ok(maps) = Process::new(thread as i32).and_then(|process| process.maps()) else {
            return Ok(());
        };
        for map in maps {
            if let MMapPath::Path(path) = &map.pathname
                && map.address.0 < start.saturating_add(length)
                && start < map.address.1
            {
                self.keep_if_own(path)?;
            }
        }
        Ok(())
    }

    fn keep(&self, path: &Path) -> io::Result<()> {
        let Some(file) = unless_gone(File::open(path))? else {
            return Ok(());
        };
        copy_sparsely(&file, &File::create(self.copy_of(&file.metadata()?))?)
    }

    /// A file that is being renamed may escape one walk, so a copy goes only if two have missed it.
    fn tidy(&self) -> io::Result<()> {
        let mut needed = HashSet::new();
        for path in [self.files()?, self.files()?].concat() {
            needed.extend(unless_gone(fs::metadata(path))?.map(|file| self.copy_of(&file)));
        }
        let copies = fs::read_dir(&self.copies)?
            .flatten()
            .map(|copy| copy.path());
        // The newest may be of files that are yet to be moved in.
        let mut spare = Vec::from_iter(copies.filter(|copy| !needed.contains(copy)));
        spare.sort_by_cached_key(|copy| fs::metadata(copy).and_then(|it| it.modified()).ok());
        spare.iter().rev().skip(64).try_for_each(fs::remove_file)
    }
}

/// Servers reserve large files, and copying the holes in them would slow every sync.
fn copy_sparsely(mut from: &File, mut to: &File) -> io::Result<()> {
    let (length, mut end) = (from.metadata()?.len(), 0);
    to.set_len(0)?;
    while end < length {
        let data = lseek(from, end as i64, Whence::SeekData);
        let data = data.and_then(|start| Ok((start, lseek(from, start, Whence::SeekHole)?)));
        let (start, hole) = match data {
            Err(Errno::ENXIO) => break,
            data => data.map(|(start, hole)| (start as u64, hole as u64))?,
        };
        from.seek(SeekFrom::Start(start))?;
        to.seek(SeekFrom::Start(start))?;
        io::copy(&mut from.take(hole - start), &mut to)?;
        end = hole;
    }
    to.set_len(length)
}

fn is_equal(one: &File, other: &File) -> io::Result<bool> {
    let [mut one, mut other] = [one, other].map(|file| BufReader::with_capacity(1 << 16, file));
    loop {
        let (these, those) = (one.fill_buf()?, other.fill_buf()?);
        let length = these.len().min(those.len());
        if length == 0 || these[..length] != those[..length] {
            return Ok(these.is_empty() && those.is_empty());
        }
        one.consume(length);
        other.consume(length);
    }
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::FileExt;

    use super::*;

    fn call(subject: Subject) -> Call {
        let thread = std::process::id();
        Call {
            id: 0,
            thread,
            subject,
        }
    }

    #[test]
    fn each_file_goes_back_to_its_last_sync_whatever_its_name_is_now() {
        let desk = tempfile::tempdir().unwrap();
        let [data, copies] = ["data", "copies"].map(|name| desk.path().join(name));
        let synced = Synced::new(data.clone(), copies);
        let create = |name| File::create(data.join(name)).unwrap();
        let sync = |file: &File| synced.follow(&call(Subject::File(file.as_raw_fd())));
        fs::create_dir(&data).unwrap();
        fs::write(data.join("given"), "from the start").unwrap();
        synced.keep_all().unwrap();

        let [log, reserved, draft, unsynced] = ["log", "reserved", "draft", "unsynced"].map(create);
        reserved.set_len(1 << 20).unwrap();
        for file in [&log, &reserved, &draft] {
            file.write_all_at(b"one", 0).unwrap();
            sync(file);
        }
        fs::rename(data.join("draft"), data.join("final")).unwrap();
        for file in [&log, &reserved, &unsynced] {
            file.write_all_at(b"two", 2).unwrap();
        }
        assert_eq!(
            synced.drop_the_rest().unwrap(),
            [
                "log (from 5 to 3 bytes)",
                "reserved",
                "unsynced (from 5 to 0 bytes)"
            ]
        );
        let read = |name| fs::read_to_string(data.join(name)).unwrap();
        assert_eq!(
            ["given", "log", "final", "unsynced"].map(read),
            ["from the start", "one", "one", ""]
        );
        assert!(read("reserved") == format!("one{}", "\0".repeat((1 << 20) - 3)));

        unsynced.write_all_at(b"new", 0).unwrap();
        synced.follow(&call(Subject::Unseen("O_SYNC")));
        assert!(synced.drop_the_rest().is_err());
        assert_eq!(read("unsynced"), "new");
    }
}
