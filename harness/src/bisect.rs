//! The strategy of `run --bisect`: runs until one fails, or until so many have passed that the bug
//! would have shown.

use std::path::Path;
use std::time::Duration;

use faultgauge_plan::spec::failure_rate::FailureRate;
use faultgauge_reports::{Summary, Verdict};

use crate::failure::Failure;
use crate::outer::Prepared;
use crate::runner::{Outcome, Strategy, Trial};
use crate::terminal;

/// The chance of calling a bad build good. One such mistake leads a bisection to the wrong commit.
const RISK: f64 = 0.01;
const UNKNOWN_RATE: FailureRate = FailureRate::Percent(50.0);
const MOST_PASSES: u32 = 500;
/// After so many runs in a row without an answer, the build cannot be judged.
const MOST_SPOILED: usize = 2;

pub struct Bisect {
    prepared: Prepared,
    first_seed: u64,
    passes_needed: usize,
    /// One for each run, with an error for one that left no result.
    verdicts: Vec<Verdict>,
    pub summaries: Vec<Summary>,
}

impl Bisect {
    /// `passes` is how many make a good build, if the user has said so.
    pub fn new(prepared: Prepared, passes: Option<u32>, first_seed: u64) -> Self {
        let rate = prepared.plan.failure_rate;
        let passes_needed = passes.unwrap_or_else(|| passes_needed(rate.unwrap_or(UNKNOWN_RATE)));
        if rate.is_none() && passes.is_none() {
            terminal::note(format_args!(
                "The scenario has no failure_rate, so it is taken to fail half of the time, and a good build has to pass {passes_needed} runs."
            ));
        }
        Self {
            prepared,
            first_seed,
            passes_needed: passes_needed as usize,
            verdicts: Vec::new(),
            summaries: Vec::new(),
        }
    }

    fn passes(&self) -> usize {
        self.verdicts
            .iter()
            .filter(|it| **it == Verdict::Pass)
            .count()
    }

    /// The verdict on the build, and the line that tells it.
    pub fn conclusion(&self) -> (Verdict, String) {
        let (passes, needed) = (self.passes(), self.passes_needed);
        match self.verdicts.last() {
            Some(Verdict::Fail) => (
                Verdict::Fail,
                format!("BAD: run {} failed.", self.verdicts.len()),
            ),
            _ if passes >= needed => (
                Verdict::Pass,
                format!("GOOD: {passes} of {passes} runs passed."),
            ),
            _ => (
                Verdict::Inconclusive,
                format!(
                    "SKIP: this build cannot be judged. It passed {passes} of the {needed} runs that it needs."
                ),
            ),
        }
    }
}

fn passes_needed(rate: FailureRate) -> u32 {
    let mut risk = 1.0;
    let mut enough = (1..MOST_PASSES).filter(|passes| {
        risk *= rate.chance_to_pass(passes - 1);
        risk <= RISK + 1e-12
    });
    enough.next().unwrap_or(MOST_PASSES)
}

impl Strategy for Bisect {
    type State = ();

    const TELLS_EVENTS: bool = false;

    fn title(&self) -> &str {
        &self.prepared.plan.scenario
    }

    fn needs_lab(&self) -> bool {
        !self.prepared.plan.cluster.is_attached()
    }

    fn state(&self) -> Option<(&'static str, &())> {
        None
    }

    fn resume(&mut self, (): (), _: &Path) -> Result<Option<usize>, Failure> {
        Ok(None)
    }

    fn next(&self) -> Option<Trial<'_>> {
        let spoiled = self
            .verdicts
            .iter()
            .rev()
            .take_while(|it| **it != Verdict::Pass);
        let is_open =
            self.conclusion().0 == Verdict::Inconclusive && spoiled.count() < MOST_SPOILED;
        let (number, (build, _)) = (self.verdicts.len() + 1, &self.prepared.builds()[0]);
        let seed = self.first_seed.wrapping_add(self.verdicts.len() as u64);
        is_open.then(|| Trial {
            prepared: &self.prepared,
            seed,
            folder: Some(format!("run-{number}").into()),
            limit: Duration::MAX,
            title: format!("{} on {build}, seed {seed}, run {number}", self.title()),
        })
    }

    fn record(&mut self, outcome: Outcome) -> Result<(), Failure> {
        let (verdict, reason) = match &outcome.result {
            Ok(finished) => (finished.summary.verdict, finished.summary.reason.clone()),
            Err(failure) => (Verdict::Error, failure.to_string()),
        };
        terminal::note(format_args!("  {verdict}: {reason}"));
        self.verdicts.push(verdict);
        self.summaries
            .extend(outcome.result.map(|finished| finished.summary));
        Ok(())
    }

    fn publish(&mut self, _: &Path) -> Result<(), Failure> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rarer_or_less_certain_failure_needs_more_passes() {
        let needed = |rate: &str| passes_needed(rate.to_owned().try_into().unwrap());
        assert_eq!(
            ["100%", "90%", "50%", "10%", "1%"].map(needed),
            [1, 2, 7, 44, 459]
        );
        assert_eq!(
            ["10 of 10", "7 of 10", "70/100", "1 of 1"].map(needed),
            [3, 6, 4, 13]
        );
    }
}
