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
    /// The candidate failed more, but so seldom that the baseline may have been lucky.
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

/// By a fixed number of runs. The worst come first.
pub fn compare_checks(runs: &Sides<Vec<&Summary>>) -> Vec<CheckComparison> {
    judge_checks(runs, |_, baseline, candidate| {
        let test = rank_test(&baseline.outcomes(), &candidate.outcomes());
        let significant = test.p <= ALPHA;
        match (baseline.failed, candidate.failed) {
            (0, _) if significant || candidate.passed == 0 => CheckStatus::NewlyFailing,
            (0, _) => CheckStatus::PossiblyFailing,
            (_, 0) if significant || baseline.passed == 0 => CheckStatus::Fixed,
            (_, 0) => CheckStatus::PossiblyFixed,
            _ if significant && test.candidate_is_higher => CheckStatus::FailingMoreOften,
            _ => CheckStatus::StillFailing,
        }
    })
}

/// `test` is asked about each check that has failed, and that can be judged.
pub fn judge_checks(
    runs: &Sides<Vec<&Summary>>,
    test: impl Fn(&str, &Tally, &Tally) -> CheckStatus,
) -> Vec<CheckComparison> {
    let all = runs.baseline.iter().chain(&runs.candidate);
    let names: BTreeSet<&String> = all.flat_map(|run| &run.checks).map(|c| &c.name).collect();
    let compared = names.into_iter().map(|name| {
        let Sides {
            baseline,
            candidate,
        } = runs.map(|runs| Tally::new(name, runs));
        let status = match (
            baseline.passed + baseline.failed,
            candidate.passed,
            candidate.failed,
        ) {
            (_, 0, 0) | (0, _, 1..) => CheckStatus::Unjudged,
            (_, _, 0) if baseline.failed == 0 => CheckStatus::Passing,
            _ => test(name, &baseline, &candidate),
        };
        CheckComparison {
            name: name.clone(),
            status,
            baseline,
            candidate,
        }
    });
    let mut checks: Vec<_> = compared.collect();
    checks.sort_by_key(|check| check.status);
    checks
}
