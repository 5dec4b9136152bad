//! Checks that every moment of a scenario can come.

use std::collections::HashSet;

use faultgauge_record::{CheckSpec, Mark, Moment};

use super::{Action, Hold, LoadPlan, StepPlan};
use crate::input::{Key, Problem};

pub(super) fn check(
    duration: &Moment,
    loads: &[LoadPlan],
    steps: &[StepPlan],
    checks: &[CheckSpec],
) -> Result<(), Problem> {
    check_borrowed_targets(steps)?;
    let mut moments: Vec<(Key, &Moment)> = Vec::new();
    for step in steps {
        moments.push((Key::new(["step", &step.spec.name, "at"]), &step.at));
        if let Hold::Until(until) = &step.hold {
            moments.push((Key::new(["step", &step.spec.name, "until"]), until));
        }
    }
    moments.extend(loads.iter().filter_map(|load| {
        Some((
            Key::new(["load", &load.workload.name, "at"]),
            load.at.as_ref()?,
        ))
    }));
    for check in checks {
        let key = Key::new(["check", &check.name, "over"]);
        if let (Some(from), Some(to)) = (&check.over.from, &check.over.to)
            && from.anchor == to.anchor
            && from.offset >= to.offset
        {
            return Err(key.problem("the window does not end after it begins"));
        }
        moments.extend(
            check
                .over
                .from
                .iter()
                .chain(&check.over.to)
                .map(|moment| (key.clone(), moment)),
        );
    }
    if let Some((key, _)) = moments
        .iter()
        .find(|(_, moment)| moment.anchor == duration.anchor && moment.offset > duration.offset)
    {
        return Err(key.problem(format_args!(
            "it comes after the end of the run, which is at {duration}"
        )));
    }
    if *duration == Moment::default() {
        return Err(Key::new(["duration"]).problem("the run would have no length"));
    }
    moments.push((Key::new(["duration"]), duration));

    let anchors = || {
        moments
            .iter()
            .filter_map(|(key, moment)| Some((key, moment.anchor.as_ref()?)))
    };
    for (key, (name, mark)) in anchors() {
        let Some(step) = steps.iter().find(|step| step.spec.name == *name) else {
            return Err(key.unknown("step", name, steps.iter().map(|step| &step.spec.name)));
        };
        let stays =
            matches!(step.hold, Hold::ToTheEnd) || step.fault().is_some_and(|fault| !fault.heals());
        if *mark == Mark::End && stays {
            return Err(key.problem(format_args!(
                "`{name}` does not end during the run: use `{name}.on`, or make it end"
            )));
        }
    }
    let reachable = reachable_marks(steps);
    match anchors().find(|(_, (name, mark))| !reachable.contains(&(name.as_str(), *mark))) {
        Some((key, (name, mark))) => Err(key.problem(format_args!(
            "`{name}.{}` never comes, because steps wait for each other in a circle",
            mark.name()
        ))),
        None => Ok(()),
    }
}

/// `step:NAME` needs a step that will have targets of its own.
fn check_borrowed_targets(steps: &[StepPlan]) -> Result<(), Problem> {
    let nodes_of = |step: &StepPlan| match &step.action {
        Action::Fault { nodes, .. } if !step.spec.skip => nodes.clone(),
        _ => Vec::new(),
    };
    let waits = steps
        .iter()
        .filter(|it| matches!(it.action, Action::Wait { .. }) && !it.spec.skip);
    let mut resolved: HashSet<&str> = waits.map(|it| it.spec.name.as_str()).collect();
    let missing = |step: &StepPlan, resolved: &HashSet<&str>| {
        nodes_of(step).into_iter().find_map(|own| {
            own.step()
                .filter(|name| !resolved.contains(name.as_str()))
                .cloned()
        })
    };
    while let Some(step) = steps.iter().find(|step| {
        !resolved.contains(&*step.spec.name)
            && !nodes_of(step).is_empty()
            && missing(step, &resolved).is_none()
    }) {
        resolved.insert(&step.spec.name);
    }
    match steps.iter().find_map(|step| Some((step, missing(step, &resolved)?))) {
        Some((step, name)) => Err(Key::new(["step", &step.spec.name, "nodes"]).problem(format_args!(
            "the step `{name}` never has targets, since it is skipped, has no `nodes` or takes them from this one: name the servers"
        ))),
        None => Ok(()),
    }
}

fn reachable_marks(steps: &[StepPlan]) -> HashSet<(&str, Mark)> {
    let mut marks: HashSet<(&str, Mark)> = HashSet::new();
    loop {
        let before = marks.len();
        for step in steps {
            let comes = |marks: &HashSet<(&str, Mark)>, moment: &Moment| {
                moment
                    .anchor
                    .as_ref()
                    .is_none_or(|(name, mark)| marks.contains(&(name.as_str(), *mark)))
            };
            if comes(&marks, &step.at) {
                marks.extend([
                    (step.spec.name.as_str(), Mark::Start),
                    (&step.spec.name, Mark::On),
                ]);
                if !matches!(&step.hold, Hold::Until(until) if !comes(&marks, until)) {
                    marks.insert((&step.spec.name, Mark::End));
                }
            }
        }
        if marks.len() == before {
            return marks;
        }
    }
}
