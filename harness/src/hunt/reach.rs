//! Counts what the plans of a hunt have done.

use faultgauge_plan::{Action, Drawn, Plan, Pool, Trigger};
use faultgauge_record::Mark;
use faultgauge_reports::hunt::{Reach, Tally};
use faultgauge_reports::{Analysis, Summary, Verdict};

pub fn nothing_yet(pool: &Pool) -> Reach {
    Reach {
        entries: pool
            .entries()
            .map(|name| (name.clone(), Tally::default()))
            .collect(),
        choices: pool.choices().map(|choice| (choice, 0)).collect(),
        ..Reach::default()
    }
}

pub fn add(reach: &mut Reach, run: &Analysis, plan: &Plan, drawn: &Drawn, pool: &Pool) {
    let episodes = episodes(plan, &run.summary());
    reach.episodes += episodes.len() as u64;
    reach.chains += episodes.iter().filter(|faults| **faults > 1).count() as u64;
    for choice in &drawn.choices {
        *reach.choices.entry(choice.clone()).or_default() += 1;
    }
    for step in run
        .steps()
        .iter()
        .filter(|step| step.marks.contains_key(&Mark::Start))
    {
        if let Some(tally) = pool
            .entry_of(&step.name)
            .and_then(|it| reach.entries.get_mut(it))
        {
            tally.tried += 1;
            tally.struck += u64::from(!step.has_missed && step.failure.is_none());
        }
        step.statement
            .iter()
            .for_each(|template| reach.add_statement(template, 1));
    }
    run.statements()
        .for_each(|template| reach.add_statement(template, 0));
}

/// How many confirmed faults each episode had. One without any does not count.
pub fn episodes(plan: &Plan, summary: &Summary) -> Vec<usize> {
    let is_confirmed = |name: &String| {
        summary
            .faults
            .iter()
            .any(|it| it.step == *name && it.confirmed)
    };
    let episodes = plan.steps.split(|it| {
        matches!(
            it.action,
            Action::Wait {
                trigger: Trigger::Recovered,
                ..
            }
        )
    });
    let faults = episodes.map(|steps| {
        steps
            .iter()
            .filter(|it| is_confirmed(&it.spec.name))
            .count()
    });
    faults
        .filter(|faults| *faults > 0 && summary.verdict != Verdict::Error)
        .collect()
}

/// A reason without its numbers, so that like ones add up.
pub fn in_general(reason: &str) -> String {
    crate::logs::statement(reason).unwrap_or_default()
}
