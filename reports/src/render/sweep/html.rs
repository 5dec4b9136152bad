//! A sweep as one page: its edges, how each measure grows, and every run.

use super::plot;
use crate::comparison::sweep::{Measure, Point, Report, Row, Setting, Source};
use crate::render::html::Page;
use crate::render::html::blocks::{Block, Cell, Section};
use crate::render::links::href;
use crate::words::{checksummed, or_dash};

impl Report {
    pub fn html(&self) -> String {
        let results = &self.results;
        let changes = self
            .changes()
            .into_iter()
            .map(|[title, text]| vec![Cell::name(title), Cell::text(text)]);
        let sections = [
            Section::new("Edges", self.edge_texts().map(Block::Text).collect()),
            Section::new("Points", self.points_table()),
            Section::new(
                "Growth",
                vec![Block::table(&["measure", "how it changes"], changes)],
            ),
            Section::new("What writes the metadata", self.paths_table()),
            Section::new("Measures", self.charts()),
            Section::new("Runs", vec![self.runs_table()]),
        ];
        let keys = Vec::from_iter(results.keys.iter().map(|it| it.key.as_str())).join(" and ");
        let mut facts = Vec::from_iter(results.labels.clone());
        facts.extend(
            results
                .builds
                .iter()
                .map(|(name, sum)| ("Build".to_owned(), checksummed(name, sum))),
        );
        facts.extend(
            results
                .machines
                .iter()
                .map(|it| ("Machine".to_owned(), it.clone())),
        );
        facts.push(("Seed".to_owned(), results.seed.to_string()));
        let page = Page {
            title: &format!("{} against {keys}", self.scenario),
            verdict: self.verdict,
            outcome: self.verdict.name(),
            reason: &self.reason,
            headlines: Vec::new(),
            caveat: Some(self.warnings.join(" ")),
            timeline: None,
            warnings: Vec::new(),
            about: &results.about,
            link: None,
            facts,
            sections: sections.into_iter().flatten().collect(),
            footer: format!("Swept by faultgauge {}.", env!("CARGO_PKG_VERSION")),
        };
        page.finish()
    }

    fn keys(&self) -> impl Iterator<Item = &str> {
        self.results.keys.iter().map(|it| self.short(&it.key))
    }

    fn points_table(&self) -> Vec<Block> {
        let shown = Vec::from_iter(self.measures_from(Source::Headline));
        let titles = shown.iter().map(|(_, it)| it.title.as_str());
        let headings = Vec::from_iter(self.keys().chain(["verdict"]).chain(titles));
        let verdict = |row: &Row| Cell::judged(&row.outcome(), row.point.verdict());
        let rows = self.points.iter().map(|row| {
            let figures = shown.iter().map(|(name, it)| {
                let Some(spread) = row.spread.get(*name) else {
                    return Cell::number(None);
                };
                let [low, median, high] =
                    [spread.low, spread.median, spread.high].map(|value| value.text(it.unit));
                Cell::number(median).quoting(&Vec::from_iter(
                    (low != high).then(|| format!("{low} to {high}")),
                ))
            });
            values(row).chain([verdict(row)]).chain(figures).collect()
        });
        let note = Block::note(
            "Each figure is the median of a point's runs. Their least and their most stand below it.",
        );
        self.heat_map(verdict)
            .into_iter()
            .chain([Block::table(&headings, rows), note])
            .collect()
    }

    fn paths_table(&self) -> Vec<Block> {
        let Some((row, paths)) = self.paths() else {
            return Vec::new();
        };
        let rows = paths
            .into_iter()
            .map(|[writes, unbatched, by, path, growth]| {
                vec![
                    Cell::number(writes),
                    Cell::number(unbatched),
                    Cell::name(by),
                    Cell::text(path),
                    Cell::text(growth),
                ]
            });
        vec![
            Block::table(
                &["writes", "unbatched", "by", "path", "how its writes change"],
                rows,
            ),
            Block::Note(format!(
                "The numbers of writes are those with {}.",
                self.settings(&row.values)
            )),
        ]
    }

    fn charts(&self) -> Vec<Block> {
        let (mut blocks, mut constant) = (Vec::new(), Vec::new());
        for (name, measure) in self
            .measures()
            .into_iter()
            .filter(|(_, it)| it.source < Source::Path)
        {
            let values = Vec::from_iter(
                self.points
                    .iter()
                    .filter_map(|row| row.spread.get(name))
                    .flat_map(|it| &it.each),
            );
            if measure.source != Source::Headline && values.iter().all(|it| *it == values[0]) {
                let level = or_dash(values.first().map(|it| it.text(measure.unit)));
                constant.push(vec![Cell::text(&measure.title), Cell::number(level)]);
                continue;
            }
            blocks.push(Block::Figure(plot::figure(self, name, measure)));
            blocks.extend(self.shaded(name, measure));
        }
        let note =
            "Each dot is a run, and a line joins the medians. A cross marks a point that failed.";
        blocks.insert(0, Block::note(note));
        if !constant.is_empty() {
            blocks.extend([
                Block::Heading("The same in every run".to_owned()),
                Block::table(&["measure", "value"], constant),
            ]);
        }
        blocks
    }

    fn shaded(&self, name: &str, measure: &Measure) -> Option<Block> {
        let medians = || {
            self.points
                .iter()
                .filter_map(|row| row.measures.get(name))
                .copied()
        };
        let (low, high) = (medians().fold(0.0, f64::min), medians().fold(0.0, f64::max));
        self.heat_map(|row| match row.spread.get(name) {
            Some(it) => Cell::shaded(
                &it.median.text(measure.unit),
                (it.median.0 - low) / (high - low),
            ),
            None => Cell::number(None),
        })
    }

    /// For two keys: a row for each value of the one, and a column for each value of the other.
    fn heat_map(&self, cell: impl Fn(&Row) -> Cell) -> Option<Block> {
        let (keys, across) = (&self.results.keys, self.across());
        let down = (keys.len() == 2).then(|| 1 - across)?;
        let columns = Vec::from_iter(
            self.results
                .lines(down)
                .into_iter()
                .map(|line| &line[0].values[across]),
        );
        let corner = format!(
            "{} \\ {}",
            self.short(&keys[down].key),
            self.short(&keys[across].key)
        );
        let headings = Vec::from_iter(
            [corner.as_str()]
                .into_iter()
                .chain(columns.iter().map(|it| it.text.as_str())),
        );
        let rows = self
            .results
            .lines(across)
            .into_iter()
            .map(|line: Vec<&Point>| {
                let at = |column: &&Setting| {
                    let point = line.iter().find(|point| point.values[across] == **column);
                    point
                        .and_then(|it| self.row(it))
                        .map_or(Cell::number(None), &cell)
                };
                [Cell::name(&line[0].values[down].text)]
                    .into_iter()
                    .chain(columns.iter().map(at))
                    .collect()
            });
        Some(Block::table(&headings, rows))
    }

    fn runs_table(&self) -> Block {
        let rows = self.points.iter().flat_map(|row| {
            row.point.runs.iter().map(|run| {
                let verdict = Cell::judged(run.verdict.name(), run.verdict);
                let report = Cell::name("report").linked(href(&[&run.folder, "report.html"]));
                values(row)
                    .chain([verdict, report, Cell::text(&run.reason)])
                    .collect()
            })
        });
        Block::table(
            &Vec::from_iter(self.keys().chain(["verdict", "run", "why"])),
            rows,
        )
    }
}

fn values(row: &Row) -> impl Iterator<Item = Cell> {
    row.point.values.iter().map(|it| Cell::name(&it.text))
}
