//! The one runner. A strategy says which plan runs next, and the runner gives every strategy a
//! folder, resuming, a time budget and progress.

mod join;
mod shard;
mod store;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use faultgauge_dashboards::Monitor;
use faultgauge_reports::Verdict;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use join::{join_shards, make_relative, shards_in};
pub use shard::{MOST_SHARDS, Shard, deal};
pub use store::{checksum, numbered_folder, read_state};

use crate::failure::{Exit, Failure};
use crate::outer::{Finished, Prepared, Supervisor, folder};
use crate::terminal;

#[derive(Clone, clap::Args)]
#[group(skip)]
pub struct Options {
    /// A new or empty folder for the results, or one to resume in [default: one under runs/]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Do only this part of the runs. `faultgauge report` joins the parts
    #[arg(long, value_name = "I/N", default_value = "1/1")]
    pub shard: Shard,
    /// Start no further run after this time. The same command with the same --out resumes
    #[arg(long = "for", value_name = "TIME", value_parser = faultgauge_record::parse_duration)]
    pub budget: Option<Duration>,
    /// Serve Prometheus metrics at this address. A bare port binds loopback
    #[arg(long, value_name = "ADDR", value_parser = crate::arguments::parse_listen)]
    listen: Option<SocketAddr>,
}

/// Answers one question: given the results so far, which plan runs next?
pub trait Strategy {
    /// All that it needs in order to resume. It is saved after each run.
    type State: Serialize + DeserializeOwned;

    /// A search has this much time unless the user says otherwise. To use it up is its normal end.
    const SEARCHES_FOR: Option<Duration> = None;

    /// Whether it makes few enough runs to tell the events of each.
    const TELLS_EVENTS: bool = Self::SEARCHES_FOR.is_none();

    /// What its folder is named after, unless the user names one.
    fn title(&self) -> &str;

    fn needs_lab(&self) -> bool;

    /// The state, and the name of its file. `None` when there is nothing to resume.
    fn state(&self) -> Option<(&'static str, &Self::State)>;

    /// Takes over a saved state, and says how many runs it holds. `None` if it is of other work.
    fn resume(&mut self, earlier: Self::State, out: &Path) -> Result<Option<usize>, Failure>;

    /// Says what lies ahead, before the first run.
    fn announce(&self) {}

    /// Comes before each [`Self::next`], for a strategy that makes its plans as it goes.
    fn look_ahead(&mut self, _time_left: Duration) -> Result<(), Failure> {
        Ok(())
    }

    /// `None` when it is done. It follows from the state alone, and gives only its shard's runs.
    fn next(&self) -> Option<Trial<'_>>;

    /// Takes what became of the trial that [`Self::next`] gave.
    fn record(&mut self, outcome: Outcome) -> Result<(), Failure>;

    /// Shows the results so far: before the first run, and after each.
    fn publish(&mut self, out: &Path) -> Result<(), Failure>;

    /// Comes once a search has had all of its time, or has nothing left to try.
    fn finish(&mut self, _out: &Path) -> Result<(), Failure> {
        Ok(())
    }

    /// Puts them on `/metrics` too, if it has series of its own.
    fn show(&self, _monitor: &Monitor) {}
}

/// One run to make.
pub struct Trial<'a> {
    pub prepared: &'a Prepared,
    pub seed: u64,
    /// Inside the runner's folder. `None` is that folder itself.
    pub folder: Option<PathBuf>,
    /// With its set-up.
    pub limit: Duration,
    /// The line of progress that announces it.
    pub title: String,
}

pub struct Outcome {
    pub folder: PathBuf,
    pub result: Result<Finished, Failure>,
    pub elapsed: Duration,
    /// Whether the user stopped it, which says nothing about the servers.
    pub is_interrupted: bool,
}

/// Runs a strategy until it is done, the time is up or the user stops it. `conclude` shows the
/// result, and gives the verdict on the runs that were made.
pub fn run<S: Strategy>(
    mut strategy: S,
    options: &Options,
    conclude: impl FnOnce(&S, &Path) -> Verdict,
) -> Result<Exit, Failure> {
    let supervisor = Supervisor::new(options.listen, strategy.needs_lab())?;
    let out = folder::create(options.out.as_deref(), strategy.title())?;
    let _lock = store::claim(&mut strategy, &out)?;
    let began = Instant::now();
    let budget = options.budget.or(S::SEARCHES_FOR).unwrap_or(Duration::MAX);
    let (time_left, is_search) = (
        || budget.saturating_sub(began.elapsed()),
        S::SEARCHES_FOR.is_some(),
    );

    store::publish(&mut strategy, &out)?;
    strategy.announce();
    loop {
        strategy.show(supervisor.monitor());
        strategy.look_ahead(time_left())?;
        let Some(trial) = strategy.next() else { break };
        terminal::note(&trial.title);
        let folder = store::make_room(&out, trial.folder.as_deref())?;
        let started = Instant::now();
        let result = supervisor.run(
            trial.prepared,
            trial.seed,
            &folder,
            trial.limit,
            S::TELLS_EVENTS,
        );
        strategy.record(Outcome {
            folder,
            result,
            elapsed: started.elapsed(),
            is_interrupted: supervisor.is_interrupted(),
        })?;
        store::publish(&mut strategy, &out)?;
        if supervisor.is_interrupted() || time_left().is_zero() {
            break;
        }
    }

    strategy.show(supervisor.monitor());
    let is_done = match is_search {
        true => !supervisor.is_interrupted(),
        false => strategy.next().is_none(),
    };
    if is_done {
        strategy.finish(&out)?;
    }
    let verdict = conclude(&strategy, &out);
    let exit = match supervisor.is_interrupted() {
        true => Exit::Interrupted,
        false if is_done => verdict.into(),
        // What was not run has not passed.
        false => verdict.max(Verdict::Inconclusive).into(),
    };
    if !is_done && strategy.state().is_some() {
        let ending = match exit {
            Exit::Interrupted => "Stopped",
            _ => "The time is up",
        };
        let out = out.display();
        terminal::note(format_args!(
            "{ending}. The same command with --out {out} resumes."
        ));
    }
    supervisor.close();
    Ok(exit)
}
