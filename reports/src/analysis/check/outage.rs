//! The longest time without a success, among the streams of the loads that a check covers.

use faultgauge_record::{CheckSpec, Stat, seconds};

use super::{covers, operations};
use crate::analysis::Analysis;
use crate::analysis::estimate::Estimate;
use crate::analysis::timeline::Span;
use crate::words::length;

pub fn measure(
    check: &CheckSpec,
    span: Span,
    analysis: &Analysis,
) -> Result<(Estimate, String), String> {
    let timeline = &analysis.timeline;
    let loads = analysis.header.loads.iter().zip(&analysis.recoveries);
    let outages = loads.filter(|(load, _)| covers(check, load));
    let outages = outages.filter_map(|(load, it)| Some((load, it.outage(&check.over, timeline)?)));
    let outages = Vec::from_iter(outages);
    let longest = outages.iter().rev().max_by_key(|(_, (_, gap, _))| *gap);
    let &(load, (stream, gap, _)) = longest.ok_or("no operation was planned in the window")?;
    let waited = outages.iter().map(|(_, (.., waited))| *waited);
    let waited = waited.max().unwrap_or(0).min(gap);
    let estimate = Estimate::exact(seconds(gap))
        .between(seconds(waited), seconds(gap), || {
            let waited = length(waited);
            format!("no operation is known to have waited for more than {waited}: raise the rate")
        })
        .missing(Stat::Max, timeline.cut_short(&check.over))
        .missing(Stat::Max, operations::undrained(check, span, analysis));
    let observed = format!("{} ({}: {})", length(gap), load.name, stream.name(load));
    Ok((estimate, observed))
}
