//! The worst recovery among the loads and the starts that a check covers.

use faultgauge_record::{CheckSpec, LoadSpec, Micros, Stat, seconds};

use super::{covers, operations};
use crate::analysis::estimate::Estimate;
use crate::analysis::recovery::{Assessment, Recoveries};
use crate::analysis::summary::episode_title;
use crate::analysis::timeline::{Span, Timeline};
use crate::analysis::{Analysis, RecoveryState};
use crate::words::length;

/// One load from one start.
struct Case<'a> {
    assessment: Assessment<'a>,
    /// The time that recovery counts from.
    base: Micros,
    /// Names the load and the base.
    label: String,
    /// What an earlier episode leaves open, the next one decides.
    is_last: bool,
}

impl Case<'_> {
    fn at_least(&self) -> Micros {
        self.assessment.at_least(self.base)
    }
}

fn cases<'a>(
    check: &CheckSpec,
    (load, recoveries): (&LoadSpec, &'a Recoveries),
    timeline: &Timeline,
) -> Vec<Case<'a>> {
    let assessments = recoveries.assess(&check.over, timeline);
    if let Some(moment) = &check.over.from {
        let assessment = until_it_is_told(assessments, check, timeline);
        let case = assessment.map(|assessment| Case {
            base: assessment.span.from,
            label: format!("{}, from {moment}", load.name),
            is_last: true,
            assessment,
        });
        return Vec::from_iter(case);
    }
    // A load has nothing to answer for in an episode that it sat out, unless it sat out all.
    let ever_ran = assessments.iter().any(|a| !a.was_idle_throughout());
    let episodes = assessments.into_iter().zip(&timeline.episodes);
    let episodes = episodes.filter(|(a, _)| !ever_ran || !a.was_idle_throughout());
    let mut cases = Vec::from_iter(episodes.map(|(assessment, episode)| {
        let change = timeline.healed(episode).map_or("injection", |_| "healing");
        let steps = timeline.step_names(std::slice::from_ref(episode));
        let title = episode_title(&steps, &Vec::from_iter(episode.servers().cloned()));
        Case {
            assessment,
            base: timeline.last_change(episode),
            label: format!("{}, from the {change} of {title}", load.name),
            is_last: false,
        }
    }));
    cases
        .last_mut()
        .into_iter()
        .for_each(|it| it.is_last = true);
    cases
}

/// A window with a start runs on through each episode that comes before there is an answer.
fn until_it_is_told<'a>(
    assessments: Vec<Assessment<'a>>,
    check: &CheckSpec,
    timeline: &Timeline,
) -> Option<Assessment<'a>> {
    let mut later = assessments.into_iter();
    let mut all = later.next()?;
    for next in later {
        let is_over_the_limit =
            (check.max).is_some_and(|max| seconds(all.at_least(all.span.from)) > max);
        let is_told = all.is_known() || is_over_the_limit || next.was_idle_throughout();
        if is_told && !timeline.roll_continues_at(next.span.from) {
            break;
        }
        all = all.then(next);
    }
    Some(all)
}

/// The longest time in the judged stretch for which a stream had no success, although no fault was
/// being held. It shows a stall that is shorter than the time-out, and the outages of a roll.
fn longest_outage(
    check: &CheckSpec,
    (load, recoveries): (&LoadSpec, &Recoveries),
    cases: &[Case],
    timeline: &Timeline,
) -> Option<Outage> {
    let judged = Span {
        from: cases.first()?.assessment.span.from,
        to: cases.last()?.assessment.span.to,
    };
    let holds = match check.over.from {
        Some(_) => Vec::new(),
        None => timeline.holds(),
    };
    let waits = recoveries.long_waits(timeline).into_iter();
    let parts = waits.flat_map(|(stream, wait)| {
        let parts = wait.within(judged).outside(&holds).into_iter();
        parts.map(move |part| {
            (
                recoveries.activity.between(part.from, part.to),
                part,
                stream,
            )
        })
    });
    let (time, part, stream) = parts.max_by_key(|(time, ..)| *time)?;
    let lags = cases.iter().map(|case| case.assessment.longest_lag);
    let from = length(part.from.saturating_sub(timeline.start()?));
    let (name, stream) = (&load.name, stream.name(load));
    Some(Outage {
        time,
        fair_time: time.saturating_sub(lags.max().unwrap_or(0)),
        finding: format!(
            "{name}: no success for {} from {from} on ({stream})",
            length(time)
        ),
    })
}

struct Outage {
    time: Micros,
    /// Less the harness's own lag.
    fair_time: Micros,
    finding: String,
}

pub fn measure(check: &CheckSpec, analysis: &Analysis) -> Result<(Estimate, String), String> {
    let timeline = &analysis.timeline;
    let (mut all, mut outages) = (Vec::new(), Vec::new());
    let loads = analysis.header.loads.iter().zip(&analysis.recoveries);
    for load in loads.filter(|(load, _)| covers(check, load)) {
        let own = cases(check, load, timeline);
        outages.extend(longest_outage(check, load, &own, timeline));
        all.extend(own);
    }
    let cases = all;
    // Among equals, one that failed at all has more to tell.
    let rank = |case: &&Case| (case.at_least(), case.assessment.slowest().is_some());
    let slowest = cases.iter().rev().max_by_key(rank);
    let slowest = slowest.ok_or("no load ran through a fault")?;
    let outage = outages.into_iter().max_by_key(|outage| outage.time);
    let outage = outage.filter(|it| check.max.is_some_and(|max| seconds(it.time) > max));
    let fair = cases.iter().map(|c| c.assessment.fairly_at_least(c.base));
    let fair = fair.max().unwrap_or(0);
    // Where the recovery itself is surely too slow, that is the finding.
    let outage = outage.filter(|_| check.max.is_some_and(|max| seconds(fair) <= max));
    let value = seconds(
        slowest
            .at_least()
            .max(outage.as_ref().map_or(0, |it| it.time)),
    );
    let low = seconds(fair.max(outage.as_ref().map_or(0, |it| it.fair_time)));
    let unknown = cases.iter().rev();
    let unknown = unknown.filter(|case| case.is_last && !case.assessment.is_known());
    let unknown = unknown.max_by_key(|case| (case.assessment.state(), case.at_least()));
    let shortfall = unknown.map(|case| match case.assessment.state() {
        RecoveryState::Never => "it was not watched for as long as the limit".to_owned(),
        _ => "a recovery needs 3 s and 5 good operations of every stream".to_owned(),
    });
    let horizons = cases.iter().map(|case| case.assessment.span);
    let undrained = horizons
        .max_by_key(|span| span.to)
        .and_then(|span| operations::undrained(check, span, analysis));
    let estimate = Estimate::exact(value)
        .between(low, value, || {
            "the harness's own lag is greater than the margin".to_owned()
        })
        .missing(Stat::Max, shortfall)
        .missing(Stat::Max, timeline.cut_short(&check.over).or(undrained));
    let telling = match unknown {
        Some(unknown) if check.max.is_none_or(|max| value <= max) => unknown,
        _ => slowest,
    };
    let finding = telling.assessment.finding(telling.base);
    let observed = outage.map_or_else(|| format!("{}: {finding}", telling.label), |it| it.finding);
    Ok((estimate, observed))
}
