//! `faultgauge report`.

use std::path::{Path, PathBuf};

use faultgauge_reports::suite::Report;

use crate::failure::{Exit, Failure};
use crate::outer::folder;
use crate::{hunt, suite, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// Run folders, the shards of a suite or a hunt, or a folder that holds either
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
    let shards = hunt::folder::shards_in(runs);
    if !shards.is_empty() {
        if let Some(other) = runs
            .iter()
            .find(|it| !shards.iter().any(|shard| shard.starts_with(it)))
        {
            return Err(Failure::BadInput(format!(
                "{} holds no hunt, as the others do: leave it out",
                other.display()
            )));
        }
        let (hunt, index) = hunt::folder::gather(&shards, index)?;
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
