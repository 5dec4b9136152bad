//! `faultgauge compare`.

use std::fs;
use std::path::{Path, PathBuf};

use faultgauge_record::RECORD_FILE;
use faultgauge_reports::compare::{CompareError, Comparison, Options, compare};
use faultgauge_reports::{Summary, stored};

use crate::arguments::parse_share;
use crate::failure::{Exit, Failure};
use crate::outer::folder::{self, SUMMARY_FILE};
use crate::suite::is_run;
use crate::terminal;

const PAGE_FILE: &str = "comparison.html";
const EXAMPLES: &str = "\
Examples:
  faultgauge run fluss/steady --version 0.9.1-incubating --repeat 7 --out before
  faultgauge run fluss/steady --version 1.0.0 --repeat 7 --out after
  faultgauge compare before after --tolerance 5% --out comparison";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A folder of runs, as `run --repeat` writes it
    baseline: PathBuf,
    /// The same, of the build or the setting in question
    candidate: PathBuf,
    /// Pass only when a loss of more than this, such as 5%, is ruled out for every metric
    #[arg(long, value_name = "PERCENT", value_parser = parse_share)]
    tolerance: Option<f64>,
    /// Also compare this signal, which its system leaves out with `compare = false`
    #[arg(long, value_name = "NAME")]
    signal: Vec<String>,
    /// Compare runs of different scenarios or machines, with a warning
    #[arg(long)]
    allow_mismatch: bool,
    /// A new or empty folder for the comparison as HTML, Markdown and JSON
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn execute(args: &Args, json: bool) -> Result<Exit, Failure> {
    args.out.as_deref().map(folder::check_unused).transpose()?;
    let (baseline, candidate) = (read_runs(&args.baseline)?, read_runs(&args.candidate)?);
    let options = Options {
        signals: &args.signal,
        tolerance: args.tolerance,
        allow_mismatch: args.allow_mismatch,
    };
    let comparison = compare(&baseline, &candidate, options).map_err(|error| {
        Failure::BadInput(match error {
            CompareError::Scenarios(_) | CompareError::Machines(_) => {
                format!("{error}. To compare them anyway, add --allow-mismatch")
            }
            _ => error.to_string(),
        })
    })?;
    match json {
        true => terminal::json(&comparison),
        false => terminal::result(comparison.text()),
    }
    if let Some(out) = &args.out {
        write_reports(out, &comparison)?;
        terminal::note(format_args!("Report: {}", out.join(PAGE_FILE).display()));
    }
    Ok(comparison.verdict.into())
}

fn write_reports(out: &Path, comparison: &Comparison) -> Result<(), Failure> {
    fs::create_dir_all(out).map_err(Failure::cannot("create", out))?;
    folder::write(&out.join(PAGE_FILE), &comparison.html())?;
    folder::write(&out.join("comparison.md"), &comparison.markdown())?;
    folder::write_json(&out.join("comparison.json"), comparison)
}

/// The one run in a folder, or else those in the folders inside it.
fn read_runs(parent: &Path) -> Result<Vec<Summary>, Failure> {
    if let Some(run) = read_run(parent)? {
        return Ok(vec![run]);
    }
    let bad = |error| {
        Failure::BadInput(format!(
            "cannot read the folder {}: {error}",
            parent.display()
        ))
    };
    let mut runs = Vec::new();
    for child in fs::read_dir(parent).map_err(bad)? {
        let child = child.map_err(bad)?.path();
        match read_run(&child)? {
            Some(run) => runs.push(run),
            None if child.is_dir() => terminal::warn(&format!(
                "{} holds no run, and is left out",
                child.display()
            )),
            None => {}
        }
    }
    if runs.is_empty() {
        return Err(Failure::BadInput(format!(
            "{} holds no run: name the folder that was given to `faultgauge run --repeat 7 --out`",
            parent.display()
        )));
    }
    Ok(runs)
}

/// The record comes first: a run that was killed has no summary, and another release may have
/// analysed it differently.
fn read_run(run: &Path) -> Result<Option<Summary>, Failure> {
    let summary = run.join(SUMMARY_FILE);
    if summary.exists() && !run.join(RECORD_FILE).exists() {
        let bad = |why| Failure::BadInput(format!("cannot read {}: {why}", summary.display()));
        return stored::read(&summary).map(Some).map_err(bad);
    }
    let analysis = is_run(run).then(|| folder::analyse(run)).transpose()?;
    Ok(analysis.map(|analysis| analysis.summary()))
}
