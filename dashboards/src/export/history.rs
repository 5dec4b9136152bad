//! Reads a history's metrics: one reading for each entry, at its time.

use std::collections::BTreeMap;

use faultgauge_reports::history::{Entry, History};

use super::recording::Recording;
use crate::metrics;

/// One for each cell, since an entry says nothing about the series of other cells.
pub fn recordings(history: &History) -> Vec<Recording> {
    let mut entries = Vec::from_iter(&history.entries);
    // Of a cell's entries with one time the last is shown, and a pass must not hide a failure.
    entries.sort_by_key(|entry| (entry.time, entry.verdict));
    let mut cells: BTreeMap<_, Recording> = BTreeMap::new();
    for entry in entries {
        let cell = cells.entry((&entry.suite, &entry.cell)).or_default();
        cell.add(unix_millis(entry), metrics::of_entry(entry));
    }
    cells.into_values().collect()
}

pub fn unix_millis(entry: &Entry) -> u64 {
    entry.time.timestamp_millis().try_into().unwrap_or(0)
}
