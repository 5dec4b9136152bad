//! A runner's folder: its lock, the state from which it resumes, and a place for each run.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use faultgauge_reports::stored::{self, Unreadable};
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use super::Strategy;
use crate::failure::Failure;
use crate::outer::folder;
use crate::terminal;

/// Takes an empty folder, or resumes in one that the same command left. The file is its lock.
pub(super) fn claim(strategy: &mut impl Strategy, out: &Path) -> Result<Option<File>, Failure> {
    let Some((file, _)) = strategy.state() else {
        return folder::check_unused(out).map(|()| None);
    };
    let lock = lock(out)?;
    let Some(earlier) = read_state(&out.join(file))? else {
        return folder::check_unused(out).map(|()| Some(lock));
    };
    let kept = strategy.resume(earlier, out)?.ok_or_else(|| {
        Failure::BadInput(format!(
            "{} cannot be resumed, since its scenarios, options, shard or builds were different: \
             name a new or empty folder",
            out.display()
        ))
    })?;
    terminal::note(format_args!(
        "resuming {}; runs kept: {kept}",
        out.display()
    ));
    Ok(Some(lock))
}

fn lock(folder: &Path) -> Result<File, Failure> {
    let file = File::open(folder).map_err(Failure::cannot("open", folder))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(Failure::BadInput(format!(
            "another faultgauge is running in {}",
            folder.display()
        ))),
        // Some network file systems have no locks. Each run still claims its own folder.
        Ok(()) | Err(TryLockError::Error(_)) => Ok(file),
    }
}

/// Of all that has to be the same for a strategy to resume.
pub fn checksum(definition: &serde_json::Value) -> String {
    format!("{:x}", Sha256::digest(definition.to_string()))
}

/// `None` when there is no such file.
pub fn read_state<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, Failure> {
    match stored::read(path) {
        Err(Unreadable::Io(error)) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read
            .map(Some)
            .map_err(|why| Failure::BadInput(format!("cannot read {}: {why}", path.display()))),
    }
}

/// The state is saved first, so that a report that cannot be written loses no run.
pub(super) fn publish<S: Strategy>(strategy: &mut S, out: &Path) -> Result<(), Failure> {
    let save = |strategy: &S| match strategy.state() {
        Some((file, state)) => folder::write_json(&out.join(file), state),
        None => Ok(()),
    };
    save(strategy)?;
    strategy.publish(out)?;
    save(strategy)
}

/// Gives a run's folder. What a stopped attempt left there moves to where no report takes it for
/// a result.
pub(super) fn make_room(out: &Path, run: Option<&Path>) -> Result<PathBuf, Failure> {
    let Some(run) = run.map(|run| out.join(run)) else {
        return Ok(out.to_owned());
    };
    if run.exists() {
        let stopped = out.join("stopped");
        let mut places = (1..).map(|number: u32| stopped.join(number.to_string()));
        let place = places
            .find(|place| !place.exists())
            .expect("the numbers do not run out");
        let moved = fs::create_dir_all(&stopped).and_then(|()| fs::rename(&run, place));
        moved.map_err(Failure::cannot("move", &run))?;
    }
    Ok(run)
}

/// A folder's name that is safe whatever it is named after.
pub fn numbered_folder(number: usize, name: &str) -> String {
    let safe = |c: char| {
        if c.is_ascii_alphanumeric() || c == '.' {
            c
        } else {
            '-'
        }
    };
    format!(
        "{number:02}-{}",
        String::from_iter(name.chars().map(safe).take(80))
    )
}
