//! A step that injects a fault: its targets, and the settings that are the fault's own.

use std::collections::HashSet;
use std::path::PathBuf;

use faultgauge_faults::{Fault, Method};
use faultgauge_record::{Moment, StepAction};
use toml::{Table, Value};

use super::selectors::check_count;
use super::steps::take;
use super::system::known;
use super::{Action, BuildChoice, Context, Plan};
use crate::input::{Key, Problem, Words};
use crate::spec::scenario::FaultStep;
use crate::spec::selector::Selector;

pub(super) fn plan(
    context: &Context<'_>,
    key: &Key,
    at: &Moment,
    mut own: Table,
) -> Result<(StepAction, String, Action), Problem> {
    let has_nodes = own.contains_key("nodes");
    own.entry("nodes").or_insert(Value::Array(Vec::new()));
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
    if let Some(point) = own
        .get("point")
        .filter(|_| matches!(kind.as_str(), "slow-apply" | "lost-reply"))
    {
        let (name, methods) = resolve_point(context, &key.join("point"), point)?;
        own.insert("point".to_owned(), name.into());
        own.insert(
            "methods".to_owned(),
            Value::try_from(methods).expect("methods are plain text"),
        );
    }
    let onto = own.get("onto").and_then(Value::as_str).map(|onto| {
        let key = key.join("onto");
        let build = BuildChoice::parse(context.document, &key, onto)?;
        build.check_applies(&key, context.system).map(|()| build)
    });
    let fault: Fault = key
        .read(Table::from_iter([(kind.clone(), own.into())]))
        .map_err(|problem| problem.without(&kind, 2))?;
    fault
        .check()
        .map_err(|mistake| key.join(mistake.key).problem(mistake.message))?;
    if peers.is_some() && !fault.has_peers() {
        return Err(key.join("peers").problem(match fault {
            Fault::Partition(_) => {
                "this `shape` divides `nodes` among themselves: leave out one of the two".to_owned()
            }
            _ => format!("`{kind}` acts on `nodes` alone: leave this out"),
        }));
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
    let nodes = match (has_nodes, fewest) {
        (true, _) => context.selectors(&key.join("nodes"), &nodes)?,
        (false, 0) => Vec::new(),
        (false, _) => return Err(key.problem("missing key `nodes`")),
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
    Ok((StepAction::Fault(kind), about, action))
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
            && let Some(nodes) = step.get("nodes")
            && followed.insert(name)
            && let Ok(Words(words)) = nodes.clone().try_into()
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

impl Plan {
    /// Refuses a fault that cannot work on this machine, or on one of the programs that a role runs.
    pub fn check_obstacles(
        &self,
        programs_of: impl Fn(&str) -> Vec<PathBuf>,
    ) -> Result<(), Problem> {
        for step in &self.steps {
            let Action::Fault {
                fault, candidates, ..
            } = &step.action
            else {
                continue;
            };
            let mut roles = HashSet::new();
            let nodes = self.cluster.nodes.iter();
            for node in nodes.filter(|it| candidates.contains(&it.name) && roles.insert(&it.role)) {
                let programs = programs_of(&node.role);
                let mut programs = programs
                    .iter()
                    .map(|path| Some(path.as_path()))
                    .chain([None]);
                if let Some(why) = programs.find_map(|program| fault.obstacle(program)) {
                    let key = Key::new(["step", &step.spec.name, "fault"]);
                    return Err(key.problem(format_args!("it cannot work on {}: {why}", node.name)));
                }
            }
        }
        Ok(())
    }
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
