//! Runs one shard of a suite, saving after every run so that it can stop at any time and resume.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

use faultgauge_record::FORMAT;
use faultgauge_reports::history::{self, History};
use faultgauge_reports::suite::{
    Attempt, Baseline, COMPARISON_FILE, Cell, Purpose, Report, Results, Row,
};
use sha2::{Digest, Sha256};

use super::cells::CellPlan;
use super::folder::{lock, read_state, write_reports, write_state};
use super::server_error::first_server_error;
use super::shard::deal;
use super::{Shard, Suite};
use crate::failure::Failure;
use crate::outer::{Prepared, Supervisor, folder};
use crate::terminal;

/// How often a run that did not go as expected is repeated, with its own seed.
const RETRIES: usize = 2;

/// A shard with its software on disk.
pub struct Night {
    results: Results,
    work: Vec<Work>,
    is_resumed: bool,
}

/// A cell that this shard has to run.
struct Work {
    place: usize,
    plan: CellPlan,
    /// The candidate, and then the baseline if there is one.
    sides: Vec<Prepared>,
}

impl Night {
    pub fn prepare(
        suite: Suite,
        shard: Shard,
        labels: &BTreeMap<String, String>,
        seed: u64,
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
            let mut cell = new_cell(place, &plan, shards[place], suite.tolerance, labels);
            if cell.shard == shard.number {
                let mut sides = Vec::new();
                for overrides in [&plan.overrides].into_iter().chain(&plan.baseline) {
                    let side = Prepared::new(&plan.scenario, overrides, labels.clone())?;
                    cell.skipped = cell
                        .skipped
                        .or(side.software.unmet_requirement(&side.plan)?);
                    results.builds.extend(builds(&side));
                    sides.push(side);
                }
                cell.finished = cell.skipped.is_some();
                work.push(Work { place, plan, sides });
            }
            results.cells.push(cell);
        }
        Ok(Self {
            results,
            work,
            is_resumed: false,
        })
    }

    pub fn needs_lab(&self) -> bool {
        let mut sides = self.work.iter().flat_map(|work| &work.sides);
        sides.any(|side| !side.plan.cluster.is_attached())
    }

    /// Takes a new folder, or resumes in one that the same command left. The file is its lock.
    pub fn claim(&mut self, out: Option<&Path>) -> Result<(PathBuf, File), Failure> {
        let out = folder::create(out, &self.results.suite)?;
        let lock = lock(&out)?;
        let Some(earlier) = read_state(&out)? else {
            folder::check_unused(&out)?;
            return Ok((out, lock));
        };
        let identity = |results: &Results| {
            let shard = (
                results.shards.clone(),
                results.shard_count,
                results.cells.len(),
            );
            (results.definition.clone(), results.builds.clone(), shard)
        };
        if identity(&earlier) != identity(&self.results) {
            return Err(Failure::BadInput(format!(
                "{} cannot be resumed, since its suite, options, shard or builds were different: \
                 name a new or empty folder",
                out.display()
            )));
        }
        let kept: usize = earlier.cells.iter().map(|cell| cell.attempts.len()).sum();
        terminal::note(format_args!(
            "resuming {}; runs kept: {kept}",
            out.display()
        ));
        (self.results, self.is_resumed) = (earlier, true);
        Ok((out, lock))
    }

    /// Ends early when the supervisor is interrupted.
    pub fn run(
        self,
        supervisor: &Supervisor,
        out: &Path,
        history: Option<(&Path, History)>,
    ) -> Result<Report, Failure> {
        let Self {
            mut results,
            work,
            is_resumed,
        } = self;
        // A suite that resumes keeps its place, though later nights may have been added since.
        if let Some((folder, history)) = history.as_ref().filter(|_| !is_resumed)
            && let Some(latest) = results.follow(history)
        {
            terminal::warn(&format!(
                "the clock is behind the latest night in {} ({latest}). Tonight's results are ordered after it all the same",
                folder.display()
            ));
        }
        let save = |results: &Results| {
            let report = Report::partial(results);
            write_state(out, results)?;
            write_reports(out, &report).map(|()| report)
        };
        save(&results)?;
        for (number, each) in (1..).zip(&work) {
            let progress = format!("[{number}/{}] {}", work.len(), each.plan.name);
            while let Some((purpose, seed)) = next_attempt(&results.cells[each.place], results.seed)
            {
                let cell = &mut results.cells[each.place];
                if supervisor.is_interrupted() {
                    return save(&results);
                }
                terminal::note(format_args!("{progress}: {}, seed {seed}", purpose.name()));
                let attempt = each.attempt(supervisor, out, cell, purpose, seed)?;
                cell.attempts.extend(attempt);
                save(&results)?;
            }
            results.cells[each.place].finished = true;
            let cell = &results.cells[each.place];
            if let (Some((folder, history)), None, None) = (&history, &cell.skipped, &cell.past) {
                let (entry, past) = results.recall(cell, history);
                history::append(folder, &entry).map_err(Failure::harness)?;
                results.cells[each.place].past = Some(past);
            }
            let row = Row::new(&results.cells[each.place]);
            if let Some(comparison) = &row.comparison {
                folder::write(
                    &out.join(&row.folder).join(COMPARISON_FILE),
                    &comparison.html(),
                )?;
            }
            terminal::note(format_args!("{progress}: {}\n", row.result()));
            save(&results)?;
        }
        Ok(Report::partial(&results))
    }
}

impl Work {
    /// `None` when the user stopped it, which says nothing about the servers.
    fn attempt(
        &self,
        supervisor: &Supervisor,
        out: &Path,
        cell: &Cell,
        purpose: Purpose,
        seed: u64,
    ) -> Result<Option<Attempt>, Failure> {
        let number = cell
            .attempts
            .iter()
            .filter(|a| a.purpose == purpose)
            .count()
            + 1;
        let name = match purpose {
            Purpose::Run | Purpose::Retry => format!("{}-{number}", purpose.name()),
            Purpose::Baseline | Purpose::Candidate => format!("{}/run-{number}", purpose.name()),
        };
        let run = out.join(&cell.folder).join(&name);
        set_aside(&run, out)?;
        let side = &self.sides[usize::from(purpose == Purpose::Baseline)];
        let (started, limit) = (Instant::now(), self.plan.limit);
        let (summary, error) = match supervisor.run_within(side, seed, &run, limit) {
            _ if supervisor.is_interrupted() => return Ok(None),
            Ok(finished) => {
                let limit = humantime::format_duration(limit);
                let hung = format!("The run was stopped at its limit of {limit}.");
                (Some(finished.summary), finished.timed_out.then_some(hung))
            }
            Err(failure) => {
                let summary = folder::analyse(&run)
                    .ok()
                    .map(|analysis| analysis.summary());
                (summary, Some(format!("The run crashed: {failure}.")))
            }
        };
        Ok(Some(Attempt {
            purpose,
            folder: name,
            seed,
            elapsed_seconds: started.elapsed().as_secs_f64(),
            summary,
            error,
            first_server_error: first_server_error(&run),
        }))
    }
}

fn next_attempt(cell: &Cell, first_seed: u64) -> Option<(Purpose, u64)> {
    let made = cell.attempts.len();
    let seed = |run: usize| first_seed.wrapping_add(run as u64);
    if cell.finished {
        None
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

/// Moves what a stopped suite left of this run to where no report takes it for a result.
fn set_aside(run: &Path, out: &Path) -> Result<(), Failure> {
    if !run.exists() {
        return Ok(());
    }
    let stopped = out.join("stopped");
    let mut places = (1..).map(|number: u32| stopped.join(number.to_string()));
    let place = places
        .find(|place| !place.exists())
        .expect("the numbers do not run out");
    let moved = fs::create_dir_all(&stopped).and_then(|()| fs::rename(run, place));
    moved.map_err(Failure::cannot("move", run))
}

fn new_cell(
    place: usize,
    plan: &CellPlan,
    shard: u32,
    tolerance: Option<f64>,
    labels: &BTreeMap<String, String>,
) -> Cell {
    let safe = |c: char| {
        if c.is_ascii_alphanumeric() || c == '.' {
            c
        } else {
            '-'
        }
    };
    let name: String = plan.name.chars().map(safe).take(80).collect();
    Cell {
        name: plan.name.clone(),
        shard,
        folder: format!("{:02}-{name}", place + 1),
        runs: plan.runs,
        command: plan.command(tolerance, labels),
        expected: plan.expected.clone(),
        baseline: plan.baseline.as_ref().map(|_| Baseline { tolerance }),
        ..Cell::default()
    }
}

fn builds(side: &Prepared) -> Vec<(String, String)> {
    let (plan, software) = (&side.plan, &side.software);
    let server = format!("{} {}", plan.system.name, plan.cluster.build);
    let server = (
        server.trim_end().to_owned(),
        software.servers.build.sha256.clone(),
    );
    let clients = software.clients.iter().map(|client| &client.build);
    let clients = clients.map(|build| (build.name.clone(), build.sha256.clone()));
    [server].into_iter().chain(clients).collect()
}

fn definition(suite: &Suite, labels: &BTreeMap<String, String>) -> String {
    let cells = (suite.cells.iter()).map(|c| (&c.name, &c.resolved, c.runs, &c.expected));
    let all = serde_json::json!([suite.name, suite.tolerance, labels, Vec::from_iter(cells)]);
    format!("{:x}", Sha256::digest(all.to_string()))
}
