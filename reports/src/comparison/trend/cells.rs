//! The numbers and times in the cells of a CSV file. Where one could mean two things, the rest of
//! the file decides, or else it is refused.

use chrono::{DateTime, NaiveDate, NaiveTime, TimeDelta};
use faultgauge_record::clipped;

use crate::comparison::metric::Value;

const MISSING: [&str; 10] = [
    "", "-", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none",
];
/// A two-digit year comes first, since `%Y` would take it for one in the first century.
const DATES: [&str; 21] = [
    "%d/%m/%y",
    "%m/%d/%y",
    "%d.%m.%y",
    "%d-%b-%y",
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y%m%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d-%B-%Y",
    "%d %B %Y",
    "%B %d, %Y",
    "%B %d %Y",
    "%a, %d %B %Y",
    "%a %d %B %Y",
    "%A, %B %d, %Y",
    "%Y-%B-%d",
];
const CLOCKS: [&str; 5] = ["%I:%M:%S %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M", "%H%M%S"];

#[derive(Debug, Clone, Copy)]
pub struct Cell<'a> {
    pub line: usize,
    pub text: &'a str,
}

/// What is wrong on a line, and how to mend it.
#[derive(Debug)]
pub struct Flaw {
    pub line: usize,
    pub problem: String,
}

impl Cell<'_> {
    fn is_missing(&self) -> bool {
        MISSING
            .iter()
            .any(|word| self.text.eq_ignore_ascii_case(word))
    }

    fn is_never(&self) -> bool {
        self.text.eq_ignore_ascii_case("never")
    }

    /// Whether it could stand in a column of numbers.
    pub fn is_value(&self) -> bool {
        self.is_missing() || self.is_never() || self.readings() != [None, None]
    }

    /// Its value with a decimal point, and with a decimal comma.
    fn readings(&self) -> [Option<f64>; 2] {
        [number(self.text, '.', ','), number(self.text, ',', '.')]
    }

    fn flaw(&self, problem: &str) -> Flaw {
        Flaw {
            line: self.line,
            problem: format!("`{}` {problem}", clipped(self.text, 40)),
        }
    }
}

/// Whether a column holds text. One of numbers with units does not, and is refused later.
pub fn are_words(cells: &[Cell]) -> bool {
    let filled = || cells.iter().filter(|cell| !cell.is_missing());
    filled().any(|cell| cell.text.starts_with(char::is_alphabetic))
        && filled().all(|cell| !cell.is_value())
}

fn number(text: &str, decimal: char, grouping: char) -> Option<f64> {
    let text = text.replace('−', "-");
    let (whole, fraction) = text.split_once(decimal).unwrap_or((&text, ""));
    let groups: Vec<&str> = whole
        .split([grouping, ' ', '\u{a0}', '\u{202f}', '\'', '’'])
        .collect();
    let lead = groups[0].trim_start_matches(['-', '+']);
    let in_threes = (1..=3).contains(&lead.len())
        && !lead.starts_with('0')
        && groups[1..].iter().all(|group| group.len() == 3);
    if groups.len() > 1 && !in_threes {
        return None;
    }
    let point = if fraction.is_empty() { "" } else { "." };
    let number: f64 = format!("{}{point}{fraction}", groups.concat())
        .parse()
        .ok()?;
    number.is_finite().then_some(number)
}

/// The decimal marks that a file is known to use.
pub struct Notation {
    point: bool,
    comma: bool,
}

impl Notation {
    pub fn of<'a>(cells: impl Iterator<Item = &'a Cell<'a>>, comma_separated: bool) -> Self {
        let (mut point, mut comma) = (false, false);
        for cell in cells {
            match cell.readings() {
                [Some(_), None] => point = true,
                [None, Some(_)] => comma = true,
                _ => {}
            }
        }
        // Where the comma is the decimal mark, spreadsheets separate cells with something else.
        point |= comma_separated && !comma;
        Self { point, comma }
    }

    pub fn value(&self, cell: &Cell, column: &str) -> Result<Option<Value>, Flaw> {
        let number = match cell.readings() {
            _ if cell.is_missing() => return Ok(None),
            _ if cell.is_never() => return Ok(Some(Value::NEVER)),
            [Some(number), None] | [None, Some(number)] => number,
            [Some(number), Some(other)] if number == other || (self.point && !self.comma) => number,
            [_, Some(number)] if self.comma && !self.point => number,
            [Some(one), Some(other)] => {
                return Err(cell.flaw(&format!(
                    "in column `{column}` could be {one} or {other}: save the file with commas between cells, decimal points and no thousands separators"
                )));
            }
            [None, None] => {
                return Err(cell.flaw(&format!(
                    "in column `{column}` is not a number: write it without a unit, or leave the cell empty. If the column names builds, call it `version` or `commit`"
                )));
            }
        };
        Ok(Some(Value(number)))
    }
}

/// The rows from the earliest to the latest. Only the order matters, so plain numbers serve as
/// times too: Unix times, spreadsheet days, or the numbers of the runs.
pub fn order_of_times(cells: &[Cell]) -> Result<Vec<usize>, Flaw> {
    let serial = |cell: &Cell| cell.readings().into_iter().flatten().next();
    let serials: Vec<f64> = cells.iter().map_while(serial).collect();
    let dates = DATES.map(|format| {
        Vec::from_iter(
            cells
                .iter()
                .map_while(|cell| unix_seconds(cell.text, format)),
        )
    });
    let readings = || dates.iter().chain([&serials]);
    let mut orders = readings()
        .filter(|times| times.len() == cells.len())
        .map(|times| {
            let mut order = Vec::from_iter(0..times.len());
            order.sort_by(|&a, &b| times[a].total_cmp(&times[b]));
            order
        });
    let Some(order) = orders.next() else {
        let cell = cells[readings().map(Vec::len).max().unwrap_or(0)];
        let fix = "write every time as 2026-01-31 or 2026-01-31T02:00:00Z, or delete the row";
        return Err(match cell.text {
            "" => Flaw {
                line: cell.line,
                problem: format!("the time is empty: {fix}"),
            },
            _ => cell.flaw(&format!(
                "is not a time, or is spelled unlike those above it: {fix}"
            )),
        });
    };
    match orders.find_map(|other| order.iter().zip(other).find(|(a, b)| *a != b).map(|(a, _)| *a)) {
        Some(row) => Err(cells[row].flaw(
            "could begin with the day or with the month, which changes the order of the rows: write dates as 2026-01-31",
        )),
        None => Ok(order),
    }
}

/// A date in the given format, with any time of day and offset after it.
fn unix_seconds(text: &str, date_format: &str) -> Option<f64> {
    let (date, rest) = NaiveDate::parse_and_remainder(text, date_format).ok()?;
    let has_full_year = NaiveDate::from_ymd_opt(1000, 1, 1) < Some(date);
    if !has_full_year || rest.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let (clock, zone) = match rest.trim_start_matches(['T', 't', ',', ' ']) {
        "" => (NaiveTime::MIN, ""),
        rest => CLOCKS
            .iter()
            .find_map(|f| NaiveTime::parse_and_remainder(rest, f).ok())?,
    };
    let offset = match zone.trim() {
        "" | "UTC" | "GMT" => 0,
        zone => {
            let epoch = DateTime::parse_from_str(&format!("0 {zone}"), "%s %#z").ok()?;
            epoch.offset().local_minus_utc()
        }
    };
    let time = date
        .and_time(clock)
        .checked_sub_signed(TimeDelta::seconds(offset.into()))?;
    Some(time.and_utc().timestamp_micros() as f64 / 1e6)
}
