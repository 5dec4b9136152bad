//! The strategy of `shrink`: the least of a scenario that still fails in the same way.

pub mod case;
mod search;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use faultgauge_plan::{Document, KnownBugs};
use faultgauge_record::FORMAT;
use faultgauge_reports::hunt::Rate;
use faultgauge_reports::{Analysis, Verdict};
use serde::{Deserialize, Serialize};

pub use search::{Effort, FOCUSED_TRIALS};

use crate::failure::Failure;
use crate::outer::{Prepared, folder};
use crate::runner::{Outcome, Strategy, Trial, checksum};
use crate::terminal;
use case::{Attempt, Case, DRAFT_FILE, RUN_FOLDER, Sighting, TRIAL_FOLDER};

const STATE_FILE: &str = "shrink-state.json";

pub struct Shrink {
    scenario: Document,
    whole: Prepared,
    bugs: KnownBugs,
    effort: Effort,
    state: State,
    attempt: Option<Attempt>,
    /// Of this call's time, the most that goes to measuring the result.
    most_to_measure: Option<Duration>,
    last_run: Duration,
    out: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub struct State {
    format: u32,
    /// A checksum of all that has to be the same for it to resume.
    definition: String,
    seed: u64,
    /// `None` until a run has failed.
    case: Option<Case>,
    /// Of the runs before that.
    verdicts: Vec<Verdict>,
    runs: usize,
}

/// Serialized, it is `shrink.json`.
#[derive(Serialize)]
pub struct Shrunk {
    format: u32,
    pub verdict: Verdict,
    pub reason: String,
    signature: Option<String>,
    pub known: Option<String>,
    /// It starts in the folder, as the next does.
    pub scenario: Option<&'static str>,
    pub report: Option<&'static str>,
    faults_before: usize,
    faults: usize,
    confirmed: Rate,
    runs: usize,
}

impl Shrink {
    /// `failed` is a run of this scenario, if there is one to start from.
    pub fn new(
        scenario: Document,
        failed: Option<&Analysis>,
        (seed, to_measure): (u64, u32),
        labels: BTreeMap<String, String>,
    ) -> Result<Self, Failure> {
        let whole = Prepared::made(&scenario, labels)?;
        whole.check_requirements()?;
        if whole.plan.cluster.is_attached() || scenario.table().contains_key("bench") {
            let why =
                "shrink needs a fresh cluster for each run, and takes neither `attach` nor `bench`";
            return Err(Failure::bad_input(why));
        }
        let all = serde_json::json!([scenario.portable_table().to_string(), whole.builds()]);
        let mut shrink = Self {
            bugs: KnownBugs::built_in(&whole.plan.system.name)?,
            effort: Effort {
                to_confirm: 10,
                to_cut: u32::MAX,
                to_measure,
            },
            state: State {
                format: FORMAT,
                definition: checksum(&all),
                seed,
                case: None,
                verdicts: Vec::new(),
                runs: 0,
            },
            scenario,
            whole,
            attempt: None,
            most_to_measure: None,
            last_run: Duration::ZERO,
            out: PathBuf::new(),
        };
        failed.map(|run| shrink.open(run)).transpose()?;
        Ok(shrink)
    }

    /// Takes on the gravest symptom of this run that is not known, or else the gravest.
    fn open(&mut self, run: &Analysis) -> Result<(), Failure> {
        let sighting = Sighting::all_in(run, &self.bugs)
            .into_iter()
            .min_by_key(|it| it.known.is_some());
        if let Some(sighting) = sighting {
            terminal::note(format_args!(
                "the symptom to keep is {}",
                sighting.symptom.signature
            ));
            self.state.case = Some(Case::open(sighting, run, &self.scenario, self.effort)?);
        }
        Ok(())
    }

    pub fn result(&self) -> Shrunk {
        let (case, verdicts) = (self.state.case.as_ref(), &self.state.verdicts);
        let steps = self.whole.plan.steps.iter();
        let before = steps
            .filter(|step| step.fault().is_some() && !step.spec.skip)
            .count();
        let faults = case.map_or(before, Case::faults);
        let confirmed = case.map(|case| case.search.best().1).unwrap_or_default();
        let Rate { failed, runs } = confirmed;
        let (verdict, reason) = match case.map(|case| &case.sighting.symptom.signature) {
            Some(signature) if failed > 0 => (
                Verdict::Fail,
                format!(
                    "With {faults} of its {before} faults, it failed in {failed} of {runs} runs: {signature}."
                ),
            ),
            Some(signature) => (
                Verdict::Inconclusive,
                format!("No further run failed in the same way: {signature}."),
            ),
            None => (
                verdicts
                    .iter()
                    .max()
                    .copied()
                    .unwrap_or(Verdict::Inconclusive),
                format!(
                    "No check failed in {} runs, so there is nothing to shrink.",
                    verdicts.len()
                ),
            ),
        };
        Shrunk {
            format: FORMAT,
            verdict,
            reason,
            signature: case.map(|case| case.sighting.symptom.signature.clone()),
            known: case.and_then(|case| case.sighting.known.clone()),
            scenario: case.map(|_| folder::SCENARIO_FILE),
            report: (failed > 0).then_some(DRAFT_FILE),
            faults_before: before,
            faults,
            confirmed,
            runs: self.state.runs,
        }
    }
}

impl Strategy for Shrink {
    type State = State;

    const SEARCHES_FOR: Option<Duration> = Some(Duration::from_secs(20 * 60));

    fn title(&self) -> &str {
        "shrink"
    }

    fn needs_lab(&self) -> bool {
        true
    }

    fn state(&self) -> Option<(&'static str, &State)> {
        Some((STATE_FILE, &self.state))
    }

    fn resume(&mut self, earlier: State, out: &Path) -> Result<Option<usize>, Failure> {
        if earlier.definition != self.state.definition {
            return Ok(None);
        }
        folder::remove(&out.join(TRIAL_FOLDER))?;
        self.state = earlier;
        self.state
            .case
            .iter_mut()
            .for_each(|case| case.search.effort = self.effort);
        Ok(Some(self.state.runs))
    }

    fn look_ahead(&mut self, time_left: Duration) -> Result<(), Failure> {
        let most = *self.most_to_measure.get_or_insert(time_left / 4);
        let may_cut = time_left > most.min(self.last_run * self.effort.to_measure);
        let case = self.state.case.as_mut();
        self.attempt = case
            .map(|case| case.next(may_cut, &self.whole.labels))
            .transpose()?
            .flatten();
        Ok(())
    }

    fn next(&self) -> Option<Trial<'_>> {
        let (state, purpose) = (&self.state, format!("run {}", self.state.runs + 1));
        if state.case.is_some() {
            return self.attempt.as_ref().map(|attempt| attempt.trial(&purpose));
        }
        let is_open = state.runs < self.effort.to_confirm as usize
            && !state.verdicts.contains(&Verdict::Error);
        is_open.then(|| {
            case::trial(
                &self.whole,
                state.seed.wrapping_add(state.runs as u64),
                &purpose,
            )
        })
    }

    fn record(&mut self, outcome: Outcome) -> Result<(), Failure> {
        if outcome.is_interrupted {
            return folder::remove(&outcome.folder);
        }
        (self.state.runs, self.last_run) = (self.state.runs + 1, outcome.elapsed);
        if let (Some(case), Some(attempt)) = (&mut self.state.case, self.attempt.take()) {
            let has_failed = case.record(attempt, &outcome, &self.bugs, &self.out)?;
            terminal::note(if has_failed {
                "  it fails in the same way"
            } else {
                "  it does not fail in that way"
            });
            return Ok(());
        }
        let summary = outcome.result?.summary;
        terminal::note(format_args!("  {}: {}", summary.verdict, summary.reason));
        self.state.verdicts.push(summary.verdict);
        self.open(&folder::analyse(&outcome.folder)?)?;
        folder::keep(&outcome.folder, &self.out.join(RUN_FOLDER))
    }

    fn publish(&mut self, out: &Path) -> Result<(), Failure> {
        self.out = out.to_owned();
        self.state
            .case
            .iter()
            .try_for_each(|case| case.publish(out))?;
        folder::write_json(&out.join("shrink.json"), &self.result())
    }
}
