//! What the runs of a sweep amount to: medians, edges and growth.

use std::collections::{BTreeMap, BTreeSet};

use faultgauge_record::{FORMAT, METADATA_WRITES};
use serde::Serialize;

use super::growth::Series;
use super::measures::UNBATCHED;
use super::{Growth, Measure, Point, Results, Setting, Source, Varied};
use crate::analysis::Verdict;
use crate::comparison::metric::Value;
use crate::words::{counted, percent};

/// Serialized, it is `sweep.json`.
#[derive(Debug, Clone, Serialize)]
pub struct Report {
    pub format: u32,
    pub scenario: String,
    pub verdict: Verdict,
    pub reason: String,
    pub warnings: Vec<String>,
    pub points: Vec<Row>,
    pub edges: Vec<Edge>,
    pub growth: Vec<Growth>,
    #[serde(skip)]
    pub results: Results,
}

/// A point that has been run.
#[derive(Debug, Clone, Serialize)]
pub struct Row {
    pub values: BTreeMap<String, String>,
    pub verdicts: Vec<Verdict>,
    pub runs: Vec<String>,
    pub failed_checks: BTreeSet<String>,
    /// The medians that are numbers.
    pub measures: BTreeMap<String, f64>,
    pub spread: BTreeMap<String, Spread>,
    #[serde(skip)]
    pub point: Point,
}

/// Of one measure, over the sound runs of one point.
#[derive(Debug, Clone, Serialize)]
pub struct Spread {
    pub low: Value,
    pub median: Value,
    pub high: Value,
    #[serde(skip)]
    pub each: Vec<Value>,
}

/// Two neighbouring values of one key, between which the verdict changes.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Edge {
    pub key: String,
    pub passes: String,
    pub fails: String,
    /// The values of the other keys.
    pub at: BTreeMap<String, String>,
    pub failed_checks: BTreeSet<String>,
}

impl Report {
    /// Of the whole sweep, which is in error if a shard is missing.
    pub fn whole(results: &Results) -> Self {
        let mut report = Self::partial(results);
        for shard in (1..=results.shard_count)
            .rev()
            .filter(|it| !results.shards.contains(it))
        {
            report.verdict = Verdict::Error;
            report.reason = format!(
                "Shard {shard} of {} is missing. {}",
                results.shard_count, report.reason
            );
        }
        report
    }

    /// Of the shards that are here.
    pub fn partial(results: &Results) -> Self {
        let mut points = Vec::from_iter(results.points.iter().filter(|it| !it.runs.is_empty()));
        points.sort_by(|a, b| a.cmp_without(b, usize::MAX));
        let unfinished = (!results.is_done).then_some(Verdict::Inconclusive);
        let verdicts = points.iter().map(|it| it.verdict()).chain(unfinished);
        let mut report = Self {
            format: FORMAT,
            scenario: results.scenario.clone(),
            verdict: verdicts.max().unwrap_or(Verdict::Inconclusive),
            reason: reason(&points, results.is_done),
            warnings: warnings(results),
            points: points.iter().map(|it| Row::new(it, results)).collect(),
            edges: Vec::new(),
            growth: Vec::new(),
            results: results.clone(),
        };
        for (place, varied) in results.keys.iter().enumerate() {
            for line in results.lines(place) {
                report.edges.extend(edges(&line, place, results));
                report
                    .growth
                    .extend(report.growth_along(&line, place, varied));
            }
        }
        report
    }

    pub(crate) fn row(&self, point: &Point) -> Option<&Row> {
        self.points
            .iter()
            .find(|row| row.point.values == point.values)
    }

    /// With their names, in the order in which reports tell them.
    pub(crate) fn measures(&self) -> Vec<(&String, &Measure)> {
        let mut all = Vec::from_iter(&self.results.measures);
        all.sort_by_key(|(_, measure)| measure.source);
        all
    }

    fn growth_along(&self, line: &[&Point], place: usize, varied: &Varied) -> Vec<Growth> {
        let rows = Vec::from_iter(line.iter().filter_map(|point| self.row(point)));
        let each = self.measures().into_iter().filter_map(|(name, measure)| {
            let step = varied.step.as_ref()?;
            let points = rows
                .iter()
                .filter_map(|row| Some((&row.point.values[place], row.spread.get(name)?)));
            let series = Series {
                measure,
                points: points.collect(),
            };
            (series.points.len() > 1).then(|| Growth {
                measure: name.clone(),
                key: varied.key.clone(),
                at: named(&line[0].values, &self.results, place),
                shape: series.shape(),
                text: series.text(step),
            })
        });
        each.collect()
    }
}

impl Row {
    fn new(point: &Point, results: &Results) -> Self {
        let spread = results.measures.iter().filter_map(|(name, measure)| {
            let is_path =
                matches!(measure.source, Source::Path | Source::UnbatchedPath) || name == UNBATCHED;
            let each = point.runs.iter().filter_map(|run| {
                // A path that a run does not list had no write, if its writes were followed or there were none.
                let is_known = run.measures.contains_key(UNBATCHED)
                    || run.measures.get(METADATA_WRITES) == Some(&Value(0.0));
                let none = (is_path && is_known).then_some(Value(0.0));
                run.measures.get(name).copied().or(none)
            });
            Some((name.clone(), Spread::of(each.collect())?))
        });
        let spread = BTreeMap::from_iter(spread);
        let medians = spread.iter().filter(|(_, it)| !it.median.is_never());
        Self {
            values: named(&point.values, results, usize::MAX),
            verdicts: point.runs.iter().map(|run| run.verdict).collect(),
            runs: point.runs.iter().map(|run| run.folder.clone()).collect(),
            failed_checks: failed_checks(point),
            measures: medians
                .map(|(name, it)| (name.clone(), it.median.0))
                .collect(),
            spread,
            point: point.clone(),
        }
    }
}

impl Spread {
    pub fn of(each: Vec<Value>) -> Option<Self> {
        let values = || each.iter().map(|value| value.0);
        Some(Self {
            low: Value(values().reduce(f64::min)?),
            median: Value::median(each.iter().copied())?,
            high: Value(values().reduce(f64::max)?),
            each,
        })
    }
}

/// By their keys, other than the one at this place.
fn named(values: &[Setting], results: &Results, without: usize) -> BTreeMap<String, String> {
    let all = results.keys.iter().zip(values).enumerate();
    let others = all.filter(|(place, _)| *place != without);
    others
        .map(|(_, (varied, value))| (varied.key.clone(), value.text.clone()))
        .collect()
}

fn failed_checks(point: &Point) -> BTreeSet<String> {
    point
        .runs
        .iter()
        .flat_map(|run| run.failed_checks.clone())
        .collect()
}

/// A point without an answer lies on neither side, so an edge reaches over it.
fn edges(line: &[&Point], place: usize, results: &Results) -> Vec<Edge> {
    let answered = Vec::from_iter(line.iter().filter(|point| point.side().is_some()));
    let changes = answered
        .windows(2)
        .filter(|pair| pair[0].side() != pair[1].side());
    let edges = changes.map(|pair| {
        let rises = pair[0].side() == Some(Verdict::Pass);
        let (passes, fails) = if rises {
            (pair[0], pair[1])
        } else {
            (pair[1], pair[0])
        };
        Edge {
            key: results.keys[place].key.clone(),
            passes: passes.values[place].text.clone(),
            fails: fails.values[place].text.clone(),
            at: named(&fails.values, results, place),
            failed_checks: failed_checks(fails),
        }
    });
    edges.collect()
}

fn reason(points: &[&Point], is_done: bool) -> String {
    let words = ["passed", "gave no answer", "failed", "ended in an error"];
    let tally = Verdict::ALL
        .into_iter()
        .zip(words)
        .filter_map(|(verdict, word)| {
            let alike = points.iter().filter(|it| {
                it.side()
                    .map_or(it.verdict(), |side| side.max(it.verdict()))
                    == verdict
            });
            Some(alike.count())
                .filter(|count| *count > 0)
                .map(|count| format!("{count} {word}"))
        });
    let rest = if is_done { "" } else { " Runs are left." };
    match points.len() {
        0 => "No run has ended yet.".to_owned(),
        all => format!(
            "Of {}: {}.{rest}",
            counted(all as u64, "point"),
            Vec::from_iter(tally).join(", ")
        ),
    }
}

/// What a reader should know before trusting the figures.
fn warnings(results: &Results) -> Vec<String> {
    let mut warnings = Vec::new();
    let is_mixed = |point: &&Point| point.answers().min() != point.answers().max();
    if let mixed @ 1.. = results.points.iter().filter(is_mixed).count() {
        let points = counted(mixed as u64, "point");
        warnings.push(format!(
            "{points} both passed and failed, and each of those counts as failing."
        ));
    }
    let runs = results.points.iter().flat_map(|point| &point.runs);
    if let unsound @ 1.. = runs.filter(|run| run.measures.is_empty()).count() {
        let runs = counted(unsound as u64, "run");
        warnings.push(format!(
            "The figures leave out {runs} that did not do all that the scenario asks."
        ));
    }
    if results.points.iter().all(|point| point.rounds.len() == 1) {
        warnings.push("With one run at each point, noise can look like an effect. --repeat 3 shows the spread.".to_owned());
    } else if results.shards.len() > 1 && results.machines.len() > 1 {
        warnings.push(
            "The shards ran on different kinds of machine, which widens the spread.".to_owned(),
        );
    }
    for (place, varied) in results
        .keys
        .iter()
        .enumerate()
        .filter(|(_, it)| it.step.is_some())
    {
        if results.is_done
            && results.shard_count == 1
            && results.lines(place).iter().all(|line| line.len() == 2)
        {
            warnings.push(format!(
                "Two values of {} cannot tell a straight line from a curve.",
                varied.key
            ));
        }
    }
    if let Some(place) = results.keys.iter().position(|it| it.is_range) {
        let lines = results.lines(place);
        let pairs = lines.iter().flat_map(|line| line.windows(2));
        let ratios = pairs.map(|pair| pair[1].values[place].place / pair[0].values[place].place);
        let widest = ratios.filter(|ratio| ratio.is_finite()).fold(1.0, f64::max);
        let gap = percent(((widest - 1.0) * 100.0).round() / 100.0);
        warnings.push(format!("Neighbouring values differ by up to {gap}, and a narrower band of another verdict could lie between two."));
    }
    warnings
}
