//! A comparison of pairs of runs that may be asked again after each pair, until it has an answer.

mod metrics;
mod signs;

use std::collections::BTreeMap;

use super::checks::judge_checks;
use super::evidence::gather;
use super::ranks::ALPHA;
use super::{CheckStatus, CompareError, Comparison, MetricStatus, Sides, Tally, conditions};
use crate::analysis::{SignalSummary, Summary, Verdict};
use crate::comparison::metric::{MetricKind, is_sound};
use crate::words::counted;
use signs::SignTest;

const USUAL_TOLERANCE: f64 = 0.15;
/// Of a p99 or a gauge's maximum, which a few operations decide.
const USUAL_TOLERANCE_OF_TAILS: f64 = 0.5;
/// A flaky check fails only in the candidate, so many times running, in at most 1 of 256 gates.
const ALWAYS: usize = 4;

/// Shares of the baseline by which metrics may get worse.
#[derive(Debug, Clone, Copy)]
pub struct Tolerances<'a> {
    pub usual: Option<f64>,
    /// By the name of a kind of metric, or of a signal, which is then compared in any case.
    pub own: &'a BTreeMap<String, f64>,
}

impl Tolerances<'_> {
    fn of(self, kind: &MetricKind, run: &Summary) -> f64 {
        let name = kind.signal().map_or(kind.name(), |it| it.name.clone());
        let is_gauge = matches!(
            run.signals.get(&name),
            Some(Some(SignalSummary::Gauge { .. }))
        );
        let usual = match is_gauge || *kind == MetricKind::LatencyP99 {
            true => USUAL_TOLERANCE_OF_TAILS,
            false => USUAL_TOLERANCE,
        };
        self.own.get(&name).copied().or(self.usual).unwrap_or(usual)
    }
}

/// The two questions that are asked of each check and each metric.
struct Tests {
    /// Any one alarm fails the gate, so they share the error rate.
    worse: SignTest,
    /// All have to pass, so each can have the whole error rate.
    not_worse: SignTest,
}

impl Tests {
    fn new(questions: usize, pairs: usize) -> Self {
        Self {
            worse: SignTest::new(share_of(questions), pairs),
            not_worse: SignTest::new(ALPHA, pairs),
        }
    }
}

fn share_of(questions: usize) -> f64 {
    ALPHA / questions.max(1) as f64
}

pub fn pairs_to_pass() -> usize {
    SignTest::pairs_needed(ALPHA)
}

/// A run without one takes no place in a pair.
pub fn has_answer(run: &Summary) -> bool {
    matches!(run.verdict, Verdict::Pass | Verdict::Fail)
}

/// Each side's runs are in order of time. Its nth run that has an answer belongs to the nth pair.
pub fn gate(
    baseline: &[Summary],
    candidate: &[Summary],
    tolerances: Tolerances<'_>,
) -> Result<Comparison, CompareError> {
    let all = Sides {
        baseline,
        candidate,
    }
    .map(|&runs| Vec::from_iter(runs));
    if let Some((side, _)) = all.named().into_iter().find(|(_, runs)| runs.is_empty()) {
        return Err(CompareError::NoRuns(side));
    }
    if let Some(mismatch) = conditions::mismatches(&all).into_iter().next() {
        return Err(mismatch);
    }
    let answers =
        all.map(|runs| Vec::from_iter(runs.iter().copied().filter(|run| has_answer(run))));
    let (paired, sound) = (
        pairs_where(&answers, has_answer),
        pairs_where(&answers, is_sound),
    );

    let tests = Tests::new(all.candidate[0].checks.len(), paired.candidate.len());
    let checks = judge_checks(&paired, |name, before, after| {
        check_status(name, before, after, &paired, &tests)
    });

    let signals = Vec::from_iter(tolerances.own.keys().cloned());
    let (evidence, pairs) = (gather(&sound, &signals), sound.candidate.len());
    let tests = Tests::new(evidence.len(), pairs);
    let metrics = Vec::from_iter(evidence.iter().map(|it| {
        let tolerance = tolerances.of(&it.metric.kind, sound.baseline[0]);
        it.in_pairs(tolerance, &tests)
    }));

    let (to_pass, to_fail) = (
        pairs_to_pass(),
        SignTest::pairs_needed(share_of(metrics.len())),
    );
    let is_open = metrics
        .iter()
        .any(|it| it.status == MetricStatus::Inconclusive);
    let is_broken = checks.iter().any(|it| it.status.verdict() == Verdict::Fail);
    let too_few = (!is_broken && (pairs < to_pass || (is_open && pairs < to_fail))).then(|| {
        format!(
            "With {} of sound runs it could have seen no change in a metric, however large. A pass takes at least {to_pass} pairs, and a regression {to_fail}.",
            counted(pairs as u64, "pair")
        )
    });
    let kept = all.map(|runs| runs.iter().filter(|run| is_sound(run)).count());
    let spoiled = lost_many_more(kept, all.map(Vec::len)).then(|| {
        let lost = counted(
            (all.candidate.len() - kept.candidate) as u64,
            "candidate run",
        );
        format!(
            "{lost} had to be set aside, far more than of the baseline, and the change may be why."
        )
    });
    Ok(Comparison {
        warnings: conditions::warnings(&all, &sound, &signals),
        tolerance: tolerances.usual,
        runs_needed: to_fail,
        pairs: Some(pairs),
        ..Comparison::new(&all, checks, metrics, spoiled.or(too_few))
    })
}

impl Comparison {
    /// Whether a gate needs no further pair. The metrics of a build that breaks a check mean little.
    pub(crate) fn is_settled(&self) -> bool {
        let is_decided = self
            .metrics
            .iter()
            .all(|it| it.status != MetricStatus::Inconclusive);
        let is_broken = self
            .checks
            .iter()
            .any(|it| it.status.verdict() == Verdict::Fail);
        is_broken || (is_decided && self.verdict != Verdict::Inconclusive)
    }
}

fn pairs_where<'a>(
    runs: &Sides<Vec<&'a Summary>>,
    holds: fn(&Summary) -> bool,
) -> Sides<Vec<&'a Summary>> {
    let pairs = runs
        .baseline
        .iter()
        .copied()
        .zip(runs.candidate.iter().copied());
    let (baseline, candidate) = pairs
        .filter(|(one, other)| holds(one) && holds(other))
        .unzip();
    Sides {
        baseline,
        candidate,
    }
}

/// Whether the candidate lost over a quarter of its runs more than the baseline. Those may be its worst.
fn lost_many_more(kept: Sides<usize>, all: Sides<usize>) -> bool {
    let share = |kept: usize, all: usize| kept as f64 / all.max(1) as f64;
    share(kept.baseline, all.baseline) - share(kept.candidate, all.candidate) > 0.25
}

fn check_status(
    name: &str,
    before: &Tally,
    after: &Tally,
    pairs: &Sides<Vec<&Summary>>,
    tests: &Tests,
) -> CheckStatus {
    let failure = |run: &Summary| f64::from(run.checks_with(Verdict::Fail).contains(name));
    let pairs = pairs.baseline.iter().zip(&pairs.candidate);
    let losses = Vec::from_iter(pairs.map(|(before, after)| failure(after) - failure(before)));
    let unequal = Vec::from_iter(losses.iter().copied().filter(|loss| *loss != 0.0));
    let is_worse = tests.worse.lower_bound(&unequal) > 0.0;
    let is_better = tests.worse.upper_bound(&unequal) < 0.0;
    match (before.failed, after.failed) {
        (0, failed) if is_worse || (after.passed == 0 && failed >= ALWAYS) => {
            CheckStatus::NewlyFailing
        }
        (0, _) => CheckStatus::PossiblyFailing,
        (_, 0) if is_better || before.passed == 0 => CheckStatus::Fixed,
        (_, 0) => CheckStatus::PossiblyFixed,
        _ if is_worse => CheckStatus::FailingMoreOften,
        _ if after.failed <= before.failed || tests.not_worse.upper_bound(&losses) <= 0.0 => {
            CheckStatus::StillFailing
        }
        _ => CheckStatus::PossiblyFailing,
    }
}
