//! The strategy of `sweep`: one scenario at each point of a grid, and between those that disagree.

pub mod folder;
mod schedule;
mod search;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use faultgauge_plan::{Axis, Override, Plan, check_axes, open_scenario};
use faultgauge_record::FORMAT;
use faultgauge_reports::minutes;
use faultgauge_reports::sweep::{Point, Report, Results, Setting, Varied};

use crate::failure::Failure;
use crate::outer::Prepared;
use crate::runner::{Outcome, Shard, Strategy, Trial, checksum, numbered_folder};
use crate::terminal;
use search::Search;

const MOST_POINTS: usize = 500;
/// Until a run has shown how long set-up and read-back take.
const USUAL_SET_UP: Duration = Duration::from_secs(15);

/// What the command line asks for.
pub struct Orders {
    pub scenario: String,
    pub overrides: Vec<Override>,
    pub axes: Vec<Axis>,
    pub repeats: u32,
    pub seed: u64,
    pub shard: Shard,
    pub labels: BTreeMap<String, String>,
}

pub struct Sweep {
    orders: Orders,
    /// With the place of the key that has a range.
    search: Option<(usize, Search)>,
    results: Results,
    /// One for each point.
    prepared: Vec<Prepared>,
}

impl Sweep {
    pub fn new(orders: Orders) -> Result<Self, Failure> {
        let (axes, shard) = (&orders.axes, orders.shard);
        check_axes(axes, &orders.overrides)?;
        let mut values = Vec::from_iter(axes.iter().map(settings));
        let search = axes.iter().position(|axis| axis.is_range).map(|key| {
            let (scale, _) = axes[key].numbers.as_ref().expect("a range has numbers");
            let ends = [0, 1].map(|end| values[key][end].clone());
            let search = Search::new(*scale, ends, shard);
            values[key].clone_from(&search.grid);
            (key, search)
        });
        let size = values.iter().map(Vec::len).fold(1, usize::saturating_mul);
        if size > MOST_POINTS {
            return Err(Failure::BadInput(format!(
                "these values make {size} points, and a sweep has at most {MOST_POINTS}"
            )));
        }
        let grid = schedule::grid(&values);
        // Nothing is downloaded until all of it is known to be right.
        for point in &grid {
            Plan::new(&open_scenario(&orders.scenario, &orders.changes(point))?)?;
        }
        let mut sweep = Self {
            results: orders.no_results()?,
            orders,
            search,
            prepared: Vec::new(),
        };
        for (place, values) in grid.into_iter().enumerate() {
            let rounds = match sweep.search {
                Some(_) => (0..sweep.orders.repeats).collect(),
                None => schedule::rounds(place, sweep.orders.repeats, shard),
            };
            if !rounds.is_empty() {
                sweep.add(values, rounds)?;
            }
        }
        if sweep.prepared.is_empty() {
            let Shard { number, count } = shard;
            return Err(Failure::BadInput(format!(
                "--shard {number}/{count} would have no run: use fewer shards"
            )));
        }
        Ok(sweep)
    }

    pub fn report(&self) -> Report {
        Report::partial(&self.results)
    }

    fn add(&mut self, values: Vec<Setting>, rounds: Vec<u32>) -> Result<(), Failure> {
        let prepared = self.orders.prepare(&values)?;
        self.results.builds.extend(prepared.builds());
        self.prepared.push(prepared);
        let runs = Vec::new();
        self.results.points.push(Point {
            values,
            rounds,
            runs,
        });
        Ok(())
    }

    /// Where an edge is sought, one run without an answer is replaced.
    fn runs_left(&self, point: &Point) -> usize {
        let planned = point.rounds.len();
        let most = planned + usize::from(self.search.is_some());
        (planned.saturating_sub(point.answers().count())).min(most.saturating_sub(point.runs.len()))
    }

    fn runs_made(&self) -> usize {
        self.results
            .points
            .iter()
            .map(|point| point.runs.len())
            .sum()
    }

    fn turn(&self) -> Option<usize> {
        schedule::turn(&self.results.points, |point| self.runs_left(point) > 0)
    }

    /// Adds the points that the search asks for, once all others have had their runs.
    fn refine(&mut self) -> Result<(), Failure> {
        let (Some((key, search)), None) = (&self.search, self.turn()) else {
            return Ok(());
        };
        let mut further = Vec::new();
        for line in self.results.lines(*key) {
            let sides =
                Vec::from_iter(line.iter().map(|point| (&point.values[*key], point.side())));
            further.extend(search.next(&sides).into_iter().map(|value| {
                let mut values = line[0].values.clone();
                values[*key] = value;
                values
            }));
        }
        let rounds = Vec::from_iter(0..self.orders.repeats);
        further
            .into_iter()
            .try_for_each(|values| self.add(values, rounds.clone()))
    }

    /// How many runs are left, and how long they will take.
    fn forecast(&self) -> (usize, String) {
        let points = || self.results.points.iter().zip(&self.prepared);
        let least = |prepared: &Prepared| prepared.plan.least_length().as_secs_f64();
        let extras = points().flat_map(|(point, it)| {
            point
                .runs
                .iter()
                .map(move |run| run.elapsed_seconds - least(it))
        });
        let extra = mean(extras).unwrap_or(USUAL_SET_UP.as_secs_f64());
        let each = points().map(|(point, prepared)| {
            let own = mean(point.runs.iter().map(|run| run.elapsed_seconds));
            (
                self.runs_left(point),
                own.unwrap_or(least(prepared) + extra).max(0.0),
            )
        });
        let (runs, seconds) = each.fold((0, 0.0), |sum, (runs, seconds)| {
            (sum.0 + runs, sum.1 + runs as f64 * seconds)
        });
        (runs, minutes(seconds))
    }

    fn name(&self, point: &Point) -> String {
        let each = self.results.keys.iter().zip(&point.values);
        Vec::from_iter(each.map(|(varied, value)| format!("{}={}", varied.key, value.text)))
            .join(" ")
    }

    fn folder_of_next(&self, place: usize) -> String {
        let point = &self.results.points[place];
        let values = Vec::from_iter(point.values.iter().map(|it| it.text.as_str())).join(" ");
        format!(
            "{}/run-{}",
            numbered_folder(place + 1, &values),
            round_of_next(point) + 1
        )
    }
}

impl Strategy for Sweep {
    type State = Results;

    const TELLS_EVENTS: bool = false;

    fn title(&self) -> &str {
        &self.results.scenario
    }

    fn needs_lab(&self) -> bool {
        self.prepared
            .iter()
            .any(|it| !it.plan.cluster.is_attached())
    }

    fn state(&self) -> Option<(&'static str, &Results)> {
        Some((folder::STATE_FILE, &self.results))
    }

    fn resume(&mut self, earlier: Results, _: &Path) -> Result<Option<usize>, Failure> {
        let identity = |it: &Results| {
            (
                it.definition.clone(),
                it.builds.clone(),
                it.shards.clone(),
                it.shard_count,
            )
        };
        if identity(&earlier) != identity(&self.results) {
            return Ok(None);
        }
        for point in earlier.points.iter().skip(self.prepared.len()) {
            self.prepared.push(self.orders.prepare(&point.values)?);
        }
        self.results = earlier;
        Ok(Some(self.runs_made()))
    }

    fn announce(&self) {
        let (points, (runs, time)) = (self.results.points.len(), self.forecast());
        let more = match self.search {
            Some(_) => {
                " Each edge then takes about three more points, and if none shows, it tries as many again."
            }
            None => "",
        };
        terminal::note(format_args!(
            "{}: points: {points}, runs: {runs}. That will take about {time}, and more if the steps are slow.{more}",
            self.results.scenario
        ));
    }

    fn next(&self) -> Option<Trial<'_>> {
        let place = self.turn()?;
        let (point, prepared) = (&self.results.points[place], &self.prepared[place]);
        let made = self.runs_made();
        let (seed, (left, time)) = (
            self.results.seed.wrapping_add(round_of_next(point).into()),
            self.forecast(),
        );
        Some(Trial {
            prepared,
            seed,
            folder: Some(self.folder_of_next(place).into()),
            limit: Duration::MAX,
            title: format!(
                "[{}/{}] {}, seed {seed} (about {time} left)",
                made + 1,
                made + left,
                self.name(point)
            ),
        })
    }

    fn record(&mut self, outcome: Outcome) -> Result<(), Failure> {
        let place = self.turn().expect("it has just given this trial");
        let summary = match &outcome.result {
            _ if outcome.is_interrupted => return Ok(()),
            Ok(finished) => Ok(&finished.summary),
            Err(failure) => Err(format!("The run crashed: {failure}.")),
        };
        self.results.record(
            place,
            self.folder_of_next(place),
            outcome.elapsed.as_secs_f64(),
            summary,
        );
        let run = self.results.points[place]
            .runs
            .last()
            .expect("it has just been added");
        terminal::note(format_args!("  {}: {}", run.verdict, run.reason));
        Ok(())
    }

    fn publish(&mut self, out: &Path) -> Result<(), Failure> {
        let refined = self.refine();
        self.results.is_done = refined.is_ok() && self.turn().is_none();
        folder::write_reports(out, &self.report()).and(refined)
    }
}

impl Orders {
    fn changes(&self, values: &[Setting]) -> Vec<Override> {
        let own = self
            .axes
            .iter()
            .zip(values)
            .map(|(axis, value)| axis.set_to(&value.text));
        self.overrides.iter().cloned().chain(own).collect()
    }

    fn prepare(&self, values: &[Setting]) -> Result<Prepared, Failure> {
        let prepared = Prepared::new(&self.scenario, &self.changes(values), self.labels.clone())?;
        prepared.check_requirements().map(|()| prepared)
    }

    fn no_results(&self) -> Result<Results, Failure> {
        let document = open_scenario(&self.scenario, &self.overrides)?;
        let values = Vec::from_iter(
            self.axes
                .iter()
                .map(|axis| (&axis.key, &axis.values, axis.is_range)),
        );
        let keys = self.axes.iter().map(|axis| Varied {
            key: axis.key.clone(),
            is_range: axis.is_range,
            step: axis.step(),
        });
        Ok(Results {
            format: FORMAT,
            scenario: document.title(),
            about: document.about().to_owned(),
            definition: checksum(&serde_json::json!([
                document.table().to_string(),
                values,
                self.repeats,
                self.labels
            ])),
            seed: self.seed,
            labels: self.labels.clone(),
            shard_count: self.shard.count,
            shards: [self.shard.number].into(),
            keys: keys.collect(),
            ..Results::default()
        })
    }
}

fn settings(axis: &Axis) -> Vec<Setting> {
    let each = axis.values.iter().enumerate().map(|(index, text)| Setting {
        text: text.clone(),
        place: axis
            .numbers
            .as_ref()
            .map_or(index as f64, |(_, sizes)| sizes[index]),
    });
    each.collect()
}

/// A run that replaces another comes after the planned ones.
fn round_of_next(point: &Point) -> u32 {
    point
        .rounds
        .get(point.runs.len())
        .copied()
        .unwrap_or(point.runs.len() as u32)
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (count, sum) = values.fold((0.0, 0.0), |(count, sum), value| (count + 1.0, sum + value));
    (count > 0.0).then(|| sum / count)
}
