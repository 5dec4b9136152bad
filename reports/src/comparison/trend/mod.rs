//! The night on which a metric changed, and the builds on both sides of it.

mod cells;
mod csv;
mod detect;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use chrono::SecondsFormat;
use faultgauge_record::{FORMAT, Unit};
use serde::Serialize;

pub use csv::{CsvError, read_csv};

use crate::comparison::history::{Entry, History};
use crate::comparison::metric::{Metric, UnknownSignal, Value};
use crate::words::{build_with_checksum, machine_name};
use detect::Thresholds;

/// The share below which a change in a column of a CSV file is not reported.
const MIN_CHANGE: f64 = 0.05;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Settings {
    /// How many rows are searched at a time.
    pub window: usize,
    pub max_p: f64,
    /// The smallest change to report, as a share. `None` takes the floor of each metric.
    pub min_change: Option<f64>,
    /// A level that lasts for fewer rows is a spike, and not a change.
    pub min_rows: usize,
}

impl Default for Settings {
    /// Otava's own `max_p`, 0.001, flags more than 2% of series that are only noise.
    fn default() -> Self {
        Self {
            window: 50,
            max_p: 0.000_1,
            min_change: None,
            min_rows: 3,
        }
    }
}

/// Rows in order of time, with a column for each metric: a CSV file, or one cell of a history.
#[derive(Debug, Clone, PartialEq)]
pub struct Table {
    suite: Option<String>,
    cell: Option<String>,
    rows: Vec<Row>,
    columns: Vec<Column>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Row {
    pub time: String,
    /// Whatever names the build: versions, checksums, commits.
    pub labels: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq)]
struct Column {
    name: String,
    /// `None` in a CSV file, which says neither its units nor which way is worse.
    metric: Option<Metric>,
    values: Vec<Option<Value>>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Trend {
    pub format: u32,
    pub settings: Settings,
    pub changes: Vec<Change>,
    /// The series that were searched.
    pub searched: Vec<String>,
    /// The series with too few values to hold a change.
    pub too_short: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Change {
    pub metric: String,
    /// The first row after the change, from 0, in order of time. Each cell has its own rows.
    pub index: usize,
    pub suite: Option<String>,
    pub cell: Option<String>,
    /// `None` for a CSV file.
    pub regression: Option<bool>,
    /// Of the mean, as a share. `None` from a mean of 0, and from or to "never".
    pub change: Option<f64>,
    pub p: f64,
    pub before: Level,
    pub after: Level,
    #[serde(skip)]
    pub(crate) unit: Unit,
}

/// The stretch on one side of a change, as far as the next one.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Level {
    /// The row that touches the change.
    #[serde(flatten)]
    pub row: Row,
    /// Of the values other than "never", unless all are.
    pub mean: Value,
    pub rows: usize,
    /// In how many of the rows the value is "never".
    pub never: usize,
}

pub fn trend(tables: &[Table], settings: Settings) -> Trend {
    let mut trend = Trend {
        format: FORMAT,
        settings,
        changes: Vec::new(),
        searched: Vec::new(),
        too_short: Vec::new(),
    };
    for table in tables {
        for column in &table.columns {
            let name = series_name(&table.suite, &table.cell, &column.name);
            if column.values.iter().flatten().count() < settings.rows_needed() {
                trend.too_short.push(name);
            } else {
                trend.searched.push(name);
                trend.changes.extend(table.changes(column, settings));
            }
        }
    }
    trend
}

pub(crate) fn series_name(suite: &Option<String>, cell: &Option<String>, metric: &str) -> String {
    let parts = suite.iter().chain(cell).map(String::as_str);
    Vec::from_iter(parts.chain([metric])).join(" ")
}

impl Settings {
    pub(crate) fn rows_needed(self) -> usize {
        self.min_rows.saturating_mul(2).max(3)
    }

    fn thresholds(self, metric: Option<&Metric>) -> Thresholds {
        let floor = metric.map_or(MIN_CHANGE, |metric| metric.kind.relative_floor());
        Thresholds {
            window: self.window,
            max_p: self.max_p,
            min_rows: self.min_rows,
            min_share: self.min_change.unwrap_or(floor),
            min_difference: metric.map_or(0.0, |metric| metric.kind.absolute_floor()),
        }
    }
}

impl Table {
    /// One table for each cell. `signals` are searched although their system leaves them out.
    pub fn from_history(history: &History, signals: &[String]) -> Result<Vec<Self>, UnknownSignal> {
        let medians = history.entries.iter().flat_map(Entry::medians);
        UnknownSignal::find(
            signals,
            medians.filter_map(|it| Some(&it.metric.kind.signal()?.name)),
        )?;
        let mut cells: BTreeMap<_, Vec<&Entry>> = BTreeMap::new();
        for entry in &history.entries {
            cells
                .entry((&entry.suite, &entry.cell))
                .or_default()
                .push(entry);
        }
        let tables = cells.into_iter().map(|((suite, cell), entries)| {
            // The latest entry says what a signal is called, and which way is better.
            let medians = entries.iter().rev().flat_map(|entry| entry.medians());
            let mut metrics = BTreeSet::new();
            metrics.extend(
                medians
                    .map(|it| &it.metric)
                    .filter(|it| it.kind.is_wanted(signals)),
            );
            Self {
                suite: Some(suite.clone()),
                cell: Some(cell.clone()),
                rows: entries.iter().map(|entry| Row::of(entry)).collect(),
                columns: metrics.iter().map(|m| Column::of(m, &entries)).collect(),
            }
        });
        Ok(tables.collect())
    }

    fn changes(&self, column: &Column, settings: Settings) -> Vec<Change> {
        // A gap is left out. Filling it would make the series look steadier than it is.
        let points: Vec<(usize, Value)> = (column.values.iter().enumerate())
            .filter_map(|(row, value)| Some((row, (*value)?)))
            .collect();
        // A t-test needs a number for "never", and any that is well above the rest will do.
        let finite = points.iter().filter(|(_, value)| !value.is_never());
        let never = 2.0 * finite.map(|(_, value)| value.0).fold(1.0, f64::max);
        let numbers: Vec<f64> = points.iter().map(|(_, value)| value.0.min(never)).collect();
        let mean =
            |rows: &Range<usize>| numbers[rows.clone()].iter().sum::<f64>() / rows.len() as f64;

        let metric = column.metric.as_ref();
        let steps = detect::steps(&numbers, &settings.thresholds(metric));
        let changes = steps.into_iter().map(|step| {
            let rose = mean(&step.after) > mean(&step.before);
            let (last, first) = (points[step.before.end - 1].0, points[step.after.start].0);
            let before = Level::new(&self.rows[last], &points[step.before]);
            let after = Level::new(&self.rows[first], &points[step.after]);
            let change = (after.mean.0 - before.mean.0) / before.mean.0.abs();
            Change {
                metric: column.name.clone(),
                index: first,
                suite: self.suite.clone(),
                cell: self.cell.clone(),
                regression: metric.map(|metric| rose == metric.kind.higher_is_worse()),
                change: change.is_finite().then_some(change),
                p: step.p,
                before,
                after,
                unit: metric.map_or(Unit::Count, |metric| metric.kind.unit()),
            }
        });
        changes.collect()
    }
}

impl Row {
    fn of(entry: &Entry) -> Self {
        let mut labels = entry.labels.clone();
        let clients: Vec<String> = entry.clients.iter().map(build_with_checksum).collect();
        let facts = [
            ("system", entry.system.as_ref().map(build_with_checksum)),
            ("clients", (!clients.is_empty()).then(|| clients.join("; "))),
            ("machine", entry.machine.as_ref().map(machine_name)),
        ];
        for (name, fact) in facts {
            if let Some(fact) = fact {
                // A user's label of the same name keeps its value too.
                let label = labels.entry(name.to_owned());
                label
                    .and_modify(|own| *own += &format!(", {fact}"))
                    .or_insert(fact);
            }
        }
        Self {
            time: entry.time.to_rfc3339_opts(SecondsFormat::Secs, true),
            labels,
        }
    }
}

impl Column {
    fn of(metric: &Metric, entries: &[&Entry]) -> Self {
        let value = |entry: &&Entry| {
            let median = entry.medians().find(|median| &median.metric == metric);
            median.map(|median| median.value)
        };
        Self {
            name: metric.to_string(),
            metric: Some(metric.clone()),
            values: entries.iter().map(value).collect(),
        }
    }
}

impl Level {
    fn new(row: &Row, points: &[(usize, Value)]) -> Self {
        let values = points.iter().filter(|(_, value)| !value.is_never());
        let finite: Vec<f64> = values.map(|(_, value)| value.0).collect();
        Self {
            row: row.clone(),
            mean: match finite.len() {
                0 => Value::NEVER,
                count => Value(finite.iter().sum::<f64>() / count as f64),
            },
            rows: points.len(),
            never: points.len() - finite.len(),
        }
    }
}
