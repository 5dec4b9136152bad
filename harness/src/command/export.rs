//! `faultgauge export`.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use faultgauge_record::RECORD_FILE;
use faultgauge_reports::linear::write_history;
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
    if !from.join(RECORD_FILE).exists() {
        return Ok(Exit::Pass);
    }
    let save =
        |what: &str, name: &str, write: &mut dyn FnMut(&mut BufWriter<File>) -> io::Result<()>| {
            let path = to.join(name);
            let written = File::create(&path)
                .map(BufWriter::new)
                .and_then(|mut file| write(&mut file).and(file.flush()));
            written.map_err(Failure::cannot("write", &path))?;
            terminal::result(format_args!("{what}: {}", path.display()));
            Ok::<(), Failure>(())
        };
    terminal::result("");
    let (header, entries) = folder::read_record(from)?;
    let mut entries = entries.map(|entry| entry.map_err(io::Error::other));
    save(
        "Latencies, as an HdrHistogram log",
        "latency.hlog",
        &mut |file| write_hlog(&header, &mut entries, file),
    )?;
    match folder::analyse(from)?.history() {
        Ok(history) => save(
            "The history, for `faultgauge verify`",
            "history.jsonl",
            &mut |file| write_history(&history, file),
        )?,
        Err(why) => terminal::result(format_args!("There is no history.jsonl, since {why}.")),
    }
    Ok(Exit::Pass)
}
