//! The strategy of `nightly`: each cell of one shard of a suite, with its retries or its baseline.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use faultgauge_plan::{CellPlan, Suite};
use faultgauge_record::{FORMAT, Span};
use faultgauge_reports::history::{self, History};
use faultgauge_reports::suite::{
    Attempt, Baseline, COMPARISON_FILE, Cell, Expected, Purpose, Report, Results, Row,
};

use super::folder::{STATE_FILE, write_reports};

use crate::failure::Failure;
use crate::outer::{Prepared, folder};
use crate::runner::{Outcome, Shard, Strategy, Trial, checksum, deal, numbered_folder};
use crate::terminal;

/// How often a run that did not go as expected is repeated, with its own seed.
const RETRIES: usize = 2;

/// A shard with its software on disk.
pub struct SuiteRun {
    results: Results,
    work: Vec<Work>,
    /// With its folder.
    history: Option<(PathBuf, History)>,
    has_place_in_history: bool,
    has_forecast: bool,
}

/// A cell that this shard has to run.
struct Work {
    place: usize,
    plan: CellPlan,
    /// The candidate, and then the baseline if there is one.
    sides: Vec<Prepared>,
    /// Whether its final result has been shown.
    is_shown: bool,
}

impl SuiteRun {
    pub fn prepare(
        suite: Suite,
        shard: Shard,
        labels: &BTreeMap<String, String>,
        seed: u64,
        history: Option<(PathBuf, History)>,
    ) -> Result<Self, Failure> {
        let mut results = Results {
            format: FORMAT,
            definition: definition(&suite, labels),
            suite: suite.name,
            about: suite.about,
            started_unix_micros: SystemTime::UNIX_EPOCH
                .elapsed()
                .map_or(0, |t| t.as_micros() as u64),
            seed,
            labels: labels.clone(),
            shard_count: shard.count,
            shards: [shard.number].into(),
            ..Results::default()
        };
        let shards = deal(
            &Vec::from_iter(suite.cells.iter().map(|cell| cell.runs)),
            shard.count,
        );
        let mut work = Vec::new();
        for (place, plan) in suite.cells.into_iter().enumerate() {
            let mut cell = new_cell(place, &plan, shards[place], labels);
            if cell.shard == shard.number {
                let mut sides = Vec::new();
                for overrides in [&plan.overrides].into_iter().chain(&plan.baseline) {
                    let side = Prepared::new(&plan.scenario, overrides, labels.clone())?;
                    cell.skipped = cell
                        .skipped
                        .or(side.software.unmet_requirement(&side.plan)?);
                    results.builds.extend(side.builds());
                    sides.push(side);
                }
                cell.finished = cell.skipped.is_some();
                work.push(Work {
                    place,
                    plan,
                    sides,
                    is_shown: false,
                });
            }
            results.cells.push(cell);
        }
        Ok(Self {
            results,
            work,
            history,
            has_place_in_history: false,
            has_forecast: false,
        })
    }

    pub fn report(&self) -> Report {
        Report::partial(&self.results)
    }

    /// The first cell that has a run left, as its index in `work`, with that run's purpose and seed.
    /// The cells of a gate take turns, so that none uses up the time of the others.
    fn upcoming(&self) -> Option<(usize, Purpose, u64)> {
        let cell = |index: usize| &self.results.cells[self.work[index].place];
        let open = (0..self.work.len()).filter_map(|index| {
            let (purpose, seed) = next_attempt(cell(index), self.results.seed)?;
            Some((index, purpose, seed))
        });
        open.min_by_key(|(index, ..)| cell(*index).is_gate().then(|| cell(*index).pairs()))
    }

    fn progress(&self, index: usize) -> String {
        format!(
            "[{}/{}] {}",
            index + 1,
            self.work.len(),
            self.work[index].plan.name
        )
    }

    /// Adds a cell that has had all of its runs to the history, and says how it went.
    fn finish(&mut self, index: usize) -> Result<(), Failure> {
        let (progress, place, results) = (
            self.progress(index),
            self.work[index].place,
            &mut self.results,
        );
        results.cells[place].finished = true;
        let cell = &results.cells[place];
        if let (Some((folder, history)), None, None) = (&self.history, &cell.skipped, &cell.past) {
            let (entry, past) = results.recall(cell, history);
            history::append(folder, &entry).map_err(Failure::harness)?;
            results.cells[place].past = Some(past);
        }
        let row = Row::new(&results.cells[place]);
        terminal::note(format_args!("{progress}: {}\n", row.result()));
        Ok(())
    }
}

impl Strategy for SuiteRun {
    type State = Results;

    fn title(&self) -> &str {
        &self.results.suite
    }

    fn needs_lab(&self) -> bool {
        let mut sides = self.work.iter().flat_map(|work| &work.sides);
        sides.any(|side| !side.plan.cluster.is_attached())
    }

    fn state(&self) -> Option<(&'static str, &Results)> {
        Some((STATE_FILE, &self.results))
    }

    fn resume(&mut self, earlier: Results, _: &Path) -> Result<Option<usize>, Failure> {
        let identity = |it: &Results| {
            let shard = (it.shards.clone(), it.shard_count, it.cells.len());
            (it.definition.clone(), it.builds.clone(), shard)
        };
        if identity(&earlier) != identity(&self.results) {
            return Ok(None);
        }
        // It keeps its place, though later results may have been added to the history since.
        (self.results, self.has_place_in_history) = (earlier, true);
        Ok(Some(
            self.results
                .cells
                .iter()
                .map(|cell| cell.attempts.len())
                .sum(),
        ))
    }

    /// As soon as each cell of a gate has had a pair, it is known whether the time can be enough.
    fn look_ahead(&mut self, time_left: Duration) -> Result<(), Failure> {
        let cells = self.work.iter().map(|work| &self.results.cells[work.place]);
        let open = cells.filter(|cell| cell.is_gate() && !cell.finished);
        let needed: Option<Duration> = open.map(Cell::least_time_to_pass).sum();
        if let Some(needed) = needed.filter(|_| !self.has_forecast) {
            self.has_forecast = true;
            if needed > time_left {
                let [needed, left] =
                    [needed, time_left].map(|it| Span(Duration::from_secs(it.as_secs())));
                terminal::warn(&format!(
                    "this machine cannot show in time that nothing got worse: that takes at least {needed} more, and {left} is left. Give a longer --for"
                ));
            }
        }
        Ok(())
    }

    fn next(&self) -> Option<Trial<'_>> {
        let (index, purpose, seed) = self.upcoming()?;
        let work = &self.work[index];
        let cell = &self.results.cells[work.place];
        Some(Trial {
            prepared: &work.sides[usize::from(purpose == Purpose::Baseline)],
            seed,
            folder: Some(Path::new(&cell.folder).join(folder_of_next(cell, purpose))),
            limit: work.plan.limit,
            title: format!("{}: {}, seed {seed}", self.progress(index), purpose.name()),
        })
    }

    fn record(&mut self, outcome: Outcome) -> Result<(), Failure> {
        let (index, purpose, seed) = self.upcoming().expect("it has just given this trial");
        let (work, run) = (&self.work[index], &outcome.folder);
        let (summary, first_server_error, error) = match outcome.result {
            _ if outcome.is_interrupted => return Ok(()),
            Ok(finished) => {
                let limit = humantime::format_duration(work.plan.limit);
                let hung = format!("The run was stopped at its limit of {limit}.");
                (
                    Some(finished.summary),
                    finished.first_server_error,
                    finished.timed_out.then_some(hung),
                )
            }
            Err(failure) => {
                let analysis = folder::analyse(run).ok();
                let first = analysis.as_ref().and_then(|it| it.first_server_error());
                (
                    analysis.map(|it| it.summary()),
                    first,
                    Some(format!("The run crashed: {failure}.")),
                )
            }
        };
        let cell = &mut self.results.cells[work.place];
        cell.attempts.push(Attempt {
            purpose,
            folder: folder_of_next(cell, purpose),
            seed,
            elapsed_seconds: outcome.elapsed.as_secs_f64(),
            summary,
            error,
            first_server_error,
        });
        Ok(())
    }

    fn publish(&mut self, out: &Path) -> Result<(), Failure> {
        if let Some((folder, history)) = &self.history
            && !std::mem::replace(&mut self.has_place_in_history, true)
            && let Some(latest) = self.results.follow(history)
        {
            terminal::warn(&format!(
                "the clock is behind the latest night in {} ({latest}). Tonight's results are ordered after it all the same",
                folder.display()
            ));
        }
        for index in 0..self.work.len() {
            let (place, was_shown) = (self.work[index].place, self.work[index].is_shown);
            if was_shown {
                continue;
            }
            if next_attempt(&self.results.cells[place], self.results.seed).is_none() {
                self.work[index].is_shown = true;
                self.finish(index)?;
            }
            let row = Row::new(&self.results.cells[place]);
            if let Some(comparison) = &row.comparison {
                folder::write(
                    &out.join(&row.folder).join(COMPARISON_FILE),
                    &comparison.html(),
                )?;
            }
        }
        write_reports(out, &self.report())
    }
}

/// Inside the cell's own.
fn folder_of_next(cell: &Cell, purpose: Purpose) -> String {
    let number = 1 + cell
        .attempts
        .iter()
        .filter(|it| it.purpose == purpose)
        .count();
    match purpose {
        Purpose::Run | Purpose::Retry => format!("{}-{number}", purpose.name()),
        Purpose::Baseline | Purpose::Candidate => format!("{}/run-{number}", purpose.name()),
    }
}

fn next_attempt(cell: &Cell, first_seed: u64) -> Option<(Purpose, u64)> {
    let made = cell.attempts.len();
    let seed = |run: usize| first_seed.wrapping_add(run as u64);
    if cell.finished {
        None
    } else if cell.is_gate() {
        cell.next_in_gate().map(|side| (side, seed(cell.pairs())))
    } else if cell.baseline.is_some() {
        // In the order ABBA, a machine that drifts favours neither side.
        let side = match made % 4 {
            0 | 3 => Purpose::Baseline,
            _ => Purpose::Candidate,
        };
        (made < 2 * cell.runs).then(|| (side, seed(made / 2)))
    } else if made < cell.runs {
        Some((Purpose::Run, seed(made)))
    } else {
        let surprise = cell.surprise().filter(|_| made < cell.runs + RETRIES)?;
        Some((Purpose::Retry, surprise.seed))
    }
}

fn new_cell(place: usize, plan: &CellPlan, shard: u32, labels: &BTreeMap<String, String>) -> Cell {
    Cell {
        name: plan.name.clone(),
        shard,
        folder: numbered_folder(place + 1, &plan.name),
        runs: plan.runs,
        command: plan.command(labels),
        expected: expected(plan),
        baseline: plan.baseline.as_ref().map(|_| Baseline {
            tolerance: plan.tolerance,
            gate: plan.gate.map(|_| plan.own_tolerances.clone()),
        }),
        ..Cell::default()
    }
}

fn expected(plan: &CellPlan) -> Option<Expected> {
    let bug = plan.expected.clone()?;
    Some(Expected {
        checks: bug.checks,
        link: bug.link,
    })
}

fn definition(suite: &Suite, labels: &BTreeMap<String, String>) -> String {
    let cells = (suite.cells.iter()).map(|c| (&c.name, &c.resolved, c.runs, expected(c)));
    let tolerance = suite.cells.first().and_then(|cell| cell.tolerance);
    let mut all = serde_json::json!([suite.name, tolerance, labels, Vec::from_iter(cells)]);
    // Only a gate adds to it, so that a suite that an earlier release began still resumes.
    let gates = suite
        .cells
        .iter()
        .filter_map(|cell| cell.gate.and(Some(&cell.own_tolerances)));
    if let gates @ [_, ..] = &Vec::from_iter(gates)[..] {
        all = serde_json::json!([all, gates]);
    }
    checksum(&all)
}
