//! Keeps a table readable, however long the run was.

use super::blocks::{Block, Cell, Table};
use crate::words::count;

/// A longer table shows its worst rows, and folds the rest away.
pub const MOST_OPEN_ROWS: usize = 30;
pub const WORST_ROWS: usize = 10;
const MOST_FOLDED_ROWS: usize = 1000;

/// `worst_first` holds the places of the rows. `lead` introduces a table that is too long to show.
pub fn digest(
    headings: &[&str],
    lead: String,
    worst_first: &[usize],
    row: impl Fn(usize) -> Vec<Cell>,
) -> Vec<Block> {
    let all = worst_first.len();
    let mut kept = worst_first[..all.min(MOST_FOLDED_ROWS)].to_vec();
    kept.sort_unstable();
    let whole = Table::new(headings, kept.into_iter().map(&row));
    if all <= MOST_OPEN_ROWS {
        return vec![Block::Table(whole)];
    }
    let title = match all > MOST_FOLDED_ROWS {
        true => format!(
            "{} of them, in order of time. summary.json has all",
            count(MOST_FOLDED_ROWS as u64)
        ),
        false => "All of them, in order of time".to_owned(),
    };
    vec![
        Block::Text(lead),
        Block::table(headings, worst_first[..WORST_ROWS].iter().copied().map(row)),
        Block::Folded(title, whole),
    ]
}
