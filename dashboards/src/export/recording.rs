//! The values of every series over time, and their encoding as OpenMetrics for backfill.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::io::{self, Write};

use faultgauge_reports::LATENCY_BOUNDS;

use crate::metrics::{Families, Family, Kind, Labels, Value};

/// A gauge that has stood still for this long is written only this often, well within the five
/// minutes that Prometheus looks back. In a long run, most series are those of faults long past.
const STILL_MILLIS: u64 = 60_000;

/// OpenMetrics wants each series in one piece, so all of them are held until the end.
#[derive(Default)]
pub struct Recording {
    /// The Unix milliseconds of each reading, rising.
    times: Vec<u64>,
    families: Families<Changes>,
}

/// From which reading on a series had each value, or none. Most series seldom change.
type Changes = Vec<(usize, Option<Value>)>;

impl Recording {
    /// A reading that is not later than the last is put one millisecond after it.
    pub fn add(&mut self, unix_millis: u64, reading: Families) {
        let index = self.times.len();
        let earliest = self.times.last().map_or(0, |last| last + 1);
        self.times.push(unix_millis.max(earliest));

        for (name, family) in &mut self.families {
            let now = reading.get(name);
            for (labels, changes) in &mut family.series {
                if !now.is_some_and(|now| now.series.contains_key(labels)) {
                    note(changes, index, None);
                }
            }
        }
        for (name, Family { kind, help, series }) in reading {
            let family = self.families.entry(name).or_insert_with(|| Family {
                kind,
                help,
                series: Default::default(),
            });
            for (labels, value) in series {
                note(family.series.entry(labels).or_default(), index, Some(value));
            }
        }
    }

    /// The recordings must have no series in common.
    pub fn write_all(recordings: &[Self], out: &mut impl Write) -> io::Result<()> {
        let families = recordings.iter().flat_map(|each| &each.families);
        for (name, family) in BTreeMap::from_iter(families) {
            let (family_name, kind) = match family.kind {
                Kind::Counter => (name.strip_suffix("_total").unwrap_or(name), "counter"),
                Kind::Gauge => (name.as_str(), "gauge"),
                Kind::Histogram => (name.as_str(), "histogram"),
                Kind::Untyped => (name.as_str(), "unknown"),
            };
            writeln!(out, "# TYPE {family_name} {kind}")?;
            writeln!(out, "# HELP {family_name} {}", escaped(&family.help))?;
            for recording in recordings {
                let own = recording.families.get(name);
                for (labels, changes) in own.iter().flat_map(|own| &own.series) {
                    recording.write_series(out, name, family.kind, &label_list(labels), changes)?;
                }
            }
        }
        writeln!(out, "# EOF")
    }

    fn write_series(
        &self,
        out: &mut impl Write,
        name: &str,
        kind: Kind,
        labels: &str,
        changes: &Changes,
    ) -> io::Result<()> {
        let ends = changes.iter().skip(1).map(|(index, _)| *index);
        for ((from, value), to) in changes.iter().zip(ends.chain([self.times.len()])) {
            match value {
                Some(value) => {
                    let (since, until) = (self.times[*from], self.times[to - 1]);
                    let mut written = since;
                    for &time in &self.times[*from..to] {
                        let is_still =
                            kind == Kind::Gauge && time - since > STILL_MILLIS && time < until;
                        if !is_still || time - written >= STILL_MILLIS {
                            write_point(out, name, labels, value, Timestamp(time))?;
                            written = time;
                        }
                    }
                }
                // Backfill has no staleness markers, so Prometheus would carry the last value
                // across the gap. A counter may not be NaN.
                None if matches!(kind, Kind::Gauge | Kind::Untyped) => {
                    let gap = Value::Number(f64::NAN);
                    write_point(out, name, labels, &gap, Timestamp(self.times[*from]))?;
                }
                None => {}
            }
        }
        Ok(())
    }
}

fn note(changes: &mut Changes, index: usize, value: Option<Value>) {
    if changes.last().is_none_or(|(_, last)| *last != value) {
        changes.push((index, value));
    }
}

fn write_point(
    out: &mut impl Write,
    name: &str,
    labels: &str,
    value: &Value,
    time: Timestamp,
) -> io::Result<()> {
    match value {
        Value::Number(number) => writeln!(out, "{name}{{{labels}}} {number} {time}"),
        Value::Histogram(latency) => {
            for (bound, count) in LATENCY_BOUNDS.iter().zip(latency.cumulative) {
                writeln!(
                    out,
                    "{name}_bucket{{{labels},le=\"{bound}\"}} {count} {time}"
                )?;
            }
            let (count, sum) = (latency.count, latency.sum_seconds);
            writeln!(out, "{name}_bucket{{{labels},le=\"+Inf\"}} {count} {time}")?;
            writeln!(out, "{name}_count{{{labels}}} {count} {time}")?;
            writeln!(out, "{name}_sum{{{labels}}} {sum} {time}")
        }
    }
}

struct Timestamp(u64);

impl Display for Timestamp {
    /// The half millisecond survives Prometheus's truncation of a float, which might otherwise
    /// put two readings on one millisecond.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:03}5", self.0 / 1000, self.0 % 1000)
    }
}

fn label_list(labels: &Labels) -> String {
    let pairs = labels.iter();
    let pairs = pairs.map(|(name, value)| format!("{name}=\"{}\"", escaped(value)));
    pairs.collect::<Vec<_>>().join(",")
}

fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('\n', "\\n")
}
