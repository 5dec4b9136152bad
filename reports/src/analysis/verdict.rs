//! The verdict of a run, and its reason.

use faultgauge_record::{Event, Mark, Measure, Phase, StepAction, clipped, plain};

use crate::analysis::check::covers;
use crate::analysis::{Analysis, CheckResult, Verdict};
use crate::words::{LONGEST_LINE, count, counted, length, sentence};

/// Something other than a check that keeps a run from passing.
pub struct Problem {
    pub verdict: Verdict,
    pub text: String,
}

/// Causes come before their effects: errors, then an early end, then steps and loads.
pub fn problems(analysis: &Analysis) -> Vec<Problem> {
    let errors = errors(analysis).map(|text| (Verdict::Error, text));
    let doubts = early_end(analysis).into_iter().chain(idle_parts(analysis));
    let doubts = doubts.chain(broken_loads(analysis));
    let all = errors.chain(doubts.map(|text| (Verdict::Inconclusive, text)));
    all.map(|(verdict, text)| Problem {
        verdict,
        text: plain(&clipped(&text, LONGEST_LINE)),
    })
    .collect()
}

fn errors(analysis: &Analysis) -> impl Iterator<Item = String> {
    let events = analysis.journal.events.iter();
    events.filter_map(|noted| match &noted.event {
        Event::HarnessFailed { reason } => Some(format!("the harness failed: {reason}")),
        Event::SetUpFailed { reason } => Some(format!("set-up did not finish: {reason}")),
        Event::ClientFailed { client, reason, .. } => Some(format!(
            "the probe of client {client} failed, so its loads say nothing about the cluster: {reason}"
        )),
        Event::NodeFailed { node, reason, .. } if noted.phase == Phase::SetUp => {
            Some(format!("during set-up, {node} {reason}"))
        }
        _ => None,
    })
}

fn early_end(analysis: &Analysis) -> Option<String> {
    let timeline = &analysis.timeline;
    let text = if let Some(why) = &analysis.damage {
        &format!("the record could be read only in part: {why}")
    } else if let Some(halt) =
        (analysis.journal.iter()).find(|it| matches!(it, Event::Halted { .. }))
    {
        return super::describe(&analysis.header, halt);
    } else if timeline.interrupted.is_some() {
        "the run was interrupted"
    } else if (analysis.journal.iter()).any(|it| matches!(it, Event::SetUpFailed { .. })) {
        return None;
    } else if timeline.phase() < Phase::Done {
        "the record ends before the run did"
    } else if timeline.start().is_none() {
        "set-up never ended"
    } else {
        return None;
    };
    Some(text.to_owned())
}

/// The steps and loads that did not do their part.
fn idle_parts(analysis: &Analysis) -> Vec<String> {
    let (header, timeline) = (&analysis.header, &analysis.timeline);
    if timeline.start().is_none() {
        return Vec::new();
    }
    let steps = || header.steps.iter().zip(&timeline.steps);
    let failed = steps().filter_map(|(spec, step)| {
        Some(format!(
            "step {} failed: {}",
            spec.name,
            step.failure.as_ref()?
        ))
    });
    let unfinished = steps().filter_map(|(spec, step)| {
        let what = match &spec.action {
            _ if step.failure.is_some() || step.has_missed => return None,
            _ if !step.marks.contains_key(&Mark::Start) => "never started",
            _ if spec.skip => return None,
            StepAction::Fault(_) if step.evidence.is_empty() => {
                "left no evidence that its fault took effect"
            }
            StepAction::Op | StepAction::Wait if !step.marks.contains_key(&Mark::End) => {
                "never finished"
            }
            _ => return None,
        };
        Some(format!("step {} {what}", spec.name))
    });
    let loads = header.loads.iter().zip(&analysis.loads);
    let silent = loads
        .filter(|(_, load)| load.latencies.count() == 0)
        .map(|(spec, _)| format!("load {} recorded no operation", spec.name));
    let faults = || timeline.steps.iter().filter(|step| step.fault.is_some());
    let all_missed = faults().next().is_some() && faults().all(|step| step.has_missed);
    let all_missed = all_missed.then(|| "each of its faults missed".to_owned());
    failed
        .chain(unfinished)
        .chain(all_missed)
        .chain(silent)
        .collect()
}

/// The loads that did not work, with no step to explain it. A benchmark overloads the cluster on
/// purpose, and a scenario that asks for errors from a healthy cluster has explained them itself.
fn broken_loads(analysis: &Analysis) -> impl Iterator<Item = String> {
    let (header, timeline) = (&analysis.header, &analysis.timeline);
    let loads = header.loads.iter().zip(&analysis.recoveries);
    loads.filter_map(move |(load, recoveries)| {
        let wants_errors = header.checks.iter().any(|check| {
            matches!(check.measure, Measure::Errors | Measure::Error(_))
                && check.min.is_some_and(|min| min > 0.0)
                && covers(check, load)
        });
        if !analysis.ladders.is_empty() || (wants_errors && timeline.episodes.is_empty()) {
            return None;
        }
        let broken = recoveries.unexplained.first_broken()?;
        let since = broken.since.zip(timeline.start());
        let since = since.map(|(at, start)| format!(" from {} on", length(at.saturating_sub(start))));
        Some(format!(
            "load {} did not work, with no fault to explain it: {} of {} ({}) failed or were late{}",
            load.name,
            count(broken.bad),
            counted(broken.all, "operation"),
            broken.stream.name(load),
            since.unwrap_or_default()
        ))
    })
}

pub fn decide(
    problems: &[Problem],
    checks: &[CheckResult],
    confirmed_faults: usize,
    headline: Option<String>,
) -> (Verdict, String) {
    let verdicts = problems.iter().map(|problem| problem.verdict);
    let verdicts = verdicts.chain(checks.iter().map(|check| check.verdict));
    let verdict = verdicts.max().unwrap_or(Verdict::Pass);
    let problem = problems.iter().find(|problem| problem.verdict == verdict);
    let mut alike = checks.iter().filter(|check| check.verdict == verdict);
    let reason = match (problem, alike.next()) {
        (Some(problem), _) => problem.text.clone(),
        (None, Some(check)) if verdict != Verdict::Pass => blame(check, alike.count()),
        _ => headline.unwrap_or_else(|| all_is_well(checks.len(), confirmed_faults)),
    };
    (verdict, sentence(&reason))
}

fn blame(check: &CheckResult, others: usize) -> String {
    let (how, likewise) = match (check.verdict, others) {
        (Verdict::Fail, _) => ("failed", "failed"),
        (_, 1) => ("was inconclusive", "was inconclusive"),
        _ => ("was inconclusive", "were inconclusive"),
    };
    let (name, expected) = (&check.name, &check.expected);
    let observed = clipped(&check.observed, LONGEST_LINE);
    let first = match (&check.measure, check.value) {
        (_, None) if check.is_on_recovery() => format!("check {name} {how} on {observed}"),
        _ if check.is_on_recovery() => {
            format!("check {name} {how} on {observed} (expected {expected})")
        }
        (Some(_), Some(_)) => {
            format!("check {name} {how}: expected {expected}, and saw {observed}")
        }
        _ => format!("check {name} {how}: {observed}"),
    };
    match others as u64 {
        0 => first,
        others => format!("{first}; {} {likewise} too", counted(others, "other check")),
    }
}

fn all_is_well(checks: usize, faults: usize) -> String {
    let checks = match checks {
        0 => "the run ended with nothing to check".to_owned(),
        1 => "the only check passed".to_owned(),
        _ => format!("all {checks} checks passed"),
    };
    match faults {
        0 => format!("{checks}, with no fault injected"),
        _ => format!(
            "{checks}, with {}",
            counted(faults as u64, "confirmed fault")
        ),
    }
}
