//! Checks that every moment of a scenario can come.

use std::collections::HashSet;

use faultgauge_record::{CheckSpec, Mark, Moment};

use super::{Hold, LoadPlan, StepPlan};
use crate::input::{Key, Problem};

pub(super) fn check(
    duration: &Moment,
    loads: &[LoadPlan],
    steps: &[StepPlan],
    checks: &[CheckSpec],
) -> Result<(), Problem> {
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
