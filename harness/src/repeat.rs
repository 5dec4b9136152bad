//! The strategy of `run` and `bench`: one plan, a number of times, each with the next seed.

use std::path::{Path, PathBuf};
use std::time::Duration;

use faultgauge_record::FORMAT;
use faultgauge_reports::Summary;
use serde::{Deserialize, Serialize};

use crate::failure::Failure;
use crate::outer::{Prepared, folder};
use crate::runner::{Outcome, Shard, Strategy, Trial, checksum, deal};
use crate::terminal;

/// It is there only while runs are left.
pub const STATE_FILE: &str = "repeat.json";

pub struct Repeat {
    prepared: Prepared,
    repeats: u32,
    /// Those of this shard's runs, from 1.
    numbers: Vec<u32>,
    state: State,
    /// Of each run so far, and last of an interrupted one.
    pub summaries: Vec<Summary>,
    /// Whether each run's table is printed.
    shows_runs: bool,
    unshown: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct State {
    format: u32,
    /// A checksum of all that has to be the same for it to resume.
    definition: String,
    first_seed: u64,
    finished: usize,
}

impl Repeat {
    pub fn new(
        prepared: Prepared,
        repeats: u32,
        first_seed: u64,
        shard: Shard,
        shows_runs: bool,
    ) -> Result<Self, Failure> {
        let shards = (1..).zip(deal(&vec![1; repeats as usize], shard.count));
        let numbers = Vec::from_iter(shards.filter(|it| it.1 == shard.number).map(|it| it.0));
        if numbers.is_empty() {
            let Shard { number, count } = shard;
            return Err(Failure::BadInput(format!(
                "--shard {number}/{count} would have no run: give --repeat {count} or more"
            )));
        }
        let (resolved, labels) = (&prepared.resolved, &prepared.labels);
        let all = serde_json::json!([resolved, labels, prepared.builds(), repeats, numbers]);
        let state = State {
            format: FORMAT,
            definition: checksum(&all),
            first_seed,
            finished: 0,
        };
        Ok(Self {
            prepared,
            repeats,
            numbers,
            state,
            summaries: Vec::new(),
            shows_runs,
            unshown: None,
        })
    }

    fn folder_of(&self, number: u32) -> PathBuf {
        format!(
            "run-{number:0width$}",
            width = self.repeats.to_string().len()
        )
        .into()
    }
}

impl Strategy for Repeat {
    type State = State;

    fn title(&self) -> &str {
        &self.prepared.plan.scenario
    }

    fn needs_lab(&self) -> bool {
        !self.prepared.plan.cluster.is_attached()
    }

    fn state(&self) -> Option<(&'static str, &State)> {
        let has_more = self.state.finished < self.numbers.len();
        (self.repeats > 1 && has_more).then_some((STATE_FILE, &self.state))
    }

    fn resume(&mut self, earlier: State, out: &Path) -> Result<Option<usize>, Failure> {
        if earlier.definition != self.state.definition {
            return Ok(None);
        }
        for number in self.numbers.iter().take(earlier.finished) {
            let analysis = folder::analyse(&out.join(self.folder_of(*number)))?;
            self.summaries.push(analysis.summary());
        }
        self.state = earlier;
        Ok(Some(self.summaries.len()))
    }

    fn next(&self) -> Option<Trial<'_>> {
        let (number, repeats) = (*self.numbers.get(self.state.finished)?, self.repeats);
        let seed = self.state.first_seed.wrapping_add((number - 1).into());
        let (build, _) = &self.prepared.builds()[0];
        let which = (repeats > 1).then(|| format!(", run {number} of {repeats}"));
        Some(Trial {
            prepared: &self.prepared,
            seed,
            folder: (repeats > 1).then(|| self.folder_of(number)),
            limit: Duration::MAX,
            title: format!(
                "{} on {build}, seed {seed}{}",
                self.title(),
                which.unwrap_or_default()
            ),
        })
    }

    fn record(&mut self, outcome: Outcome) -> Result<(), Failure> {
        let finished = outcome.result?;
        self.unshown = Some(finished.text);
        self.summaries.push(finished.summary);
        self.state.finished += usize::from(!outcome.is_interrupted);
        Ok(())
    }

    fn publish(&mut self, out: &Path) -> Result<(), Failure> {
        if let Some(text) = self.unshown.take().filter(|_| self.shows_runs) {
            terminal::note("");
            terminal::result(text);
        }
        let state = out.join(STATE_FILE);
        if self.state().is_none() && state.exists() {
            std::fs::remove_file(&state).map_err(Failure::cannot("remove", &state))?;
        }
        Ok(())
    }
}
