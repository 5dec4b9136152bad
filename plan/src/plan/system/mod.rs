//! Checks that the parts of a system file refer to each other correctly.

mod buckets;
mod corrections;
mod reading;
mod settings;
mod templates;

use faultgauge_faults::MAX_NODES;
use faultgauge_record::SignalKind;
use faultgauge_workloads::OpKind;
use faultgauge_workloads::external::ProbeSpec;
use indexmap::IndexMap;

pub(super) use corrections::corrections;
pub(super) use settings::settings_read;

use super::signals;
use crate::InputError;
use crate::input::{Document, Key, Problem, Settings, check_name};
use crate::spec::system::{Artifact, Probe, Role, StandIn, System};

pub fn read_system(document: &Document) -> Result<System, InputError> {
    let mut system: System = document.read()?;
    if system.here.is_some() {
        let why = "unknown key: `{here}` is always the file's own folder";
        return Err(document.explain(Key::new(["here"]).problem(why)));
    }
    system.here = document.folder();
    check(&system).map_err(|problem| document.explain(problem))?;
    Ok(system)
}

/// Points the sources of a system that was checked to where the scenario's settings put things.
pub(super) fn configure(system: &mut System, scenario: &Settings) -> Result<(), Problem> {
    settings::fill(system, scenario)?;
    let checked = reading::check(system).and_then(|()| templates::check(system));
    checked.map_err(|_| {
        Key::new(["cluster", "config"]).problem(
            "a source of the system cannot be read with these values: \
             a path starts with a slash and has no spaces, and a command's word has no braces",
        )
    })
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
        .check()
        .map_err(|error| Key::new(["driver"]).problem(error))?;
    if let Some(probe) = system.driver.probe() {
        check_probe(system, probe)?;
    }
    check_ops(system)?;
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
        let key = Key::new(["feature", name, "artifact"]);
        let artifact = known(&key, "artifact", &feature.artifact, &system.artifact)?;
        if artifact.dependencies || artifact.program.is_some() {
            return Err(key.problem("a feature is looked for in a single jar"));
        }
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
        check_role(name, role)?;
        if let Some(StandIn { role: other, .. }) = &role.stands_in
            && (other == name || !system.role.contains_key(other))
        {
            let others = system.role.keys().filter(|it| *it != name);
            return Err(Key::new(["role", name, "stands_in", "for"]).unknown(
                "other role",
                other,
                others,
            ));
        }
    }
    for (field, library) in [
        ("python_client", &system.python_client),
        ("rust_client", &system.rust_client),
    ] {
        if let Some(library) = library {
            check_name(&Key::new([field, "package"]), &library.package)?;
            if !matches!(library.probe, Probe::Fluss) {
                return Err(Key::new([field, "probe"])
                    .problem("only the probe `fluss` exists in this language"));
            }
        }
    }
    if !system.role.values().any(|role| role.serves_clients) {
        return Err(Key::new(["role"])
            .problem("give the role that clients connect to `serves_clients = true`"));
    }
    check_readings(system)?;
    for name in &system.settled {
        let key = Key::new(["settled"]);
        if known(&key, "signal", name, &system.signal)?.kind != SignalKind::Gauge {
            return Err(key.problem(format_args!("`{name}` is not a gauge")));
        }
    }
    signals::plan(system, &Settings::default()).map(drop)
}

pub(super) fn check_readings(system: &System) -> Result<(), Problem> {
    let mut configured = system.clone();
    settings::fill(&mut configured, &Settings::default())?;
    reading::check(&configured)?;
    buckets::check(system)?;
    templates::check(&configured)
}

/// The operations that the system names have to be its driver's.
fn check_ops(system: &System) -> Result<(), Problem> {
    let ops = system.driver.capabilities().ops();
    let check = |key: Key, noun: &str, name: &String, suits: fn(&OpKind) -> bool| {
        let names = || ops.iter().filter(|op| suits(&op.kind)).map(|op| &op.name);
        match names().any(|own| own == name) {
            true => Ok(()),
            false => Err(key.unknown(noun, name, names())),
        }
    };
    for name in system.stale_reads.keys() {
        let key = Key::new(["stale_reads", name]);
        check(key, "read", name, |kind| *kind == OpKind::Read)?;
    }
    let mut admin_ops = system.admin_ops.iter();
    admin_ops.try_for_each(|name| check(Key::new(["admin_ops"]), "op", name, |_| true))
}

fn check_probe(system: &System, probe: &ProbeSpec) -> Result<(), Problem> {
    let key = Key::new(["driver", "probe"]);
    (probe.check()).map_err(|why| key.join(why.key()).problem(why))?;
    match (&probe.command, &system.java_client) {
        (None, None) => Err(key.problem("give the probe's `command`")),
        (Some(words), _) if words.is_empty() => {
            Err(key.join("command").problem("the command is empty"))
        }
        _ => Ok(()),
    }
}

fn check_artifact(key: &Key, artifact: &Artifact) -> Result<(), Problem> {
    match (&artifact.program, artifact.maven.is_empty()) {
        (None, false) if artifact.version_flag.is_some() => {
            return Err(key.join("version_flag").problem("only a `program` has one"));
        }
        _ if artifact.dependencies && artifact.maven.split(':').count() != 3 => {
            let why = "only a jar has any: give `maven` as GROUP:NAME:VERSION";
            return Err(key.join("dependencies").problem(why));
        }
        (None, false) => {}
        (Some(_), true) if !artifact.sha256.is_empty() => {
            return Err(key.join("sha256").problem("only downloads can be pinned"));
        }
        (Some(_), true) => return Ok(()),
        _ => return Err(key.problem("an artifact comes from one of `maven` and `program`")),
    }
    let coordinates = artifact.maven.replace("{version}", "0");
    let parts: Vec<&str> = coordinates.split(':').collect();
    if !(3..=4).contains(&parts.len())
        || !parts.iter().all(|part| super::cluster::is_maven_word(part))
    {
        return Err(key
            .join("maven")
            .problem("write Maven coordinates: GROUP:NAME:VERSION, with an optional :TYPE"));
    }
    // A pin under another version's name would never be looked at.
    let stray = artifact.sha256.keys().find(|pinned| *pinned != parts[2]);
    if let Some(stray) = stray.filter(|_| !artifact.is_versioned()) {
        return Err(key.join("sha256").unknown("version", stray, [parts[2]]));
    }
    Ok(())
}

fn check_role(name: &str, role: &Role) -> Result<(), Problem> {
    let key = Key::new(["role", name]);
    check_name(&key, name)?;
    let is_numbered = (name.rsplit_once('-')).is_some_and(|(_, id)| id.parse::<usize>().is_ok());
    if is_numbered || name == "clients" {
        return Err(
            key.problem("a selector could mean something else by this name: choose another")
        );
    }
    if !(1..=MAX_NODES).contains(&role.count) {
        let why = format_args!("a role has from 1 to {MAX_NODES} servers");
        return Err(key.join("count").problem(why));
    }
    Ok(())
}
