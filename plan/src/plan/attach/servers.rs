//! The servers of `[cluster.attach]`, and where each is reached.

use std::collections::BTreeMap;

use faultgauge_faults::{MAX_NODES, Remote, Survey};
use faultgauge_record::{NodeSpec, Shorthand};
use serde::{Deserialize, Serialize};

use super::pods;
use crate::input::{Key, Problem};
use crate::plan::system::{known, settings_read};
use crate::plan::{BuildChoice, Cluster};
use crate::spec::attach::{Attach, AttachedServer};
use crate::spec::scenario::Scenario;
use crate::spec::system::System;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Attached {
    /// The number by which the cluster itself knows it.
    pub id: usize,
    pub port: u16,
    pub remote: Remote,
}

pub fn plan(
    scenario: &Scenario,
    attach: &Attach,
    system: &System,
    survey: Option<&Survey>,
) -> Result<Cluster, Problem> {
    let (key, cluster) = (Key::new(["cluster"]), &scenario.cluster);
    let launch_keys = [
        ("version", cluster.version.is_some()),
        ("dist", cluster.dist.is_some()),
        ("nodes", !cluster.nodes.is_empty()),
        ("jvm", !cluster.jvm.0.is_empty()),
        ("sizing", cluster.sizing.is_some()),
        ("names", cluster.names.is_some()),
        ("restart", cluster.restart.is_some()),
        ("disk", cluster.disk.is_some()),
    ];
    if let Some((field, _)) = launch_keys.iter().find(|(_, is_given)| *is_given) {
        return Err(key
            .join(field)
            .problem("an attached cluster is not launched, so this has no effect: remove it"));
    }
    let read = settings_read(system);
    if let Some(name) = cluster.config.0.keys().find(|name| !read.contains(name)) {
        return Err(key.join("config").join(name).problem(
            "an attached cluster is not launched, and no source depends on this setting: remove it",
        ));
    }
    let key = key.join("attach");
    let given = attach.servers.iter();
    if given.clone().count() > MAX_NODES {
        return Err(key.problem(format_args!("a run has at most {MAX_NODES} servers")));
    }
    let (mut nodes, mut attached) = (Vec::new(), Vec::<Attached>::new());
    for (name, value) in given {
        let key = key.join(name);
        let (role, server) = read_server(&key, name, value, system)?;
        // One server that is read twice would count twice.
        let twin = attached.iter().position(|other| overlap(other, &server));
        if let Some(NodeSpec { name: twin, .. }) = twin.map(|index| &nodes[index]) {
            return Err(key.problem(format_args!(
                "it has the host and a port of `{twin}`: list each server once"
            )));
        }
        nodes.push(NodeSpec {
            name: name.clone(),
            role,
        });
        attached.push(server);
    }
    let mut kubernetes = None;
    if let Some(spec) = &attach.kubernetes {
        let room = MAX_NODES - nodes.len();
        let (target, pods) = pods::plan(scenario, spec, system, survey, room)?;
        if let Some(twin) = nodes
            .iter()
            .find(|node| target.roles.contains_key(&node.role))
        {
            let why = format_args!(
                "the servers of `{}` are found in Kubernetes: remove this one",
                twin.role
            );
            return Err(key.join(&twin.name).problem(why));
        }
        for (node, server) in pods {
            nodes.push(node);
            attached.push(server);
        }
        kubernetes = Some(target);
    }
    if !nodes
        .iter()
        .any(|node| system.role[&node.role].serves_clients)
    {
        let roles = system.role.iter().filter(|(_, role)| role.serves_clients);
        let example = |(name, _)| match kubernetes {
            Some(_) => format!("`kubernetes.roles.{name}`"),
            None => format!("`{name}-1`"),
        };
        let examples: Vec<String> = roles.map(example).collect();
        return Err(key.problem(format_args!(
            "list a server that clients can contact, such as {}",
            examples.join(" or ")
        )));
    }
    let mut serving = system.role.iter().filter(|(_, role)| role.serves_clients);
    let image = serving.find_map(|(name, _)| Some(survey?.sets.get(name)?.image.clone()));
    Ok(Cluster {
        build: BuildChoice::Version(Some(image.unwrap_or_else(|| "attached".to_owned()))),
        kubernetes,
        survey: survey.cloned(),
        nodes,
        attached,
        config: cluster.config.clone(),
        jvm: Vec::new(),
        names: None,
        restart: Default::default(),
        disk: None,
    })
}

fn read_server(
    key: &Key,
    name: &str,
    value: &Shorthand<String, AttachedServer>,
    system: &System,
) -> Result<(String, Attached), Problem> {
    let (role, id) = name
        .rsplit_once('-')
        .and_then(|(role, id)| {
            Some((
                role,
                id.parse().ok().filter(|it: &usize| it.to_string() == id)?,
            ))
        })
        .ok_or_else(|| {
            key.problem("name a server ROLE-ID, with the id that the cluster knows it by")
        })?;
    known(key, "role", role, &system.role)?;
    let AttachedServer { endpoint, ports } = match value {
        Shorthand::Short(endpoint) => AttachedServer {
            endpoint: endpoint.clone(),
            ports: BTreeMap::new(),
        },
        Shorthand::Table(server) => server.clone(),
    };
    check_ports(key, role, &ports, system)?;
    let (host, port) = parse_endpoint(&endpoint).ok_or_else(|| {
        key.problem(format_args!(
            "{endpoint:?} is no endpoint: write HOST:PORT, with a name or an IPv4 address"
        ))
    })?;
    let remote = Remote {
        host: host.to_ascii_lowercase(),
        ports,
        is_pod: false,
    };
    Ok((role.to_owned(), Attached { id, port, remote }))
}

pub(super) fn check_ports(
    key: &Key,
    role: &str,
    ports: &BTreeMap<String, u16>,
    system: &System,
) -> Result<(), Problem> {
    for (source, port) in ports {
        let key = key.join("ports").join(source);
        let of_role = system
            .source
            .iter()
            .filter(|(_, own)| own.roles.iter().any(|own| own == role));
        let names: Vec<&String> = of_role.map(|(name, _)| name).collect();
        if !names.contains(&source) {
            return Err(key.unknown("source", source, names));
        }
        if *port == 0 {
            return Err(key.problem("give a port above 0"));
        }
    }
    Ok(())
}

/// A host goes into the user's commands, so it can be neither an option nor a shell's syntax.
fn parse_endpoint(text: &str) -> Option<(&str, u16)> {
    let (host, port) = text.split_once(':')?;
    let is_plain = host.starts_with(|c: char| c.is_ascii_alphanumeric())
        && host
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
    Some((host, port.parse().ok()?)).filter(|(_, port)| is_plain && *port > 0)
}

fn overlap(one: &Attached, other: &Attached) -> bool {
    let ports = |server: &Attached| -> Vec<u16> {
        server
            .remote
            .ports
            .values()
            .copied()
            .chain([server.port])
            .collect()
    };
    one.remote.host == other.remote.host
        && ports(one).iter().any(|port| ports(other).contains(port))
}
