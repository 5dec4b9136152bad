//! `[cluster.attach.kubernetes]`: what may be touched there, and the servers that its pods stand for.

use std::collections::BTreeMap;
use std::time::Duration;

use faultgauge_faults::{Disruption, LabelSelector, Port, Remote, RolePods, Set, Survey, Target};
use faultgauge_record::{NodeSpec, Shorthand, Span};

use super::servers::{Attached, check_ports};
use crate::input::{Key, Problem};
use crate::plan::system::known;
use crate::spec::attach::{Kubernetes, Pods};
use crate::spec::scenario::Scenario;
use crate::spec::system::System;
use crate::spec::template;

const READY_WITHIN: Span = Span(Duration::from_secs(300));

pub(super) fn key() -> Key {
    Key::new(["cluster", "attach", "kubernetes"])
}

/// Without a survey each role gets as many servers as there is room for, so that a file can be
/// checked without its cluster.
pub(super) fn plan(
    scenario: &Scenario,
    spec: &Kubernetes,
    system: &System,
    survey: Option<&Survey>,
    room: usize,
) -> Result<(Target, Vec<(NodeSpec, Attached)>), Problem> {
    check_names(spec)?;
    let (all, mut roles, mut servers) = (pods_by_role(spec, system)?, BTreeMap::new(), Vec::new());
    for (role, pods) in &all {
        let key = key().join("roles").join(role);
        check_ports(&key, role, &pods.ports, system)?;
        roles.insert(
            role.clone(),
            read_pods(&key, pods, spec, system.role[role].port)?,
        );
        let mut assumed = Set::default();
        (assumed.name, assumed.replicas) = (role.clone(), room / all.len());
        let set = survey.map_or(&assumed, |survey| &survey.sets[role]);
        let count = set
            .replicas
            .max(survey.map_or(0, |_| scaled_to(scenario, role)));
        if servers.len() + count > room {
            return Err(key.problem(format_args!(
                "a run has room for {room} pods, and these are more"
            )));
        }
        servers.extend((set.first_ordinal..).take(count).map(|id| {
            let remote = Remote {
                host: format!("{}.{}", set.pod(id), set.domain),
                ports: pods.ports.clone(),
                is_pod: true,
            };
            let (name, role) = (format!("{role}-{id}"), role.clone());
            (
                NodeSpec { name, role },
                Attached {
                    id,
                    port: set.port,
                    remote,
                },
            )
        }));
    }
    let target = Target {
        context: spec.context.clone(),
        namespace: spec.namespace.clone(),
        roles,
        max_down: spec.max_down.unwrap_or(1),
        ready_within: spec.ready_within.unwrap_or(READY_WITHIN),
        disruptions: BTreeMap::new(),
    };
    Ok((target, servers))
}

fn check_names(spec: &Kubernetes) -> Result<(), Problem> {
    // They go into addresses and selectors.
    let is_plain = |text: &str, signs: &str| {
        text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text
                .chars()
                .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || signs.contains(c))
    };
    let keys = [
        (
            "context",
            !spec.context.trim().is_empty(),
            "name a context of your kubeconfig, or write \"in-cluster\"",
        ),
        (
            "namespace",
            is_plain(&spec.namespace, "-"),
            "name a namespace, in lower-case letters, digits and `-`",
        ),
        (
            "release",
            spec.release.as_ref().is_none_or(|it| is_plain(it, "-.")),
            "name a release, as `helm list` does",
        ),
        (
            "ready_within",
            spec.ready_within.is_none_or(|it| it.0.as_secs() > 0),
            "give at least a second",
        ),
    ];
    match keys.into_iter().find(|(_, is_fine, _)| !is_fine) {
        Some((field, _, advice)) => Err(key().join(field).problem(advice)),
        None => Ok(()),
    }
}

/// The roles that the scenario names, and with a release those that the system has a selector for.
fn pods_by_role(spec: &Kubernetes, system: &System) -> Result<Vec<(String, Pods)>, Problem> {
    for role in spec.roles.keys() {
        known(&key().join("roles").join(role), "role", role, &system.role)?;
    }
    let mut all = Vec::new();
    for (name, role) in &system.role {
        let usual = role.kubernetes.clone();
        let own = match spec.roles.get(name).cloned() {
            Some(Shorthand::Table(own)) => own,
            Some(Shorthand::Short(selector)) => Pods {
                selector: Some(selector),
                ..Pods::default()
            },
            None if spec.release.is_some() && usual.selector.is_some() => Pods::default(),
            None => continue,
        };
        let pods = Pods {
            selector: own.selector.or(usual.selector),
            container: own.container.or(usual.container),
            port: own.port.or(usual.port),
            ports: usual.ports.into_iter().chain(own.ports).collect(),
            volume: own.volume.or(usual.volume),
            config: own.config.or(usual.config),
        };
        all.push((name.clone(), pods));
    }
    let has_chart = system
        .role
        .values()
        .any(|role| role.kubernetes.selector.is_some());
    match (all.is_empty(), has_chart) {
        (false, _) => Ok(all),
        (true, true) => {
            Err(key()
                .problem("give the Helm `release`, or a label selector for each role in `roles`"))
        }
        (true, false) => Err(key().problem(
            "give a label selector for each role in `roles`, since this system knows no Helm chart",
        )),
    }
}

fn read_pods(
    key: &Key,
    pods: &Pods,
    spec: &Kubernetes,
    usual_port: u16,
) -> Result<RolePods, Problem> {
    let release = |name: &str| spec.release.clone().filter(|_| name == "release");
    let selector = pods
        .selector
        .as_ref()
        .and_then(|it| template::fill(it, release).ok());
    let selector =
        selector.ok_or_else(|| key.problem("give a `selector`, or the `release` that it needs"))?;
    let config = pods.config.as_ref().map(|text| {
        let parts = text
            .split_once('/')
            .map(|(volume, file)| (volume.to_owned(), file.to_owned()));
        parts.ok_or_else(|| {
            key.join("config")
                .problem("write VOLUME/FILE, such as \"conf/server.yaml\"")
        })
    });
    Ok(RolePods {
        selector: LabelSelector::try_from(selector).map_err(|why| key.problem(why))?,
        container: pods.container.clone(),
        port: pods.port.clone().unwrap_or(Port::Number(usual_port)),
        volume: pods.volume.clone(),
        config: config.transpose()?,
    })
}

/// The most replicas that any step gives this role.
fn scaled_to(scenario: &Scenario, role: &str) -> usize {
    let steps = scenario.step.values().filter_map(|step| step.fault());
    let own = steps.filter(|step| step.nodes.as_ref().is_some_and(|nodes| nodes.0 == [role]));
    let sizes = own.filter_map(|step| match step.fault.on_kubernetes() {
        Ok(Disruption::Scale { replicas }) => Some(replicas),
        _ => None,
    });
    sizes.max().unwrap_or(0)
}
