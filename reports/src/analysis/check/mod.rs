//! Holds what was measured against the scenario's checks and the default ones.

mod defaults;
mod leaderless;
mod linearizable;
mod operations;
mod outage;
mod reads;
mod recovery;
mod replicas;
mod scans;

use faultgauge_record::{CheckSpec, Event, LoadSpec, Measure, Stat, Unit, Window, clipped, plain};

pub use linearizable::Accesses;
pub use operations::OperationTally;
pub use reads::Reads;
pub use scans::anomalies;

use crate::analysis::bench::Ladder;
use crate::analysis::estimate::Estimate;
use crate::analysis::signal::Scope;
use crate::analysis::timeline::Span;
use crate::analysis::{Analysis, CheckResult, Verdict};
use crate::words::{number, quantity};

/// Whether a check is on the operations of this load.
pub fn covers(check: &CheckSpec, load: &LoadSpec) -> bool {
    match check.measure {
        // A server cannot tell which load a request is for.
        Measure::Signal(_) => check.stat == Stat::PerOp,
        Measure::Leaderless => false,
        _ => check.of.as_ref().is_none_or(|name| *name == load.name),
    }
}

pub fn results(analysis: &Analysis) -> Vec<CheckResult> {
    let overload = analysis.overload();
    let own = analysis.header.checks.iter().zip(&analysis.tallies);
    let own = own.map(|(check, tally)| result(check, tally, analysis, overload.as_deref()));
    let defaults = analysis.header.default_checks.iter();
    let own = own.chain(analysis.ladders.iter().map(Ladder::check));
    own.chain(defaults.filter_map(|&check| defaults::result(check, analysis)))
        .collect()
}

fn result(
    check: &CheckSpec,
    tally: &OperationTally,
    analysis: &Analysis,
    overload: Option<&str>,
) -> CheckResult {
    let mut result = CheckResult {
        name: check.name.clone(),
        verdict: Verdict::Inconclusive,
        observed: String::new(),
        expected: expected(check, analysis),
        value: None,
        measure: Some(check.measure.to_string()),
    };
    match measure(check, tally, analysis) {
        Err(why) => result.observed = format!("not observed: {why}"),
        Ok((estimate, observed)) => {
            let (verdict, why) = match (estimate.judge(check.min, check.max), overload) {
                ((Verdict::Fail, _), Some(why)) => (Verdict::Inconclusive, Some(why)),
                (judged, _) => judged,
            };
            let is_only_a_bound =
                check.measure == Measure::Recovery && estimate.shortfall.is_some();
            result.verdict = verdict;
            result.value = (!is_only_a_bound).then_some(estimate.value);
            result.observed = match why {
                Some(why) => format!("{observed}, but {why}"),
                None => observed,
            };
        }
    }
    result
}

/// The estimate and its words, or why there is none.
fn measure(
    check: &CheckSpec,
    tally: &OperationTally,
    analysis: &Analysis,
) -> Result<(Estimate, String), String> {
    let timeline = &analysis.timeline;
    let span = timeline.elapsed(&check.over)?;
    for load in analysis.header.loads.iter().filter(|l| covers(check, l)) {
        if analysis.journal.client_failure(&load.client).is_some() {
            return Err(format!("the probe of client {} failed", load.client));
        }
    }
    let estimate = match &check.measure {
        Measure::Recovery => return recovery::measure(check, analysis),
        Measure::Outage => return outage::measure(check, span, analysis),
        Measure::Leaderless => return leaderless::measure(check, span, analysis),
        Measure::Signal(name) => {
            let signal = analysis.signal(name).ok_or("there is no such signal")?;
            let (of, over) = (check.of.clone(), check.over.clone());
            let estimate = |stat| signal.estimate(&Scope { of, over }, stat, timeline);
            match check.stat {
                Stat::PerOp => estimate(Stat::Total)?.per(tally.planned()? as f64),
                stat => estimate(stat)?,
            }
        }
        _ => tally.estimate(check, span.within(timeline.under_way()))?,
    };
    let estimate = estimate
        .missing(check.stat, timeline.cut_short(&check.over))
        .missing(check.stat, operations::undrained(check, span, analysis));
    let observed = shown(estimate.value, check, analysis)
        + &tally.remark()
        + &first_line(check, span, analysis).unwrap_or_default();
    Ok((estimate, observed))
}

/// For a check on a log line, whose pattern has the name of its signal.
fn first_line(check: &CheckSpec, span: Span, analysis: &Analysis) -> Option<String> {
    const QUOTED_CHARS: usize = 200;
    let own = check.subject.as_ref().map(|_| check.measure.to_string())?;
    let mut events = analysis
        .journal
        .events
        .iter()
        .filter(|it| span.contains(it.at));
    events.find_map(|noted| match &noted.event {
        Event::Log {
            node,
            pattern,
            line,
            ..
        } if *pattern == own => Some(format!(
            ", first on {node}: {}",
            plain(&clipped(line, QUOTED_CHARS))
        )),
        _ => None,
    })
}

fn shown(value: f64, check: &CheckSpec, analysis: &Analysis) -> String {
    let unit = match &check.measure {
        Measure::Signal(name) => analysis.signal(name).map(|signal| signal.spec.unit),
        Measure::Latency | Measure::Recovery | Measure::Outage | Measure::Leaderless => {
            Some(Unit::Seconds)
        }
        Measure::Errors | Measure::Error(_) | Measure::Throughput => None,
    };
    let amount = quantity(value, unit.unwrap_or_default());
    match check.stat {
        Stat::Share => format!("{}%", number(value * 100.0)),
        Stat::Rate | Stat::Peak => format!("{amount}/s"),
        Stat::PerOp => format!("{amount} per operation"),
        _ => amount,
    }
}

/// Such as "p99 latency of writes at most 50 ms over hold.end..".
fn expected(check: &CheckSpec, analysis: &Analysis) -> String {
    let measure = match &check.measure {
        Measure::Error(name) => format!("{name} errors"),
        Measure::Leaderless => "time without a leader".to_owned(),
        other => check.subject.clone().unwrap_or_else(|| other.to_string()),
    };
    let stat = match check.stat {
        _ if matches!(
            check.measure,
            Measure::Recovery | Measure::Outage | Measure::Leaderless
        ) =>
        {
            ""
        }
        Stat::Total | Stat::Rate | Stat::Share | Stat::PerOp => "",
        Stat::Peak => "peak ",
        Stat::Max => "highest ",
        Stat::Min => "lowest ",
        Stat::Mean => "mean ",
        Stat::Last if check.subject.is_some() => "at the end, ",
        Stat::Last => "last ",
        Stat::P50 => "p50 ",
        Stat::P90 => "p90 ",
        Stat::P99 => "p99 ",
        Stat::P999 => "p99.9 ",
    };
    let of = check.of.as_ref().map(|of| format!(" of {of}"));
    let show = |bound: Option<f64>| bound.map(|bound| shown(bound, check, analysis));
    let bounds = match (show(check.min), show(check.max)) {
        (Some(min), _) if check.min == check.max => format!("exactly {min}"),
        (Some(min), Some(max)) => format!("from {min} to {max}"),
        (Some(min), None) => format!("at least {min}"),
        (None, Some(max)) => format!("at most {max}"),
        (None, None) => "to be observed".to_owned(),
    };
    let when = match &check.over {
        Window {
            from: Some(from),
            to: Some(to),
        } => format!(" from {from} to {to}"),
        Window {
            from: Some(from), ..
        } => format!(" from {from}"),
        Window { to: Some(to), .. } => format!(" until {to}"),
        _ if check.measure == Measure::Recovery => " from each healing".to_owned(),
        _ => String::new(),
    };
    format!("{stat}{measure}{} {bounds}{when}", of.unwrap_or_default())
}
