//! All that a hunt knows of one failure, from its first sighting to its shrunk scenario.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use faultgauge_plan::{Document, KnownBugs};
use faultgauge_reports::Analysis;
use faultgauge_reports::hunt::Finding;
use serde::{Deserialize, Serialize};

use super::folder;
use crate::failure::Failure;
use crate::outer::folder::SCENARIO_FILE;
use crate::runner::Outcome;
use crate::shrink::case::{Attempt, Case, DRAFT_FILE, RUN_FOLDER, Sighting};
use crate::shrink::{Effort, FOCUSED_TRIALS};
use crate::terminal;

const FOR_A_NEW_ONE: Effort = Effort {
    to_confirm: 1,
    to_cut: 16,
    to_measure: 3,
};
const FOR_A_KNOWN_ONE: Effort = Effort {
    to_confirm: 1,
    to_cut: 0,
    to_measure: 0,
};
/// So many sightings get their runs, if none is confirmed.
const MOST_CHANCES: u32 = 4;

#[derive(Serialize, Deserialize)]
pub struct Trail {
    number: usize,
    case: Case,
    sightings: u64,
    chances: u32,
    found_after_seconds: f64,
    runs: usize,
    /// With those of its earlier sightings.
    pub all_runs: usize,
    last_run: Duration,
    has_ended: bool,
}

/// The most urgent first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    ConfirmNew,
    /// It has had no trial yet, and the first is short.
    TryKnown,
    /// It has been seen just once, and its first trials have passed.
    ConfirmDoubtful,
    ConfirmKnown,
    Shrink,
}

/// Begins a trail, or adds to the one of this failure. It comes with a run, its folder and its scenario.
pub fn sighted(
    trails: &mut Vec<Trail>,
    sighting: Sighting,
    (run, run_folder, scenario): (&Analysis, &Path, &Document),
    seconds: f64,
    out: &Path,
) -> Result<(), Failure> {
    let place = trails
        .iter()
        .position(|it| it.case.sighting.identity() == sighting.identity());
    let mut earlier = place.map(|place| &mut trails[place]);
    earlier.iter_mut().for_each(|it| it.sightings += 1);
    if earlier
        .as_ref()
        .is_some_and(|it| it.case.search.is_confirmed() || it.chances >= MOST_CHANCES)
    {
        return Ok(());
    }
    let (sightings, chances, all_runs) =
        earlier.map_or((1, 0, 0), |it| (it.sightings, it.chances, it.all_runs));
    let effort = if sighting.known.is_some() {
        FOR_A_KNOWN_ONE
    } else {
        FOR_A_NEW_ONE
    };
    let trail = Trail {
        number: place.unwrap_or(trails.len()) + 1,
        case: Case::open(sighting, run, scenario, effort)?,
        sightings,
        chances: chances + 1,
        found_after_seconds: seconds,
        runs: 0,
        all_runs,
        last_run: Duration::ZERO,
        has_ended: false,
    };
    trail.tell("seen");
    let home = out.join(trail.home());
    folder::copy_run(run_folder, &home.join(RUN_FOLDER))?;
    trail.case.publish(&home)?;
    match place {
        Some(place) => trails[place] = trail,
        None => trails.push(trail),
    }
    Ok(())
}

impl Trail {
    fn home(&self) -> String {
        format!("findings/{}", self.number)
    }

    pub fn stage(&self) -> Stage {
        match (self.case.search.is_confirmed(), &self.case.sighting.known) {
            (true, _) => Stage::Shrink,
            (false, None) if self.runs < FOCUSED_TRIALS || self.sightings > 1 => Stage::ConfirmNew,
            (false, None) => Stage::ConfirmDoubtful,
            (false, Some(_)) if self.all_runs == 0 => Stage::TryKnown,
            (false, Some(_)) => Stage::ConfirmKnown,
        }
    }

    pub fn purpose(&self) -> String {
        let verb = if self.stage() == Stage::Shrink {
            "shrinking"
        } else {
            "confirming"
        };
        format!("{verb} finding {}", self.number)
    }

    pub fn next(
        &mut self,
        time_left: Duration,
        labels: &BTreeMap<String, String>,
    ) -> Result<Option<Attempt>, Failure> {
        if self.has_ended {
            return Ok(None);
        }
        let may_cut = time_left > 2 * self.last_run;
        let attempt = self.case.next(may_cut, labels)?;
        self.has_ended = attempt.is_none() && may_cut;
        Ok(attempt)
    }

    pub fn record(
        &mut self,
        attempt: Attempt,
        outcome: &Outcome,
        bugs: &KnownBugs,
        seconds: f64,
        out: &Path,
    ) -> Result<(), Failure> {
        let (home, was_confirmed) = (out.join(self.home()), self.case.search.is_confirmed());
        (self.runs, self.last_run) = (self.runs + 1, outcome.elapsed);
        self.all_runs += 1;
        match self.case.record(attempt, outcome, bugs, &home)? {
            true if !was_confirmed => {
                self.found_after_seconds = seconds;
                self.tell("confirmed");
            }
            true => terminal::note("          it fails in the same way"),
            false => terminal::note("          it does not fail in that way"),
        }
        self.case.publish(&home)
    }

    fn tell(&self, news: &str) {
        let Sighting { symptom, known, .. } = &self.case.sighting;
        let known = known
            .as_ref()
            .map(|link| format!(" (known as {link})"))
            .unwrap_or_default();
        terminal::note(format_args!(
            "          finding {} {news}: {}{known}",
            self.number, symptom.signature
        ));
    }

    pub fn finding(&self) -> Finding {
        let (
            Sighting {
                symptom,
                known,
                checks,
            },
            home,
        ) = (self.case.sighting.clone(), self.home());
        Finding {
            signature: symptom.signature,
            checks,
            found_after_seconds: self.found_after_seconds,
            scenario: format!("{home}/{SCENARIO_FILE}"),
            confirmed: self.case.search.best().1,
            known,
            observed: symptom.observed,
            sightings: self.sightings,
            faults: self.case.faults(),
            run: format!("{home}/{RUN_FOLDER}"),
            report: self
                .case
                .search
                .is_confirmed()
                .then(|| format!("{home}/{DRAFT_FILE}")),
        }
    }
}
