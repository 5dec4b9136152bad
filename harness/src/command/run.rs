//! `faultgauge run`.

use std::collections::BTreeMap;

use faultgauge_plan::{Key, Override};
use faultgauge_record::{FORMAT, plain};
use faultgauge_reports::{Summary, Verdict};

use crate::arguments::parse_label;
use crate::failure::{Exit, Failure};
use crate::outer::{Prepared, folder};
use crate::repeat::{self, Repeat};
use crate::{runner, terminal};

const EXAMPLES: &str = "\
Examples:
  faultgauge run fluss/tour
  faultgauge run fluss/stale-admin-reads --client java:1.0.0
  faultgauge run fluss/tour --dist ~/fluss/build-target --label commit=545c553
  faultgauge run fluss/steady --set duration=60s --set load.writes.rate=20000/s
  faultgauge run small/scenario.toml --dist build-target --bisect";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A built-in name, or the path of a scenario file
    pub scenario: String,
    #[command(flatten)]
    pub options: Options,
    /// Judge a build for `git bisect run`: repeat as its failure rate needs, and exit with 0, 1 or 125
    #[arg(long, conflicts_with = "shard")]
    pub bisect: bool,
    /// Print each thing that the run would do, and change nothing
    #[arg(long, conflicts_with = "bisect")]
    pub dry_run: bool,
}

/// How to run any scenario.
#[derive(clap::Args)]
pub struct Options {
    /// The server's Maven version
    #[arg(long, conflicts_with = "dist")]
    version: Option<String>,
    /// Your own build: an unpacked distribution, or a folder of jars
    #[arg(long, value_name = "DIR")]
    dist: Option<String>,
    /// native, java:VERSION, java:PATH, python:VERSION, rust:VERSION or exec:COMMAND
    #[arg(long)]
    client: Option<String>,
    /// Change one key of the scenario, such as load.writes.rate=500/s
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<Override>,
    /// Name the build in reports, such as commit=545c553
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_label)]
    label: Vec<(String, String)>,
    /// Fixes keys, values and drawn targets. Each repeat adds 1 [default: random]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Run N times, each in a folder of its own under --out
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    pub repeat: Option<u32>,
    #[command(flatten)]
    pub runner: runner::Options,
}

impl Options {
    pub fn overrides(&self) -> Vec<Override> {
        let flags = [
            ("--version", Key::new(["cluster", "version"]), &self.version),
            ("--dist", Key::new(["cluster", "dist"]), &self.dist),
            ("--client", Key::new(["client"]), &self.client),
        ];
        let short = flags
            .into_iter()
            .filter_map(|(flag, key, value)| Some(Override::from_flag(flag, key, value.as_ref()?)));
        short.chain(self.set.iter().cloned()).collect()
    }

    pub fn labels(&self) -> BTreeMap<String, String> {
        self.label.iter().cloned().collect()
    }

    pub fn seed(&self) -> u64 {
        self.seed.unwrap_or_else(|| fastrand::u64(..1_000_000))
    }
}

pub fn execute(scenario: &str, options: &Options, json: bool) -> Result<Exit, Failure> {
    // A folder that is taken is refused before anything is downloaded.
    let out = options.runner.out.as_deref();
    (out.filter(|out| !out.join(repeat::STATE_FILE).exists()))
        .map(folder::check_unused)
        .transpose()?;
    let prepared = Prepared::new(scenario, &options.overrides(), options.labels())?;
    prepared.check_requirements()?;
    let (repeats, shard) = (options.repeat.unwrap_or(1), options.runner.shard);
    let repeat = Repeat::new(prepared, repeats, options.seed(), shard, !json)?;
    runner::run(repeat, &options.runner, |Repeat { summaries, .. }, _| {
        match (json, repeats) {
            (true, 1) => terminal::json(&summaries[0]),
            (true, _) => terminal::json(&summaries),
            (false, 1) => {}
            (false, _) => terminal::result(format_args!("\n{}", tally(summaries))),
        }
        let verdicts = summaries.iter().map(|summary| summary.verdict);
        verdicts.max().expect("the first run always starts")
    })
}

pub fn dry_run(scenario: &str, options: &Options, json: bool) -> Result<Exit, Failure> {
    let prepared = Prepared::new(scenario, &options.overrides(), options.labels())?;
    prepared.check_requirements()?;
    let actions = prepared.plan.actions();
    if json {
        terminal::json(&serde_json::json!({"format": FORMAT, "actions": actions}));
    } else {
        let lines = String::from_iter(
            actions
                .iter()
                .map(|action| format!("\n- {}", plain(action))),
        );
        terminal::result(format_args!(
            "Nothing has been changed. A run would do this:{lines}"
        ));
    }
    Ok(Exit::Pass)
}

fn tally(summaries: &[Summary]) -> String {
    let count = |verdict: Verdict| {
        summaries
            .iter()
            .filter(|summary| summary.verdict == verdict)
            .count()
    };
    let words = [
        (Verdict::Pass, "passed"),
        (Verdict::Fail, "failed"),
        (Verdict::Inconclusive, "inconclusive"),
        (Verdict::Error, "in error"),
    ];
    let parts: Vec<String> = words
        .iter()
        .filter(|(verdict, _)| count(*verdict) > 0)
        .map(|(verdict, word)| format!("{} {word}", count(*verdict)))
        .collect();
    format!("Of {} runs: {}.", summaries.len(), parts.join(", "))
}
