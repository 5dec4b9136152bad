//! A sweep for a terminal and for a spreadsheet.

use faultgauge_record::plain;

use crate::analysis::Verdict;
use crate::comparison::sweep::{Report, Source};
use crate::render::terminal::Page;
use crate::words::or_dash;

const MOST_COLUMNS: usize = 4;
const MOST_PATHS: usize = 3;

impl Report {
    pub fn text(&self, colour: bool) -> String {
        let mut out = Page {
            text: String::new(),
            colour,
        };
        let keys = self.results.keys.iter().map(|it| self.short(&it.key));
        let shown = Vec::from_iter(self.measures_from(Source::Headline).take(MOST_COLUMNS));
        let titles = shown.iter().map(|(_, it)| it.title.as_str());
        let headings = Vec::from_iter(keys.chain(titles).chain(["verdict"]));
        let rows = self.points.iter().map(|row| {
            let values = row.point.values.iter().map(|it| it.text.clone());
            let figures = shown.iter().map(|(name, it)| {
                or_dash(
                    row.spread
                        .get(*name)
                        .map(|spread| spread.median.text(it.unit)),
                )
            });
            values.chain(figures).chain([row.outcome()]).collect()
        });
        out.table(&headings, rows.collect());
        out.table(
            &["measure", "how it changes"],
            self.changes().into_iter().map(Vec::from).collect(),
        );
        if let Some((row, paths)) = self.paths() {
            out.paragraph(&format!(
                "The busiest metadata paths with {}:",
                self.settings(&row.values)
            ));
            let rows =
                paths
                    .into_iter()
                    .take(MOST_PATHS)
                    .map(|[writes, unbatched, by, path, growth]| {
                        vec![writes, unbatched, by, format!("{path}: {growth}")]
                    });
            out.table(&["writes", "unbatched", "by", "path"], rows.collect());
        }
        let unanswered = self.points.iter().filter(|row| row.point.side().is_none());
        for row in unanswered.take(MOST_PATHS) {
            out.paragraph(&format!(
                "note: no answer with {}. {}",
                self.settings(&row.values),
                row.point.runs[0].reason
            ));
        }
        self.warnings
            .iter()
            .for_each(|it| out.paragraph(&format!("note: {it}")));
        for edge in self.edge_texts() {
            out.statement("Edge", Verdict::Fail, &edge);
        }
        out.verdict(self.verdict, &self.reason);
        out.text
    }

    /// A row for each point, with the median of each measure in base units.
    pub fn csv(&self) -> String {
        let names = Vec::from_iter(self.measures().into_iter().map(|(name, _)| name));
        let keys = self.results.keys.iter().map(|it| it.key.as_str());
        let headings = keys
            .chain(["verdict", "runs"])
            .chain(names.iter().map(|it| it.as_str()));
        let rows = self.points.iter().map(|row| {
            let values = row.point.values.iter().map(|it| as_text(&it.text));
            let medians = names.iter().map(|name| match row.spread.get(*name) {
                Some(spread) if spread.median.is_never() => "never".to_owned(),
                Some(spread) => spread.median.0.to_string(),
                None => String::new(),
            });
            Vec::from_iter(
                values
                    .chain([row.point.verdict().to_string(), row.runs.len().to_string()])
                    .chain(medians),
            )
        });
        let mut file = csv::Writer::from_writer(Vec::new());
        for row in [headings.map(as_text).collect()].into_iter().chain(rows) {
            file.write_record(row).expect("its rows are equally long");
        }
        String::from_utf8(file.into_inner().expect("memory takes it all")).expect("it was text")
    }
}

/// So that no spreadsheet takes it for a formula.
fn as_text(text: &str) -> String {
    let is_formula = text.starts_with(['=', '+', '-', '@']) && text.parse::<f64>().is_err();
    format!("{}{}", if is_formula { "'" } else { "" }, plain(text))
}
