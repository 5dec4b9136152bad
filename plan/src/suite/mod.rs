//! Unfolds a suite's cases into cells, and finds every mistake in them before anything starts.

mod setting;
mod tolerance;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use faultgauge_record::{NATIVE_CLIENT, Span, plain};

pub use setting::parse_setting;
pub(crate) use setting::{collide, setting};
pub use tolerance::Tolerance;

use crate::InputError;
use crate::input::{Document, Key, Kind, Override, Problem, check_name};
use crate::plan::{BuildChoice, Plan, open_scenario};
use crate::spec::suite::{Axis, Case, Expectation, SuiteFile, axes};
use setting::{spelled, version_key};

const DEFAULT_LIMIT: Duration = Duration::from_secs(600);
/// With fewer, no change survives the correction for the number of metrics.
const RUNS_A_SIDE: u32 = 7;
/// As many as a comparison takes.
const MOST_RUNS: u32 = 100;
const MOST_CELLS: usize = 1000;

/// What the command line changes in every case.
#[derive(Clone, Default)]
pub struct Choices {
    pub overrides: Vec<Override>,
    pub repeat: Option<u32>,
    pub limit: Option<Duration>,
    pub baseline: Option<Override>,
    /// The last one for a metric counts.
    pub tolerances: Vec<Tolerance>,
    /// With this much time, a comparison is a gate: it runs until it has an answer.
    pub gate: Option<Duration>,
}

pub struct Suite {
    pub name: String,
    pub about: String,
    pub cells: Vec<CellPlan>,
}

pub struct CellPlan {
    pub name: String,
    pub scenario: String,
    pub overrides: Vec<Override>,
    /// Those of the other side, in a comparison. The last is the one that makes it differ.
    pub baseline: Option<Vec<Override>>,
    /// The scenario of each side with its changes.
    pub resolved: Vec<String>,
    /// On each side, if there are two. A gate may need fewer.
    pub runs: usize,
    pub limit: Duration,
    pub gate: Option<Duration>,
    /// For each metric that has none of its own.
    pub tolerance: Option<f64>,
    pub own_tolerances: BTreeMap<String, f64>,
    pub expected: Option<KnownBug>,
}

/// The checks that a cell is expected to fail, and the report of that bug.
#[derive(Clone)]
pub struct KnownBug {
    pub checks: BTreeSet<String>,
    pub link: String,
}

impl Suite {
    /// A scenario counts as a suite of one case.
    pub fn open(name: &str, choices: &Choices) -> Result<Self, InputError> {
        let kind = match Kind::Scenario.builtin(name) {
            Some(_) => Kind::Scenario,
            None => Kind::Suite,
        };
        let document = Document::open(kind, name, Path::new(""))?;
        let mut suite = Self {
            name: document.title(),
            about: String::new(),
            cells: Vec::new(),
        };
        if document.table().contains_key("cluster") {
            let cell = CellPlan::new(suite.name.clone(), name, &[], &Case::default(), choices)?;
            suite.about = cell.1.about;
            suite.cells.push(cell.0);
            return Ok(suite);
        }
        let file: SuiteFile = document.read()?;
        if file.case.is_empty() {
            return Err(document.explain(Key::new(["case"]).problem("a suite needs a case")));
        }
        suite.about = file.about;
        let own_gate = file.gate.filter(|_| choices.baseline.is_some());
        let choices = &Choices {
            gate: choices.gate.or(own_gate.map(|it| it.0)),
            ..choices.clone()
        };
        for (name, case) in &file.case {
            let cells = unfold(&document, name, case, choices);
            suite
                .cells
                .extend(cells.map_err(|problem| document.explain(problem))?);
        }
        Ok(suite)
    }

    /// Its time, if it is a gate.
    pub fn gate(&self) -> Option<Duration> {
        self.cells.first()?.gate
    }
}

fn unfold(
    document: &Document,
    name: &str,
    case: &Case,
    choices: &Choices,
) -> Result<Vec<CellPlan>, Problem> {
    let key = Key::new(["case", name]);
    check_name(&key, name)?;
    if case
        .repeat
        .is_some_and(|runs| !(1..=MOST_RUNS).contains(&runs))
    {
        return Err((key.join("repeat")).problem(format_args!("give from 1 to {MOST_RUNS}")));
    }
    let limit = case.limit.as_deref().map(faultgauge_record::parse_duration);
    let limit = limit
        .transpose()
        .map_err(|why| key.join("limit").problem(why))?;
    let folder = document.folder_for(&key);
    let scenario = match Kind::Scenario.builtin(&case.scenario) {
        Some(_) => case.scenario.clone(),
        None => folder.join(&case.scenario).display().to_string(),
    };
    open_scenario(&scenario, &[]).map_err(|why| key.join("scenario").problem(why))?;

    let matrix = axes(&key.join("matrix"), &case.matrix)?;
    let mut cells = Vec::new();
    for point in points(&matrix, folder, choices)? {
        let (words, settings): (Vec<String>, Vec<Override>) = point.into_iter().unzip();
        let name = plain(&[vec![name.to_owned()], words].concat().join(" "));
        let (mut cell, plan) = CellPlan::new(name.clone(), &scenario, &settings, case, choices)
            .map_err(|why| key.problem(format_args!("in `{name}`: {why}")))?;
        cell.limit = choices.limit.or(limit).unwrap_or(DEFAULT_LIMIT);
        let tolerances = tolerance::read(&key.join("tolerance"), &case.tolerance, &plan)?;
        for (metric, share) in tolerances.into_iter().filter(|_| choices.gate.is_some()) {
            cell.own_tolerances.entry(metric).or_insert(share);
        }
        for expectation in &case.expect {
            let key = key.join("expect");
            let expected = known_bug(&key, expectation, &plan)?;
            let applies = applies(&key, expectation, &matrix, folder, &cell, &plan)?;
            // In a comparison, it is the baseline that says what to expect.
            if applies && cell.baseline.is_none() {
                cell.expected.get_or_insert(expected);
            }
        }
        cells.push(cell);
    }
    Ok(cells)
}

/// Every combination of the axes that the command line leaves open, each value with its name.
fn points(
    matrix: &[Axis],
    folder: &Path,
    choices: &Choices,
) -> Result<Vec<Vec<(String, Override)>>, Problem> {
    let mut points = vec![Vec::new()];
    let mut seen: Vec<Override> = Vec::new();
    for Axis { key, name, values } in matrix {
        let named = values.iter().map(|value| {
            let change = setting(name, value, folder).map_err(|why| key.problem(why))?;
            Ok((format!("{name}={value}"), change))
        });
        let named: Vec<(String, Override)> = named.collect::<Result<_, Problem>>()?;
        let is_set_by = |changes: &[Override]| changes.iter().any(|c| collide(c, &named[0].1));
        if is_set_by(&seen) {
            return Err(key.problem("another axis of this matrix sets the same thing"));
        }
        seen.push(named[0].1.clone());
        if is_set_by(&choices.overrides) {
            continue;
        }
        if points.len() * named.len() > MOST_CELLS {
            return Err(key.problem(format_args!("a case has at most {MOST_CELLS} cells")));
        }
        let longer = points.iter().flat_map(|point: &Vec<_>| {
            (named.iter()).map(|value| [point.as_slice(), std::slice::from_ref(value)].concat())
        });
        points = longer.collect();
    }
    Ok(points)
}

impl CellPlan {
    fn new(
        name: String,
        scenario: &str,
        settings: &[Override],
        case: &Case,
        choices: &Choices,
    ) -> Result<(Self, Plan), InputError> {
        let overrides = [settings, &choices.overrides].concat();
        let baseline = choices.baseline.as_ref().map(|baseline| {
            let kept = overrides.iter().filter(|own| !collide(own, baseline));
            Vec::from_iter(kept.chain([baseline]).cloned())
        });
        let document = open_scenario(scenario, &overrides)?;
        let plan = Plan::new(&document)?;
        let mut resolved = vec![document.table().to_string()];
        let mut runs = choices.repeat.or(case.repeat).unwrap_or(1);
        if let Some(overrides) = &baseline {
            let document = open_scenario(scenario, overrides)?;
            Plan::new(&document)?;
            resolved.push(document.table().to_string());
            let usual = choices.gate.map_or(RUNS_A_SIDE, |_| MOST_RUNS);
            runs = choices.repeat.unwrap_or(runs.max(usual));
        }
        let (mut tolerance, mut own_tolerances) = (None, BTreeMap::new());
        for given in &choices.tolerances {
            let Some(metric) = &given.metric else {
                tolerance = Some(given.share);
                continue;
            };
            let key = Key::default();
            let checked = match choices.gate {
                Some(_) => tolerance::check_metric(&key, metric, &plan),
                None => Err(key.problem("only a gate takes one for a single metric: add --for")),
            };
            checked.map_err(|problem| problem.in_flag(format!("--tolerance {given}")))?;
            own_tolerances.insert(metric.clone(), given.share);
        }
        if runs > MOST_RUNS {
            return Err(InputError::TooManyRuns(MOST_RUNS));
        }
        let cell = Self {
            name,
            scenario: scenario.to_owned(),
            overrides,
            baseline,
            resolved,
            runs: runs as usize,
            limit: choices.limit.unwrap_or(DEFAULT_LIMIT),
            gate: choices.gate,
            tolerance,
            own_tolerances,
            expected: None,
        };
        Ok((cell, plan))
    }

    /// The words of the command that runs this cell alone, without a seed.
    pub fn command(&self, labels: &BTreeMap<String, String>) -> Vec<String> {
        let mut options = Vec::from_iter(self.overrides.iter().map(|it| it.words.clone()));
        let mut add = |flag: &str, value: String| options.push([flag.to_owned(), value]);
        let baseline = self.baseline.as_ref().and_then(|changes| changes.last());
        if let Some(baseline) = baseline {
            add("--baseline", spelled(baseline));
            let own = self
                .own_tolerances
                .iter()
                .map(|(metric, share)| (Some(metric.clone()), *share));
            for (metric, share) in self
                .tolerance
                .map(|share| (None, share))
                .into_iter()
                .chain(own)
            {
                add("--tolerance", Tolerance { metric, share }.to_string());
            }
            let word = |time| Span(time).to_string().replace(' ', "");
            if let Some(time) = self.gate {
                add("--for", word(time));
            }
            if self.gate.is_none() || self.runs != MOST_RUNS as usize {
                add("--repeat", self.runs.to_string());
            }
            if self.limit != DEFAULT_LIMIT {
                add("--limit", word(self.limit));
            }
            for (key, value) in labels {
                add("--label", format!("{key}={value}"));
            }
        }
        let verb = if baseline.is_some() { "nightly" } else { "run" };
        let start = ["faultgauge", verb, &self.scenario].map(str::to_owned);
        start.into_iter().chain(options.concat()).collect()
    }

    /// What a setting is in this cell, wherever it came from.
    fn value_of(&self, key: &Key, plan: &Plan) -> Option<String> {
        if *key == version_key() {
            return match &plan.cluster.build {
                BuildChoice::Version(version) => version.clone(),
                BuildChoice::Path(_) => None,
            };
        }
        let set = self.overrides.iter().rfind(|change| change.key == *key);
        set.map(|change| change.value.clone()).or_else(|| {
            let scenario: toml::Table = self.resolved[0].parse().ok()?;
            let client = scenario.get("client").and_then(toml::Value::as_str);
            (*key == Key::new(["client"])).then(|| client.unwrap_or(NATIVE_CLIENT).to_owned())
        })
    }
}

fn known_bug(key: &Key, expectation: &Expectation, plan: &Plan) -> Result<KnownBug, Problem> {
    let Expectation { checks, link, .. } = expectation;
    let own = plan.checks.iter().map(|check| check.name.as_str());
    let known = Vec::from_iter(own.chain(plan.default_checks.iter().map(|check| check.name())));
    if let Some(name) = checks.0.iter().find(|name| !known.contains(&name.as_str())) {
        return Err(key.join("checks").unknown("check", name, known));
    }
    if checks.0.is_empty() {
        return Err(key
            .join("checks")
            .problem("name the checks that the bug fails"));
    }
    if !link.starts_with("https://") && !link.starts_with("http://") {
        return Err(key
            .join("link")
            .problem("give the web address of the bug's report"));
    }
    Ok(KnownBug {
        checks: checks.0.iter().cloned().collect(),
        link: link.clone(),
    })
}

/// Whether each setting of its `when` has one of the listed values. A final `*` matches any rest.
fn applies(
    key: &Key,
    expectation: &Expectation,
    matrix: &[Axis],
    folder: &Path,
    cell: &CellPlan,
    plan: &Plan,
) -> Result<bool, Problem> {
    let mut known = Vec::from_iter(matrix.iter().map(|axis| axis.name.as_str()));
    known.retain(|name| !["version", "client"].contains(name));
    known.extend(["version", "client"]);
    let mut applies = true;
    for Axis { key, name, values } in axes(&key.join("when"), &expectation.when)? {
        if !known.contains(&name.as_str()) {
            return Err(key.unknown("setting", &name, known));
        }
        let mut matches = false;
        for value in values {
            let wanted = setting(&name, &value, folder).map_err(|why| key.problem(why))?;
            matches |= cell.value_of(&wanted.key, plan).is_some_and(|actual| {
                let start = wanted.value.strip_suffix('*');
                start.map_or(actual == wanted.value, |start| actual.starts_with(start))
            });
        }
        applies &= matches;
    }
    Ok(applies)
}
