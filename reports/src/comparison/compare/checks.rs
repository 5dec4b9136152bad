//! What became of each check: fixed, still failing or newly failing.

use std::collections::BTreeSet;

use serde::Serialize;

use super::Sides;
use super::ranks::{ALPHA, rank_test};
use crate::analysis::{CheckResult, Summary, Verdict};
use crate::comparison::metric::is_sound;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum CheckStatus {
    NewlyFailing,
    FailingMoreOften,
    /// Only the candidate failed, so seldom that the baseline may have been lucky.
    PossiblyFailing,
    /// A side has no result for it.
    Unjudged,
    Fixed,
    /// Only the baseline failed, so seldom that the candidate may have been lucky.
    PossiblyFixed,
    StillFailing,
    Passing,
}

impl CheckStatus {
    pub fn verdict(self) -> Verdict {
        match self {
            Self::NewlyFailing | Self::FailingMoreOften => Verdict::Fail,
            Self::PossiblyFailing | Self::Unjudged => Verdict::Inconclusive,
            Self::Fixed | Self::PossiblyFixed | Self::StillFailing | Self::Passing => Verdict::Pass,
        }
    }
}

/// One check on one side.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Tally {
    pub passed: usize,
    pub failed: usize,
    /// What its first failure showed.
    pub observed: Option<String>,
}

impl Tally {
    /// A failure counts wherever it was seen, but a pass only in a sound run.
    fn new(name: &str, runs: &[&Summary]) -> Self {
        let results = |verdict, counts: fn(&Summary) -> bool| -> Vec<&CheckResult> {
            let checks = runs
                .iter()
                .filter(|run| counts(run))
                .flat_map(|run| &run.checks);
            checks
                .filter(|c| c.name == name && c.verdict == verdict)
                .collect()
        };
        let failures = results(Verdict::Fail, |run| run.verdict != Verdict::Error);
        Self {
            passed: results(Verdict::Pass, is_sound).len(),
            failed: failures.len(),
            observed: failures.first().map(|check| check.observed.clone()),
        }
    }

    /// On these, the rank test is Fisher's exact test.
    fn outcomes(&self) -> Vec<f64> {
        [vec![0.0; self.passed], vec![1.0; self.failed]].concat()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct CheckComparison {
    pub name: String,
    pub status: CheckStatus,
    pub baseline: Tally,
    pub candidate: Tally,
}

/// The worst come first.
pub fn compare_checks(runs: &Sides<Vec<&Summary>>) -> Vec<CheckComparison> {
    let all = runs.baseline.iter().chain(&runs.candidate);
    let names: BTreeSet<&String> = all.flat_map(|run| &run.checks).map(|c| &c.name).collect();
    let compared = names.into_iter().map(|name| {
        let Sides {
            baseline,
            candidate,
        } = runs.map(|runs| Tally::new(name, runs));
        CheckComparison {
            name: name.clone(),
            status: status(&baseline, &candidate),
            baseline,
            candidate,
        }
    });
    let mut checks: Vec<_> = compared.collect();
    checks.sort_by_key(|check| check.status);
    checks
}

fn status(baseline: &Tally, candidate: &Tally) -> CheckStatus {
    let (before, after) = (baseline.outcomes(), candidate.outcomes());
    if after.is_empty() || (before.is_empty() && candidate.failed > 0) {
        return CheckStatus::Unjudged;
    }
    let test = rank_test(&before, &after);
    let significant = test.p <= ALPHA;
    match (baseline.failed, candidate.failed) {
        (0, 0) => CheckStatus::Passing,
        (0, _) if significant || candidate.passed == 0 => CheckStatus::NewlyFailing,
        (0, _) => CheckStatus::PossiblyFailing,
        (_, 0) if significant || baseline.passed == 0 => CheckStatus::Fixed,
        (_, 0) => CheckStatus::PossiblyFixed,
        _ if significant && test.candidate_is_higher => CheckStatus::FailingMoreOften,
        _ => CheckStatus::StillFailing,
    }
}
