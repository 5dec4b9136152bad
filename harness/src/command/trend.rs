//! `faultgauge trend`.

use std::path::{Path, PathBuf};

use clap::builder::RangedU64ValueParser;
use faultgauge_reports::history::History;
use faultgauge_reports::trend::{Settings, Table, read_csv, trend};

use crate::arguments::{parse_p, parse_share};
use crate::failure::{Exit, Failure};
use crate::terminal;

const EXAMPLES: &str = "\
Examples:
  faultgauge trend history
  faultgauge trend results.csv --window 30 --max-p 0.01 --min-change 5% --json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A history folder, or a CSV file with a `time` column and one column for each metric
    history: PathBuf,
    /// Also search this signal, which its system leaves out with `compare = false`
    #[arg(long, value_name = "NAME")]
    signal: Vec<String>,
    /// How many rows are searched at a time
    #[arg(long, value_name = "ROWS", default_value_t = Settings::default().window, value_parser = rows(4))]
    window: usize,
    /// The highest p-value that counts as a change
    #[arg(long, value_name = "P", default_value_t = Settings::default().max_p, value_parser = parse_p)]
    max_p: f64,
    /// The smallest change to report [default: 5%, and none for recovery]
    #[arg(long, value_name = "PERCENT", value_parser = parse_share)]
    min_change: Option<f64>,
    /// How many rows a new level must last
    #[arg(long, value_name = "ROWS", default_value_t = Settings::default().min_rows, value_parser = rows(1))]
    min_rows: usize,
}

fn rows(least: u64) -> RangedU64ValueParser<usize> {
    (least..=1000).into()
}

pub fn execute(args: &Args, json: bool) -> Result<Exit, Failure> {
    let settings = Settings {
        window: args.window,
        max_p: args.max_p,
        min_change: args.min_change,
        min_rows: args.min_rows,
    };
    let trend = trend(&read_tables(&args.history, &args.signal)?, settings);
    match json {
        true => terminal::json(&trend),
        false => terminal::result(trend.text()),
    }
    // A change stays in a history for good, so finding one cannot be what fails a job.
    Ok(if trend.searched.is_empty() {
        Exit::Inconclusive
    } else {
        Exit::Pass
    })
}

fn read_tables(path: &Path, signals: &[String]) -> Result<Vec<Table>, Failure> {
    if !path.is_dir() && !signals.is_empty() {
        return Err(Failure::bad_input(
            "every column of a CSV file is searched: leave out --signal",
        ));
    } else if !path.is_dir() {
        return Ok(vec![read_csv(path).map_err(Failure::bad_input)?]);
    }
    let history = History::read(path).map_err(Failure::bad_input)?;
    if history.entries.is_empty() {
        let path = path.display();
        return Err(Failure::bad_input(format_args!(
            "{path} holds no history: name a folder that was given to `faultgauge nightly --history`"
        )));
    }
    Table::from_history(&history, signals).map_err(Failure::bad_input)
}
