//! A comparison for a terminal, and as Markdown for a job summary or a pull request.

use faultgauge_record::plain;

use super::Table;
use crate::comparison::compare::Comparison;

const WIDEST_PADDING: usize = 60;

impl Comparison {
    pub fn text(&self) -> String {
        let sides = self.sides_table().rows.into_iter().flat_map(|row| {
            let line =
                |side: &str, cell: &String| vec![row[0].clone(), side.to_owned(), cell.clone()];
            match row[1] == row[2] {
                true => vec![line("both", &row[1])],
                false => vec![line("baseline", &row[1]), line("candidate", &row[2])],
            }
        });
        let notes = self.notes().into_iter();
        let blocks = [
            aligned(&Vec::from_iter(sides)),
            aligned(&with_headings(self.checks_table())),
            aligned(&with_headings(self.metrics_table())),
            notes
                .map(|note| format!("note: {}\n", plain(&note)))
                .collect(),
            format!(
                "{}\n{}: {}\n",
                self.method(),
                self.outcome().to_uppercase(),
                self.reason
            ),
        ];
        paragraphs(blocks)
    }

    pub fn markdown(&self) -> String {
        let notes = self.notes().into_iter();
        paragraphs([
            format!("### {}: {}\n", escaped(&self.scenario), self.outcome()),
            escaped(&self.reason) + "\n",
            piped(self.checks_table()),
            piped(self.metrics_table()),
            notes
                .map(|note| format!("- Note: {}\n", escaped(&note)))
                .collect(),
            escaped(&self.method()) + "\n",
            piped(self.sides_table()),
        ])
    }
}

fn paragraphs(blocks: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(blocks.into_iter().filter(|block| !block.is_empty())).join("\n")
}

/// Nothing at all for a table without rows.
fn with_headings(table: Table) -> Vec<Vec<String>> {
    let headings = table.headings.iter().map(|&heading| heading.to_owned());
    let headings = (!table.rows.is_empty()).then(|| headings.collect());
    headings.into_iter().chain(table.rows).collect()
}

fn aligned(rows: &[Vec<String>]) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let lines = rows.iter().map(|row| {
        let cells = row.iter().enumerate().map(|(column, cell)| {
            format!(
                "{:1$}  ",
                plain(cell),
                width(column).unwrap_or(0).min(WIDEST_PADDING)
            )
        });
        String::from_iter(cells).trim_end().to_owned() + "\n"
    });
    lines.collect()
}

fn piped(table: Table) -> String {
    let rule = format!("|{}\n", "---|".repeat(table.headings.len()));
    let lines = with_headings(table)
        .into_iter()
        .enumerate()
        .map(|(place, row)| {
            let cells = String::from_iter(row.iter().map(|cell| format!(" {} |", escaped(cell))));
            format!("|{cells}\n{}", if place == 0 { &rule } else { "" })
        });
    lines.collect()
}

/// One line in which nothing is markup.
pub(crate) fn escaped(text: &str) -> String {
    let mut out = String::new();
    for c in plain(text).chars() {
        if r"\`*_[]<>|~&#$@".contains(c) {
            out.push('\\');
        }
        out.push(c);
    }
    out
}
