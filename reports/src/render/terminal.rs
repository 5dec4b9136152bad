//! Statements and tables for a terminal.

use faultgauge_record::{clipped, plain};

use crate::analysis::{MetadataPath, Verdict};
use crate::words::{count, some_of};

pub const WIDTH: usize = 100;
/// Of any cell but the last of a row, which wraps.
const WIDEST_CELL: usize = 28;
pub const MOST_ROWS: usize = 24;
const MOST_PATHS: usize = 6;

pub type Row = Vec<String>;

pub fn style(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Pass => "1;32",
        Verdict::Inconclusive => "1;33",
        Verdict::Fail | Verdict::Error => "1;31",
    }
}

pub struct Page {
    pub text: String,
    pub colour: bool,
}

impl Page {
    pub fn painted(&self, text: &str, style: &str) -> String {
        match self.colour {
            true => format!("\x1b[{style}m{text}\x1b[0m"),
            false => text.to_owned(),
        }
    }

    /// A label in the colour of a verdict, and its text beside it.
    pub fn statement(&mut self, label: &str, colour: Verdict, text: &str) {
        let label = format!("{label}: ");
        let lines = wrapped(text, WIDTH - label.len());
        self.text += &self.painted(&label, style(colour));
        self.text += &lines.join(&format!("\n{}", " ".repeat(label.len())));
        self.text.push('\n');
    }

    pub fn verdict(&mut self, verdict: Verdict, reason: &str) {
        self.statement(&verdict.name().to_uppercase(), verdict, reason);
    }

    pub fn paragraph(&mut self, text: &str) {
        self.text
            .extend(wrapped(text, WIDTH).into_iter().map(|line| line + "\n"));
    }

    /// The busiest, and the rest in one row.
    pub fn metadata_paths(&mut self, paths: &[MetadataPath]) {
        let (busiest, rest) = paths.split_at(if paths.len() > MOST_PATHS {
            MOST_PATHS - 1
        } else {
            paths.len()
        });
        let mut rows = Vec::from_iter(busiest.iter().map(|path| {
            vec![
                count(path.writes),
                count(path.unbatched),
                some_of(&path.writers(), 1),
                path.pattern.clone(),
            ]
        }));
        if !rest.is_empty() {
            let sum = |of: fn(&MetadataPath) -> u64| {
                count(rest.iter().map(of).fold(0, u64::saturating_add))
            };
            rows.push(vec![
                sum(|it| it.writes),
                sum(|it| it.unbatched),
                String::new(),
                "all others".to_owned(),
            ]);
        }
        self.table(&["writes", "unbatched", "by", "metadata path"], rows);
    }

    pub fn table(&mut self, headings: &[&str], rows: Vec<Row>) {
        if rows.is_empty() {
            return;
        }
        let widths = widths(headings, &rows);
        let indent: usize = widths.iter().map(|width| width + 2).sum();
        let headings: Row = headings.iter().map(|&heading| heading.to_owned()).collect();
        for (number, row) in [&headings]
            .into_iter()
            .chain(&rows)
            .take(MOST_ROWS + 1)
            .enumerate()
        {
            let mut line = String::new();
            for ((cell, &width), heading) in row.iter().zip(&widths).zip(&headings) {
                let padded = format!("{:width$}  ", clipped(&plain(cell), width));
                let verdict = Verdict::ALL.into_iter().find(|v| v.name() == cell);
                line += &match verdict.filter(|_| heading == "verdict") {
                    Some(verdict) => self.painted(&padded, style(verdict)),
                    None => padded,
                };
            }
            let last = wrapped(&row[widths.len()], WIDTH - indent);
            line += &last.join(&format!("\n{}", " ".repeat(indent)));
            self.text += &match number {
                0 => self.painted(&line, "1"),
                _ => line.trim_end().to_owned(),
            };
            self.text.push('\n');
        }
        if rows.len() > MOST_ROWS {
            self.text += &format!("and {} more\n", rows.len() - MOST_ROWS);
        }
        self.text.push('\n');
    }
}

/// Of all columns but the last, for which they leave some room.
fn widths(headings: &[&str], rows: &[Row]) -> Vec<usize> {
    const ROOM: usize = 10;
    let columns = headings[..headings.len() - 1].iter().enumerate();
    let mut widths: Vec<usize> = columns
        .map(|(column, heading)| {
            let cells = rows.iter().map(|row| row[column].chars().count());
            cells.fold(heading.len(), usize::max).min(WIDEST_CELL)
        })
        .collect();
    while widths.iter().map(|width| width + 2).sum::<usize>() > WIDTH - ROOM {
        if let Some(widest) = widths.iter_mut().max() {
            *widest -= 1;
        }
    }
    widths
}

pub fn wrapped(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in plain(text).split_whitespace() {
        let word: Vec<char> = word.chars().collect();
        for piece in word.chunks(width) {
            match lines.last_mut() {
                Some(line) if line.chars().count() + 1 + piece.len() <= width => {
                    line.push(' ');
                    line.extend(piece);
                }
                _ => lines.push(piece.iter().collect()),
            }
        }
    }
    lines
}
