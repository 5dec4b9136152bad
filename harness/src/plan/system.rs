//! Checks that the parts of a system file refer to each other correctly.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::path::{Component, Path, PathBuf};

use faultgauge_faults::Place;
use faultgauge_record::SignalKind;
use indexmap::IndexMap;

use super::{Placeholders, signals};
use crate::failure::Failure;
use crate::input::{Document, Key, Problem, Settings, check_name};
use crate::spec::system::{Artifact, Role, System};

pub fn read_system(document: &Document) -> Result<System, Failure> {
    let system: System = document.read()?;
    check(&system).map_err(|problem| document.explain(problem))?;
    Ok(system)
}

pub(super) fn known<'a, T>(
    key: &Key,
    noun: &str,
    name: &str,
    all: &'a IndexMap<String, T>,
) -> Result<&'a T, Problem> {
    all.get(name)
        .ok_or_else(|| key.unknown(noun, name, all.keys()))
}

fn check(system: &System) -> Result<(), Problem> {
    check_name(&Key::new(["name"]), &system.name)?;
    system
        .driver
        .native()
        .map_err(|error| Key::new(["driver"]).problem(error))?;
    for (name, artifact) in &system.artifact {
        let key = Key::new(["artifact", name]);
        check_artifact(&key, artifact)?;
        if artifact.is_versioned() && artifact.dist.is_none() {
            return Err(key.problem(
                "it depends on the version, so say with `dist` where a user's own build has it",
            ));
        }
    }
    for (name, feature) in &system.feature {
        known(
            &Key::new(["feature", name, "artifact"]),
            "artifact",
            &feature.artifact,
            &system.artifact,
        )?;
    }
    if let Some(agent) = system.jvm.as_ref().and_then(|jvm| jvm.agent.as_ref()) {
        known(
            &Key::new(["jvm", "agent"]),
            "artifact",
            agent,
            &system.artifact,
        )?;
    }
    if let Some(client) = &system.java_client {
        check_artifact(&Key::new(["java_client", "artifact"]), &client.artifact)?;
        for name in &client.with {
            known(
                &Key::new(["java_client", "with"]),
                "artifact",
                name,
                &system.artifact,
            )?;
        }
    }
    for (name, role) in &system.role {
        check_role(system, name, role)?;
    }
    if !system.role.values().any(|role| role.serves_clients) {
        return Err(Key::new(["role"]).problem("no role has `serves_clients = true`"));
    }
    for (name, role) in system
        .log
        .iter()
        .filter_map(|(name, log)| Some((name, log.role.as_ref()?)))
    {
        known(&Key::new(["log", name, "role"]), "role", role, &system.role)?;
    }
    for (name, source) in &system.source {
        let key = Key::new(["source", name]);
        if name == signals::PROCESS_SOURCE {
            return Err(key.problem("this name is taken by the servers' CPU and memory"));
        }
        if source
            .every
            .is_some_and(|every| !(50..=2000).contains(&every.0.as_millis()))
        {
            return Err(key.join("every").problem("give a period from 50ms to 2s"));
        }
        for role in &source.roles {
            known(&key.join("roles"), "role", role, &system.role)?;
        }
    }
    for name in &system.settled {
        let key = Key::new(["settled"]);
        if known(&key, "signal", name, &system.signal)?.kind != SignalKind::Gauge {
            return Err(key.problem(format_args!("`{name}` is not a gauge")));
        }
    }
    signals::plan(system, &Settings::default()).map(drop)
}

fn check_artifact(key: &Key, artifact: &Artifact) -> Result<(), Problem> {
    let coordinates = artifact.maven.replace("{version}", "0");
    let parts: Vec<&str> = coordinates.split(':').collect();
    if !(3..=4).contains(&parts.len())
        || !parts.iter().all(|part| super::cluster::is_maven_word(part))
    {
        return Err(key
            .join("maven")
            .problem("write Maven coordinates: GROUP:NAME:VERSION, with an optional :TYPE"));
    }
    Ok(())
}

/// Fills each template once with stand-in values, to find unknown placeholders now.
fn check_role(system: &System, name: &str, role: &Role) -> Result<(), Problem> {
    let key = Key::new(["role", name]);
    check_name(&key, name)?;
    if role.command.is_empty() {
        return Err(key.join("command").problem("the command is empty"));
    }
    if role.is_jvm() && system.jvm.is_none() {
        return Err(key.join("command").problem("`{java}` needs a [jvm] table"));
    }
    if let Some(leader) = &role.leader {
        known(&key.join("leader"), "log pattern", leader, &system.log)?;
    }

    let place = |role: &String| Place {
        name: role.clone(),
        role: role.clone(),
        id: 1,
        endpoint: SocketAddrV4::new(Ipv4Addr::LOCALHOST, 1),
        build: None,
    };
    let cluster: Vec<Place> = system.role.keys().map(place).collect();
    let artifacts: BTreeMap<String, PathBuf> = system
        .artifact
        .keys()
        .map(|name| (name.clone(), PathBuf::new()))
        .collect();
    let server = place(&name.to_owned());
    let values = Placeholders {
        server: &server,
        cluster: &cluster,
        folder: Path::new(""),
        artifacts: &artifacts,
        config: Some(""),
    };
    let fill = |key: Key, template: &String| {
        values
            .fill(template)
            .map(drop)
            .map_err(|error| key.problem(error))
    };

    let mut words = role.command.iter().filter(|word| *word != Role::JAVA);
    words.try_for_each(|word| fill(key.join("command"), word))?;
    system
        .jvm
        .iter()
        .flat_map(|jvm| &jvm.flags)
        .try_for_each(|flag| fill(Key::new(["jvm", "flags"]), flag))?;
    for (owner, config, files) in [
        (Key::default(), &system.config, &system.files),
        (key, &role.config, &role.files),
    ] {
        for (setting, value) in &config.0 {
            let values = Placeholders {
                config: None,
                ..values
            };
            values
                .fill(value)
                .map_err(|error| owner.join("config").join(setting).problem(error))?;
        }
        for (file, text) in files {
            let key = owner.join("files").join(file);
            if file.is_empty()
                || !Path::new(file)
                    .components()
                    .all(|part| matches!(part, Component::Normal(_)))
            {
                return Err(key.problem("a file must stay inside the server's folder"));
            }
            fill(key, text)?;
        }
    }
    Ok(())
}
