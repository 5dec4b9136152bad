//! A cluster that already runs: what can be seen of it, and what may be done to it.

mod disruptions;
mod observable;
mod pods;
mod servers;

use std::time::Duration;

use faultgauge_faults::Target;
use faultgauge_workloads::Op;

pub(super) use disruptions::plan as disruptions;
pub(super) use observable::{narrow, swap_series};
pub use servers::Attached;
pub(super) use servers::plan as servers;

use super::{Action, Context, LoadPlan, Plan, StepPlan, Trigger};
use crate::input::{Key, Problem};

/// How long a cluster that has just been healed gets to remove the run's database.
pub const REMOVES_WITHIN: Duration = Duration::from_secs(90);

/// Refuses whatever needs the lab, or would touch more than the run's own database.
pub(super) fn check(
    context: &Context<'_>,
    loads: &[LoadPlan],
    steps: &[StepPlan],
) -> Result<(), Problem> {
    if !context.scenario.requires.0.is_empty() {
        return Err(Key::new(["requires"])
            .problem("the build of an attached cluster cannot be examined: remove this key"));
    }
    if context.scenario.cores.is_some() {
        return Err(Key::new(["cores"]).problem("the servers of an attached cluster cannot be pinned: remove this key, and use `taskset` for the load"));
    }
    if let Some(data) = context
        .data
        .first()
        .filter(|_| !context.driver.can_remove())
    {
        return Err(Key::new(["data", &data.name]).problem(
            "this system's driver has no `remove`, so the data would stay on the attached cluster",
        ));
    }
    let check_op = |owner: Key, op: &Op| {
        let why = "would change an attached cluster outside the run's own database: choose another operation";
        match context.driver.stays_in_database(op) {
            true => Ok(()),
            false => Err(owner
                .join("op")
                .problem(format_args!("`{}` {why}", op.name))),
        }
    };
    let has_pods = context.cluster.kubernetes.is_some();
    for step in steps.iter().filter(|step| !step.spec.skip) {
        let key = Key::new(["step", &step.spec.name]);
        match &step.action {
            Action::Fault { fault, .. } if has_pods || fault.heals_outside_within().is_some() => {}
            Action::Fault { .. } => {
                return Err(key.join("fault").problem(
                    "this fault needs the lab: on an attached cluster, use `exec` with commands of your own",
                ));
            }
            Action::FreshOp { workload, .. } => {
                (workload.ops.iter()).try_for_each(|(op, _)| check_op(key.clone(), op))?;
            }
            Action::OpVia { op, .. } => check_op(key, op)?,
            Action::Wait {
                trigger: Trigger::Line { .. },
                ..
            } if !context.cluster.has_all_logs() => {
                return Err(key.join("wait").problem(
                    "the logs of an attached cluster cannot be seen: wait for a measure or an outcome",
                ));
            }
            Action::Wait {
                trigger: Trigger::Signal { name, .. },
                ..
            } if !context.system.signal.contains_key(name) => {
                return Err(key.join("wait").problem(format_args!(
                    "`{name}` cannot be observed on this attached cluster: wait for something else"
                )));
            }
            Action::Wait { .. } | Action::Idle(_) | Action::Ladder(_) => {}
        }
    }
    for workload in loads.iter().map(|load| &load.workload) {
        let mut planned = workload.ops.iter().filter(|(_, weight)| *weight > 0);
        planned.try_for_each(|(op, _)| check_op(Key::new(["load", &workload.name]), op))?;
    }
    Ok(())
}

impl Plan {
    /// The longest that it may take to undo what the run did outside a lab. `None` if it does nothing there.
    pub fn cleans_up_within(&self) -> Option<Duration> {
        let faults = self.steps.iter().filter_map(StepPlan::fault);
        let heals = faults.filter_map(|fault| fault.heals_outside_within());
        let removal = self.cluster.is_attached().then_some(REMOVES_WITHIN);
        // Each pod may have to go, and to come back.
        let pods = 2 * self.cluster.nodes.len() as u32;
        let restoring =
            (self.cluster.kubernetes.iter()).map(|it| it.ready_within.0.saturating_mul(pods));
        (heals.max().into_iter().chain(removal).chain(restoring)).reduce(Duration::saturating_add)
    }

    /// What it may touch in Kubernetes, and the key that says so.
    pub fn kubernetes(&self) -> Option<(&Target, Key)> {
        Some((self.cluster.kubernetes.as_ref()?, pods::key()))
    }

    /// Puts all of its data into this database.
    pub fn use_database(&mut self, name: &str) {
        let of_steps = self
            .steps
            .iter_mut()
            .filter_map(|step| match &mut step.action {
                Action::FreshOp { workload, .. } => Some(workload),
                _ => None,
            });
        let workloads = self
            .loads
            .iter_mut()
            .map(|load| &mut load.workload)
            .chain(of_steps);
        for data in workloads
            .filter_map(|workload| workload.data.as_mut())
            .chain(&mut self.data)
        {
            data.database = Some(name.to_owned());
        }
    }
}
