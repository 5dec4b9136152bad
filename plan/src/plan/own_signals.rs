//! What a scenario adds to its system's signals: those that it defines, and one for each check on
//! log lines or files.

use faultgauge_faults::Folder;
use faultgauge_record::{Shorthand, Stat};
use indexmap::IndexMap;
use toml::toml;

use super::{Cluster, signals, system};
use crate::input::{Key, Problem, Settings, check_name};
use crate::spec::scenario::{Check, Scenario};
use crate::spec::system::{FileSeries, Format, LogPattern, Source, System};

/// Each such check gets its signal as its `measure`. Returns what each counts, in words.
pub(super) fn add(
    scenario: &mut Scenario,
    system: &mut System,
    cluster: &Cluster,
) -> Result<IndexMap<String, String>, Problem> {
    let servers = |key: Key, names: &[String]| {
        names.iter().try_for_each(
            |it| match cluster.nodes.iter().any(|node| node.name == *it) {
                true => Ok(()),
                false => {
                    Err(key.unknown("server", it, cluster.nodes.iter().map(|node| &node.name)))
                }
            },
        )
    };
    for (name, log) in &scenario.log {
        servers(Key::new(["log", name, "nodes"]), &log.nodes)?;
    }
    for (name, source) in &scenario.source {
        servers(Key::new(["source", name, "nodes"]), &source.nodes)?;
    }
    let defines_any = scenario.log.len() + scenario.source.len() + scenario.signal.len() > 0;
    extend("log", &mut system.log, &scenario.log)?;
    extend("source", &mut system.source, &scenario.source)?;
    extend("signal", &mut system.signal, &scenario.signal)?;
    if defines_any {
        // Their keys are the same in both files, so a mistake is shown where it is.
        system::check_readings(system)?;
        signals::plan(system, &Settings::default())?;
    }
    let mut subjects = IndexMap::new();
    for (name, check) in &mut scenario.check {
        if let Shorthand::Table(check) = check {
            subjects.extend(add_for(name, check, system, cluster)?.map(|it| (name.clone(), it)));
        }
    }
    Ok(subjects)
}

fn extend<T: Clone>(
    table: &str,
    all: &mut IndexMap<String, T>,
    own: &IndexMap<String, T>,
) -> Result<(), Problem> {
    for (name, value) in own {
        if all.insert(name.clone(), value.clone()).is_some() {
            return Err(
                Key::new([table, name]).problem("the system has one of this name: choose another")
            );
        }
    }
    Ok(())
}

fn add_for(
    name: &str,
    check: &mut Check,
    system: &mut System,
    cluster: &Cluster,
) -> Result<Option<String>, Problem> {
    let key = Key::new(["check", name]);
    let refuse = |field, why: &str| Err(key.join(field).problem(why));
    let (field, series) = match (&check.measure, &check.log, &check.files, &check.disk) {
        (_, None, None, None) if check.nodes.is_some() => {
            return refuse(
                "nodes",
                "it goes with `log`, `files` and `disk`. A `measure` takes `of`",
            );
        }
        (.., None, None) if check.folder.is_some() => {
            return refuse("folder", "it goes with `files` and `disk`");
        }
        (_, None, None, None) => return Ok(None),
        (None, Some(_), None, None) => ("log", None),
        (None, None, Some(glob), None) => ("files", Some(FileSeries::Count(glob.clone()))),
        (None, None, None, Some(glob)) => ("disk", Some(FileSeries::Bytes(glob.clone()))),
        _ => return Err(key.problem("give only one of `measure`, `log`, `files` and `disk`")),
    };
    let folder = check.folder.unwrap_or_default();
    check_name(&key, name)?;
    if cluster.is_attached() && (series.is_some() || !cluster.has_all_logs()) {
        return refuse(
            field,
            "the logs and files of an attached cluster cannot be seen, except the logs of pods: remove this check",
        );
    } else if check.of.is_some() {
        return refuse("of", "choose the servers with `nodes`");
    } else if folder == Folder::Shared && check.nodes.is_some() {
        return refuse(
            "nodes",
            "the shared folder is no one server's: leave this out",
        );
    }
    let given = check.nodes.as_ref().map(|it| &it.0[..]);
    let nodes = given
        .map(|it| servers(&key.join("nodes"), it, cluster))
        .transpose()?
        .unwrap_or_default();
    let place = match (given, folder) {
        (Some(given), _) => format!(" on {}", given.join(" and ")),
        (None, Folder::Shared) => " in the shared folder".to_owned(),
        (None, Folder::Data) => String::new(),
    };
    let own = format!("{field}_{}", name.to_lowercase().replace('-', "_"));
    let (subject, mut signal) = match &series {
        None => ("log lines like", toml! { kind = "counter" }),
        Some(FileSeries::Count(_)) => ("files like", toml! { kind = "gauge" }),
        Some(FileSeries::Bytes(_)) => ("disk use of", toml! { kind = "gauge" unit = "bytes" }),
    };
    let pattern = (check.log.clone().map(String::from)).or(check
        .files
        .clone()
        .or(check.disk.clone())
        .map(String::from));
    let subject = format!("{subject} `{}`{place}", pattern.unwrap_or_default());
    signal.insert("title".into(), subject.clone().into());
    signal.insert("compare".into(), false.into());
    signal.insert(
        if series.is_some() { "series" } else { "log" }.into(),
        own.clone().into(),
    );
    let mut is_taken = system
        .signal
        .insert(own.clone(), key.read(signal)?)
        .is_some();
    if let Some(pattern) = check.log.clone() {
        let about = format!("logs a line that the check {name} counts");
        let log = LogPattern {
            about,
            pattern,
            role: None,
            leader_only: false,
            lab_only: false,
            change: None,
            each: None,
            nodes,
        };
        is_taken |= system.log.insert(own.clone(), log).is_some();
    } else {
        let source = Source {
            roles: system.role.keys().cloned().collect(),
            nodes,
            port: None,
            every: None,
            cluster_wide: folder == Folder::Shared,
            command: None,
            read: Format::Files {
                folder,
                series: series.map(|it| (own.clone(), it)).into_iter().collect(),
            },
        };
        is_taken |= system.source.insert(own.clone(), source).is_some();
    }
    if is_taken {
        return Err(key.problem(format_args!(
            "its signal would be `{own}`, and that name is taken: rename the check"
        )));
    }
    // Files that should go away are there at first.
    check.stat = check.stat.or(check.files.as_ref().map(|_| Stat::Last));
    check.measure = Some(own);
    Ok(Some(subject))
}

fn servers(key: &Key, names: &[String], cluster: &Cluster) -> Result<Vec<String>, Problem> {
    let mut all = Vec::new();
    for name in names {
        let meant = cluster
            .nodes
            .iter()
            .filter(|node| [&node.name, &node.role].contains(&name));
        if meant.clone().next().is_none() {
            let mut known = Vec::from_iter(cluster.nodes.iter().map(|node| &node.role));
            known.dedup();
            known.extend(cluster.nodes.iter().map(|node| &node.name));
            return Err(key.unknown("role or server", name, known));
        }
        all.extend(meant.map(|node| node.name.clone()));
    }
    match all.is_empty() {
        true => Err(key.problem("name at least one server")),
        false => Ok(all),
    }
}
