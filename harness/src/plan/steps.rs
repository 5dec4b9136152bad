//! A scenario's steps: faults, single operations, idle spells and waits.

use std::time::Duration;

use faultgauge_faults::{Fault, Method};
use faultgauge_record::{Moment, Outcome, Span, StepAction, StepSpec};
use faultgauge_workloads::{Op, OpKind, Workload};
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use super::checks::{Scale, bounds};
use super::loads::{check_object_name, check_timeout};
use super::system::known;
use super::{BuildChoice, Context, LoadPlan, single_op_workload};
use crate::input::{Key, Pattern, Problem, Words, check_name};
use crate::spec::scenario::{
    FaultStep, IdleStep, OpStep, Timing, WaitForLine, WaitForMove, WaitForOutcome, WaitForSignal,
    WaitStep,
};
use crate::spec::selector::Selector;

const MAX_STEPS: usize = 1000;
const DEFAULT_WAIT: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StepPlan {
    pub spec: StepSpec,
    pub at: Moment,
    pub hold: Hold,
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
    Idle(Vec<usize>),
    Wait {
        trigger: Trigger,
        timeout: Span,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trigger {
    Settled,
    /// `nodes` is `None` for every server.
    Line {
        pattern: Pattern,
        nodes: Option<Vec<Selector>>,
    },
    Signal {
        name: String,
        min: Option<f64>,
        max: Option<f64>,
    },
    Outcome {
        load: usize,
        outcome: Outcome,
    },
    Moved(String),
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
    if context.scenario.step.len() > MAX_STEPS {
        return Err(
            Key::new(["step"]).problem(format_args!("a scenario has at most {MAX_STEPS} steps"))
        );
    }
    context
        .scenario
        .step
        .iter()
        .map(|(name, table)| plan_step(context, name, table.clone(), loads))
        .collect()
}

fn plan_step(
    context: &Context<'_>,
    name: &str,
    mut table: Table,
    loads: &mut [LoadPlan],
) -> Result<StepPlan, Problem> {
    let key = Key::new(["step", name]);
    check_name(&key, name)?;
    let timing: Timing = key.read(take(&mut table, &Timing::KEYS))?;
    let verbs: Vec<&str> = ["fault", "op", "idle", "wait"]
        .into_iter()
        .filter(|verb| table.contains_key(*verb))
        .collect();
    let (kind, about, action) = match verbs[..] {
        ["fault"] => plan_fault(context, &key, table)?,
        ["op"] => plan_op(context, &key, key.read(table)?, loads)?,
        ["idle"] => {
            let IdleStep { idle } = key.read(table)?;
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
        ["wait"] => {
            let WaitStep { wait, timeout } = key.read(table)?;
            let (about, trigger) = plan_trigger(context, &key.join("wait"), wait)?;
            (
                StepAction::Wait,
                format!("wait for {about}"),
                Action::Wait {
                    trigger,
                    timeout: timeout.unwrap_or(Span(DEFAULT_WAIT)),
                },
            )
        }
        _ => return Err(key.problem("a step has just one of `fault`, `op`, `idle` and `wait`")),
    };

    let (can_be_held, lingers) = match &action {
        Action::Fault { fault, .. } => (fault.can_be_held(), fault.lingers()),
        Action::Idle(_) => (true, true),
        _ => (false, false),
    };
    let hold = match (timing.length, timing.until) {
        (None, None) if lingers => Hold::ToTheEnd,
        (None, None) => Hold::For(Span::default()),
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
            skip: timing.skip,
        },
        at: timing.at,
        hold,
        action,
    })
}

/// Moves these keys into a table of their own.
fn take(table: &mut Table, keys: &[&str]) -> Table {
    keys.iter()
        .filter_map(|key| table.remove_entry(*key))
        .collect()
}

fn plan_fault(
    context: &Context<'_>,
    key: &Key,
    mut own: Table,
) -> Result<(StepAction, String, Action), Problem> {
    let FaultStep {
        fault: kind,
        nodes,
        peers,
    } = key.read(take(&mut own, &FaultStep::KEYS))?;
    if !Fault::KINDS.iter().any(|(name, _)| *name == kind) {
        return Err(key
            .join("fault")
            .unknown("fault", &kind, Fault::KINDS.map(|(name, _)| name)));
    }
    if own.contains_key("methods") {
        return Err(key.join("methods").problem("unknown key `methods`"));
    }
    if let Some(point) = own.get("point").filter(|_| kind == "slow-apply") {
        let (name, methods) = resolve_point(context, &key.join("point"), point)?;
        own.insert("point".to_owned(), name.into());
        own.insert(
            "methods".to_owned(),
            Value::try_from(methods).expect("methods are plain text"),
        );
    }
    let onto = own
        .get("onto")
        .and_then(Value::as_str)
        .map(|onto| BuildChoice::parse(context.document, &key.join("onto"), onto));
    let fault: Fault = key
        .read(Table::from_iter([(kind.clone(), own.into())]))
        .map_err(|problem| problem.without(&kind, 2))?;
    if peers.is_some() && !fault.has_peers() {
        return Err(key
            .join("peers")
            .problem(format_args!("`{kind}` has no peers")));
    }

    let mut about = fault.about();
    let against_clients = peers
        .as_ref()
        .is_some_and(|peers| peers.0.iter().any(|peer| peer == "clients"));
    let peers = peers.map(|Words(mut peers)| {
        about += &format!(", against {}", peers.join(", "));
        peers.retain(|peer| peer != "clients");
        peers
            .iter()
            .map(|peer| context.selector(&key.join("peers"), peer))
            .collect()
    });
    let nodes = context.selectors(&key.join("nodes"), &nodes)?;
    if let (Fault::SwapIp(_), [only]) = (&fault, &nodes[..])
        && context.size_of(only).is_some_and(|size| size < 2)
    {
        return Err(key
            .join("nodes")
            .problem("a swap needs at least two servers"));
    }
    let action = Action::Fault {
        fault,
        nodes,
        peers: peers.transpose()?,
        against_clients,
        onto: onto.transpose()?,
    };
    Ok((StepAction::Fault(kind), about, action))
}

/// A point is one of the system's by name, or a method that the scenario spells out.
fn resolve_point(
    context: &Context<'_>,
    key: &Key,
    point: &Value,
) -> Result<(String, Vec<Method>), Problem> {
    if context
        .system
        .jvm
        .as_ref()
        .is_none_or(|jvm| jvm.agent.is_none())
    {
        return Err(key.problem(format_args!(
            "the system `{}` has no Byteman agent",
            context.system.name
        )));
    }
    match point {
        Value::String(name) => Ok((
            name.clone(),
            known(key, "point", name, &context.system.point)?.clone(),
        )),
        table => {
            let method: Method = key.read(table.clone())?;
            let class = method.class.rsplit('.').next().unwrap_or_default();
            Ok((format!("{class}.{}", method.method), vec![method]))
        }
    }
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

fn plan_trigger(
    context: &Context<'_>,
    key: &Key,
    wait: Value,
) -> Result<(String, Trigger), Problem> {
    let has = |field: &str| wait.get(field).is_some();
    if wait.as_str() == Some("settled") {
        Ok(("the cluster to settle".to_owned(), Trigger::Settled))
    } else if has("log") {
        let WaitForLine { log, nodes } = key.read(wait)?;
        let nodes = nodes
            .map(|nodes| context.selectors(&key.join("nodes"), &nodes))
            .transpose()?;
        Ok((
            format!("a log line like `{}`", log.0),
            Trigger::Line {
                pattern: log,
                nodes,
            },
        ))
    } else if has("measure") {
        let WaitForSignal { measure, min, max } = key.read(wait)?;
        let signal = context.signal(&key.join("measure"), &measure, &[])?;
        let (min, max) = bounds(key, Scale::Of(signal.unit), min.as_ref(), max.as_ref())?;
        let limits = [
            min.map(|min| format!("at least {min}")),
            max.map(|max| format!("at most {max}")),
        ];
        let limits: Vec<String> = limits.into_iter().flatten().collect();
        Ok((
            format!("{} to be {}", signal.title, limits.join(" and ")),
            Trigger::Signal {
                name: measure,
                min,
                max,
            },
        ))
    } else if has("outcome") {
        let WaitForOutcome { outcome, of } = key.read(wait)?;
        let load = context.load_index(&key.join("of"), &of)?;
        Ok((
            format!(
                "an operation of {of} to end as {}",
                format!("{outcome:?}").to_lowercase()
            ),
            Trigger::Outcome { load, outcome },
        ))
    } else if has("moved") {
        let WaitForMove { moved } = key.read(wait)?;
        if known(&key.join("moved"), "role", &moved, &context.system.role)?
            .leader
            .is_none()
        {
            return Err(key
                .join("moved")
                .problem("the system does not say who leads this role"));
        }
        Ok((format!("another {moved} to lead"), Trigger::Moved(moved)))
    } else {
        Err(key.problem(
            "write \"settled\", or a table with one of `log`, `measure`, `outcome` and `moved`",
        ))
    }
}
