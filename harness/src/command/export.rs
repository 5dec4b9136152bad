//! `faultgauge export`.

use std::path::PathBuf;

use faultgauge_dashboards::{ExportError, export};

use crate::failure::{Exit, Failure};
use crate::outer::folder;
use crate::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// A run folder, or a history folder of `nightly --history`
    from: PathBuf,
    /// A new or empty folder
    #[arg(long, value_name = "DIR")]
    to: PathBuf,
}

pub fn execute(Args { from, to }: &Args) -> Result<Exit, Failure> {
    folder::check_unused(to)?;
    let exported = export(from, to).map_err(|error| match error {
        ExportError::Write { .. } => Failure::harness(error),
        _ => Failure::BadInput(error.to_string()),
    })?;
    terminal::result(exported);
    Ok(Exit::Pass)
}
