//! A suite's report for a terminal, and as Markdown for a job summary or a pull request.

use faultgauge_record::plain;

use crate::analysis::headline::Headline;
use crate::comparison::suite::{Report, Row, Status};
use crate::render::compare::text::escaped;

impl Row {
    /// A skipped cell does not fail its suite, but it has not passed either.
    fn verdict_word(&self) -> &'static str {
        match self.status {
            Status::Skipped => "skip",
            _ => self.verdict.name(),
        }
    }
}

impl Report {
    pub fn text(&self) -> String {
        let mut lines = Vec::new();
        let width = self.cells.iter().map(|row| row.name.chars().count()).max();
        for row in &self.cells {
            let (name, width) = (&row.name, width.unwrap_or(0));
            lines.push(format!(
                "{:12}  {name:width$}  {}",
                row.verdict_word(),
                row.result()
            ));
        }
        for (heading, rows) in self.news() {
            lines.extend([String::new(), format!("{heading}:")]);
            for row in rows {
                lines.push(format!("  {}: {}", row.name, row.reason));
                let clues = row.clues().into_iter();
                lines.extend(clues.map(|(name, value)| format!("    {name}: {value}")));
                lines.push(format!("    Repeat: {}", row.shell_command()));
            }
        }
        for row in &self.cells {
            if let Some(comparison) = &row.comparison {
                lines.extend([String::new(), format!("{}:", row.name)]);
                lines.extend(comparison.text().lines().map(|line| format!("  {line}")));
            }
        }
        let verdict = self.verdict.name().to_uppercase();
        lines.extend([
            String::new(),
            format!("{verdict}: {}. {}", self.title(), self.reason),
        ]);
        lines
            .iter()
            .map(|line| plain(line.trim_end()) + "\n")
            .collect()
    }

    pub fn markdown(&self) -> String {
        let mut lines = vec![
            format!("## {}: {}\n", escaped(&self.title()), self.verdict),
            format!("{}\n", escaped(&self.reason)),
        ];
        for (heading, rows) in self.news() {
            lines.push(format!("### {heading}\n"));
            for row in rows {
                let (name, reason) = (escaped(&row.name), escaped(&row.reason));
                lines.push(format!("- **{name}** ({}). {reason}", row.result()));
                let clues = row.clues().into_iter();
                lines.extend(clues.map(|(name, value)| format!("  - {name}: {}", escaped(&value))));
                lines.push(format!("  - Repeat: {}", code(&row.shell_command())));
            }
            lines.push(String::new());
        }
        let measures = Headline::TITLES.join(" | ");
        lines.push(format!(
            "### All cells\n\n| Cell | Verdict | Result | Attempts | {measures} | Note |"
        ));
        lines.push("|---|---|---|---|--:|--:|--:|---|".to_owned());
        for row in &self.cells {
            let link = row.expected.as_ref().map_or("", |expected| &expected.link);
            lines.push(format!(
                "| {} | {} | {} | {} | {} | {} |",
                escaped(&row.name),
                row.verdict_word(),
                row.result(),
                row.attempts_in_brief(),
                row.headlines().join(" | "),
                escaped(format!("{} {link}", row.reason).trim_end()),
            ));
        }
        let comparisons = self.cells.iter().filter_map(|row| row.comparison.as_ref());
        lines.extend(comparisons.map(|comparison| format!("\n{}", comparison.markdown())));
        lines.join("\n") + "\n"
    }
}

/// A code span that no backticks in the text can close.
fn code(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    format!("{0} {1} {0}", "`".repeat(longest + 1), plain(text))
}
