//! `faultgauge nightly`.

use std::path::PathBuf;
use std::time::Duration;

use faultgauge_plan::{Choices, Override, Suite, parse_setting};
use faultgauge_reports::history::History;

use super::run::Options;
use crate::arguments::parse_share;
use crate::failure::{Exit, Failure};
use crate::runner;
use crate::suite::{SuiteRun, folder};

const EXAMPLES: &str = "\
--version, --dist, --client and --set apply to every case, in place of a matrix's own values.
To resume a stopped suite, give the same command with the same --out.

Examples:
  faultgauge nightly known-bugs
  faultgauge nightly fluss/nightly --dist build-target --label commit=545c553 --history history
  faultgauge nightly fluss/stale-admin-reads --client java:pr.jar --baseline client=java:main.jar
  faultgauge nightly known-bugs --shard 2/3 --out shards/2";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A suite or a single scenario: a built-in name, or a path
    suite: String,
    #[command(flatten)]
    options: Options,
    /// Compare each cell with itself under this version, dist, client or setting, 7 runs a side
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_setting)]
    baseline: Option<Override>,
    /// Pass a comparison only when a larger loss is ruled out, such as 5%
    #[arg(long, value_name = "PERCENT", requires = "baseline", value_parser = parse_share)]
    tolerance: Option<f64>,
    /// Hold the results against the earlier nights in this folder, and add them to it
    #[arg(long, value_name = "DIR", conflicts_with = "baseline")]
    history: Option<PathBuf>,
    /// Stop a run that takes longer, set-up included [default: the case's limit, or 10m]
    #[arg(long, value_name = "DURATION", value_parser = faultgauge_record::parse_duration)]
    limit: Option<Duration>,
}

pub fn execute(args: &Args, json: bool) -> Result<Exit, Failure> {
    let options = &args.options;
    let choices = Choices {
        overrides: options.overrides(),
        repeat: options.repeat,
        limit: args.limit,
        baseline: args.baseline.clone(),
        tolerance: args.tolerance,
    };
    let suite = Suite::open(&args.suite, &choices)?;
    let history = args.history.clone();
    let history = history.map(|folder| History::read(&folder).map(|history| (folder, history)));
    let history = history.transpose().map_err(Failure::bad_input)?;
    let (shard, labels) = (options.runner.shard, options.labels());
    let suite = SuiteRun::prepare(suite, shard, &labels, options.seed(), history)?;
    runner::run(suite, &options.runner, |suite, out| {
        let report = suite.report();
        folder::print(out, &report, json);
        report.verdict
    })
}
