//! Fills each template of a system file once with stand-in values, to find its mistakes now.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::path::{Component, Path, PathBuf};

use faultgauge_faults::Place;
use indexmap::IndexMap;

use super::known;
use crate::input::{Key, Problem, Settings};
use crate::plan::Placeholders;
use crate::spec::system::{Role, System};
use crate::spec::template::{self, FillError};

pub(super) fn check(system: &System) -> Result<(), Problem> {
    let place = |role: &String| Place {
        name: role.clone(),
        role: role.clone(),
        id: 1,
        endpoint: SocketAddrV4::new(Ipv4Addr::LOCALHOST, 1),
        build: None,
        config: Default::default(),
    };
    let cluster: Vec<Place> = system.role.keys().map(place).collect();
    let artifacts: BTreeMap<String, PathBuf> = (system.artifact.keys())
        .map(|name| (name.clone(), PathBuf::new()))
        .collect();
    let values = Placeholders {
        system,
        server: &cluster[0],
        cluster: &cluster,
        by_name: false,
        folder: Path::new(""),
        artifacts: &artifacts,
        config: None,
    };

    for (name, list) in &system.list {
        let key = Key::new(["list", name]);
        known(&key.join("role"), "role", &list.role, &system.role)?;
        values
            .fill_item(&list.item, values.server)
            .map_err(|error| {
                let those = "an item may hold {name}, {id}, {host}, {ip} and {port}";
                key.join("item").problem(format_args!("{error}: {those}"))
            })?;
    }
    if !system
        .config_line("{key}", "{value}")
        .is_ok_and(|line| line.contains("{key}") && line.contains("{value}"))
    {
        let why = "write one line with `{key}` and `{value}`, such as \"{key}={value}\"";
        return Err(Key::new(["config_line"]).problem(why));
    }
    settings(values, &Key::new(["small", "config"]), &system.small.config)?;
    settings(values, &Key::new(["config"]), &system.config)?;
    settings(
        values,
        &Key::new(["config_by_name"]),
        &system.config_by_name,
    )?;
    for flag in system.jvm.iter().flat_map(|jvm| &jvm.flags) {
        fill(values, &Key::new(["jvm", "flags"]), flag)?;
    }
    if let Some(auth) = &system.auth {
        let key = Key::new(["auth"]);
        settings(values, &key.join("config"), &auth.config)?;
        auth.flags
            .iter()
            .try_for_each(|flag| fill(values, &key.join("flags"), flag))?;
        for (name, text) in &auth.files {
            let key = key.join("files").join(name);
            if Path::new(name).file_name() != Some(name.as_ref()) {
                return Err(key.problem("give a name with no folder"));
            }
            let filled = template::fill(text, |name| {
                ["user", "password"].contains(&name).then(String::new)
            });
            filled.map_err(|error| {
                key.problem(format_args!(
                    "{error}: it may hold {{user}} and {{password}}"
                ))
            })?;
        }
    }
    for (name, source) in &system.source {
        if let Some(words) = &source.command {
            command(values, &Key::new(["source", name, "command"]), words)?;
        }
    }
    let with_config = Placeholders {
        config: Some(""),
        ..values
    };
    files(with_config, &Key::new(["files"]), &system.files)?;
    for (name, role) in &system.role {
        let key = Key::new(["role", name]);
        settings(values, &key.join("config"), &role.config)?;
        if let Some(stand_in) = &role.stands_in {
            settings(
                values,
                &key.join("stands_in").join("config"),
                &stand_in.config,
            )?;
        }
        files(with_config, &key.join("files"), &role.files)?;
        command(with_config, &key.join("command"), &role.command)?;
        if let Some(words) = &role.initialize {
            command(with_config, &key.join("initialize"), words)?;
        }
    }
    Ok(())
}

fn fill(values: Placeholders<'_>, key: &Key, template: &str) -> Result<(), Problem> {
    values
        .fill(template)
        .map(drop)
        .map_err(|error| match error {
            FillError::Unknown(name) => {
                let names = values.names().into_iter().map(|name| format!("{{{name}}}"));
                key.unknown("placeholder", &format!("{{{name}}}"), names)
            }
            FillError::TooLarge => key.problem(error),
        })
}

fn command(values: Placeholders<'_>, key: &Key, words: &[String]) -> Result<(), Problem> {
    if words.is_empty() {
        return Err(key.problem("the command is empty"));
    }
    words.iter().try_for_each(|word| match word.as_str() {
        Role::JAVA if values.system.jvm.is_none() => {
            Err(key.problem("`{java}` needs a [jvm] table"))
        }
        Role::JAVA => Ok(()),
        _ => fill(values, key, word),
    })
}

fn settings(values: Placeholders<'_>, key: &Key, settings: &Settings) -> Result<(), Problem> {
    (settings.0.iter()).try_for_each(|(name, value)| fill(values, &key.join(name), value))
}

fn files(
    values: Placeholders<'_>,
    key: &Key,
    files: &IndexMap<String, String>,
) -> Result<(), Problem> {
    for (name, text) in files {
        let key = key.join(name);
        let path = name.strip_prefix(Placeholders::IN_DATA).unwrap_or(name);
        let mut parts = Path::new(path).components();
        if path.is_empty()
            || path.contains(char::is_control)
            || !parts.all(|part| matches!(part, Component::Normal(_)))
        {
            return Err(key.problem("a file must stay inside the server's folder, or `{data}`"));
        }
        if Path::new(name) == Path::new(Role::LOG_FILE) {
            return Err(key.problem("this name is taken by the server's log"));
        }
        if path.contains('{') {
            return Err(key.problem("the only placeholder in a file's name is a leading `{data}/`"));
        }
        fill(values, &key, text)?;
    }
    Ok(())
}
