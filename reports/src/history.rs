//! The results of past nights: a folder that can live in git or in a CI cache.
//!
//! Each entry is a file of its own, `DATE/CASE-DIGEST.json`, named after its content and never
//! changed. So two copies of a history merge by union, and two writers need no lock.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use chrono::{DateTime, NaiveDate, Utc};
use faultgauge_record::{Build, Machine};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::metric::{Metric, Value, is_sound, measure};
use crate::{Summary, Verdict};

/// The version of an entry's file.
const FORMAT: u32 = 1;
const LONGEST_NAME: usize = 80;

/// How one case of a suite went on one night.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    format: u32,
    pub time: DateTime<Utc>,
    pub suite: String,
    /// With its place in the matrix: entries with equal suite and case form one series.
    pub case: String,
    /// The suite's verdict on the case, in which an expected failure is a pass.
    pub verdict: Verdict,
    /// `None` when no run got as far as a summary.
    pub system: Option<Build>,
    pub clients: Vec<Build>,
    pub labels: BTreeMap<String, String>,
    pub machine: Option<Machine>,
    pub metrics: Vec<Median>,
}

/// A metric over the sound runs of a case.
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
        case: &str,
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
        let first = runs.first();
        Self {
            format: FORMAT,
            time: time.into(),
            suite: suite.to_owned(),
            case: case.to_owned(),
            verdict,
            system: first.map(|run| run.system.clone()),
            clients: first.map(|run| run.clients.clone()).unwrap_or_default(),
            labels: first.map(|run| run.labels.clone()).unwrap_or_default(),
            machine: first.map(|run| run.machine.clone()),
            metrics: medians.collect(),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum HistoryError {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
    #[error("{} is not a history entry ({cause}): restore or delete it", path.display())]
    Damaged {
        path: PathBuf,
        cause: serde_json::Error,
    },
    #[error("{} has format {format}, and this faultgauge reads format {FORMAT}: use a newer one", path.display())]
    Format { path: PathBuf, format: u32 },
}

/// Adds an entry, whole or not at all, and gives its file. Adding it again changes nothing.
pub fn append(folder: &Path, entry: &Entry) -> Result<PathBuf, HistoryError> {
    let json = serde_json::to_string_pretty(entry).expect("an entry has only string keys") + "\n";
    let safe = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
    let case: String = entry.case.chars().map(safe).take(LONGEST_NAME).collect();
    let day = folder.join(entry.time.date_naive().to_string());
    let path = day.join(format!("{case}-{:.16x}.json", Sha256::digest(&json)));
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
        entries.sort_by_key(|entry| entry.time);
        Ok(Self { entries })
    }

    /// The latest night on which the case passed.
    pub fn last_green(&self, suite: &str, case: &str) -> Option<&Entry> {
        let mut latest_first = self.entries.iter().rev();
        latest_first.find(|e| e.suite == suite && e.case == case && e.verdict == Verdict::Pass)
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

fn read_entry(path: PathBuf) -> Result<Entry, HistoryError> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }

    let bytes = match fs::read(&path) {
        Ok(bytes) => bytes,
        Err(cause) => return Err(HistoryError::Read { path, cause }),
    };
    match serde_json::from_slice(&bytes) {
        Ok(Versioned { format }) if format != FORMAT => Err(HistoryError::Format { path, format }),
        _ => serde_json::from_slice(&bytes).map_err(|cause| HistoryError::Damaged { path, cause }),
    }
}
