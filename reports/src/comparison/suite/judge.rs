//! What the attempts of one cell amount to.

use std::collections::BTreeSet;

use serde::Serialize;

use super::gate::MOST_SPOILED;
use super::outcome::Outcome;
use super::{Attempt, Cell, Expected, Purpose, Recurrence};
use crate::analysis::Verdict;
use crate::comparison::compare::{
    CheckStatus, CompareError, Comparison, Options, Tolerances, compare, gate,
};
use crate::words::counted;

/// In the order in which reports tell them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Broke,
    Slower,
    Fixed,
    StillFailing,
    Error,
    Inconclusive,
    Unfinished,
    KnownBug,
    Passed,
    Skipped,
}

impl Status {
    pub fn words(self) -> &'static str {
        match self {
            Self::Broke => "newly broke",
            Self::Slower => "got slower",
            Self::Fixed => "got fixed",
            Self::StillFailing => "still failing",
            Self::Error => "in error",
            Self::Inconclusive => "inconclusive",
            Self::Unfinished => "not finished",
            Self::KnownBug => "failed as expected",
            Self::Passed => "passed",
            Self::Skipped => "skipped",
        }
    }
}

/// The judgement of a cell.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Row {
    pub name: String,
    pub status: Status,
    pub verdict: Verdict,
    pub recurrence: Option<Recurrence>,
    pub reason: String,
    /// In any attempt, other than a baseline's.
    pub failed_checks: BTreeSet<String>,
    pub last_green: Option<String>,
    pub first_server_error: Option<String>,
    /// The words of the command that repeats the comparison, or the attempt that decided the verdict.
    pub command: Vec<String>,
    pub comparison: Option<Comparison>,
    pub expected: Option<Expected>,
    pub folder: String,
    pub attempts: Vec<Attempt>,
}

type Finding = (Status, Verdict, String);
type Compared = Result<Comparison, CompareError>;

impl Row {
    pub fn new(cell: &Cell) -> Self {
        let comparison = cell.comparison();
        let own = || {
            cell.attempts
                .iter()
                .filter(|a| a.purpose != Purpose::Baseline)
        };
        let telling = match cell.baseline {
            Some(_) => own().rev().max_by_key(|attempt| attempt.verdict()),
            None => cell.surprise().or(cell.attempts.first()),
        };
        let (status, verdict, reason) = match (&cell.skipped, &comparison, telling) {
            (Some(lack), ..) => (Status::Skipped, Verdict::Pass, format!("{lack}.")),
            _ if cell.is_gate() => in_gate(cell, comparison.as_ref()),
            (_, _, Some(attempt)) if attempt.verdict() == Verdict::Error => {
                (Status::Error, Verdict::Error, attempt.reason().to_owned())
            }
            (_, Some(comparison), _) => compared(comparison),
            (_, _, Some(attempt)) if cell.finished => with_past(cell, alone(cell, attempt)),
            // A failure stands, whatever the runs that are still to come may show.
            (_, _, Some(attempt))
                if cell.baseline.is_none() && cell.outcome(attempt) == Outcome::Failed =>
            {
                with_past(cell, alone(cell, attempt))
            }
            _ => unfinished(cell),
        };
        // A comparison is repeated whole, from its first seed.
        let repeated = cell
            .baseline
            .as_ref()
            .map_or(telling, |_| cell.attempts.first());
        let seed = repeated
            .filter(|_| !cell.command.is_empty())
            .map(|attempt| ["--seed".to_owned(), attempt.seed.to_string()]);
        let words = cell
            .command
            .iter()
            .cloned()
            .chain(seed.into_iter().flatten());
        Self {
            name: cell.name.clone(),
            status,
            verdict,
            recurrence: cell.recurrence(),
            reason,
            failed_checks: own().flat_map(Attempt::failed_checks).collect(),
            last_green: cell.past.as_ref().and_then(|past| past.last_green.clone()),
            first_server_error: telling.and_then(|attempt| attempt.first_server_error.clone()),
            command: words.collect(),
            comparison: comparison.and_then(Result::ok),
            expected: cell.expected.clone(),
            folder: cell.folder.clone(),
            attempts: cell.attempts.clone(),
        }
    }
}

impl Cell {
    /// `None` until there are runs to compare.
    pub(super) fn comparison(&self) -> Option<Compared> {
        let sides = self.baseline.as_ref().filter(|_| self.skipped.is_none())?;
        let [baseline, candidate] = [Purpose::Baseline, Purpose::Candidate]
            .map(|side| self.summaries(|purpose| purpose == side));
        match &sides.gate {
            Some(own) => {
                let usual = sides.tolerance;
                (self.pairs() > 0).then(|| gate(&baseline, &candidate, Tolerances { usual, own }))
            }
            None => {
                let options = Options {
                    tolerance: sides.tolerance,
                    ..Options::default()
                };
                self.finished
                    .then(|| compare(&baseline, &candidate, options))
            }
        }
    }
}

fn unfinished(cell: &Cell) -> Finding {
    let made = counted(cell.attempts.len() as u64, "run");
    let reason = format!("It has made {made}, and needs more.");
    (Status::Unfinished, Verdict::Inconclusive, reason)
}

/// A run without an answer is replaced, so it counts only when that has failed again and again.
fn in_gate(cell: &Cell, comparison: Option<&Compared>) -> Finding {
    let finding = comparison.map_or_else(|| unfinished(cell), compared);
    let Some(last) = cell.hopeless().filter(|_| finding.1 != Verdict::Fail) else {
        return finding;
    };
    let (side, why) = (last.purpose.name(), last.reason());
    let reason = format!("{MOST_SPOILED} runs of the {side} in a row gave no answer. {why}");
    match last.verdict() {
        Verdict::Error => (Status::Error, Verdict::Error, reason),
        _ => (Status::Inconclusive, Verdict::Inconclusive, reason),
    }
}

fn alone(cell: &Cell, attempt: &Attempt) -> Finding {
    let good = cell.count(Outcome::AsExpected);
    let known = cell.expected.as_ref().map(|expected| {
        let checks = Vec::from_iter(expected.checks.iter().map(String::as_str));
        format!("The known bug fails {}", checks.join(", "))
    });
    let reason = attempt.reason();
    match (cell.outcome(attempt), known) {
        (Outcome::Failed | Outcome::Error, None) => (Status::Broke, Verdict::Fail, reason.into()),
        (Outcome::Failed | Outcome::Error, Some(known)) => {
            let reason = format!("{known}, but this run failed otherwise. {reason}");
            (Status::Broke, Verdict::Fail, reason)
        }
        // It is red because a scenario that has lost its teeth looks just the same.
        (Outcome::UnexpectedPass, Some(known)) if good == 0 => {
            let reason = format!("{known}, but it passed. If it is fixed, drop the expectation.");
            (Status::Fixed, Verdict::Fail, reason)
        }
        (Outcome::Inconclusive, _) if good < cell.runs => {
            let problem = attempt.summary.as_ref().and_then(|s| s.problems.first());
            let reason = match (attempt.verdict(), problem) {
                (Verdict::Fail, Some(problem)) => format!("It failed, but {problem}."),
                (Verdict::Fail, None) => format!("An expected check gave no answer. {reason}"),
                _ => reason.to_owned(),
            };
            (Status::Inconclusive, Verdict::Inconclusive, reason)
        }
        (_, Some(known)) => {
            let all = counted(cell.attempts.len() as u64, "run");
            let reason = format!("{known}, and did so in {good} of {all}.");
            (Status::KnownBug, Verdict::Pass, reason)
        }
        (_, None) if cell.attempts.len() == 1 => (Status::Passed, Verdict::Pass, reason.into()),
        (_, None) => {
            let reason = format!("{good} of {} runs passed.", cell.attempts.len());
            (Status::Passed, Verdict::Pass, reason)
        }
    }
}

fn with_past(cell: &Cell, (status, verdict, reason): Finding) -> Finding {
    let Some(past) = &cell.past else {
        return (status, verdict, reason);
    };
    let failed = cell
        .attempts
        .iter()
        .flat_map(Attempt::failed_checks)
        .collect();
    let failed_before = past.last_failed_checks.as_ref();
    match status {
        _ if !past.slower.is_empty() && verdict < Verdict::Fail => {
            (Status::Slower, Verdict::Fail, past.slower.join(" "))
        }
        Status::Broke if failed_before.is_some_and(|checks| checks.is_superset(&failed)) => {
            (Status::StillFailing, verdict, reason)
        }
        Status::Passed if failed_before.is_some() => (
            Status::Fixed,
            verdict,
            format!("It failed the last time. {reason}"),
        ),
        _ => (status, verdict, reason),
    }
}

fn compared(comparison: &Compared) -> Finding {
    let comparison = match comparison {
        Ok(comparison) => comparison,
        Err(error) => {
            return (
                Status::Error,
                Verdict::Error,
                format!("No comparison: {error}."),
            );
        }
    };
    let changes = || comparison.checks.iter().map(|check| check.status);
    let status = match comparison.verdict {
        _ if changes().any(|change| change.verdict() == Verdict::Fail) => Status::Broke,
        Verdict::Fail | Verdict::Error => Status::Slower,
        Verdict::Inconclusive => Status::Inconclusive,
        Verdict::Pass if changes().any(|change| change == CheckStatus::Fixed) => Status::Fixed,
        Verdict::Pass if changes().any(|c| c == CheckStatus::StillFailing) => Status::StillFailing,
        Verdict::Pass => Status::Passed,
    };
    (status, comparison.verdict, comparison.reason.clone())
}
