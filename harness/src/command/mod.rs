//! The command line. Each command has a file of its own.

mod bench;
mod bisect;
mod catalogue;
mod compare;
mod completions;
mod doctor;
mod explain;
mod export;
mod hunt;
mod job;
mod nightly;
mod report;
mod run;
mod shrink;
mod sweep;
mod trend;
mod verify;

use std::path::PathBuf;

use clap::{Parser, Subcommand};
use faultgauge_plan::Kind;

use crate::failure::{Exit, Failure};
use crate::inner;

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
}

#[derive(clap::Args)]
struct Format {
    /// Print the result as JSON
    #[arg(long, display_order = 100)]
    json: bool,
}

#[derive(clap::Args)]
struct Formatted<A: clap::Args> {
    #[command(flatten)]
    args: A,
    #[command(flatten)]
    format: Format,
}

#[derive(Subcommand)]
enum Command {
    /// Say whether this machine can run a lab, and if not, how to fix it
    Doctor(Format),
    /// List the built-in scenarios, suites, systems and faults
    List(Format),
    /// Print a built-in file, to copy and edit
    #[command(
        after_help = "Examples:\n  faultgauge show fluss/tour > mine.toml\n  faultgauge show etcd\n  faultgauge show fluss/explore --seed 7"
    )]
    Show {
        /// A name from `faultgauge list`
        name: String,
        /// Print the plan that this seed draws from a pool. The name may then be a path
        #[arg(long, value_name = "N")]
        seed: Option<u64>,
    },
    /// Print the JSON Schema of a kind of file, for an editor's completion
    #[command(after_help = "Examples:\n  faultgauge schema scenario > scenario.schema.json")]
    Schema {
        #[arg(value_parser = catalogue::kinds())]
        kind: Kind,
    },
    /// Validate files without starting anything
    #[command(
        after_help = "Examples:\n  faultgauge check mine.toml\n  faultgauge check scenarios/*.toml"
    )]
    Check {
        /// Paths, or built-in names
        #[arg(required = true)]
        files: Vec<String>,
        #[command(flatten)]
        format: Format,
    },
    /// Start a cluster, play a scenario on it, and write the report
    Run(Formatted<run::Args>),
    /// Find the highest rate that a cluster holds within a latency and an error limit
    Bench(Formatted<bench::Args>),
    /// Run a suite of scenarios, and say what broke, got slower or got fixed
    Nightly(Formatted<nightly::Args>),
    /// Run a scenario over values of its keys, and say how its measures and its verdict change
    Sweep(Formatted<sweep::Args>),
    /// Look for new bugs with drawn faults, and shrink each to a short scenario
    Hunt(Formatted<hunt::Args>),
    /// Drop steps, loads, servers and time from a scenario while it fails in the same way
    Shrink(Formatted<shrink::Args>),
    /// Tell what led up to each failed check of a run
    Explain(Formatted<explain::Args>),
    /// Write a run's reports again, or one index for several runs or shards
    #[command(
        after_help = "Examples:\n  faultgauge report out\n  faultgauge report shards/* --out night"
    )]
    Report(Formatted<report::Args>),
    /// Say what broke, what got slower and what got fixed between two folders of runs
    Compare(Formatted<compare::Args>),
    /// Find the nights on which metrics changed
    Trend(Formatted<trend::Args>),
    /// Write the metrics of a run or a history for Prometheus, with the files that open them in Grafana
    #[command(
        after_help = "Examples:\n  faultgauge export out --to grafana\n  faultgauge export history --to grafana"
    )]
    Export(export::Args),
    /// Say whether a history of reads, writes and compare-and-sets is linearizable
    Verify(Formatted<verify::Args>),
    /// Print the completion script for a shell
    #[command(after_help = completions::EXAMPLES)]
    Completions { shell: clap_complete::Shell },

    #[command(hide = true)]
    Conduct { folder: PathBuf },
    #[command(hide = true)]
    TryLab,
}

impl Cli {
    pub fn execute(self) -> Result<Exit, Failure> {
        match self.command {
            Command::Doctor(format) => Ok(doctor::execute(format.json)),
            Command::List(format) => catalogue::list(format.json),
            Command::Show { name, seed: None } => catalogue::show(&name),
            Command::Show {
                name,
                seed: Some(seed),
            } => catalogue::show_drawn(&name, seed),
            Command::Schema { kind } => Ok(catalogue::schema(kind)),
            Command::Check { files, format } => Ok(catalogue::check(&files, format.json)),
            Command::Run(Formatted { args, format }) if args.bisect => {
                bisect::execute(&args.scenario, &args.options, format.json)
            }
            Command::Run(Formatted { args, format }) if args.dry_run => {
                run::dry_run(&args.scenario, &args.options, format.json)
            }
            Command::Run(Formatted { args, format }) => {
                run::execute(&args.scenario, &args.options, format.json)
            }
            Command::Bench(Formatted { args, format }) => bench::execute(args, format.json),
            Command::Nightly(Formatted { args, format }) => nightly::execute(&args, format.json),
            Command::Sweep(Formatted { args, format }) => sweep::execute(args, format.json),
            Command::Hunt(Formatted { args, format }) => hunt::execute(&args, format.json),
            Command::Shrink(Formatted { args, format }) => shrink::execute(&args, format.json),
            Command::Explain(Formatted { args, format }) => explain::execute(&args, format.json),
            Command::Report(Formatted { args, format }) => report::execute(&args, format.json),
            Command::Compare(Formatted { args, format }) => compare::execute(&args, format.json),
            Command::Trend(Formatted { args, format }) => trend::execute(&args, format.json),
            Command::Export(args) => export::execute(&args),
            Command::Verify(Formatted { args, format }) => verify::execute(&args, format.json),
            Command::Completions { shell } => Ok(completions::execute(shell)),
            Command::Conduct { folder } => inner::run_job(&folder),
            Command::TryLab => inner::try_lab(),
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn each_command_with_arguments_has_examples_that_parse() {
        let all = Cli::command();
        let shown = all.get_subcommands().filter(|it| !it.is_hide_set());
        for command in shown.filter(|it| it.get_positionals().next().is_some()) {
            let help = command.get_after_help().unwrap().to_string();
            let own = format!("  faultgauge {} ", command.get_name());
            assert!(help.contains(&own), "{help}");
            for example in help
                .lines()
                .filter(|line| line.starts_with("  faultgauge "))
            {
                let words = shlex::split(example.split(" > ").next().unwrap()).unwrap();
                if let Err(error) = Cli::try_parse_from(words) {
                    panic!("{example}\n{error}");
                }
            }
        }
    }

    #[test]
    fn each_command_of_the_manual_parses_and_names_what_is_built_in() {
        let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
        let pages = std::fs::read_dir(root.join("docs"))
            .unwrap()
            .map(|it| it.unwrap().path());
        let pages = pages
            .chain([root.join("README.md")])
            .filter_map(|it| std::fs::read_to_string(it).ok());
        let manual = pages.collect::<String>().replace("\\\n", "");
        let scripts = manual
            .split("```sh\n")
            .skip(1)
            .filter_map(|rest| rest.split("```").next());
        let command = regex::Regex::new(r"(?m)^(?:\w+=\S+ | )*(faultgauge [^>|#&\n]*)").unwrap();
        let built_in = regex::Regex::new("^(fluss|kafka|etcd|opensearch)/[a-z-]+$").unwrap();
        let lines = Vec::from_iter(scripts.flat_map(|script| command.captures_iter(script)));
        assert!(lines.len() > 50);
        for line in lines {
            let words = shlex::split(&line[1]).unwrap();
            for name in words.iter().filter(|word| built_in.is_match(word)) {
                assert!(
                    Kind::ALL.iter().any(|kind| kind.builtin(name).is_some()),
                    "{name}"
                );
            }
            if let Err(error) = Cli::try_parse_from(words) {
                panic!("{}\n{error}", &line[1]);
            }
        }
    }
}
