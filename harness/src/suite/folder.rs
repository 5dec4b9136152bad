//! A suite's folder: the state from which it resumes, and its reports.

use std::fs::{File, TryLockError};
use std::io::ErrorKind;
use std::path::Path;

use faultgauge_reports::stored::{self, Unreadable};
use faultgauge_reports::suite::{Report, Results};
use serde::Serialize;

use crate::failure::Failure;
use crate::outer::folder::write;
use crate::terminal;

pub(super) const STATE_FILE: &str = "suite.json";
const INDEX_FILE: &str = "index.html";

/// Keeps other suites out of the folder until the file is dropped.
pub(super) fn lock(folder: &Path) -> Result<File, Failure> {
    let file = File::open(folder).map_err(Failure::cannot("open", folder))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(Failure::BadInput(format!(
            "another suite is running in {}",
            folder.display()
        ))),
        // Some network file systems have no locks. Each run still claims its own folder.
        Ok(()) | Err(TryLockError::Error(_)) => Ok(file),
    }
}

/// `None` when the folder is no suite's.
pub(super) fn read_state(folder: &Path) -> Result<Option<Results>, Failure> {
    let path = folder.join(STATE_FILE);
    match stored::read(&path) {
        Err(Unreadable::Io(error)) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read
            .map(Some)
            .map_err(|why| Failure::BadInput(format!("cannot read {}: {why}", path.display()))),
    }
}

pub(super) fn write_state(folder: &Path, results: &Results) -> Result<(), Failure> {
    write(&folder.join(STATE_FILE), &json(results))
}

pub fn write_reports(folder: &Path, report: &Report) -> Result<(), Failure> {
    write(&folder.join(INDEX_FILE), &report.html())?;
    write(&folder.join("junit.xml"), &report.junit())?;
    write(&folder.join("summary.md"), &report.markdown())?;
    write(&folder.join("results.json"), &json(report))
}

pub fn print(folder: &Path, report: &Report, as_json: bool) {
    if as_json {
        terminal::json(report);
    } else {
        let index = folder.join(INDEX_FILE);
        terminal::result(format_args!("{}Index: {}", report.text(), index.display()));
    }
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("results have only string keys") + "\n"
}
