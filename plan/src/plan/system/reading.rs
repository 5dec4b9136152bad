//! Checks a system's sources and log patterns, and the states that roles read from them.

use faultgauge_faults::Folder;

use super::known;
use crate::input::{Key, Problem};
use crate::plan::signals::source_of;
use crate::spec::system::{Condition, Format, Indicator, LogPattern, Source, System, process};

pub(super) fn check(system: &System) -> Result<(), Problem> {
    for (name, log) in &system.log {
        check_log(system, &Key::new(["log", name]), log)?;
    }
    for (name, source) in &system.source {
        check_source(system, name, source)?;
    }
    for (name, role) in &system.role {
        let key = Key::new(["role", name]);
        if let Some(Indicator::Series(condition)) = &role.ready {
            check_condition(system, &key.join("ready"), name, condition)?;
        }
        match &role.leader {
            Some(Indicator::Line(pattern)) => {
                known(&key.join("leader"), "log pattern", pattern, &system.log)?;
            }
            Some(Indicator::Series(condition)) => {
                check_condition(system, &key.join("leader"), name, condition)?;
            }
            None => {}
        }
    }
    Ok(())
}

fn check_log(system: &System, key: &Key, log: &LogPattern) -> Result<(), Problem> {
    let role = (log.role.as_ref()).map(|role| known(&key.join("role"), "role", role, &system.role));
    let leader = role.transpose()?.and_then(|role| role.leader.as_ref());
    if log.leader_only && leader.is_none() {
        return Err(key
            .join("leader_only")
            .problem("this needs a `role` that has a `leader`"));
    }
    let captures = |group| log.pattern.0.capture_names().any(|own| own == Some(group));
    if log.change.is_some() && !(captures("from") && captures("to")) {
        return Err(key
            .join("change")
            .problem("the pattern has to capture the lists `from` and `to`"));
    }
    if log.each.is_some() && !captures("list") {
        return Err(key
            .join("each")
            .problem("the pattern has to capture the `list` that this is looked for in"));
    }
    Ok(())
}

fn check_source(system: &System, name: &str, source: &Source) -> Result<(), Problem> {
    let key = Key::new(["source", name]);
    if name == process::SOURCE {
        return Err(key.problem("this name is taken by the servers' CPU and memory"));
    }
    if (source.every).is_some_and(|every| !(50..=2000).contains(&every.0.as_millis())) {
        return Err(key.join("every").problem("give a period from 50ms to 2s"));
    }
    if source.roles.is_empty() {
        return Err(key.join("roles").problem("name at least one role"));
    }
    for role in &source.roles {
        known(&key.join("roles"), "role", role, &system.role)?;
    }
    let ways = [
        source.read.path().is_some(),
        source.read.send().is_some(),
        source.command.is_some(),
        source.read.has_own_client() || source.read.reads_files(),
    ];
    if ways.into_iter().filter(|given| *given).count() != 1 {
        let why = "say where the text comes from, with one of `path`, `send` and `command`";
        return Err(key.join("read").problem(why));
    }
    if (source.read.path()).is_some_and(|path| !path.starts_with('/') || path.contains(' ')) {
        let why = "a `path` starts with a slash, and has no spaces";
        return Err(key.join("read").problem(why));
    }
    if let Format::Files { folder, .. } = source.read
        && source.cluster_wide != (folder == Folder::Shared)
    {
        return Err(
            key.problem("the shared folder, and no other, is read with `cluster_wide = true`")
        );
    }
    if matches!(source.read, Format::ZookeeperLog { .. }) && !source.cluster_wide {
        let why = "every server logs the same transactions: add `cluster_wide = true`";
        return Err(key.problem(why));
    }
    match &source.read {
        Format::Json { series, .. } => {
            if let Some((name, _)) = series.iter().find(|(_, own)| !own.at.starts_with('/')) {
                let key = key.join("read").join("json").join("series").join(name);
                return Err(key.problem("`at` is a JSON pointer, which starts with a slash"));
            }
        }
        Format::Text { series, .. } => {
            for (name, pattern) in series {
                let key = key.join("read").join("text").join("series").join(name);
                let groups: Vec<&str> = pattern.0.capture_names().flatten().collect();
                let has_number = ["value", "hex", "sum"].iter().any(|it| groups.contains(it));
                // Else a forgotten name would turn a number into a count of 1.
                if !has_number && pattern.0.captures_len() > 1 {
                    let why = "name the number's group, as in (?<value>\\d+), or write (?:...) to count matches";
                    return Err(key.problem(why));
                }
            }
        }
        _ => {}
    }
    Ok(())
}

fn check_condition(
    system: &System,
    key: &Key,
    role: &String,
    condition: &Condition,
) -> Result<(), Problem> {
    let key = key.join("series");
    let (name, source) = source_of(&key, &condition.series, system)?;
    if source.cluster_wide || !source.roles.contains(role) {
        return Err(key.problem(format_args!(
            "the source `{name}` has to ask each `{role}` server, and so not be `cluster_wide`"
        )));
    }
    Ok(())
}
