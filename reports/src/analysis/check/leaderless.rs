//! The longest time for which a bucket could have had a leader, and had none.

use faultgauge_record::{CheckSpec, Mark, Micros, Stat, seconds};

use crate::analysis::Analysis;
use crate::analysis::buckets::Bucket;
use crate::analysis::estimate::Estimate;
use crate::analysis::timeline::Span;
use crate::words::length;

pub fn measure(
    check: &CheckSpec,
    span: Span,
    analysis: &Analysis,
) -> Result<(Estimate, String), String> {
    let (timeline, buckets) = (&analysis.timeline, &analysis.buckets);
    if buckets.is_empty() {
        return Err("the run has no history of its buckets".to_owned());
    }
    // A fault that is never healed excuses nothing.
    let faults = timeline.steps.iter().filter(|step| step.fault.is_some());
    let holds = Vec::from_iter(faults.filter_map(|step| {
        let (from, to) = (*step.marks.get(&Mark::Start)?, *step.marks.get(&Mark::End)?);
        Some(Span { from, to })
    }));
    let spells = buckets.sorted().into_iter().flat_map(|bucket| {
        let spells = spells(bucket, analysis).into_iter();
        let owed = spells.flat_map(|spell| spell.within(span).outside(&holds));
        owed.map(move |spell| (spell, bucket))
    });
    let longest = spells
        .max_by_key(|(spell, _)| spell.length())
        .filter(|(spell, _)| spell.length() > 0);
    let observed = longest.map_or(
        "each had a leader whenever it could".to_owned(),
        |(spell, bucket)| {
            let from = length(spell.from.saturating_sub(timeline.start().unwrap_or(0)));
            format!(
                "{} for {} from {from} on",
                length(spell.length()),
                bucket.name
            )
        },
    );
    let is_full = buckets
        .full_since
        .map(|_| "the history of the buckets is full".to_owned());
    let estimate = Estimate::exact(seconds(longest.map_or(0, |(spell, _)| spell.length())));
    Ok((
        estimate.missing(Stat::Max, timeline.cut_short(&check.over).or(is_full)),
        observed,
    ))
}

/// The stretches in which an in-sync replica was running and the leader, if there was one, was not.
fn spells(bucket: &Bucket, analysis: &Analysis) -> Vec<Span> {
    let running = |servers: &[String]| {
        let lives = servers
            .iter()
            .filter_map(|name| analysis.lives.0.get(name))
            .flatten();
        Vec::from_iter(lives.filter_map(|life| {
            let (from, to) = (life.ready?, life.ended.unwrap_or(Micros::MAX));
            Some(Span { from, to })
        }))
    };
    let ends = bucket
        .changes
        .iter()
        .skip(1)
        .map(|next| next.at)
        .chain([Micros::MAX]);
    let mut all: Vec<Span> = Vec::new();
    for (change, to) in bucket.changes.iter().zip(ends) {
        let (state, whole) = (
            &change.state,
            Span {
                from: change.at,
                to,
            },
        );
        let mut excused = whole.outside(&running(&state.isr));
        excused.extend(running(state.leader.as_slice()));
        for spell in whole.outside(&excused) {
            match all.last_mut() {
                Some(last) if last.touches(spell) => *last = last.joined(spell),
                _ => all.push(spell),
            }
        }
    }
    all
}
