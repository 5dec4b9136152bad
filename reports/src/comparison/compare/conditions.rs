//! Whether two sets of runs were made in a way that lets them be compared.

use std::collections::BTreeSet;

use super::ranks::median;
use super::{CompareError, Sides};
use crate::analysis::Summary;
use crate::words::{machine_name, time};

/// Counts and rates are over a whole run, so they move with its length.
const DURATION_GAP: f64 = 0.1;

type Runs<'a> = Sides<Vec<&'a Summary>>;

/// Differences that void a comparison unless the user accepts them.
pub fn mismatches(runs: &Runs) -> Vec<CompareError> {
    let distinct = |describe: fn(&Summary) -> String| {
        let all = runs.baseline.iter().chain(&runs.candidate);
        let found: BTreeSet<String> = all.map(|run| describe(run)).collect();
        (found.len() > 1).then(|| Vec::from_iter(found))
    };
    let scenarios = distinct(|run| run.scenario.clone()).map(CompareError::Scenarios);
    let machines = distinct(|run| machine_name(&run.machine)).map(CompareError::Machines);
    scenarios.into_iter().chain(machines).collect()
}

/// What the reader should know before trusting the result.
pub fn warnings(all: &Runs, sound: &Runs, signals: &[String]) -> Vec<String> {
    let mut warnings = mixed_builds(all);
    warnings.extend(order(all));
    warnings.extend(durations(sound));
    warnings.extend(moved_bounds(all));
    warnings.extend(incomplete_signals(sound, signals));
    warnings
}

fn mixed_builds(runs: &Runs) -> Vec<String> {
    let sides = runs.named().into_iter();
    let differ = |a: &Summary, b: &Summary| a.system != b.system || a.clients != b.clients;
    sides
        .filter(|(_, runs)| runs.windows(2).any(|pair| differ(pair[0], pair[1])))
        .map(|(side, _)| format!("the {side} mixes runs of different builds"))
        .collect()
}

fn order(runs: &Runs) -> Option<String> {
    let Sides {
        baseline,
        candidate,
    }: Sides<Vec<u64>> = runs.map(|runs| runs.iter().map(|run| run.started_unix_micros).collect());
    if baseline.iter().any(|start| candidate.contains(start)) {
        return Some("some runs are on both sides".to_owned());
    }
    let in_blocks = baseline.last() < candidate.first() || candidate.last() < baseline.first();
    (in_blocks && baseline.len() + candidate.len() > 2).then(|| {
        "the sides ran one after the other, so a drift of the machine would look like a change"
            .to_owned()
    })
}

fn durations(runs: &Runs) -> Option<String> {
    let medians = runs.map(|runs| median(&Vec::from_iter(runs.iter().map(|r| r.duration_seconds))));
    let (before, after) = (medians.baseline?, medians.candidate?);
    ((after - before).abs() > DURATION_GAP * before).then(|| {
        let (before, after) = (time(before), time(after));
        format!("a baseline run lasts {before} and a candidate run {after}, which moves counts and rates")
    })
}

/// A check that was loosened is not a fix.
fn moved_bounds(runs: &Runs) -> Vec<String> {
    let pairs = runs.baseline[0].checks.iter().filter_map(|before| {
        let mut checks = runs.candidate[0].checks.iter();
        Some((before, checks.find(|after| after.name == before.name)?))
    });
    pairs
        .filter(|(before, after)| before.measure.is_some() && before.expected != after.expected)
        .map(|(before, after)| {
            format!(
                "check {} expects {} of the baseline, and {} of the candidate",
                before.name, before.expected, after.expected
            )
        })
        .collect()
}

/// A signal that no run observed in full has no row, which must not read as "no change".
fn incomplete_signals(runs: &Runs, asked: &[String]) -> Vec<String> {
    let all = || runs.baseline.iter().chain(&runs.candidate);
    let signals = all().flat_map(|run| &run.signal_metrics);
    let wanted = signals.filter(|(name, it)| it.is_wanted(name, asked));
    let wanted = BTreeSet::from_iter(wanted.map(|(name, _)| name));
    let unobserved = wanted.into_iter().filter_map(|name| {
        let whys: Option<Vec<_>> = all().map(|run| run.incomplete_signals.get(name)).collect();
        Some(format!("{name} was not compared: {}", whys?.first()?))
    });
    unobserved.collect()
}
