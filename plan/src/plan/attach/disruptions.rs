//! The steps that go through Kubernetes, and the guards that refuse them before a run.

use std::collections::BTreeMap;

use faultgauge_faults::{Disruption, Set, Survey, Target};

use crate::input::{Key, Problem};
use crate::plan::fault_step::in_step;
use crate::plan::{Action, Context, Hold, StepPlan};
use crate::spec::selector::Selector;

/// By step. Each of them is then described in the words of Kubernetes.
pub fn plan(
    context: &Context<'_>,
    steps: &mut [StepPlan],
) -> Result<BTreeMap<String, Disruption>, Problem> {
    let mut all = BTreeMap::new();
    for step in steps.iter_mut().filter(|step| !step.spec.skip) {
        let key = Key::new(["step", &step.spec.name]);
        let Some(fault) = step
            .fault()
            .filter(|it| it.heals_outside_within().is_none())
        else {
            continue;
        };
        let Some(target) = &context.cluster.kubernetes else {
            fault.without_kubernetes().map_err(in_step(&key))?;
            continue;
        };
        let mut disruption = fault.on_kubernetes().map_err(in_step(&key))?;
        complete(context, &key, step, &mut disruption)?;
        let roles = roles_of(context, &key, step, &disruption, target)?;
        if let Some(survey) = &context.cluster.survey {
            for role in roles {
                let set = &survey.sets[role];
                guard_data(&key, &disruption, role, set)?;
                guard_effect(&key, &disruption, set, survey)?;
                guard_limit(&key, step, &disruption, set, target)?;
            }
        }
        step.spec.about = disruption.about().unwrap_or(step.spec.about.clone());
        all.insert(step.spec.name.clone(), disruption);
    }
    Ok(all)
}

/// Adds what the step and the system know, and the fault does not.
fn complete(
    context: &Context<'_>,
    key: &Key,
    step: &StepPlan,
    disruption: &mut Disruption,
) -> Result<(), Problem> {
    let held_by = if matches!(step.hold, Hold::Until(_)) {
        "until"
    } else {
        "for"
    };
    match (disruption, &step.hold) {
        (Disruption::Delete { .. }, Hold::For(length)) if length.0.is_zero() => {}
        (Disruption::Delete { .. }, _) => {
            let why = "a StatefulSet replaces a pod at once: leave this out, or use `scale`";
            return Err(key.join(held_by).problem(why));
        }
        (Disruption::Network(network), Hold::For(length)) => network.length = *length,
        (Disruption::Network(_), _) => {
            return Err(key.problem(
                "give its length with `for`, so that Chaos Mesh ends it even if faultgauge dies",
            ));
        }
        (Disruption::Roll { settings, .. }, _) => {
            for (name, value) in step
                .fault()
                .and_then(|it| it.new_config())
                .into_iter()
                .flatten()
            {
                let line = context.system.config_line(name, value);
                settings.push(line.map_err(|why| key.join("config").problem(why))?);
            }
        }
        (Disruption::Evict { .. } | Disruption::Scale { .. }, _) => {}
    }
    Ok(())
}

/// The roles that it may act on. All that it touches has to be a pod.
fn roles_of<'a>(
    context: &Context<'a>,
    key: &Key,
    step: &StepPlan,
    disruption: &Disruption,
    target: &Target,
) -> Result<Vec<&'a str>, Problem> {
    let Action::Fault {
        fault,
        nodes,
        candidates,
        peers,
        against_clients,
        ..
    } = &step.action
    else {
        return Ok(Vec::new());
    };
    let servers = &context.cluster.nodes;
    let among = |names: Vec<String>| {
        servers
            .iter()
            .filter(move |node| names.contains(&node.name))
    };
    let peers = match peers {
        Some(peers) => context.candidates(peers),
        None => servers
            .iter()
            .filter(|_| fault.has_peers())
            .map(|it| it.name.clone())
            .collect(),
    };
    for (field, names) in [("nodes", candidates.clone()), ("peers", peers)] {
        if let Some(other) = among(names).find(|node| !target.roles.contains_key(&node.role)) {
            return Err(key.join(field).problem(format_args!(
                "{} is not a pod: name only servers in Kubernetes",
                other.name
            )));
        }
    }
    if *against_clients {
        return Err(key
            .join("peers")
            .problem("Chaos Mesh is given only the cluster's own pods: name servers"));
    }
    let is_a_role =
        matches!(&nodes[..], [Selector::Named(name)] if target.roles.contains_key(name));
    if disruption.takes_a_role() && !is_a_role {
        return Err(key
            .join("nodes")
            .problem("this acts on a whole StatefulSet: name one role"));
    }
    let mut roles = Vec::from_iter(among(candidates.clone()).map(|node| node.role.as_str()));
    roles.dedup();
    Ok(roles)
}

fn guard_data(key: &Key, disruption: &Disruption, role: &str, set: &Set) -> Result<(), Problem> {
    let name = &set.name;
    let why = match (disruption, &set.loses_data) {
        (Disruption::Delete { wipes: true, .. }, Some(_)) => return Ok(()),
        (Disruption::Delete { wipes: true, .. }, None) => {
            format!(
                "the data of {name} outlives its pods, and faultgauge deletes no volume: use `kill`"
            )
        }
        (_, Some(why)) if disruption.replaces_pods() => format!(
            "this would wipe the data of {name}, since {why}. Give it persistent storage, or use `wipe` if you mean that. \
             If its data is on another volume, name that as `roles.{role}.volume`"
        ),
        (Disruption::Scale { .. }, _) if set.deletes_claims => {
            format!(
                "this would wipe data, since {name} deletes its claims when it is scaled down: set its `whenScaled` to Retain"
            )
        }
        _ => return Ok(()),
    };
    Err(key.join("fault").problem(why))
}

/// Refuses a step that could not do what it says.
fn guard_effect(
    key: &Key,
    disruption: &Disruption,
    set: &Set,
    survey: &Survey,
) -> Result<(), Problem> {
    let name = &set.name;
    let (field, why) = match (disruption, &set.never_rolls) {
        (Disruption::Network(_), _) if !survey.has_chaos_mesh => {
            ("fault", "a network fault needs Chaos Mesh, which this cluster does not have: install it, or remove the step".to_owned())
        }
        (Disruption::Roll { .. }, Some(why)) => {
            ("fault", format!("{name} would not roll by itself, since {why}: use a `kill` for each pod"))
        }
        (Disruption::Roll { settings, .. }, _) if !settings.is_empty() && !set.has_config => {
            ("config", format!("name the ConfigMap's volume and the file that hold the settings of {name}, as the role's `config`"))
        }
        (Disruption::Scale { replicas }, _) if *replicas == set.replicas => {
            ("replicas", format!("{name} has that many already: give another number"))
        }
        _ => return Ok(()),
    };
    Err(key.join(field).problem(why))
}

fn guard_limit(
    key: &Key,
    step: &StepPlan,
    disruption: &Disruption,
    set: &Set,
    target: &Target,
) -> Result<(), Problem> {
    let Action::Fault { most_targets, .. } = step.action else {
        return Ok(());
    };
    let (down, most) = (disruption.most_down(most_targets, set), target.max_down);
    if down > most {
        return Err(key.join("nodes").problem(format_args!(
            "this could have {down} down at once, and `max_down` is {most}: name fewer servers, or raise it"
        )));
    }
    Ok(())
}
