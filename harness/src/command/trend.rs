//! `faultgauge trend`.

use std::path::{Path, PathBuf};

use clap::builder::RangedU64ValueParser;
use faultgauge_reports::history::History;
use faultgauge_reports::trend::{Settings, Table, read_csv, trend};

use super::compare::parse_share;
use crate::failure::{Exit, Failure};
use crate::input::parse_number;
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

fn parse_p(text: &str) -> Result<f64, &'static str> {
    let p = parse_number(text).filter(|&p| p > 0.0 && p < 1.0);
    p.ok_or("write a number between 0 and 1, such as 0.001")
}

pub fn execute(args: &Args, json: bool) -> Result<Exit, Failure> {
    let settings = Settings {
        window: args.window,
        max_p: args.max_p,
        min_change: args.min_change,
        min_rows: args.min_rows,
    };
    let trend = trend(
        &read_tables(&args.history).map_err(Failure::BadInput)?,
        settings,
    );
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

fn read_tables(path: &Path) -> Result<Vec<Table>, String> {
    if !path.is_dir() {
        return Ok(vec![read_csv(path).map_err(|error| error.to_string())?]);
    }
    let history = History::read(path).map_err(|error| error.to_string())?;
    if history.entries.is_empty() {
        let path = path.display();
        return Err(format!(
            "{path} holds no history: name a folder that was given to `faultgauge nightly --history`"
        ));
    }
    Ok(Table::from_history(&history))
}
