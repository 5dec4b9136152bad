//! A trend for a terminal.

use std::collections::BTreeSet;

use faultgauge_record::plain;

use crate::comparison::trend::{Change, Level, Trend, series_name};
use crate::words::{counted, number};

/// Of the series that the last lines name.
const MOST_NAMES: usize = 5;

impl Trend {
    pub fn text(&self) -> String {
        let mut lines: Vec<String> = self.changes.iter().flat_map(change_lines).collect();
        if !self.searched.is_empty() {
            let found = match self.changes.len() {
                0 => "No change".to_owned(),
                changes => counted(changes as u64, "change"),
            };
            lines.push(format!("{found} in {}.", names(&self.searched)));
        }
        if !self.too_short.is_empty() || self.searched.is_empty() {
            let (needed, names) = (self.settings.rows_needed(), names(&self.too_short));
            lines.push(format!(
                "Not searched, for want of {needed} values: {names}."
            ));
        }
        lines.iter().map(|line| plain(line) + "\n").collect()
    }
}

fn names(series: &[String]) -> String {
    match series.len() {
        1..=MOST_NAMES => series.join(", "),
        count => format!("{} series", number(count as f64)),
    }
}

fn change_lines(change: &Change) -> Vec<String> {
    let (before, after) = (&change.before, &change.after);
    let name = series_name(&change.suite, &change.cell, &change.metric);
    let [from, to] = [before, after].map(|side| level(change, side));
    let share = change.change.map(|share| {
        let sign = if share > 0.0 { "+" } else { "" };
        format!(" ({sign}{}%)", number(share * 100.0))
    });
    let judgement = match change.regression {
        Some(true) => ", a regression",
        Some(false) => ", an improvement",
        None => "",
    };
    let mut lines = vec![
        format!(
            "{name}: {from} -> {to}{}{judgement}",
            share.unwrap_or_default()
        ),
        format!(
            "  time: {} -> {} (row {})",
            before.row.time, after.row.time, change.index
        ),
    ];
    let keys: BTreeSet<&String> = before
        .row
        .labels
        .keys()
        .chain(after.row.labels.keys())
        .collect();
    lines.extend(keys.into_iter().map(|key| {
        match [before, after].map(|side| side.row.labels.get(key).map_or("none", String::as_str)) {
            [from, to] if from == to => format!("  {key}: {from} on both sides"),
            [from, to] => format!("  {key}: {from} -> {to}"),
        }
    }));
    lines.push(String::new());
    lines
}

fn level(change: &Change, level: &Level) -> String {
    let mean = level.mean.text(change.unit);
    match level.never {
        never if never == 0 || never == level.rows => mean,
        never => format!("{mean}, and never in {never} of {} rows", level.rows),
    }
}
