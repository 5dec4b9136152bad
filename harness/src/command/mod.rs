//! The command line. Each command has a file of its own.

mod bench;
mod catalogue;
mod compare;
mod doctor;
mod export;
mod nightly;
mod report;
mod run;
mod trend;
mod verify;

use std::path::PathBuf;

use clap::{Parser, Subcommand};

use crate::conduct;
use crate::failure::{Exit, Failure};

const AFTER_HELP: &str = "\
Start with:
  faultgauge doctor
  faultgauge run fluss/tour

Exit codes: 0 pass, 1 a check failed or a regression, 2 bad input, 3 inconclusive, 4 harness error, 130 interrupted.";

/// Runs chaos on real servers, and measures flapping, metadata writes and client recovery.
#[derive(Parser)]
#[command(name = "faultgauge", version, after_help = AFTER_HELP)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print the result as JSON
    #[arg(long, global = true, display_order = 100)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Say whether this machine can run a lab, and if not, how to fix it
    Doctor,
    /// List the built-in scenarios, suites, systems and faults
    List,
    /// Print a built-in file, to copy and edit
    Show {
        /// A name from `faultgauge list`
        name: String,
    },
    /// Print the JSON Schema of a kind of file, for an editor's completion
    Schema { kind: crate::input::Kind },
    /// Validate files without starting anything
    Check {
        /// Paths, or built-in names
        #[arg(required = true)]
        files: Vec<String>,
    },
    /// Start a cluster, play a scenario on it, and write the report
    Run(run::Args),
    /// Find the highest rate that a cluster holds within a latency and an error limit
    Bench(bench::Args),
    /// Run a suite of scenarios, and say what broke, got slower or got fixed
    Nightly(nightly::Args),
    /// Write a run's reports again, or one index for several runs or shards
    Report(report::Args),
    /// Say what broke, what got slower and what got fixed between two folders of runs
    Compare(compare::Args),
    /// Find the nights on which metrics changed
    Trend(trend::Args),
    /// Write the metrics of a run or a history for Prometheus, with the files that open them in Grafana
    Export(export::Args),
    /// Say whether a history of reads, writes and compare-and-sets is linearizable
    Verify(verify::Args),

    #[command(hide = true)]
    Conduct { folder: PathBuf },
    #[command(hide = true)]
    TryLab,
}

impl Cli {
    pub fn execute(self) -> Result<Exit, Failure> {
        let json = self.json;
        match self.command {
            Command::Doctor => Ok(doctor::execute(json)),
            Command::List => catalogue::list(json),
            Command::Show { name } => catalogue::show(&name),
            Command::Schema { kind } => Ok(catalogue::schema(kind)),
            Command::Check { files } => Ok(catalogue::check(&files, json)),
            Command::Run(args) => run::execute(&args.scenario, &args.options, json),
            Command::Bench(args) => bench::execute(args, json),
            Command::Nightly(args) => nightly::execute(&args, json),
            Command::Report(args) => report::execute(&args, json),
            Command::Compare(args) => compare::execute(&args, json),
            Command::Trend(args) => trend::execute(&args, json),
            Command::Export(args) => export::execute(&args),
            Command::Verify(args) => verify::execute(&args, json),
            Command::Conduct { folder } => conduct::run_job(&folder),
            Command::TryLab => conduct::try_lab(),
        }
    }
}
