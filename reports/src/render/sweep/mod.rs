//! The sentences and table cells that every form of a sweep shares.

mod html;
mod plot;
mod text;

use std::collections::BTreeMap;

use faultgauge_record::{METADATA_WRITES, Unit};

use crate::comparison::sweep::{Edge, Growth, Measure, Report, Row, Shape, Source, UNBATCHED};
use crate::words::{or_dash, some_of};

impl Report {
    /// The place of the key that charts have across: the one with a range, or else a numeric one.
    fn across(&self) -> usize {
        let keys = self.results.keys.iter().enumerate();
        keys.min_by_key(|(_, it)| (!it.is_range, it.step.is_none()))
            .map_or(0, |(place, _)| place)
    }

    fn measures_from(&self, source: Source) -> impl Iterator<Item = (&String, &Measure)> {
        self.measures()
            .into_iter()
            .filter(move |(_, it)| it.source == source)
    }

    /// The last part of a key, unless another key ends in the same way.
    fn short<'a>(&self, key: &'a str) -> &'a str {
        let last = key.rsplit('.').next().unwrap_or(key);
        let alike = self.results.keys.iter().filter(|it| it.key.ends_with(last));
        if alike.count() == 1 { last } else { key }
    }

    fn settings(&self, values: &BTreeMap<String, String>) -> String {
        let each = values
            .iter()
            .map(|(key, value)| format!("{}={value}", self.short(key)));
        Vec::from_iter(each).join(" and ")
    }

    /// How a measure changes along each line.
    fn growth_of(&self, name: &str) -> impl Iterator<Item = (Shape, String)> {
        let own = self.growth.iter().filter(move |it| it.measure == name);
        own.map(|it| match it.at.is_empty() {
            true => (it.shape, it.text.clone()),
            false => (
                it.shape,
                format!("with {}: {}", self.settings(&it.at), it.text),
            ),
        })
    }

    /// Of the main measures that change: the title, and how it changes. A grid has room for fewer.
    fn changes(&self) -> Vec<[String; 2]> {
        let least = if self.results.keys.len() == 1 {
            Source::Signal
        } else {
            Source::Headline
        };
        let measures = self
            .measures()
            .into_iter()
            .filter(|(_, it)| it.source <= least);
        let each = measures.flat_map(|(name, measure)| {
            let changes = self
                .growth_of(name)
                .filter(|(shape, _)| *shape != Shape::Constant);
            changes.map(|(_, text)| [measure.title.clone(), text])
        });
        each.collect()
    }

    fn edge_texts(&self) -> impl Iterator<Item = String> {
        self.edges.iter().map(|edge| {
            let with = Some(&edge.at)
                .filter(|at| !at.is_empty())
                .map(|at| format!(" with {}", self.settings(at)));
            let checks = some_of(&Vec::from_iter(&edge.failed_checks), 3);
            let Edge {
                key, passes, fails, ..
            } = edge;
            format!(
                "{key} passes at {passes} and fails at {fails}{}. Failed: {checks}.",
                with.unwrap_or_default()
            )
        })
    }

    /// The point with the most metadata writes, and for each of its paths, the busiest first: the
    /// writes, those unbatched, who makes them, the path, and how they grow.
    fn paths(&self) -> Option<(&Row, Vec<[String; 5]>)> {
        let followed = self
            .points
            .iter()
            .filter(|row| row.measures.contains_key(UNBATCHED));
        let total = |row: &Row| row.measures.get(METADATA_WRITES).copied().unwrap_or(0.0);
        let row = followed.max_by(|a, b| total(a).total_cmp(&total(b)))?;
        let across = &self.results.keys[self.across()].key;
        let mut paths = Vec::from_iter(self.measures_from(Source::Path));
        paths.retain(|(name, _)| row.measures[*name] > 0.0);
        paths.sort_by(|a, b| row.measures[b.0].total_cmp(&row.measures[a.0]));
        let cells = paths.into_iter().map(|(name, path)| {
            let is_own = |it: &&Growth| {
                it.measure == *name
                    && it.key == *across
                    && it.at.iter().all(|(key, value)| row.values[key] == *value)
            };
            let median =
                |name: &str| or_dash(row.spread.get(name).map(|it| it.median.text(Unit::Count)));
            [
                median(name),
                median(&format!("{UNBATCHED}:{}", path.title)),
                some_of(&Vec::from_iter(&path.writers), 1),
                path.title.clone(),
                or_dash(self.growth.iter().find(is_own).map(|it| it.text.clone())),
            ]
        });
        Some((row, cells.collect()))
    }
}

impl Row {
    /// Such as "fail", or "2 pass, 1 fail".
    fn outcome(&self) -> String {
        let mut tally = BTreeMap::new();
        self.verdicts
            .iter()
            .for_each(|verdict| *tally.entry(verdict).or_insert(0) += 1);
        match tally.len() {
            1 => self.verdicts[0].to_string(),
            _ => Vec::from_iter(
                tally
                    .iter()
                    .map(|(verdict, runs)| format!("{runs} {verdict}")),
            )
            .join(", "),
        }
    }
}
