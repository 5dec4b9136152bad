//! `faultgauge hunt`.

use std::path::{Path, PathBuf};

use faultgauge_plan::{Document, Kind, KnownBugs, Pool};

use super::job;
use super::run::Options;
use crate::failure::{Exit, Failure};
use crate::hunt::{Hunter, Orders, USUAL_TIME, folder};
use crate::runner;

const EXAMPLES: &str = "\
It hunts for an hour unless --for says otherwise. --repeat limits the number of drawn plans.
It exits with 1 if it has confirmed a failure that is not known.

Examples:
  faultgauge hunt fluss/explore --for 30m
  faultgauge hunt fluss/explore --dist build-target --known ours.toml --shard 2/3 --out hunts/2
  faultgauge hunt fluss/explore --for 2h --job 20 --image registry.example/faultgauge
  faultgauge hunt my-system.toml";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A scenario with a pool. Any other scenario, or a system, gets the usual pool
    scenario: String,
    #[command(flatten)]
    options: Options,
    /// Your own list of known bugs, beside the built-in one
    #[arg(long, value_name = "FILE")]
    known: Vec<PathBuf>,
    #[command(flatten)]
    job: job::Options,
}

pub fn execute(
    Args {
        scenario,
        options,
        known,
        job,
    }: &Args,
    json: bool,
) -> Result<Exit, Failure> {
    let mut bugs = KnownBugs::default();
    for file in known {
        bugs.extend(KnownBugs::open(file)?);
    }
    let mut document = open(scenario)?;
    (options.overrides().iter()).try_for_each(|change| document.set(change))?;
    let pool = Pool::or_usual(&document);
    if job.is_wanted() {
        return job.print(pool.map(drop), &options.runner);
    }
    let orders = Orders {
        seed: options.seed(),
        is_seed_given: options.seed.is_some(),
        shard: options.runner.shard,
        budget: options.runner.budget.unwrap_or(USUAL_TIME),
        plans: options.repeat,
        labels: options.labels(),
    };
    let hunter = Hunter::new(pool?, bugs, orders)?;
    runner::run(hunter, &options.runner, |hunter, out| {
        let hunt = hunter.result();
        folder::print(out, &hunt, json);
        hunt.verdict
    })
}

/// A system stands for a scenario that only names it.
fn open(name: &str) -> Result<Document, Failure> {
    let kind = Kind::System
        .builtin(name)
        .map_or(Kind::Scenario, |_| Kind::System);
    let document = Document::open(kind, name, Path::new(""))?;
    if !document.table().contains_key("role") {
        return Ok(document);
    }
    let text = format!("cluster.system = {}", serde_json::json!(name));
    Ok(Document::parse(document.title(), None, &text)?)
}
