//! A hunt's folder: its reports, its plans, and the joining of shards.

use std::fs;
use std::path::{Path, PathBuf};

use faultgauge_dashboards::hunt_metrics;
use faultgauge_faults::walk;
use faultgauge_reports::hunt::Hunt;

use crate::failure::Failure;
use crate::outer::folder::{self, write, write_json};
use crate::runner::{join_shards, make_relative};
use crate::terminal;

pub const RESULT_FILE: &str = "hunt.json";
const INDEX_FILE: &str = "index.html";
const MOST_PLANS: usize = 200;

pub fn write_reports(out: &Path, hunt: &Hunt) -> Result<(), Failure> {
    write_json(&out.join(RESULT_FILE), hunt)?;
    write(&out.join(INDEX_FILE), &hunt.html())?;
    write(&out.join("junit.xml"), &hunt.junit())?;
    write(&out.join("summary.md"), &hunt.markdown())?;
    write(&out.join("metrics.prom"), &hunt_metrics(hunt))
}

pub fn print(out: &Path, hunt: &Hunt, as_json: bool) {
    if as_json {
        return terminal::json(hunt);
    }
    // Here, paths start where the command was given.
    let mut hunt = hunt.clone();
    for path in paths(&mut hunt) {
        *path = out.join(&path).display().to_string();
    }
    let (text, index) = (hunt.text(terminal::wants_colour()), out.join(INDEX_FILE));
    terminal::note("");
    terminal::result(format_args!("{text}Report: {}", index.display()));
}

fn paths(hunt: &mut Hunt) -> Vec<&mut String> {
    hunt.findings
        .iter_mut()
        .chain(&mut hunt.unconfirmed)
        .flat_map(|finding| finding.paths())
        .collect()
}

/// Keeps the latest plans that were played.
pub(super) fn keep_plan(out: &Path, seed: u64, text: &str) -> Result<(), Failure> {
    let plans = out.join("plans");
    fs::create_dir_all(&plans).map_err(Failure::cannot("create", &plans))?;
    write(&plans.join(format!("{seed}.toml")), text)?;
    let mut all = walk(&plans).map_err(Failure::cannot("read", &plans))?;
    all.sort_by_key(|(_, file)| std::cmp::Reverse(file.modified().ok()));
    let mut old = all
        .into_iter()
        .skip(MOST_PLANS)
        .map(|(name, _)| plans.join(name));
    old.try_for_each(|path| fs::remove_file(&path).map_err(Failure::cannot("remove", &path)))
}

/// Copies a run, since it may show several failures.
pub(super) fn copy_run(run: &Path, place: &Path) -> Result<(), Failure> {
    folder::remove(place)?;
    for (name, _) in walk(run).map_err(Failure::cannot("read", run))? {
        let copy = place.join(&name);
        let copied = fs::create_dir_all(copy.parent().unwrap_or(place))
            .and_then(|()| fs::copy(run.join(name), &copy));
        copied.map_err(Failure::cannot("write", &copy))?;
    }
    Ok(())
}

/// The paths of the findings are given from `index`, which is asked for only once all has been read.
pub fn gather(
    shards: &[PathBuf],
    index: impl FnOnce() -> Result<PathBuf, Failure>,
) -> Result<(Hunt, PathBuf), Failure> {
    let mut hunt = join_shards(shards, RESULT_FILE, paths, Hunt::merge)?;
    hunt.conclude([&hunt.findings[..], &hunt.unconfirmed].concat());
    hunt.miss_absent_shards();
    let index = index()?;
    make_relative(paths(&mut hunt), &index)?;
    Ok((hunt, index))
}
