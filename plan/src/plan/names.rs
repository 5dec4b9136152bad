//! Whether a cluster is addressed by name, and the steps that need it to be.

use faultgauge_faults::Naming;
use faultgauge_record::Shorthand;

use super::{Cluster, StepPlan};
use crate::input::{Key, Problem};

pub(super) fn plan(
    key: &Key,
    names: Option<&Shorthand<bool, Naming>>,
) -> Result<Option<Naming>, Problem> {
    let naming = match names {
        None | Some(Shorthand::Short(false)) => return Ok(None),
        Some(Shorthand::Short(true)) => Naming::default(),
        Some(Shorthand::Table(naming)) => *naming,
    };
    if naming.cache.0.subsec_nanos() > 0 {
        return Err(key
            .join("cache")
            .problem("DNS counts in whole seconds: write such as \"3s\""));
    }
    Ok(Some(naming))
}

pub(super) fn check_steps(cluster: &Cluster, steps: &[StepPlan]) -> Result<(), Problem> {
    let needs_names =
        |step: &&StepPlan| !step.spec.skip && step.fault().is_some_and(|it| it.needs_names());
    match steps.iter().find(needs_names) {
        Some(step) if cluster.names.is_none() => Err(Key::new(["step", &step.spec.name, "fault"])
            .problem(
                "this cluster has no names: set `names = true` in [cluster], or skip the step",
            )),
        _ => Ok(()),
    }
}
