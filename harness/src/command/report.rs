//! `faultgauge report`.

use std::path::{Path, PathBuf};

use faultgauge_reports::suite::Report;

use crate::failure::{Exit, Failure};
use crate::outer::folder;
use crate::runner::shards_in;
use crate::{hunt, suite, sweep, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// Run folders, the shards of a suite, a sweep or a hunt, or a folder that holds such
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// A new or empty folder for the index [default: the only RUN, or one under runs/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn execute(Args { runs, out }: &Args, json: bool) -> Result<Exit, Failure> {
    let in_place = match (runs.as_slice(), out) {
        ([run], None) if suite::is_run(run) => return report_run(run, json),
        ([only], None) => Some(only),
        _ => None,
    };
    out.as_deref().map(folder::check_unused).transpose()?;
    let index = || match in_place {
        Some(folder) => Ok(folder.clone()),
        None => folder::create(out.as_deref(), "report"),
    };
    if let shards @ [_, ..] = &shards_in(runs, sweep::folder::STATE_FILE)?[..] {
        let (report, index) = sweep::folder::gather(shards, index)?;
        sweep::folder::write_reports(&index, &report)?;
        sweep::folder::print(&index, &report, json);
        return Ok(report.verdict.into());
    }
    if let shards @ [_, ..] = &shards_in(runs, hunt::folder::RESULT_FILE)?[..] {
        let (hunt, index) = hunt::folder::gather(shards, index)?;
        hunt::folder::write_reports(&index, &hunt)?;
        hunt::folder::print(&index, &hunt, json);
        return Ok(hunt.verdict.into());
    }
    let (results, index) = suite::gather(runs, index)?;
    let report = Report::whole(&results);
    suite::folder::write_reports(&index, &report)?;
    suite::folder::print(&index, &report, json);
    Ok(report.verdict.into())
}

fn report_run(run: &Path, json: bool) -> Result<Exit, Failure> {
    let analysis = folder::analyse(run)?;
    folder::write_reports(run, &analysis)?;
    let summary = analysis.summary();
    if json {
        terminal::json(&summary);
    } else {
        terminal::result(folder::text(run, &analysis, summary.verdict));
    }
    Ok(summary.verdict.into())
}
