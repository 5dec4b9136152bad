//! A step that injects a fault: its targets, and the settings that are the fault's own.

use std::collections::HashSet;

use faultgauge_faults::{Method, Point};
use faultgauge_record::{Moment, StepAction};

use super::selectors::check_count;
use super::system::known;
use super::{Action, BuildChoice, Context};
use crate::input::{Key, Problem, Words};
use crate::spec::selector::Selector;
use crate::spec::step::FaultStep;

pub(super) fn plan(
    context: &Context<'_>,
    key: &Key,
    at: &Moment,
    step: FaultStep,
) -> Result<(StepAction, String, Action), Problem> {
    let FaultStep {
        mut fault,
        nodes,
        peers,
    } = step;
    let kind = fault.name();
    if let Some((point, methods)) = fault.point() {
        *methods = methods_of(context, &key.join("point"), point)?;
    }
    let onto = fault.other_build().map(|onto| {
        let key = key.join("onto");
        let build = BuildChoice::parse(context.document, &key, onto)?;
        build.check_applies(&key, context.system).map(|()| build)
    });
    let folder = context.document.folder_for(&key.join("folder"));
    (fault.check().and_then(|()| fault.locate(folder)))
        .map_err(|mistake| key.join(mistake.key).problem(mistake.message))?;
    if peers.is_some() && !fault.has_peers() {
        let usual = format!("`{kind}` acts on `nodes` alone: leave this out");
        return Err(key
            .join("peers")
            .problem(fault.why_no_peers().unwrap_or(&usual)));
    }
    if let Some(peers) = &peers {
        check_count(&key.join("peers"), peers)?;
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
    let fewest = fault.fewest_targets();
    let nodes = match (nodes, fewest) {
        (Some(nodes), _) => context.selectors(&key.join("nodes"), &nodes)?,
        (None, 0) => Vec::new(),
        (None, _) => return Err(key.problem("missing key `nodes`")),
    };
    let most: Option<usize> = nodes.iter().map(|own| context.size_of(own)).sum();
    if most.is_some_and(|most| most < fewest) {
        let fewest = ["two", "three"].get(fewest - 2).unwrap_or(&"more");
        return Err(key
            .join("nodes")
            .problem(format_args!("`{kind}` needs at least {fewest} servers")));
    }
    if fault.precedes_launch() {
        check_launch_step(key, at, &nodes)?;
    }
    let action = Action::Fault {
        fault,
        candidates: candidates(context, &nodes),
        nodes,
        peers: peers.transpose()?,
        against_clients,
        onto: onto.transpose()?,
    };
    Ok((StepAction::Fault(kind.to_owned()), about, action))
}

fn check_launch_step(key: &Key, at: &Moment, nodes: &[Selector]) -> Result<(), Problem> {
    let why = "the fault is armed before any server starts";
    if *at != Moment::default() {
        return Err(key
            .join("at")
            .problem(format_args!("{why}, so write `at = \"0s\"`")));
    }
    if !nodes.iter().all(|own| matches!(own, Selector::Named(_))) {
        return Err(key
            .join("nodes")
            .problem(format_args!("{why}, so name servers or roles")));
    }
    Ok(())
}

/// The servers that these selectors could come to mean during the run.
fn candidates(context: &Context<'_>, selectors: &[Selector]) -> Vec<String> {
    let (mut selectors, mut next) = (selectors.to_vec(), 0);
    let mut followed = HashSet::new();
    while let Some(selector) = selectors.get(next).cloned() {
        next += 1;
        if let Selector::Step(name) = selector
            && let Some(step) = context.scenario.step.get(&name)
            && let Some(Words(words)) = step.fault().and_then(|step| step.nodes.as_ref())
            && followed.insert(name)
        {
            selectors.extend(words.iter().filter_map(|word| Selector::parse(word)));
        }
    }
    let nodes = context.cluster.nodes.iter().filter(|node| {
        selectors.iter().any(|selector| match selector {
            Selector::Named(name) => [&node.name, &node.role].contains(&name),
            Selector::Some { role, .. } | Selector::Minority(role) | Selector::Leader(role) => {
                *role == node.role
            }
            Selector::Bucket { .. } => context.system.role[&node.role].holds_data,
            Selector::Step(_) => false,
        })
    });
    nodes.map(|node| node.name.clone()).collect()
}

fn methods_of(context: &Context<'_>, key: &Key, point: &Point) -> Result<Vec<Method>, Problem> {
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
        Point::Short(name) => known(key, "point", name, &context.system.point).cloned(),
        Point::Table(method) => Ok(vec![method.clone()]),
    }
}
