//! Whether a cluster is addressed by name, and the steps that need it to be.

use faultgauge_faults::{Fault, Naming};
use toml::Value;

use super::{Cluster, StepPlan};
use crate::input::{Key, Problem};

pub(super) fn plan(key: &Key, names: Option<&Value>) -> Result<Option<Naming>, Problem> {
    let naming: Naming = match names {
        None | Some(Value::Boolean(false)) => return Ok(None),
        Some(Value::Boolean(true)) => Naming::default(),
        Some(table @ Value::Table(_)) => key.read(table.clone())?,
        Some(_) => {
            return Err(key.problem("write true, false, or a table such as { lag = \"5s\" }"));
        }
    };
    if naming.cache.0.subsec_nanos() > 0 {
        return Err(key
            .join("cache")
            .problem("DNS counts in whole seconds: write such as \"3s\""));
    }
    Ok(Some(naming))
}

pub(super) fn check_steps(cluster: &Cluster, steps: &[StepPlan]) -> Result<(), Problem> {
    let is_dns = |step: &&StepPlan| !step.spec.skip && matches!(step.fault(), Some(Fault::Dns(_)));
    match steps.iter().find(is_dns) {
        Some(step) if cluster.names.is_none() => Err(Key::new(["step", &step.spec.name, "fault"])
            .problem(
                "this cluster has no names: set `names = true` in [cluster], or skip the step",
            )),
        _ => Ok(()),
    }
}
