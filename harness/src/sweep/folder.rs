//! A sweep's folder: the state from which it resumes, its reports, and the joining of shards.

use std::path::{Path, PathBuf};

use faultgauge_reports::sweep::{Report, Results};

use crate::failure::Failure;
use crate::outer::folder::{write, write_json};
use crate::runner::{join_shards, make_relative};
use crate::terminal;

pub const STATE_FILE: &str = "sweep-state.json";
const INDEX_FILE: &str = "index.html";

pub fn write_reports(out: &Path, report: &Report) -> Result<(), Failure> {
    write_json(&out.join("sweep.json"), report)?;
    write(&out.join("sweep.csv"), &report.csv())?;
    write(&out.join(INDEX_FILE), &report.html())
}

pub fn print(out: &Path, report: &Report, as_json: bool) {
    if as_json {
        return terminal::json(report);
    }
    let (text, index) = (report.text(terminal::wants_colour()), out.join(INDEX_FILE));
    terminal::note("");
    terminal::result(format_args!("{text}Report: {}", index.display()));
}

fn paths(results: &mut Results) -> Vec<&mut String> {
    let runs = results.points.iter_mut().flat_map(|point| &mut point.runs);
    runs.map(|run| &mut run.folder).collect()
}

/// The runs' folders are given from `index`, which is asked for only once all has been read.
pub fn gather(
    shards: &[PathBuf],
    index: impl FnOnce() -> Result<PathBuf, Failure>,
) -> Result<(Report, PathBuf), Failure> {
    let mut results = join_shards(shards, STATE_FILE, paths, Results::merge)?;
    let index = index()?;
    make_relative(paths(&mut results), &index)?;
    Ok((Report::whole(&results), index))
}
