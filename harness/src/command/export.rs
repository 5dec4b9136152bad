//! `faultgauge export`.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::PathBuf;

use faultgauge_record::RECORD_FILE;
use faultgauge_reports::write_hlog;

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
    let exported = faultgauge_dashboards::export(from, to)
        .map_err(|error| Failure::BadInput(error.to_string()))?;
    terminal::result(exported);
    if from.join(RECORD_FILE).exists() {
        let (header, entries) = folder::read_record(from)?;
        let entries = entries.map(|entry| entry.map_err(io::Error::other));
        let path = to.join("latency.hlog");
        let written =
            File::create(&path).and_then(|file| write_hlog(&header, entries, BufWriter::new(file)));
        written.map_err(Failure::cannot("write", &path))?;
        terminal::result(format_args!(
            "\nLatencies as an HdrHistogram log: {}",
            path.display()
        ));
    }
    Ok(Exit::Pass)
}
