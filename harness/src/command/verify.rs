//! `faultgauge verify`.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use faultgauge_reports::linear::{Budget, Clock, Limit, Operation, Status, check, read_history};

use crate::failure::{Exit, Failure};
use crate::terminal;

const AFTER_HELP: &str = r#"The file has a line for each invocation and each completion, in time order:
  {"process": 0, "type": "invoke", "f": "cas", "key": "k", "value": [null, 1]}
  {"process": 0, "type": "ok", "f": "cas", "key": "k", "value": [null, 1]}
`type` is invoke, ok, fail (no effect) or info (unknown); `f` is read, write or cas; `key` is optional.

Examples:
  faultgauge verify history.jsonl

Exit codes: 0 linearizable, 1 not, 2 bad input, 3 undecided or nothing to check."#;

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// A Jepsen history as JSON Lines
    file: PathBuf,
    /// How many steps the check may take before it gives up
    #[arg(long, value_name = "STEPS", default_value_t = Budget::default().steps, value_parser = clap::value_parser!(u64).range(1..))]
    budget: u64,
}

pub fn execute(args: &Args, json: bool) -> Result<Exit, Failure> {
    let history = read(&args.file)?;
    let budget = Budget {
        steps: args.budget,
        ..Budget::default()
    };
    let report = check(&history, budget);
    match json {
        true => terminal::json(&report),
        false => terminal::result(report.text(Clock::Lines)),
    }
    if let Status::Undecided { limit, .. } = report.status {
        terminal::note(match limit {
            Limit::Steps => "Raise --budget, or record a history that writes no value twice.",
            _ => "Record a history that writes no value twice, or has fewer clients on a key.",
        });
    }
    Ok(report.verdict.into())
}

fn read(path: &Path) -> Result<Vec<Operation>, Failure> {
    let name = path.display();
    if path.is_dir() {
        return Err(Failure::BadInput(format!(
            "{name} is a folder: name a file of JSON Lines"
        )));
    }
    let file = File::open(path)
        .map_err(|cause| Failure::BadInput(format!("cannot read {name}: {cause}")))?;
    read_history(BufReader::new(file)).map_err(|bad| Failure::BadInput(format!("{name}:{bad}")))
}
