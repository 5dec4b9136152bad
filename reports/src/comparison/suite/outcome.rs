//! Holds each attempt against what was expected of it, and the attempts against each other.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{Attempt, Cell, Expected, Purpose};
use crate::analysis::{Summary, Verdict};

/// A harness that was held up this long shared its machine with servers that were too.
const STALL_SECONDS: f64 = 0.5;

/// One attempt, held against what was expected of it. Ordered from harmless to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Outcome {
    AsExpected,
    Inconclusive,
    /// It passed, although a known bug should have failed it.
    UnexpectedPass,
    Failed,
    Error,
}

/// What repeating an unexpected outcome showed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Recurrence {
    Reproducible,
    Flaky,
    Machine,
}

impl Attempt {
    fn outcome(&self, expected: Option<&Expected>) -> Outcome {
        let (Some(summary), None) = (&self.summary, &self.error) else {
            return Outcome::Error;
        };
        match (summary.verdict, expected) {
            (Verdict::Error, _) => Outcome::Error,
            (Verdict::Inconclusive, _) => Outcome::Inconclusive,
            (Verdict::Pass, None) => Outcome::AsExpected,
            (Verdict::Pass, Some(_)) => Outcome::UnexpectedPass,
            (Verdict::Fail, None) => Outcome::Failed,
            (Verdict::Fail, Some(expected)) => against_known_bug(summary, expected),
        }
    }

    pub(crate) fn reason(&self) -> &str {
        let own = self.summary.as_ref().map(|summary| &summary.reason);
        self.error.as_ref().or(own).map_or("", String::as_str)
    }

    pub(crate) fn verdict(&self) -> Verdict {
        let summary = self.summary.as_ref().filter(|_| self.error.is_none());
        summary.map_or(Verdict::Error, |summary| summary.verdict)
    }

    pub(super) fn failed_checks(&self) -> BTreeSet<String> {
        let failed = |summary: &Summary| summary.checks_with(Verdict::Fail);
        self.summary.as_ref().map(failed).unwrap_or_default()
    }

    fn stalled(&self) -> bool {
        let lag = self
            .summary
            .as_ref()
            .and_then(|s| s.harness.lag_seconds_max);
        lag.is_some_and(|lag| lag >= STALL_SECONDS)
    }
}

fn against_known_bug(summary: &Summary, expected: &Expected) -> Outcome {
    let failed = summary.checks_with(Verdict::Fail);
    // A fault without evidence is among the problems.
    if !failed.is_subset(&expected.checks) {
        Outcome::Failed
    } else if !summary.problems.is_empty() {
        Outcome::Inconclusive
    } else if failed == expected.checks {
        Outcome::AsExpected
    } else if summary
        .checks_with(Verdict::Pass)
        .is_disjoint(&expected.checks)
    {
        Outcome::Inconclusive
    } else {
        Outcome::Failed
    }
}

impl Cell {
    pub(super) fn outcome(&self, attempt: &Attempt) -> Outcome {
        attempt.outcome(self.expected.as_ref())
    }

    /// The first of its worst attempts, unless all went as expected.
    pub fn surprise(&self) -> Option<&Attempt> {
        let worst = self.attempts.iter().rev().max_by_key(|a| self.outcome(a));
        worst.filter(|attempt| self.outcome(attempt) != Outcome::AsExpected)
    }

    pub(super) fn count(&self, outcome: Outcome) -> usize {
        let outcomes = self.attempts.iter().map(|attempt| self.outcome(attempt));
        outcomes.filter(|own| *own == outcome).count()
    }

    pub(super) fn recurrence(&self) -> Option<Recurrence> {
        let surprise = self.surprise()?;
        let sign = |attempt: &Attempt| (self.outcome(attempt), attempt.failed_checks());
        let mut same_seed = self.attempts.iter().filter(|a| a.seed == surprise.seed);
        let recurs = same_seed.all(|attempt| sign(attempt) == sign(surprise));
        let mut odd = (self.attempts.iter()).filter(|a| self.outcome(a) != Outcome::AsExpected);
        let is_doubt = self.outcome(surprise) == Outcome::Inconclusive;
        let was_repeated = self.attempts.iter().any(|a| a.purpose == Purpose::Retry);
        was_repeated.then_some(match recurs {
            _ if odd.all(Attempt::stalled) && (is_doubt || !recurs) => Recurrence::Machine,
            true => Recurrence::Reproducible,
            false => Recurrence::Flaky,
        })
    }
}
