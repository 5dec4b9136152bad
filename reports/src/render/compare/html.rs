//! A comparison as one page, with a plot of the runs for each metric.

use super::{Table, plot};
use crate::analysis::Verdict;
use crate::comparison::compare::{CheckStatus, Comparison, MetricStatus};
use crate::render::html::Page;
use crate::render::html::blocks::{Block, Cell, Section};

impl Comparison {
    pub fn html(&self) -> String {
        let check_colours = self.checks.iter().map(|check| check.status.colour());
        let checks = judged(self.checks_table(), check_colours, Cell::text);
        let metric_colours = self.metrics.iter().map(|metric| metric.status.colour());
        let metrics = judged(self.metrics_table(), metric_colours, Cell::number);
        let sides = self.sides_table();
        let facts = sides.rows.into_iter().map(|row| {
            let cells = [
                Cell::name(&row[0]),
                Cell::text(&row[1]),
                Cell::text(&row[2]),
            ];
            cells.into()
        });
        let mut plots = vec![Block::note(
            "Each dot is a run, with the earliest at the top of its row. The bar is the median.",
        )];
        plots.extend(self.metrics.iter().map(plot::figure).map(Block::Figure));
        let sections = [
            Section::new("Notes", self.notes().into_iter().map(Block::Text).collect()),
            Section::new("Checks", vec![checks]),
            Section::new("Metrics", vec![metrics, Block::Note(self.method())]),
            Section::new("Sides", vec![Block::table(sides.headings, facts)]),
            Section::new("Runs", plots),
        ];
        let page = Page {
            headlines: Vec::new(),
            caveat: None,
            timeline: None,
            warnings: Vec::new(),
            title: &self.scenario,
            verdict: self.verdict,
            outcome: self.outcome(),
            reason: &self.reason,
            about: "",
            link: None,
            facts: Vec::new(),
            sections: sections.into_iter().flatten().collect(),
            footer: format!("Compared by faultgauge {}.", env!("CARGO_PKG_VERSION")),
        };
        page.finish()
    }
}

/// Of a table whose rows begin with a name and a verdict.
fn judged(
    table: Table,
    colours: impl Iterator<Item = Option<Verdict>>,
    other_cell: fn(String) -> Cell,
) -> Block {
    let rows = table.rows.into_iter().zip(colours).map(|(row, colour)| {
        let verdict = match colour {
            Some(colour) => Cell::judged(&row[1], colour),
            None => Cell::name(&row[1]),
        };
        let lead = [Cell::name(&row[0]), verdict].into_iter();
        lead.chain(row.into_iter().skip(2).map(other_cell))
            .collect()
    });
    Block::table(table.headings, rows)
}

impl CheckStatus {
    /// Only news has one.
    fn colour(self) -> Option<Verdict> {
        (!matches!(
            self,
            Self::Passing | Self::StillFailing | Self::PossiblyFixed
        ))
        .then(|| self.verdict())
    }
}

impl MetricStatus {
    /// Only news has one.
    fn colour(self) -> Option<Verdict> {
        matches!(
            self,
            Self::Regression | Self::Inconclusive | Self::Improvement
        )
        .then(|| self.verdict())
    }
}
