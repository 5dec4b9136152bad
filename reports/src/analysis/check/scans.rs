//! The default checks that rest on what scanners delivered.

use faultgauge_record::{Event, LoadSpec, ScanFindings};

use super::defaults::{Finding, unobserved};
use crate::analysis::{Analysis, Verdict};
use crate::words::{count, counted};

/// What was wrong with a scanner's rows, such as "3 missing, 1 repeated". It is empty if nothing was.
pub fn anomalies(findings: &ScanFindings) -> String {
    let kinds = [
        (findings.missing, "missing"),
        (findings.skipped_offsets, "skipped by offset"),
        (findings.duplicates, "repeated"),
        (findings.out_of_order, "out of order"),
        (findings.backward_offsets, "at an offset already passed"),
        (findings.damaged, "damaged"),
        (findings.unlike_table, "unlike the table"),
    ];
    let found = kinds.into_iter().filter(|(rows, _)| *rows > 0);
    let found = found.map(|(rows, kind)| format!("{} {kind}", count(rows)));
    found.collect::<Vec<String>>().join(", ")
}

/// Of the long-lived scanners, or of the fresh ones that read appends back.
fn scans(analysis: &Analysis, of_fresh: bool) -> impl Iterator<Item = (&LoadSpec, &ScanFindings)> {
    analysis
        .journal
        .iter()
        .filter_map(move |event| match event {
            Event::Scanned {
                load,
                fresh,
                findings,
            } if *fresh == of_fresh => Some((analysis.header.loads.get(*load)?, findings)),
            _ => None,
        })
}

/// The worst finding among the long-lived scanners.
pub(super) fn exact(analysis: &Analysis) -> Finding {
    let findings = scans(analysis, false).map(|(load, findings)| {
        let (name, anomalies) = (&load.name, anomalies(findings));
        let got = format!("{name} got {}", counted(findings.rows, "row"));
        if analysis.journal.client_failure(&load.client).is_some() {
            unobserved(&format!("the probe of client {} failed", load.client))
        } else if !anomalies.is_empty() {
            let example = findings.example.as_ref().map(|it| format!(" ({it})"));
            let example = example.unwrap_or_default();
            (Verdict::Fail, format!("{got}: {anomalies}{example}"))
        } else if findings.unfinished_buckets > 0 {
            let buckets = counted(findings.unfinished_buckets, "bucket");
            let observed = format!("{got}, but did not reach the end of {buckets}");
            (Verdict::Inconclusive, observed)
        } else if findings.table_is_unread {
            (
                Verdict::Inconclusive,
                format!("{got}, but the table could not be read"),
            )
        } else if findings.rows == 0 {
            unobserved(&format!("{name} had no row to scan"))
        } else {
            (Verdict::Pass, format!("{got}, each once and in order"))
        }
    });
    let worst = findings.max_by_key(|(verdict, _)| *verdict);
    worst.unwrap_or_else(|| unobserved("no scanner was audited"))
}

/// Whether a log holds a row twice. `None` when no log was read back.
pub(super) fn appended_twice(analysis: &Analysis) -> Option<Finding> {
    let findings = scans(analysis, true).map(|(load, findings)| {
        let (log, rows) = (format!("the log of {}", load.name), findings.rows);
        let rows = counted(rows, "row");
        if findings.duplicates > 0 {
            let repeats = count(findings.duplicates);
            (
                Verdict::Fail,
                format!("{repeats} repeated among {rows} in {log}"),
            )
        } else if findings.unfinished_buckets > 0 {
            unobserved(&format!("{log} could not be read to its end"))
        } else {
            (Verdict::Pass, format!("none of {rows} in {log} was"))
        }
    });
    findings.max_by_key(|(verdict, _)| *verdict)
}
