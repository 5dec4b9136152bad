//! `faultgauge sweep`.

use faultgauge_plan::{Axis, Plan, open_scenario};

use super::job;
use super::run::Options;
use crate::failure::{Exit, Failure};
use crate::runner;
use crate::sweep::{Orders, Sweep, folder};

const EXAMPLES: &str = "\
A key is version, dist, client, or any key that --set takes. Several keys make a grid.
--repeat is the number of runs at each point. It exits with the worst verdict of any point.

Examples:
  faultgauge sweep fluss/roll --vary data.orders.buckets=12,120,600 --repeat 3
  faultgauge sweep fluss/slow-server --vary step.slow.delay=25ms..1600ms
  faultgauge sweep fluss/steady --vary load.writes.rate=1000/s,4000/s --vary client=native,java:1.0.0";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A built-in name, or the path of a scenario file
    scenario: String,
    /// The values to give one key: A,B,C runs each, and LOW..HIGH looks for where the verdict changes
    #[arg(long, value_name = "KEY=VALUES", required = true)]
    vary: Vec<Axis>,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    job: job::Options,
}

pub fn execute(
    Args {
        scenario,
        vary,
        options,
        job,
    }: Args,
    json: bool,
) -> Result<Exit, Failure> {
    if job.is_wanted() {
        let planned = open_scenario(&scenario, &options.overrides()).and_then(|it| Plan::new(&it));
        return job.print(planned.map(drop), &options.runner);
    }
    let sweep = Sweep::new(Orders {
        scenario,
        overrides: options.overrides(),
        axes: vary,
        repeats: options.repeat.unwrap_or(1),
        seed: options.seed(),
        shard: options.runner.shard,
        labels: options.labels(),
    })?;
    runner::run(sweep, &options.runner, |sweep, out| {
        let report = sweep.report();
        folder::print(out, &report, json);
        report.verdict
    })
}
