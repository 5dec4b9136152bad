//! The standing checks that apply to a scenario.

use faultgauge_record::Standing;
use faultgauge_workloads::OpKind;

use super::{Context, LoadPlan, StepPlan};
use crate::input::{Key, Problem};

fn known() -> impl Iterator<Item = Standing> {
    Standing::ALL.into_iter().chain([Standing::Linearizable])
}

pub(super) fn named(name: &str) -> Option<Standing> {
    known().find(|check| check.name() == name)
}

pub(super) fn plan(
    context: &Context<'_>,
    loads: &[LoadPlan],
    steps: &[StepPlan],
) -> Result<Vec<Standing>, Problem> {
    let mut standing = Standing::ALL.to_vec();
    if steps.iter().any(StepPlan::never_heals) {
        standing.retain(|check| *check != Standing::FullyReplicated);
    }
    let mut has_own = context.scenario.bench.is_some();
    for (name, value) in &context.scenario.check {
        let key = Key::new(["check", name]);
        match (named(name), value.as_bool()) {
            (Some(check), Some(applies)) => {
                if let Some(why) = blindness(check, context, loads).filter(|_| applies) {
                    return Err(key.problem(format_args!("{why}, so it could not fail: remove it")));
                }
                standing.retain(|other| *other != check);
                standing.extend(applies.then_some(check));
            }
            (Some(_), None) => {
                let why = "this is a standing check: set it to false, or choose another name";
                return Err(key.problem(why));
            }
            (None, Some(_)) => {
                return Err(key.unknown("standing check", name, known().map(Standing::name)));
            }
            (None, None) => has_own = true,
        }
    }
    standing.retain(|check| blindness(*check, context, loads).is_none());
    // A load that only writes is read by the read-back, or not at all.
    let any_reads = loads.iter().any(|it| it.workload.plans(&OpKind::Read));
    if !any_reads && !standing.contains(&Standing::NoLostWrites) {
        standing.retain(|check| *check != Standing::NoWrongReads);
    }
    if standing.is_empty() && !has_own {
        let why = "nothing is left to check, so the run could not fail: add a check";
        return Err(Key::new(["check"]).problem(why));
    }
    Ok(standing)
}

/// Why this scenario would give the check nothing to look at.
fn blindness(check: Standing, context: &Context<'_>, loads: &[LoadPlan]) -> Option<&'static str> {
    let plans = |load: &LoadPlan, kind: OpKind| load.workload.plans(&kind);
    let shows_repeats = |load: &LoadPlan| {
        plans(load, OpKind::Create) || (load.workload.is_on_a_log() && plans(load, OpKind::Write))
    };
    let has_keys = |load: &LoadPlan| plans(load, OpKind::Read) || plans(load, OpKind::Write);
    let is_attached = context.cluster.is_attached();
    let unseen = "this cannot be observed on this attached cluster";
    match check {
        Standing::NoLostWrites if !loads.iter().any(|load| plans(load, OpKind::Write)) => {
            Some("no load writes")
        }
        Standing::NoWrongReads if !context.ops.iter().any(|op| op.kind == OpKind::Write) => {
            Some("the system has no write to hold a read against")
        }
        Standing::NoWrongReads if !loads.iter().any(has_keys) => Some("no load reads or writes"),
        Standing::NoWriteAppliedTwice if !loads.iter().any(shows_repeats) => {
            Some("no load creates or appends")
        }
        Standing::ScansAreExact if !context.has_scanner() => Some("no load scans"),
        Standing::NoServerFails if is_attached => Some(unseen),
        Standing::FullyReplicated if context.system.settled.is_empty() => Some(match is_attached {
            true => unseen,
            false => "the system has no `settled` gauges",
        }),
        _ => None,
    }
}
