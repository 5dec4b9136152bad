//! A scenario's steps: faults, single operations, idle spells and waits.

use std::time::Duration;

use faultgauge_faults::Fault;
use faultgauge_record::{Moment, Span, StepAction, StepSpec};
use faultgauge_workloads::{Op, OpKind, Workload};
use serde::{Deserialize, Serialize};

use super::bench::LadderPlan;
use super::data::check_object_name;
use super::loads::check_timeout;
use super::{BuildChoice, Context, LoadPlan, Trigger, fault_step, single_op_workload, trigger};
use crate::input::{Key, Problem, check_name};
use crate::spec::selector::Selector;
use crate::spec::step::{IdleStep, OpStep, Step, StepKind, WaitStep};

const DEFAULT_WAIT: Duration = Duration::from_secs(60);
/// A quiet spell outlasts the patience, so that the checks see it run out.
const BEYOND_PATIENCE: Duration = Duration::from_secs(4);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StepPlan {
    pub spec: StepSpec,
    pub at: Moment,
    pub hold: Hold,
    /// Whether the run goes on if it finds nothing to act on.
    pub optional: bool,
    pub action: Action,
}

/// How long a step stays on.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Hold {
    For(Span),
    Until(Moment),
    ToTheEnd,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    Fault {
        fault: Fault,
        nodes: Vec<Selector>,
        /// The servers that `nodes` could come to mean.
        candidates: Vec<String>,
        /// How many of them it takes at most.
        most_targets: usize,
        /// `None` is every server that is not a target.
        peers: Option<Vec<Selector>>,
        against_clients: bool,
        onto: Option<BuildChoice>,
    },
    FreshOp {
        workload: Workload,
        name: Option<String>,
    },
    OpVia {
        load: usize,
        op: Op,
        name: Option<String>,
        timeout: Span,
    },
    Ladder(LadderPlan),
    Idle(Vec<usize>),
    Wait {
        trigger: Trigger,
        timeout: Span,
    },
}

impl StepPlan {
    pub fn fault(&self) -> Option<&Fault> {
        match &self.action {
            Action::Fault { fault, .. } => Some(fault),
            _ => None,
        }
    }

    pub fn never_heals(&self) -> bool {
        !self.spec.skip && self.fault().is_some_and(|fault| !fault.heals())
    }
}

pub(super) fn plan(
    context: &Context<'_>,
    loads: &mut [LoadPlan],
) -> Result<Vec<StepPlan>, Problem> {
    context
        .scenario
        .step
        .iter()
        .map(|(name, step)| plan_step(context, name, step.clone(), loads))
        .collect()
}

fn plan_step(
    context: &Context<'_>,
    name: &str,
    step: Step,
    loads: &mut [LoadPlan],
) -> Result<StepPlan, Problem> {
    let key = Key::new(["step", name]);
    check_name(&key, name)?;
    let at = step.at.ok_or_else(|| key.problem("missing key `at`"))?;
    let (kind, about, action) = match step.kind {
        StepKind::Fault(fault) => fault_step::plan(context, &key, &at, fault)?,
        StepKind::Op(op) => plan_op(context, &key, op, loads)?,
        StepKind::Idle(IdleStep { idle }) => {
            if idle.0.is_empty() {
                return Err(key.join("idle").problem("name at least one load"));
            }
            let indexes = idle
                .0
                .iter()
                .map(|load| context.load_index(&key.join("idle"), load))
                .collect::<Result<_, _>>()?;
            (
                StepAction::Idle,
                format!("keep {} connected but idle", idle.0.join(", ")),
                Action::Idle(indexes),
            )
        }
        StepKind::Wait(WaitStep { wait, timeout }) => {
            let (about, trigger) = trigger::plan(context, &key.join("wait"), wait)?;
            let usual = match (&trigger, context.scenario.patience) {
                (Trigger::Recovered, Some(patience)) => patience.0 + BEYOND_PATIENCE,
                _ => DEFAULT_WAIT,
            };
            (
                StepAction::Wait,
                format!("wait for {about}"),
                Action::Wait {
                    trigger,
                    timeout: timeout.unwrap_or(Span(usual)),
                },
            )
        }
    };

    let (can_be_held, default_length) = match &action {
        Action::Fault { fault, .. } => (fault.can_be_held(), fault.default_length()),
        Action::Idle(_) => (true, None),
        _ => (false, Some(Duration::ZERO)),
    };
    let hold = match (step.length, step.until) {
        (None, None) => default_length.map_or(Hold::ToTheEnd, |length| Hold::For(Span(length))),
        (length, _) if !can_be_held => {
            let field = if length.is_some() { "for" } else { "until" };
            return Err(key
                .join(field)
                .problem("this step cannot be held for a time"));
        }
        (Some(length), None) => Hold::For(length),
        (None, Some(until)) => Hold::Until(until),
        (Some(_), Some(_)) => {
            return Err(key.join("until").problem("give `for` or `until`, not both"));
        }
    };
    Ok(StepPlan {
        spec: StepSpec {
            name: name.to_owned(),
            action: kind,
            about,
            skip: step.skip,
        },
        at,
        hold,
        optional: step.optional,
        action,
    })
}

fn plan_op(
    context: &Context<'_>,
    key: &Key,
    step: OpStep,
    loads: &mut [LoadPlan],
) -> Result<(StepAction, String, Action), Problem> {
    let OpStep {
        op,
        data,
        name,
        via,
        timeout,
    } = step;
    let timeout = check_timeout(key, timeout)?;
    let mut about = [Some(op.as_str()), name.as_deref()]
        .into_iter()
        .flatten()
        .collect::<Vec<&str>>()
        .join(" ");
    let load = via
        .as_deref()
        .map(|via| context.load_index(&key.join("via"), via))
        .transpose()?;
    let data = match (load, data) {
        (Some(_), Some(_)) => {
            return Err(key
                .join("data")
                .problem("with `via`, the load's own data is used"));
        }
        (Some(load), None) => loads[load].workload.data.clone(),
        (None, data) => data
            .map(|data| context.data_set(&key.join("data"), &data).cloned())
            .transpose()?,
    };
    let op = context.op(key, &op, data.as_ref())?;
    if let Some(name) = &name {
        check_object_name(&key.join("name"), name)?;
        if !matches!(op.kind, OpKind::Create | OpKind::Drop(_)) {
            return Err(key
                .join("name")
                .problem("only a create or a drop takes a name"));
        }
    }
    let action = match load {
        Some(load) => {
            let workload = &mut loads[load].workload;
            about += &format!(" through {}", workload.name);
            if workload.ops.iter().all(|(own, _)| *own != op) {
                workload.ops.push((op.clone(), 0));
            }
            Action::OpVia {
                load,
                op,
                name,
                timeout: Span(timeout),
            }
        }
        None => Action::FreshOp {
            workload: single_op_workload(loads.len(), Some(op), data, timeout),
            name,
        },
    };
    Ok((StepAction::Op, about, action))
}
