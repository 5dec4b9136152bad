//! The default checks that apply to a scenario.

use faultgauge_record::{DefaultCheck, Shorthand};
use faultgauge_workloads::OpKind;

use super::{Context, LoadPlan, StepPlan};
use crate::input::{Key, Problem};
use crate::spec::scenario::Check;
use crate::spec::system::Replicas;

pub(crate) fn known() -> impl Iterator<Item = DefaultCheck> {
    DefaultCheck::ALL
        .into_iter()
        .chain([DefaultCheck::Linearizable])
}

pub(crate) fn named(name: &str) -> Option<DefaultCheck> {
    known().find(|check| check.name() == name)
}

pub(super) fn plan(
    context: &Context<'_>,
    loads: &mut [LoadPlan],
    steps: &[StepPlan],
) -> Result<Vec<DefaultCheck>, Problem> {
    let mut default_checks = DefaultCheck::ALL.to_vec();
    if steps.iter().any(StepPlan::never_heals) {
        default_checks.retain(|check| *check != DefaultCheck::FullyReplicated);
    }
    let mut has_own = context.scenario.bench.is_some();
    for (name, value) in &context.scenario.check {
        let key = Key::new(["check", name]);
        match (named(name), value) {
            (Some(check), &Shorthand::Short(applies)) => {
                if let Some(why) = why_it_cannot_fail(check, context, loads).filter(|_| applies) {
                    return Err(key.problem(format_args!("{why}, so it could not fail: remove it")));
                }
                default_checks.retain(|other| *other != check);
                default_checks.extend(applies.then_some(check));
            }
            (Some(DefaultCheck::NoLostWrites), Shorthand::Table(check)) => {
                read_back_only(context, &key, check, loads)?
            }
            (Some(_), Shorthand::Table(_)) => {
                let why = "this is a default check: set it to false, or choose another name";
                return Err(key.problem(why));
            }
            (None, Shorthand::Short(_)) => {
                return Err(key.unknown("default check", name, known().map(DefaultCheck::name)));
            }
            (None, Shorthand::Table(_)) => has_own = true,
        }
    }
    default_checks.retain(|check| why_it_cannot_fail(*check, context, loads).is_none());
    // A load that only writes is read by the read-back, or not at all.
    let any_reads = loads
        .iter()
        .any(|it| it.workload.plans(&OpKind::Read) || it.workload.plans(&OpKind::Count));
    if !any_reads && !default_checks.contains(&DefaultCheck::NoLostWrites) {
        default_checks.retain(|check| *check != DefaultCheck::NoWrongReads);
    }
    if default_checks.is_empty() && !has_own {
        let why = "nothing is left to check, so the run could not fail: add a check";
        return Err(Key::new(["check"]).problem(why));
    }
    Ok(default_checks)
}

/// `no-lost-writes = { of = ... }` lets the other loads lose writes.
fn read_back_only(
    context: &Context<'_>,
    key: &Key,
    check: &Check,
    loads: &mut [LoadPlan],
) -> Result<(), Problem> {
    let is_bare = check.measure.is_none()
        && check.stat.is_none()
        && check.min.is_none()
        && check.max.is_none()
        && check.over == Default::default();
    let Some(names) = check.of.as_ref().filter(|it| is_bare && !it.0.is_empty()) else {
        return Err(key.problem("this is a default check: set it to false, give it only the loads that it is `of`, or choose another name"));
    };
    loads
        .iter_mut()
        .for_each(|load| load.may_lose_writes = true);
    for name in &names.0 {
        let load = &mut loads[context.load_index(&key.join("of"), name)?];
        if !load.workload.plans(&OpKind::Write) {
            return Err(key.join("of").problem(format_args!(
                "`{name}` does not write, so it could not fail"
            )));
        }
        load.may_lose_writes = false;
    }
    Ok(())
}

/// Why this scenario would give the check nothing to look at.
fn why_it_cannot_fail(
    check: DefaultCheck,
    context: &Context<'_>,
    loads: &[LoadPlan],
) -> Option<&'static str> {
    let plans = |load: &LoadPlan, kind: OpKind| load.workload.plans(&kind);
    let shows_repeats = |load: &LoadPlan| {
        plans(load, OpKind::Create) || (load.workload.is_on_a_log() && plans(load, OpKind::Write))
    };
    let has_keys = |load: &LoadPlan| plans(load, OpKind::Read) || plans(load, OpKind::Write);
    let (system, is_attached) = (context.system, context.cluster.is_attached());
    let unseen = "this cannot be observed on this attached cluster";
    match check {
        DefaultCheck::NoLostWrites if !loads.iter().any(|load| plans(load, OpKind::Write)) => {
            Some("no load writes")
        }
        DefaultCheck::NoWrongReads if !context.ops.iter().any(|op| op.kind == OpKind::Write) => {
            Some("the system has no write to hold a read against")
        }
        DefaultCheck::NoWrongReads if !loads.iter().any(has_keys) => {
            Some("no load reads or writes")
        }
        DefaultCheck::NoWriteAppliedTwice if !loads.iter().any(shows_repeats) => {
            Some("no load creates or appends")
        }
        DefaultCheck::ScansAreExact if !context.has_scanner() => Some("no load scans"),
        DefaultCheck::NoServerFails if context.cluster.kubernetes.is_some() => None,
        DefaultCheck::NoServerFails | DefaultCheck::ReplicasAgree if is_attached => Some(unseen),
        DefaultCheck::ReplicasAgree => match &system.replicas {
            None => Some("the system does not say how to compare replicas"),
            Some(_) if !loads.iter().any(|load| plans(load, OpKind::Write)) => {
                Some("no load writes")
            }
            Some(Replicas::Logs { .. }) if context.data.iter().all(|it| it.replicas < 2) => {
                Some("no data has two replicas")
            }
            Some(_)
                if context
                    .cluster
                    .nodes
                    .iter()
                    .filter(|it| system.role[&it.role].holds_data)
                    .count()
                    < 2 =>
            {
                Some("only one server holds data")
            }
            Some(_) => None,
        },
        DefaultCheck::LeaderInIsr if !system.buckets.leader_in_isr => {
            Some("the system has no such rule")
        }
        DefaultCheck::LeaderInIsr if !system.buckets.are_followed() => Some(unseen),
        DefaultCheck::LeaderInIsr if context.data.iter().all(|it| it.bucket_count() == 0) => {
            Some("no data has buckets")
        }
        DefaultCheck::FullyReplicated if context.system.settled.is_empty() => {
            Some(match is_attached {
                true => unseen,
                false => "the system has no `settled` gauges",
            })
        }
        _ => None,
    }
}
