//! `every`: writes a repeated step out as one step for each time. `kill` is followed by `kill-2`,
//! `kill-3` and so on.

use faultgauge_record::{Mark, Micros, Moment, Span};
use indexmap::IndexMap;

use crate::input::{Key, Problem};
use crate::spec::scenario::Scenario;
use crate::spec::step::Step;

const MOST_TIMES: usize = 1000;

pub(super) fn unroll(scenario: &mut Scenario) -> Result<(), Problem> {
    let (mut steps, mut last_of) = (IndexMap::new(), IndexMap::new());
    for (name, step) in &scenario.step {
        let key = Key::new(["step", name]);
        steps.insert(name.clone(), step.clone());
        let (Some(every), Some(at)) = (step.every, &step.at) else {
            if step.every.is_none() && step.times.is_some() {
                return Err(key
                    .join("times")
                    .problem("say with `every` how far apart they are"));
            }
            continue;
        };
        let every = period(&key, step, every)?;
        for time in 2..=times(&key, step, at, every, scenario.duration.as_ref())? {
            let (own, mut at) = (format!("{name}-{time}"), at.clone());
            if scenario.step.contains_key(&own) {
                return Err(Key::new(["step", &own]).problem(format_args!(
                    "a repeat of `{name}` has this name: choose another"
                )));
            }
            at.offset = at
                .offset
                .saturating_add(every.saturating_mul(time as Micros - 1));
            let repeat = Step {
                at: Some(at),
                ..step.clone()
            };
            steps.insert(own.clone(), repeat);
            last_of.insert(name.clone(), own);
        }
    }
    scenario.step = steps;
    // A repeated step starts with its first time, and ends with its last.
    for moment in scenario.moments() {
        if let Some((step, Mark::End)) = &mut moment.anchor
            && let Some(last) = last_of.get(step)
        {
            step.clone_from(last);
        }
    }
    Ok(())
}

fn period(key: &Key, step: &Step, Span(every): Span) -> Result<Micros, Problem> {
    let refuse = |field, why: &str| Err(key.join(field).problem(why));
    match step.length {
        _ if every.is_zero() => refuse("every", "give more than no time"),
        _ if step.until.is_some() => refuse("until", "a repeated step is held with `for`"),
        _ if step.fault().is_some_and(|own| own.fault.precedes_launch()) => {
            refuse("every", "servers have only one first start: leave this out")
        }
        None if step.last_mark() == Mark::On
            && step.fault().is_none_or(|own| own.fault.heals()) =>
        {
            refuse("every", "say with `for` how long each time lasts")
        }
        Some(Span(length)) if length >= every => {
            refuse("for", "each time has to be shorter than `every`")
        }
        _ => Ok(every.as_micros() as Micros),
    }
}

/// By default, as many whole periods as the run has room for.
fn times(
    key: &Key,
    step: &Step,
    at: &Moment,
    every: Micros,
    end: Option<&Moment>,
) -> Result<usize, Problem> {
    let room = end.filter(|end| end.anchor == at.anchor);
    let room = room.map(|end| end.offset.saturating_sub(at.offset));
    match (step.times, room) {
        (Some(times), _) if !(1..=MOST_TIMES).contains(&times) => Err(key
            .join("times")
            .problem(format_args!("give from 1 to {MOST_TIMES}"))),
        (Some(times), Some(room)) if every.saturating_mul(times as Micros - 1) > room => {
            let why =
                "the last would come after the end of the run: lower this, or raise `duration`";
            Err(key.join("times").problem(why))
        }
        (Some(times), _) => Ok(times),
        (None, None) => {
            let why =
                "the run's end depends on a step, so say with `times` how often this one comes";
            Err(key.join("every").problem(why))
        }
        (None, Some(room)) if room / every > MOST_TIMES as Micros => {
            Err(key.join("every").problem(format_args!(
                "a step comes at most {MOST_TIMES} times: raise this, or give `times`"
            )))
        }
        (None, Some(room)) => Ok((room / every) as usize),
    }
}
