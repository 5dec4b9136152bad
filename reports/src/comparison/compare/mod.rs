//! Two sets of repeated runs, side by side: what broke, what got slower and what got fixed.
//!
//! The sample is a run, never a request: the requests of one run share its luck.

mod checks;
mod conditions;
mod evidence;
mod gate;
mod metrics;
pub(crate) mod ranks;
mod wording;

use std::collections::BTreeMap;

use faultgauge_record::{Build, FORMAT, Machine, plain};
use serde::Serialize;

pub use checks::{CheckComparison, CheckStatus, Tally};
pub use evidence::Sample;
pub use gate::{Tolerances, gate, has_answer, pairs_to_pass};
pub use metrics::{MetricComparison, MetricStatus, Size};
pub use ranks::Interval;

use crate::analysis::{Summary, Verdict};
use crate::comparison::metric::{UnknownSignal, is_sound};
use crate::words::counted;

/// The work of the exact test grows with the fourth power of this.
const MOST_RUNS: usize = 100;

#[derive(Debug, Clone, Copy, Default)]
pub struct Options<'a> {
    /// Signals to compare although their system leaves them out.
    pub signals: &'a [String],
    /// Pass only when a loss of more than this share is ruled out for every metric.
    pub tolerance: Option<f64>,
    /// Compare runs of different scenarios or machines, with a warning.
    pub allow_mismatch: bool,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum CompareError {
    #[error("the {0} has no runs")]
    NoRuns(&'static str),
    #[error("the {0} has {1} runs, and the limit is {MOST_RUNS} a side")]
    TooManyRuns(&'static str, usize),
    #[error("the runs are of different scenarios: {}", plain(&.0.join("; ")))]
    Scenarios(Vec<String>),
    #[error("the runs are from different machines: {}", plain(&.0.join("; ")))]
    Machines(Vec<String>),
    #[error(transparent)]
    Signal(#[from] UnknownSignal),
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Comparison {
    pub format: u32,
    pub scenario: String,
    /// `Fail` is a regression. It is never `Error`.
    pub verdict: Verdict,
    /// What changed, in a sentence or a few.
    pub reason: String,
    pub warnings: Vec<String>,
    pub tolerance: Option<f64>,
    /// The fewest sound runs a side with which a change in these metrics can be significant.
    pub runs_needed: usize,
    /// In a gate: how many pairs of runs it has made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pairs: Option<usize>,
    pub baseline: Side,
    pub candidate: Side,
    pub checks: Vec<CheckComparison>,
    pub metrics: Vec<MetricComparison>,
}

/// What was run on one side, as its first run has it.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Side {
    pub system: Build,
    pub clients: Vec<Build>,
    pub labels: BTreeMap<String, String>,
    pub machine: Machine,
    pub command: Vec<String>,
    /// All of them, with those set aside.
    pub runs: usize,
    pub set_aside: Vec<SetAside>,
}

/// A run whose numbers were not used.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct SetAside {
    /// Its place among the side's runs in order of time, from 1.
    pub run: usize,
    pub seed: u64,
    pub verdict: Verdict,
    pub reason: String,
}

pub fn compare(
    baseline: &[Summary],
    candidate: &[Summary],
    options: Options<'_>,
) -> Result<Comparison, CompareError> {
    let all = Sides {
        baseline,
        candidate,
    }
    .map(|&runs| {
        let mut runs = Vec::from_iter(runs);
        runs.sort_by_key(|run| run.started_unix_micros);
        runs
    });
    for (side, runs) in all.named() {
        match runs.len() {
            0 => return Err(CompareError::NoRuns(side)),
            1..=MOST_RUNS => {}
            more => return Err(CompareError::TooManyRuns(side, more)),
        }
    }
    let described = baseline
        .iter()
        .chain(candidate)
        .flat_map(|run| run.signal_metrics.keys());
    UnknownSignal::find(options.signals, described)?;
    let mut warnings = Vec::new();
    for mismatch in conditions::mismatches(&all) {
        if !options.allow_mismatch {
            return Err(mismatch);
        }
        warnings.push(mismatch.to_string());
    }
    let sound = all.map(|runs| Vec::from_iter(runs.iter().copied().filter(|run| is_sound(run))));
    warnings.extend(conditions::warnings(&all, &sound, options.signals));

    let checks = checks::compare_checks(&all);
    let metrics = metrics::compare_metrics(&sound, options);
    let tested = metrics.iter().filter(|metric| metric.p.is_some()).count();
    let shortage = shortage(sound.map(Vec::len), all.map(Vec::len), tested);
    Ok(Comparison {
        warnings,
        tolerance: options.tolerance,
        runs_needed: ranks::runs_needed(tested),
        ..Comparison::new(&all, checks, metrics, shortage)
    })
}

impl Comparison {
    /// `shortage` is why the runs cannot support a pass, if they cannot.
    fn new(
        all: &Sides<Vec<&Summary>>,
        checks: Vec<CheckComparison>,
        metrics: Vec<MetricComparison>,
        shortage: Option<String>,
    ) -> Self {
        let verdicts = (checks.iter().map(|check| check.status.verdict()))
            .chain(metrics.iter().map(|metric| metric.status.verdict()))
            .chain(shortage.as_ref().map(|_| Verdict::Inconclusive));
        Self {
            format: FORMAT,
            scenario: all.candidate[0].scenario.clone(),
            verdict: verdicts.max().unwrap_or(Verdict::Pass),
            reason: wording::reason(&checks, &metrics, shortage),
            warnings: Vec::new(),
            tolerance: None,
            runs_needed: 0,
            pairs: None,
            baseline: Side::new(&all.baseline),
            candidate: Side::new(&all.candidate),
            checks,
            metrics,
        }
    }
}

/// Why the sound runs cannot support a pass, if they cannot.
fn shortage(sound: Sides<usize>, all: Sides<usize>, tested: usize) -> Option<String> {
    if !ranks::can_detect(sound.baseline, sound.candidate, tested) {
        return Some(format!(
            "Too few runs: the baseline has {} and the candidate {}, and each needs {}.",
            counted(sound.baseline as u64, "sound run"),
            sound.candidate,
            ranks::runs_needed(tested)
        ));
    }
    lost_more(sound, all).then(|| {
        let lost = counted((all.candidate - sound.candidate) as u64, "candidate run");
        format!("{lost} had to be set aside, more than of the baseline, and the change may be why.")
    })
}

/// Whether the candidate kept a smaller share of its runs. Those that it lost may be its worst.
fn lost_more(kept: Sides<usize>, all: Sides<usize>) -> bool {
    kept.candidate * all.baseline < kept.baseline * all.candidate
}

impl Side {
    fn new(runs: &[&Summary]) -> Self {
        let unsound = (1..).zip(runs).filter(|(_, run)| !is_sound(run));
        let set_aside = unsound.map(|(place, run)| SetAside {
            run: place,
            seed: run.seed,
            verdict: run.verdict,
            reason: run.problems.first().unwrap_or(&run.reason).clone(),
        });
        Self {
            system: runs[0].system.clone(),
            clients: runs[0].clients.clone(),
            labels: runs[0].labels.clone(),
            machine: runs[0].machine.clone(),
            command: runs[0].command.clone(),
            runs: runs.len(),
            set_aside: set_aside.collect(),
        }
    }
}

#[derive(Debug, Clone, Copy)]
struct Sides<T> {
    baseline: T,
    candidate: T,
}

impl<T> Sides<T> {
    fn map<U>(&self, each: impl Fn(&T) -> U) -> Sides<U> {
        Sides {
            baseline: each(&self.baseline),
            candidate: each(&self.candidate),
        }
    }

    fn named(&self) -> [(&'static str, &T); 2] {
        [("baseline", &self.baseline), ("candidate", &self.candidate)]
    }
}
