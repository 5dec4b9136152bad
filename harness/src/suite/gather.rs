//! Joins shards, or loose runs, into the results of one suite.

use std::fs;
use std::path::{Path, PathBuf};

use faultgauge_record::{FORMAT, RECORD_FILE};
use faultgauge_reports::Verdict;
use faultgauge_reports::suite::{Attempt, Cell, Purpose, Results};

use super::folder::STATE_FILE;

use crate::failure::Failure;
use crate::job::JOB_FILE;
use crate::outer::folder;
use crate::runner::{join_shards, make_relative};

/// Each folder is a shard, a run, or holds such. The cells' folders are given from `index`, which
/// is asked for only once all has been read.
pub fn gather(
    folders: &[PathBuf],
    index: impl FnOnce() -> Result<PathBuf, Failure>,
) -> Result<(Results, PathBuf), Failure> {
    let mut parts = Vec::new();
    for folder in folders {
        parts.extend(parts_of(folder)?);
    }
    let mut results = match parts.iter().filter(|part| is_shard(part)).count() {
        0 => loose_runs(&parts)?,
        shards if shards == parts.len() => join_shards(&parts, STATE_FILE, paths, Results::merge)?,
        _ => {
            return Err(Failure::BadInput(
                "give either shards of a suite or runs, not both".into(),
            ));
        }
    };
    let index = index()?;
    make_relative(paths(&mut results), &index)?;
    Ok((results, index))
}

fn paths(results: &mut Results) -> Vec<&mut String> {
    results
        .cells
        .iter_mut()
        .map(|cell| &mut cell.folder)
        .collect()
}

/// A run that was killed at once has only its plan, and must not be overlooked.
pub fn is_run(folder: &Path) -> bool {
    [RECORD_FILE, JOB_FILE]
        .iter()
        .any(|file| folder.join(file).exists())
}

fn is_shard(folder: &Path) -> bool {
    folder.join(STATE_FILE).is_file()
}

fn parts_of(folder: &Path) -> Result<Vec<PathBuf>, Failure> {
    let bad = |error| Failure::BadInput(format!("cannot read {}: {error}", folder.display()));
    let is_part = |folder: &PathBuf| is_shard(folder) || is_run(folder);
    let whole = folder.canonicalize().map_err(bad)?;
    if is_part(&whole) {
        return Ok(vec![whole]);
    }
    let children = fs::read_dir(whole).map_err(bad)?.flatten();
    let mut parts = Vec::from_iter(children.map(|child| child.path()).filter(is_part));
    parts.sort();
    if parts.is_empty() {
        return Err(Failure::BadInput(format!(
            "{} holds no run ({RECORD_FILE}) and no shard of a suite ({STATE_FILE})",
            folder.display()
        )));
    }
    Ok(parts)
}

/// Each run is analysed again, and becomes a cell.
fn loose_runs(runs: &[PathBuf]) -> Result<Results, Failure> {
    let mut results = Results {
        format: FORMAT,
        suite: "runs".to_owned(),

        shard_count: 1,
        shards: [1].into(),
        ..Results::default()
    };
    for run in runs {
        results.cells.push(loose_run(run)?);
    }
    let attempts = results.cells.iter().flat_map(|cell| &cell.attempts);
    let starts = attempts.filter_map(|attempt| Some(attempt.summary.as_ref()?.started_unix_micros));
    results.started_unix_micros = starts.min().unwrap_or(0);
    Ok(results)
}

/// One whose record cannot be opened is a cell in error, so that the others still get their index.
fn loose_run(run: &Path) -> Result<Cell, Failure> {
    let mut cell = Cell {
        name: run
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned(),
        shard: 1,
        folder: run.display().to_string(),
        runs: 1,
        finished: true,
        ..Cell::default()
    };
    let mut attempt = Attempt {
        purpose: Purpose::Run,
        folder: String::new(),
        seed: 0,
        elapsed_seconds: 0.0,
        summary: None,
        error: None,
        first_server_error: None,
    };
    match folder::analyse(run) {
        Err(why) => attempt.error = Some(format!("It left no result: {why}.")),
        Ok(analysis) => {
            folder::write_reports(run, &analysis)?;
            let summary = analysis.summary();
            let words = summary.command.iter().take_while(|word| *word != "--seed");
            cell.command = words.cloned().collect();
            cell.name = format!("{} {}", summary.scenario, cell.name);
            (attempt.seed, attempt.elapsed_seconds) = (summary.seed, summary.duration_seconds);
            if summary.verdict != Verdict::Pass {
                attempt.first_server_error = analysis.first_server_error();
            }
            attempt.summary = Some(summary);
        }
    }
    cell.attempts.push(attempt);
    Ok(cell)
}
