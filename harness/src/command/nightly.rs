//! `faultgauge nightly`.

use std::path::PathBuf;
use std::time::Duration;

use faultgauge_plan::{Choices, Override, Suite, Tolerance, parse_setting};
use faultgauge_reports::history::History;

use super::job;
use super::run::Options;
use crate::failure::{Exit, Failure};
use crate::runner;
use crate::suite::{SuiteRun, folder};

const EXAMPLES: &str = "\
--version, --dist, --client and --set apply to every case, in place of a matrix's own values.
With --baseline and --for it is a gate: it runs pairs until it has an answer, or the time is up.
To resume a stopped suite, give the same command with the same --out.

Examples:
  faultgauge nightly known-bugs
  faultgauge nightly fluss/nightly --dist build-target --label commit=545c553 --history history
  faultgauge nightly fluss/stale-admin-reads --client java:pr.jar --baseline client=java:main.jar
  faultgauge nightly fluss/pull-request --dist pr --baseline dist=main --for 15m
  faultgauge nightly known-bugs --shard 2/3 --out shards/2";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A suite or a single scenario: a built-in name, or a path
    suite: String,
    #[command(flatten)]
    options: Options,
    /// Compare each cell with itself under this version, dist, client or setting
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_setting)]
    baseline: Option<Override>,
    /// Pass a comparison only when a larger loss is ruled out, such as 5% or latency_p99_seconds=50%
    #[arg(long, value_name = "[METRIC=]PERCENT", requires = "baseline")]
    tolerance: Vec<Tolerance>,
    /// Hold the results against the earlier nights in this folder, and add them to it
    #[arg(long, value_name = "DIR", conflicts_with = "baseline")]
    history: Option<PathBuf>,
    /// Stop a run that takes longer, set-up included [default: the case's limit, or 10m]
    #[arg(long, value_name = "DURATION", value_parser = faultgauge_record::parse_duration)]
    limit: Option<Duration>,
    #[command(flatten)]
    job: job::Options,
}

pub fn execute(args: &Args, json: bool) -> Result<Exit, Failure> {
    let options = &args.options;
    let choices = Choices {
        overrides: options.overrides(),
        repeat: options.repeat,
        limit: args.limit,
        baseline: args.baseline.clone(),
        tolerances: args.tolerance.clone(),
        gate: options.runner.budget.filter(|_| args.baseline.is_some()),
    };
    let suite = Suite::open(&args.suite, &choices);
    if args.job.is_wanted() {
        return args.job.print(suite.map(drop), &options.runner);
    }
    let suite = suite?;
    let history = args.history.clone();
    let history = history.map(|folder| History::read(&folder).map(|history| (folder, history)));
    let history = history.transpose().map_err(Failure::bad_input)?;
    let (shard, labels) = (options.runner.shard, options.labels());
    let mut runner = options.runner.clone();
    runner.budget = runner.budget.or(suite.gate());
    let suite = SuiteRun::prepare(suite, shard, &labels, options.seed(), history)?;
    runner::run(suite, &runner, |suite, out| {
        let report = suite.report();
        folder::print(out, &report, json);
        report.verdict
    })
}
