//! Reads a table from a CSV file, as people and spreadsheets save one.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use encoding_rs::{UTF_8, WINDOWS_1252};
use faultgauge_record::plain;

use super::cells::{self, Cell, Flaw};
use super::{Column, Row, Table};
use crate::words::count;

const LARGEST_MIB: u64 = 16;
const MOST_ROWS: usize = 100_000;
/// Rows times columns, since a short row is filled up.
const MOST_CELLS: usize = 2_000_000;
const DELIMITERS: [u8; 4] = *b",;\t|";
/// In order of preference.
const TIME_COLUMNS: [&str; 4] = ["time", "timestamp", "datetime", "date"];
/// A column of one of these names is a label, even if it looks numeric.
const LABEL_WORDS: [&str; 9] = [
    "build", "commit", "revision", "sha", "sha256", "hash", "branch", "tag", "release",
];

#[derive(Debug, thiserror::Error)]
pub enum CsvError {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("{} is larger than the limit of {LARGEST_MIB} MiB: keep only its latest rows", .0.display())]
    TooLarge(PathBuf),
    #[error("{}, line {line}: {problem}", path.display())]
    Content {
        path: PathBuf,
        line: usize,
        problem: String,
    },
}

pub fn read_csv(path: &Path) -> Result<Table, CsvError> {
    let (path, limit) = (path.to_owned(), LARGEST_MIB << 20);
    let mut bytes = Vec::new();
    match File::open(&path).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes)) {
        Err(cause) => Err(CsvError::Read { path, cause }),
        Ok(size) if size as u64 > limit => Err(CsvError::TooLarge(path)),
        Ok(_) => parse(&decode(&bytes)).map_err(|flaw| CsvError::Content {
            path,
            line: flaw.line,
            problem: plain(&flaw.problem),
        }),
    }
}

/// Excel's plain CSV is Windows-1252. A byte order mark wins over both. Lines end in a line feed.
fn decode(bytes: &[u8]) -> String {
    let encoding = str::from_utf8(bytes).map_or(WINDOWS_1252, |_| UTF_8);
    let (text, ..) = encoding.decode(bytes);
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// A row of the file that is not blank, without its trailing empty cells.
struct Line {
    number: usize,
    cells: Vec<String>,
}

impl Line {
    fn cell(&self, column: usize) -> Cell<'_> {
        Cell {
            line: self.number,
            text: self.cells.get(column).map_or("", String::as_str),
        }
    }

    /// Of a header. A title can be called "Date" too, but has nothing beside it.
    fn time_column(&self) -> Option<usize> {
        let named = |name: &&str| self.cells.iter().position(|c| c.eq_ignore_ascii_case(name));
        TIME_COLUMNS
            .iter()
            .find_map(named)
            .filter(|_| self.cells.len() > 1)
    }

    fn flaw(&self, problem: String) -> Flaw {
        Flaw {
            line: self.number,
            problem,
        }
    }
}

fn lines(text: &str, delimiter: u8) -> impl Iterator<Item = Line> {
    let reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    // Valid text in memory, in rows of any length, cannot fail to be read.
    reader.into_records().flatten().filter_map(|record| {
        let mut cells: Vec<String> = record.iter().map(|cell| cell.trim().to_owned()).collect();
        cells.truncate(cells.iter().rposition(|cell| !cell.is_empty())? + 1);
        // The reader's position is from before the empty lines that it skipped.
        let position = record.position()?;
        let rest = text.as_bytes()[position.byte() as usize..].iter();
        let number = position.line() as usize + rest.take_while(|&&byte| byte == b'\n').count();
        Some(Line { number, cells })
    })
}

fn parse(text: &str) -> Result<Table, Flaw> {
    let headers = DELIMITERS.into_iter().filter_map(|delimiter| {
        lines(text, delimiter).find_map(|line| Some((line.time_column()?, line, delimiter)))
    });
    let (time_column, header, delimiter) = headers
        .min_by_key(|(_, header, _)| header.number)
        .ok_or_else(|| Flaw {
            line: 1,
            problem: match text.contains('\0') {
                true => "this is not plain text: save the file as CSV in UTF-8".into(),
                false => {
                    "there is no header: begin with a row such as `time,latency,throughput`".into()
                }
            },
        })?;
    let most_rows = MOST_ROWS.min(MOST_CELLS / header.cells.len());
    let body: Vec<Line> = lines(text, delimiter)
        .filter(|line| line.number > header.number && line.cells != header.cells)
        .take(most_rows + 1)
        .collect();
    if let Some(line) = body.get(most_rows) {
        return Err(line.flaw(format!(
            "the limit is {} rows and {} cells: keep only the latest rows",
            count(MOST_ROWS as u64),
            count(MOST_CELLS as u64)
        )));
    }
    check_shape(&header, &body)?;

    let order = cells::order_of_times(&Vec::from_iter(body.iter().map(|l| l.cell(time_column))))?;
    let column = |index| -> Vec<Cell> { order.iter().map(|&row| body[row].cell(index)).collect() };
    let (labels, metrics): (Vec<_>, Vec<_>) = (header.cells.iter().enumerate())
        .filter(|&(index, name)| index != time_column && !name.is_empty())
        .map(|(index, name)| (name, column(index)))
        .partition(|(name, cells)| is_label(name, cells));
    if metrics.is_empty() {
        return Err(header.flaw("no column holds numbers: add one for each metric".into()));
    }

    let rows = column(time_column)
        .into_iter()
        .enumerate()
        .map(|(row, time)| {
            let filled = labels
                .iter()
                .filter(|(_, cells)| !cells[row].text.is_empty());
            Row {
                time: time.text.to_owned(),
                labels: filled
                    .map(|&(name, ref cells)| (name.clone(), cells[row].text.into()))
                    .collect(),
            }
        });
    let all_numbers = metrics.iter().flat_map(|(_, cells)| cells);
    let notation = cells::Notation::of(all_numbers, delimiter == b',');
    let columns = metrics.iter().map(|&(name, ref cells)| {
        let values = cells.iter().map(|cell| notation.value(cell, name));
        Ok(Column {
            name: name.clone(),
            metric: None,
            values: values.collect::<Result<_, Flaw>>()?,
        })
    });
    Ok(Table {
        suite: None,
        cell: None,
        rows: rows.collect(),
        columns: columns.collect::<Result<_, Flaw>>()?,
    })
}

fn check_shape(header: &Line, body: &[Line]) -> Result<(), Flaw> {
    let mut seen = BTreeSet::new();
    let mut names = header.cells.iter().filter(|name| !name.is_empty());
    if let Some(name) = names.find(|&name| !seen.insert(name)) {
        return Err(header.flaw(format!("two columns are called `{name}`: rename one")));
    }
    if body.is_empty() {
        return Err(header.flaw("no row follows the header: add one for each night".into()));
    }
    match body.iter().find(|line| line.cells.len() > header.cells.len()) {
        Some(line) => Err(line.flaw(format!(
            "it has {} cells and the header has {}: name every column, and quote a cell that holds the separator",
            line.cells.len(),
            header.cells.len()
        ))),
        None => Ok(()),
    }
}

fn is_label(name: &str, cells: &[Cell]) -> bool {
    let name = name.to_lowercase();
    match name.rsplit(|c: char| !c.is_alphanumeric()).next() {
        Some("version" | "id") => true,
        // "git commit" names a build, but "time to commit" is a metric.
        Some(word) if LABEL_WORDS.contains(&word) => {
            word == name || !cells.iter().all(Cell::is_value)
        }
        _ => cells::are_words(cells),
    }
}
