//! What a reader should know before trusting a run's figures. None of it changes the verdict.

use faultgauge_record::plain;

use crate::analysis::Analysis;
use crate::words::{count, counted};

pub fn all(analysis: &Analysis) -> Vec<String> {
    let starved = analysis.starvation.warning();
    let all = early_failures(analysis).chain(starved);
    all.map(|text| plain(&text)).collect()
}

/// A benchmark has none, since it overloads the cluster on purpose.
fn early_failures(analysis: &Analysis) -> impl Iterator<Item = String> {
    let when = match analysis.timeline.disturbances().is_empty() {
        true => "although no fault was injected",
        false => "before the first fault",
    };
    let loads = analysis.header.loads.iter().zip(&analysis.recoveries);
    let loads = loads.filter(|(_, it)| it.unexplained.early_bad > 0 && analysis.ladders.is_empty());
    loads.map(move |(load, recoveries)| {
        format!(
            "{} of {} of load {} failed or were late {when}",
            count(recoveries.unexplained.early_bad),
            counted(recoveries.unexplained.early, "operation"),
            load.name
        )
    })
}
