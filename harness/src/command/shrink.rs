//! `faultgauge shrink`.

use std::path::Path;

use faultgauge_plan::{Pool, open_scenario};
use faultgauge_reports::Verdict;

use super::run::Options;
use crate::failure::{Exit, Failure};
use crate::outer::folder::{self, SCENARIO_FILE};
use crate::shrink::Shrink;
use crate::{runner, suite, terminal};

const EXAMPLES: &str = "\
It takes 20 minutes at most unless --for says otherwise, and runs its result 10 times unless --repeat does.
As `run` would, it exits with 1 if the result fails.

Examples:
  faultgauge shrink runs/RUN --out small
  faultgauge shrink fluss/explore --seed 7 --for 1h";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The folder of a run that failed, or a scenario that does
    #[arg(value_name = "RUN|SCENARIO")]
    subject: String,
    #[command(flatten)]
    options: Options,
}

pub fn execute(Args { subject, options }: &Args, json: bool) -> Result<Exit, Failure> {
    if options.runner.shard.count > 1 {
        return Err(Failure::bad_input(
            "each run of shrink depends on the one before it: leave out --shard",
        ));
    }
    let (path, seed) = (Path::new(subject), options.seed());
    let run = suite::is_run(path)
        .then(|| folder::analyse(path))
        .transpose()?;
    if let Some(summary) = run
        .as_ref()
        .map(|run| run.summary())
        .filter(|it| it.verdict != Verdict::Fail)
    {
        let verdict = summary.verdict;
        return Err(Failure::BadInput(format!(
            "the verdict of {subject} is {verdict}: name a run that failed"
        )));
    }
    let name = match run {
        Some(_) => path.join(SCENARIO_FILE).display().to_string(),
        None => subject.clone(),
    };
    let mut scenario = open_scenario(&name, &options.overrides())?;
    if let Some(pool) = Pool::of(&scenario)? {
        scenario = pool.draw(seed)?.document;
    }
    let shrink = Shrink::new(
        scenario,
        run.as_ref(),
        (seed, options.repeat.unwrap_or(10)),
        options.labels(),
    )?;
    runner::run(shrink, &options.runner, |shrink, out| {
        let result = shrink.result();
        if json {
            terminal::json(&result);
            return result.verdict;
        }
        let files = [
            ("Scenario", result.scenario),
            ("Draft of a bug report", result.report),
        ];
        let files = files
            .into_iter()
            .filter_map(|(what, file)| Some(format!("{what}: {}", out.join(file?).display())));
        let head = format!(
            "{}: {}",
            result.verdict.name().to_uppercase(),
            result.reason
        );
        let known = result
            .known
            .iter()
            .map(|link| format!("It fits a known bug: {link}"));
        terminal::note("");
        terminal::result(Vec::from_iter([head].into_iter().chain(known).chain(files)).join("\n"));
        result.verdict
    })
}
