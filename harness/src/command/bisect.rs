//! `faultgauge run --bisect`.

use faultgauge_plan::{InputError, Plan, open_scenario};

use super::run::Options;
use crate::bisect::Bisect;
use crate::failure::{Exit, Failure};
use crate::outer::{Prepared, folder};
use crate::{runner, terminal};

pub fn execute(scenario: &str, options: &Options, json: bool) -> Result<Exit, Failure> {
    let overrides = options.overrides();
    let document = open_scenario(scenario, &overrides)?;
    // What is wrong with the scenario is wrong at every commit, but the next build may be whole.
    if let Err(mistake) = Plan::new(&document)
        && !matches!(mistake, InputError::NoBuild(_))
    {
        return Err(mistake.into());
    }
    let prepared = Prepared::new(scenario, &overrides, options.labels());
    let prepared = match prepared.and_then(|it| it.check_requirements().map(|()| it)) {
        Err(Failure::BadInput(why)) => {
            terminal::note(format_args!("SKIP: this build cannot be judged: {why}"));
            return Ok(Exit::Inconclusive);
        }
        other => other?,
    };
    // Git gives the same command at each commit.
    let parent = options.runner.out.as_deref();
    let mut runner = options.runner.clone();
    runner.out = parent
        .map(|it| folder::create_in(it, &prepared.plan.scenario))
        .transpose()?;
    runner::run(
        Bisect::new(prepared, options.repeat, options.seed()),
        &runner,
        |bisect, out| {
            let (verdict, line) = bisect.conclusion();
            match json {
                true => terminal::json(&bisect.summaries),
                false => terminal::result(format_args!("{line}\nRuns: {}", out.display())),
            }
            verdict
        },
    )
}
