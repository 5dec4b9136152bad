//! The strategy of `hunt`: it plays drawn plans, and confirms and shrinks each new failure.

pub mod folder;
mod reach;
mod trail;
mod tried;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use faultgauge_dashboards::Monitor;
use faultgauge_plan::{Drawn, KnownBugs, Plan, Pool};
use faultgauge_record::FORMAT;
use faultgauge_reports::Verdict;
use faultgauge_reports::hunt::Hunt;
use serde::{Deserialize, Serialize};

use crate::failure::Failure;
use crate::outer::{self, Prepared};
use crate::runner::{Outcome, Shard, Strategy, Trial, checksum};
use crate::shrink::case::{self, Attempt, Sighting, TRIAL_FOLDER};
use crate::terminal;
use trail::{Stage, Trail};
use tried::Tried;

pub const USUAL_TIME: Duration = Duration::from_secs(3600);
/// The seeds of a hunt lie this far apart, so that hunts with neighbouring seeds share no plan.
const SEED_STRIDE: u64 = 1_000_000;
/// About how many seconds it takes to try one episode on a fresh cluster.
const USUAL_RUN: f64 = 90.0;
const CANDIDATES: usize = 48;
/// With so many different failures, more hunting would only use up the disk.
const MOST_TRAILS: usize = 50;
const MOST_ERRORS_IN_A_ROW: u32 = 3;

/// What the command line says.
pub struct Orders {
    pub seed: u64,
    pub is_seed_given: bool,
    pub shard: Shard,
    pub budget: Duration,
    /// How many plans all shards play together.
    pub plans: Option<u32>,
    pub labels: BTreeMap<String, String>,
}

pub struct Hunter {
    pool: Pool,
    bugs: KnownBugs,
    orders: Orders,
    state: State,
    upcoming: Option<Upcoming>,
    errors_in_a_row: u32,
    out: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub struct State {
    format: u32,
    /// A checksum of all that has to be the same for it to resume.
    definition: String,
    /// Without its findings, which the trails hold.
    hunt: Hunt,
    plan_length: Duration,
    /// How many plans of this shard have been played or passed over.
    plans: u64,
    tried: Tried,
    trails: Vec<Trail>,
}

enum Upcoming {
    Plan {
        seed: u64,
        drawn: Box<Drawn>,
        prepared: Prepared,
        /// With those that were passed over for it.
        drawn_count: u64,
    },
    /// A run for the trail at this place.
    Trail(usize, Attempt),
}

impl Hunter {
    pub fn new(mut pool: Pool, mut bugs: KnownBugs, orders: Orders) -> Result<Self, Failure> {
        // A short hunt has to leave time to confirm what it sees.
        pool.length = pool.length.min(orders.budget / 4);
        let first = Prepared::made(&pool.draw(orders.seed)?.document, orders.labels.clone())?;
        first.check_requirements()?;
        if first.plan.cluster.is_attached() {
            return Err(Failure::bad_input(
                "a hunt needs a fresh cluster for each plan: remove `cluster.attach`",
            ));
        }
        bugs.extend(KnownBugs::built_in(&first.plan.system.name)?);
        let (build, Shard { number, count }) = (first.builds().swap_remove(0), orders.shard);
        let all = serde_json::json!([pool.definition(), build, orders.labels, number, count]);
        let mut hunt = Hunt::new(first.plan.scenario, orders.seed, build, (number, count));
        hunt.labels.clone_from(&orders.labels);
        hunt.reach = reach::nothing_yet(&pool);
        let state = State {
            format: FORMAT,
            definition: checksum(&all),
            hunt,
            plan_length: pool.length,
            plans: 0,
            tried: Tried::default(),
            trails: Vec::new(),
        };
        Ok(Self {
            pool,
            bugs,
            orders,
            state,
            upcoming: None,
            errors_in_a_row: 0,
            out: PathBuf::new(),
        })
    }

    pub fn result(&self) -> Hunt {
        let mut hunt = self.state.hunt.clone();
        hunt.conclude(self.state.trails.iter().map(Trail::finding).collect());
        hunt
    }

    /// A new failure is confirmed at once. Other work on it gets a third of the time and the last
    /// quarter. Known bugs get less, and take turns, so that a rare one does not keep the others waiting.
    fn follow_a_trail(&mut self, time_left: Duration) -> Result<Option<Upcoming>, Failure> {
        let Hunt { seconds, reach, .. } = &self.state.hunt;
        let (spent, is_last) = (seconds - reach.seconds, self.seeds().next().is_none());
        let is_within = |share: f64| is_last || spent + USUAL_RUN < share * (seconds + USUAL_RUN);
        let is_late = time_left < self.orders.budget / 4;
        let allowed = |stage: Stage| match stage {
            Stage::ConfirmNew => true,
            Stage::ConfirmDoubtful | Stage::Shrink => is_within(1.0 / 3.0) || is_late,
            Stage::TryKnown => is_within(1.0 / 4.0) || is_late,
            Stage::ConfirmKnown => is_within(1.0 / 5.0),
        };
        let trails = self.state.trails.iter().enumerate();
        let turns = trails.map(|(place, it)| {
            (
                it.stage(),
                (it.stage() == Stage::ConfirmKnown).then_some(it.all_runs),
                place,
            )
        });
        let mut open = Vec::from_iter(turns.filter(|(stage, ..)| allowed(*stage)));
        open.sort();
        for (.., place) in open {
            if let Some(attempt) = self.state.trails[place].next(time_left, &self.orders.labels)? {
                return Ok(Some(Upcoming::Trail(place, attempt)));
            }
        }
        Ok(None)
    }

    /// Those of this shard that are left.
    fn seeds(&self) -> impl Iterator<Item = u64> {
        let (Shard { number, count }, state) = (self.orders.shard, &self.state);
        let places = (state.plans..).map(move |it| it * u64::from(count) + u64::from(number - 1));
        let is_wanted = |place: &u64| {
            self.orders.plans.is_none_or(|most| *place < most.into())
                && state.trails.len() < MOST_TRAILS
        };
        (places.take_while(is_wanted))
            .map(|place| state.hunt.seed.wrapping_add(place * SEED_STRIDE))
    }

    /// Of the next few plans, the one that does the most that has not been done.
    fn draw(&self) -> Result<Option<Upcoming>, Failure> {
        let is_fixed = self.orders.plans.is_some();
        let seeds = self.seeds().take(if is_fixed { 1 } else { CANDIDATES });
        let mut all = Vec::new();
        for seed in seeds {
            let drawn = self.pool.draw(seed)?;
            let novelty = self.state.tried.novelty(&drawn.choices, &drawn.episodes);
            all.push((novelty, seed, drawn));
        }
        let drawn_count = all.len() as u64;
        let Some((_, seed, drawn)) = all.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)) else {
            return Ok(None);
        };
        Ok(Some(Upcoming::Plan {
            seed,
            prepared: Prepared::made(&drawn.document, self.orders.labels.clone())?,
            drawn: Box::new(drawn),
            drawn_count,
        }))
    }

    fn judge_plan(
        &mut self,
        (seed, drawn, plan): (u64, &Drawn, &Plan),
        outcome: Outcome,
    ) -> Result<(), Failure> {
        folder::keep_plan(&self.out, seed, drawn.document.text())?;
        let reach = &mut self.state.hunt.reach;
        (reach.clusters, reach.seconds) = (
            reach.clusters + 1,
            reach.seconds + outcome.elapsed.as_secs_f64(),
        );
        let (verdict, reason) = match outcome.result {
            Ok(finished) => (finished.summary.verdict, finished.summary.reason),
            Err(failure) => (Verdict::Error, failure.to_string()),
        };
        terminal::note(format_args!("          {verdict}: {reason}"));
        if matches!(verdict, Verdict::Inconclusive | Verdict::Error) {
            reach.add_doubt(&reach::in_general(&reason), 1);
        }
        self.errors_in_a_row = if verdict == Verdict::Error {
            self.errors_in_a_row + 1
        } else {
            0
        };
        if verdict != Verdict::Error {
            let run = outer::folder::analyse(&outcome.folder)?;
            reach::add(reach, &run, plan, drawn, &self.pool);
            self.state.tried.add(drawn, &run);
            let mut seen = BTreeSet::new();
            let mut sightings = Sighting::all_in(&run, &self.bugs);
            sightings.retain(|it| seen.insert(it.identity().to_owned()));
            for sighting in sightings {
                let (seconds, trails) = (self.state.hunt.seconds, &mut self.state.trails);
                trail::sighted(
                    trails,
                    sighting,
                    (&run, &outcome.folder, &drawn.document),
                    seconds,
                    &self.out,
                )?;
            }
        }
        if matches!(verdict, Verdict::Pass | Verdict::Fail) {
            return outer::folder::remove(&outcome.folder);
        }
        let place = self.out.join(format!("last-{verdict}"));
        outer::folder::keep(&outcome.folder, &place)?;
        if self.errors_in_a_row < MOST_ERRORS_IN_A_ROW {
            return Ok(());
        }
        let place = place.display();
        Err(Failure::harness(format_args!(
            "{MOST_ERRORS_IN_A_ROW} runs in a row ended in an error. {reason} The last is in {place}"
        )))
    }
}

impl Strategy for Hunter {
    type State = State;

    const SEARCHES_FOR: Option<Duration> = Some(USUAL_TIME);

    fn title(&self) -> &str {
        "hunt"
    }

    fn needs_lab(&self) -> bool {
        true
    }

    fn state(&self) -> Option<(&'static str, &State)> {
        Some(("hunt-state.json", &self.state))
    }

    fn resume(&mut self, earlier: State, out: &Path) -> Result<Option<usize>, Failure> {
        let has_other_seed = self.orders.is_seed_given && earlier.hunt.seed != self.orders.seed;
        if has_other_seed || earlier.definition != self.state.definition {
            return Ok(None);
        }
        outer::folder::remove(&out.join(TRIAL_FOLDER))?;
        self.pool.length = earlier.plan_length;
        self.state = earlier;
        Ok(Some(self.state.hunt.reach.clusters as usize))
    }

    fn look_ahead(&mut self, time_left: Duration) -> Result<(), Failure> {
        self.upcoming = match self.follow_a_trail(time_left)? {
            None => self.draw()?,
            attempt => attempt,
        };
        Ok(())
    }

    fn next(&self) -> Option<Trial<'_>> {
        let Hunt {
            seconds,
            episodes,
            reach,
            ..
        } = &self.state.hunt;
        let clock = format!(
            "{:>2}:{:02}:{:02}",
            *seconds as u64 / 3600,
            *seconds as u64 / 60 % 60,
            *seconds as u64 % 60
        );
        Some(match self.upcoming.as_ref()? {
            Upcoming::Plan { seed, prepared, .. } => case::trial(
                prepared,
                *seed,
                &format!(
                    "{clock}  plan {}, after {episodes} episodes",
                    reach.clusters + 1
                ),
            ),
            Upcoming::Trail(place, attempt) => {
                attempt.trial(&format!("{clock}  {}", self.state.trails[*place].purpose()))
            }
        })
    }

    fn record(&mut self, outcome: Outcome) -> Result<(), Failure> {
        let upcoming = self.upcoming.take().expect("it has just given this trial");
        if outcome.is_interrupted {
            return outer::folder::remove(&outcome.folder);
        }
        let (Upcoming::Plan { prepared, .. } | Upcoming::Trail(_, Attempt { prepared, .. })) =
            &upcoming;
        let hunt = &mut self.state.hunt;
        hunt.seconds += outcome.elapsed.as_secs_f64();
        hunt.episodes += outcome.result.as_ref().map_or(0, |it| {
            reach::episodes(&prepared.plan, &it.summary).len() as u64
        });
        match upcoming {
            Upcoming::Plan {
                seed,
                drawn,
                prepared,
                drawn_count,
            } => {
                self.state.plans += drawn_count;
                self.judge_plan((seed, &drawn, &prepared.plan), outcome)
            }
            Upcoming::Trail(place, attempt) => self.state.trails[place].record(
                attempt,
                &outcome,
                &self.bugs,
                hunt.seconds,
                &self.out,
            ),
        }
    }

    fn publish(&mut self, out: &Path) -> Result<(), Failure> {
        self.out = out.to_owned();
        let mut hunt = self.result();
        hunt.unfinished_shards.clone_from(&hunt.shards);
        folder::write_reports(out, &hunt)
    }

    fn finish(&mut self, out: &Path) -> Result<(), Failure> {
        folder::write_reports(out, &self.result())
    }

    fn show(&self, monitor: &Monitor) {
        monitor.show_hunt(self.result());
    }
}
