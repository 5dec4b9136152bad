//! `faultgauge report`.

use std::path::PathBuf;

use crate::failure::{Exit, Failure};
use crate::outer::folder;
use crate::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// A run folder
    run: PathBuf,
}

pub fn execute(Args { run }: &Args, json: bool) -> Result<Exit, Failure> {
    let analysis = folder::analyse(run)?;
    folder::write_reports(run, &analysis)?;
    let summary = analysis.summary();
    if json {
        terminal::json(&summary);
    } else {
        let text = faultgauge_reports::text(&analysis, terminal::wants_colour());
        terminal::result(format_args!(
            "{}\nReport: {}",
            text.trim_end(),
            run.join(folder::REPORT_FILE).display()
        ));
    }
    Ok(summary.verdict.into())
}
