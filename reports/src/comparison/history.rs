//! The results of past nights: a folder that can live in git or in a CI cache.
//!
//! Each entry is a file of its own, `DATE/CELL-DIGEST.json`, named after its content and never
//! changed. So two copies of a history merge by union, and two writers need no lock.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use chrono::{DateTime, NaiveDate, Utc};
use faultgauge_record::{Build, FORMAT, Machine};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::analysis::{Summary, Verdict};
use crate::comparison::metric::{Metric, Value, is_sound, measure};
use crate::comparison::stored::{self, Unreadable};

const DIGEST_DIGITS: usize = 16;
const LONGEST_NAME: usize = 80;

/// How one cell of a suite went on one night.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    format: u32,
    pub time: DateTime<Utc>,
    /// Its place in the order, when the clock was behind an entry that was already there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sorts_as: Option<DateTime<Utc>>,
    pub suite: String,
    /// Entries with equal suite and cell form one series.
    pub cell: String,
    /// The suite's verdict on the cell, in which an expected failure is a pass.
    pub verdict: Verdict,
    /// In any of its runs, expected or not.
    pub failed_checks: BTreeSet<String>,
    /// `None` when no run got as far as a summary.
    pub system: Option<Build>,
    pub clients: Vec<Build>,
    pub labels: BTreeMap<String, String>,
    pub machine: Option<Machine>,
    pub metrics: Vec<Median>,
    /// The signals that a trend searches only when it is asked to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_signals: Vec<Median>,
}

/// A metric over the sound runs of a cell.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Median {
    #[serde(flatten)]
    pub metric: Metric,
    pub value: Value,
    /// How many runs observed it.
    pub runs: usize,
}

impl Entry {
    /// The builds, labels and machine are those of the first run.
    pub fn new(
        time: impl Into<DateTime<Utc>>,
        suite: &str,
        cell: &str,
        verdict: Verdict,
        runs: &[Summary],
    ) -> Self {
        let mut values: BTreeMap<Metric, Vec<Value>> = BTreeMap::new();
        for (metric, value) in runs.iter().filter(|run| is_sound(run)).flat_map(measure) {
            values.entry(metric).or_default().push(value);
        }
        let medians = values.into_iter().filter_map(|(metric, values)| {
            Some(Median {
                metric,
                runs: values.len(),
                value: Value::median(values.into_iter())?,
            })
        });
        let (metrics, other_signals) = medians.partition(|it| it.metric.kind.is_wanted(&[]));
        let first = runs.first();
        Self {
            format: FORMAT,
            time: time.into(),
            sorts_as: None,
            suite: suite.to_owned(),
            cell: cell.to_owned(),
            verdict,
            failed_checks: runs
                .iter()
                .flat_map(|run| run.checks_with(Verdict::Fail))
                .collect(),
            system: first.map(|run| run.system.clone()),
            clients: first.map(|run| run.clients.clone()).unwrap_or_default(),
            labels: first.map(|run| run.labels.clone()).unwrap_or_default(),
            machine: first.map(|run| run.machine.clone()),
            metrics,
            other_signals,
        }
    }

    pub(crate) fn medians(&self) -> impl Iterator<Item = &Median> {
        self.metrics.iter().chain(&self.other_signals)
    }

    /// Where it stands among the nights.
    pub(crate) fn place(&self) -> DateTime<Utc> {
        self.sorts_as.unwrap_or(self.time)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum HistoryError {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
    #[error("cannot read the history's entry {}: {cause}", path.display())]
    Entry { path: PathBuf, cause: Unreadable },
    #[error("{} no longer matches the digest in its name: restore it, or if you changed it yourself, take the digest out of the name", .0.display())]
    Changed(PathBuf),
}

/// Adds an entry, whole or not at all, and gives its file. Adding it again changes nothing.
pub fn append(folder: &Path, entry: &Entry) -> Result<PathBuf, HistoryError> {
    let json = serde_json::to_string_pretty(entry).expect("an entry has only string keys") + "\n";
    let safe = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
    let cell: String = entry.cell.chars().map(safe).take(LONGEST_NAME).collect();
    let day = folder.join(entry.time.date_naive().to_string());
    let path = day.join(format!("{cell}-{}.json", digest(json.as_bytes())));
    let write = || -> io::Result<()> {
        fs::create_dir_all(&day)?;
        let mut draft = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(&day)?;
        draft.write_all(json.as_bytes())?;
        draft.as_file().sync_all()?;
        draft.persist(&path)?;
        Ok(())
    };
    match write() {
        Ok(()) => Ok(path),
        Err(cause) => Err(HistoryError::Write { path, cause }),
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct History {
    /// Oldest first.
    pub entries: Vec<Entry>,
}

impl History {
    /// A folder that does not exist yet is an empty history. Other files in it are left alone.
    pub fn read(folder: &Path) -> Result<Self, HistoryError> {
        let mut entries = Vec::new();
        for day in children(folder, |name| name.parse::<NaiveDate>().is_ok())? {
            for path in children(&day, |name| {
                name.ends_with(".json") && !name.starts_with('.')
            })? {
                entries.push(read_entry(path)?);
            }
        }
        entries.sort_by(|a, b| (a.place(), &a.suite, &a.cell).cmp(&(b.place(), &b.suite, &b.cell)));
        // A copy of a file is not another night.
        entries.dedup();
        Ok(Self { entries })
    }

    /// The latest night on which the cell passed.
    pub fn last_green(&self, suite: &str, cell: &str) -> Option<&Entry> {
        let mut latest_first = self.entries.iter().rev();
        latest_first.find(|e| e.suite == suite && e.cell == cell && e.verdict == Verdict::Pass)
    }
}

fn children(folder: &Path, wanted: fn(&str) -> bool) -> Result<Vec<PathBuf>, HistoryError> {
    match fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>) {
        Ok(mut found) => {
            found.retain(|child| child.file_name().to_str().is_some_and(wanted));
            found.sort_by_key(fs::DirEntry::file_name);
            Ok(found.iter().map(fs::DirEntry::path).collect())
        }
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        Err(cause) => Err(HistoryError::Read {
            path: folder.to_owned(),
            cause,
        }),
    }
}

/// White space does not count, since git and formatters change it.
fn digest(json: &[u8]) -> String {
    let solid = json
        .iter()
        .copied()
        .filter(|byte| !byte.is_ascii_whitespace());
    format!("{:.DIGEST_DIGITS$x}", Sha256::digest(Vec::from_iter(solid)))
}

fn named_digest(path: &Path) -> Option<&str> {
    let (_, last) = path.file_stem()?.to_str()?.rsplit_once('-')?;
    (last.len() == DIGEST_DIGITS && last.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .then_some(last)
}

fn read_entry(path: PathBuf) -> Result<Entry, HistoryError> {
    let read = stored::bytes(&path).and_then(|bytes| Ok((stored::parse(&bytes)?, digest(&bytes))));
    match read {
        Err(cause) => Err(HistoryError::Entry { path, cause }),
        Ok((_, found)) if named_digest(&path).is_some_and(|named| named != found) => {
            Err(HistoryError::Changed(path))
        }
        Ok((entry, _)) => Ok(entry),
    }
}
