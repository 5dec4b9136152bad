//! One failure that is being confirmed and shrunk, and its folder.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use faultgauge_plan::spec::failure_rate::FailureRate;
use faultgauge_plan::{Document, KnownBugs, Plan, Played};
use faultgauge_record::Mark;
use faultgauge_reports::{Analysis, Symptom, Verdict, bug_report};
use serde::{Deserialize, Serialize};

use super::search::{Effort, Question, Search};
use crate::failure::Failure;
use crate::outer::Prepared;
use crate::outer::folder::{self, SCENARIO_FILE};
use crate::runner::{Outcome, Trial};

/// Where a run is made. Most are removed once they have been judged.
pub const TRIAL_FOLDER: &str = "trial";
/// The latest run that showed the failure.
pub const RUN_FOLDER: &str = "run";
pub const DRAFT_FILE: &str = "bug-report.md";

/// A symptom, with the link of the known bug that it fits.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sighting {
    pub symptom: Symptom,
    pub known: Option<String>,
    /// All that failed in that run.
    pub checks: Vec<String>,
}

impl Sighting {
    pub fn all_in(run: &Analysis, bugs: &KnownBugs) -> Vec<Self> {
        let version = run.header().system.version.as_deref();
        let checks = run.summary().checks.into_iter();
        let failed = checks.filter(|check| check.verdict == Verdict::Fail);
        let checks = Vec::from_iter(failed.map(|check| check.name));
        let sightings = run.symptoms().into_iter().map(|symptom| Self {
            known: bugs
                .find(&symptom.signature, version, &run.evidence(&symptom))
                .map(str::to_owned),
            symptom,
            checks: checks.clone(),
        });
        sightings.collect()
    }

    /// What two sightings of one bug have in common.
    pub fn identity(&self) -> &str {
        self.known.as_deref().unwrap_or(&self.symptom.signature)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Case {
    pub sighting: Sighting,
    pub search: Search,
    title: String,
    /// Each run has another, so that the result does not depend on one.
    seed: u64,
}

/// A case's next run.
pub struct Attempt {
    question: Question,
    pub prepared: Prepared,
    seed: u64,
}

impl Case {
    /// `scenario` is what that run played.
    pub fn open(
        sighting: Sighting,
        run: &Analysis,
        scenario: &Document,
        effort: Effort,
    ) -> Result<Self, Failure> {
        let begun = run
            .steps()
            .iter()
            .filter(|step| step.marks.contains_key(&Mark::Start));
        let played = Vec::from_iter(
            begun
                .filter(|it| !(it.has_missed && it.fault.is_some()))
                .map(|step| Played {
                    step: step.name.clone(),
                    nodes: step.nodes.clone(),
                    statement: step.statement.clone(),
                }),
        );
        let Symptom {
            check,
            suspects,
            load,
            ..
        } = sighting.symptom.clone();
        let text = scenario.pinned(&check, &played)?.text().to_owned();
        Ok(Self {
            sighting,
            search: Search::new(text, suspects, load, effort),
            title: run.header().scenario.clone(),
            seed: run.header().seed,
        })
    }

    pub fn next(
        &mut self,
        may_cut: bool,
        labels: &BTreeMap<String, String>,
    ) -> Result<Option<Attempt>, Failure> {
        let Some(question) = self.search.next(may_cut)? else {
            return Ok(None);
        };
        let document = Document::parse(self.title.clone(), None, &question.text)?;
        let prepared = Prepared::made(&document, labels.clone())?;
        Ok(Some(Attempt {
            question,
            prepared,
            seed: self.seed.wrapping_add(1),
        }))
    }

    /// Keeps the run if it is the best so far, and says whether it showed the failure.
    pub fn record(
        &mut self,
        attempt: Attempt,
        outcome: &Outcome,
        bugs: &KnownBugs,
        home: &Path,
    ) -> Result<bool, Failure> {
        let run = folder::analyse(&outcome.folder).ok();
        let mut sightings = run.iter().flat_map(|run| Sighting::all_in(run, bugs));
        let again = sightings.find(|it| it.identity() == self.sighting.identity());
        let has_failed = again.is_some();
        self.seed = attempt.seed;
        let is_of_the_best = self.search.record(attempt.question, has_failed);
        match again.filter(|_| is_of_the_best) {
            Some(again) => {
                self.sighting = again;
                folder::keep(&outcome.folder, &home.join(RUN_FOLDER))?;
            }
            None => folder::remove(&outcome.folder)?,
        }
        Ok(has_failed)
    }

    /// How many the best scenario has.
    pub fn faults(&self) -> usize {
        let document = Document::parse(self.title.clone(), None, self.search.best().0);
        let steps = document
            .and_then(|it| it.scenario())
            .into_iter()
            .flat_map(|it| it.step);
        steps
            .filter(|(_, step)| step.fault().is_some() && !step.skip)
            .count()
    }

    /// Writes the best scenario, and the draft of a bug report once there is a run to tell of.
    pub fn publish(&self, home: &Path) -> Result<(), Failure> {
        let ((text, rate), symptom) = (self.search.best(), &self.sighting.symptom);
        let (failed, runs) = (rate.failed, rate.runs);
        let document = Document::parse(self.title.clone(), None, text)?.edit(|scenario| {
            scenario.about.clone_from(&symptom.signature);
            scenario.link = self.sighting.known.clone().or(scenario.link.take());
            scenario.failure_rate = (failed > 0).then_some(FailureRate::Measured { failed, runs });
        })?;
        let text = document.text();
        let head = match (failed, runs) {
            (0, 0) => "# It has failed once, and has not been run again.\n".to_owned(),
            (0, _) => format!("# It has failed once, and then in 0 of {runs} runs.\n"),
            _ => String::new(),
        };
        folder::write(&home.join(SCENARIO_FILE), &(head + text))?;
        match self
            .search
            .is_confirmed()
            .then(|| folder::analyse(&home.join(RUN_FOLDER)))
        {
            Some(Ok(run)) => folder::write(
                &home.join(DRAFT_FILE),
                &bug_report(&run, symptom, text, rate),
            ),
            _ => Ok(()),
        }
    }
}

impl Attempt {
    pub fn trial(&self, purpose: &str) -> Trial<'_> {
        trial(&self.prepared, self.seed, purpose)
    }
}

pub fn trial<'a>(prepared: &'a Prepared, seed: u64, purpose: &str) -> Trial<'a> {
    let plan = &prepared.plan;
    let faults = plan
        .steps
        .iter()
        .filter(|step| step.fault().is_some())
        .count();
    let (loads, servers) = (plan.loads.len(), plan.cluster.nodes.len());
    Trial {
        prepared,
        seed,
        folder: Some(TRIAL_FOLDER.into()),
        limit: limit(plan),
        title: format!("{purpose}: seed {seed}, faults {faults}, loads {loads}, servers {servers}"),
    }
}

/// Far beyond what a run takes, so that one that hangs does not hold up the search.
fn limit(plan: &Plan) -> Duration {
    let each = Duration::from_secs(30) * plan.steps.len() as u32;
    let offsets = plan
        .steps
        .iter()
        .map(|step| step.at.offset)
        .chain([plan.duration.offset]);
    Duration::from_secs(600) + each + Duration::from_micros(offsets.sum())
}
