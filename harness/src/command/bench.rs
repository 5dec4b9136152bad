//! `faultgauge bench`: a run of a scenario that has a `[bench]` table, or is given an empty one.

use faultgauge_plan::open_scenario;

use super::run::{self, Options};
use crate::failure::{Exit, Failure};
use crate::terminal;

const EXAMPLES: &str = "\
Examples:
  faultgauge bench fluss/writes
  faultgauge bench fluss/writes --set bench.latency=200ms --set step.slow.skip=false
  faultgauge bench fluss/steady --dist ~/fluss/build-target --repeat 7 --out candidate";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A built-in name, or the path of a scenario file
    scenario: String,
    #[command(flatten)]
    options: Options,
}

pub fn execute(
    Args {
        scenario,
        mut options,
    }: Args,
    json: bool,
) -> Result<Exit, Failure> {
    let document = open_scenario(&scenario, &[])?;
    if !document.table().contains_key("bench") {
        let defaults = "bench={}".parse().expect("it has a key and a value");
        options.set.insert(0, defaults);
        terminal::note("The ladder takes the place of the scenario's duration and its own checks.");
    }
    run::execute(&scenario, &options, json)
}
