//! A step that injects a fault: its targets, and the settings that are the fault's own.

use faultgauge_faults::{Fault, Method};
use faultgauge_record::StepAction;
use toml::{Table, Value};

use super::steps::take;
use super::system::known;
use super::{Action, BuildChoice, Context};
use crate::input::{Key, Problem, Words};
use crate::spec::scenario::FaultStep;

pub(super) fn plan(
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
