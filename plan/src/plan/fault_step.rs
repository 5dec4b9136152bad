//! A step that injects a fault: its targets, and the settings that are the fault's own.

use std::collections::BTreeMap;

use faultgauge_faults::{Method, Mistake, Point};
use faultgauge_record::{Moment, StepAction};

use super::cluster::NO_CONFIG;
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
        if context.cluster.kubernetes.is_some() {
            return Err(key.problem("in Kubernetes a roll goes onto an `image`: give that instead"));
        }
        let build = BuildChoice::parse(context.document, &key, onto)?;
        build.check_applies(&key, context.system).map(|()| build)
    });
    let folder = context.document.folder_for(&key.join("folder"));
    (fault.check().and_then(|()| fault.locate(folder))).map_err(in_step(key))?;
    if let Some(config) = fault.new_config() {
        check_config(context, &key.join("config"), config)?;
    }
    if fault.needs_memory_disk() && context.cluster.disk.is_some() {
        return Err(key.join("fault").problem(format_args!(
            "`{kind}` works only on data in memory: remove `cluster.disk`"
        )));
    }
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
    let candidates = context.candidates(&nodes);
    let action = Action::Fault {
        fault,
        most_targets: most.unwrap_or(usize::MAX).min(candidates.len()),
        candidates,
        nodes,
        peers: peers.transpose()?,
        against_clients,
        onto: onto.transpose()?,
    };
    Ok((StepAction::Fault(kind.to_owned()), about, action))
}

/// For `map_err`: places a fault's mistake in the step with this key.
pub(super) fn in_step(key: &Key) -> impl FnOnce(Mistake) -> Problem {
    |mistake| key.join(mistake.key).problem(mistake.message)
}

fn check_config(
    context: &Context<'_>,
    key: &Key,
    config: &BTreeMap<String, String>,
) -> Result<(), Problem> {
    if !context.system.takes_config() && context.cluster.kubernetes.is_none() {
        return Err(key.problem(NO_CONFIG));
    }
    match config.keys().find(|name| context.fixed_settings.contains(name)) {
        Some(name) => Err(key.problem(format_args!(
            "faultgauge reads the cluster by `{name}`, so it cannot change during a run: set it in `cluster.config`"
        ))),
        None => Ok(()),
    }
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
