//! Which servers run, and from which build.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::path::PathBuf;

use faultgauge_faults::{MAX_NODES, Naming, Place, Remote, Survey, Target};
use faultgauge_record::NodeSpec;
use serde::{Deserialize, Serialize};

use super::attach::Attached;
use super::system::known;
use crate::input::{Document, Key, Problem, Settings};
use crate::spec::scenario::{self, Restart};
use crate::spec::system::{Artifact, Role, StandIn, System};

const MAX_MAVEN_WORD_CHARS: usize = 100;
pub(super) const NO_CONFIG: &str =
    "no file or command of this system has `{config}`, so it would have no effect";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Cluster {
    pub build: BuildChoice,
    pub nodes: Vec<NodeSpec>,
    /// The scenario's settings, which win over the system's.
    pub config: Settings,
    /// The scenario's JVM flags, which follow the system's.
    pub jvm: Vec<String>,
    /// `None` when servers are known by their addresses.
    pub names: Option<Naming>,
    pub restart: Restart,
    /// `None` keeps the data in memory.
    pub disk: Option<PathBuf>,
    /// One for each node, or none if the run launches the cluster.
    pub attached: Vec<Attached>,
    pub kubernetes: Option<Target>,
    /// What was found there. A plan can be checked without it, but not run.
    pub survey: Option<Survey>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum BuildChoice {
    /// `None` for a system that downloads nothing.
    Version(Option<String>),
    /// The user's own build.
    Path(PathBuf),
}

impl BuildChoice {
    /// Reads a version, or a path, which has a slash or ends in `.jar`.
    pub(super) fn parse(document: &Document, key: &Key, text: &str) -> Result<Self, Problem> {
        if text.contains('/') || text.ends_with(".jar") {
            Self::path(document, key, text)
        } else {
            Self::version(key, text)
        }
    }

    /// A build that replaces no artifact would run the same servers under another name.
    pub(super) fn check_applies(&self, key: &Key, system: &System) -> Result<(), Problem> {
        let mut artifacts = system.artifact.values();
        match self {
            Self::Version(_) if !artifacts.clone().any(Artifact::is_versioned) => {
                Err(key.problem("this system has no artifact that depends on a version"))
            }
            Self::Path(_) if artifacts.all(|artifact| artifact.dist.is_none()) => {
                Err(key.problem("this system has no artifact to replace"))
            }
            _ => Ok(()),
        }
    }

    fn version(key: &Key, text: &str) -> Result<Self, Problem> {
        if !is_maven_word(text) {
            return Err(key.problem(format_args!("{text:?} is not a Maven version")));
        }
        Ok(Self::Version(Some(text.to_owned())))
    }

    fn path(document: &Document, key: &Key, text: &str) -> Result<Self, Problem> {
        let path = existing_path(document, key, text).map_err(|mut problem| {
            problem.lacks_build = true;
            problem
        });
        path.map(Self::Path)
    }
}

pub(super) fn existing_path(
    document: &Document,
    key: &Key,
    text: &str,
) -> Result<PathBuf, Problem> {
    // A shell leaves the tilde of `java:~/client.jar` alone.
    let path = match (text.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => document.folder_for(key).join(text),
    };
    let missing = |error| key.problem(format_args!("cannot open {}: {error}", path.display()));
    path.canonicalize().map_err(missing)
}

fn disk(document: &Document, key: &Key, text: &str) -> Result<PathBuf, Problem> {
    let folder = existing_path(document, key, text)?;
    let advice = "name a folder that you may write to";
    let tried = tempfile::tempdir_in(&folder);
    tried.map_err(|error| key.problem(format_args!("{}: {advice}", error.kind())))?;
    Ok(folder)
}

impl fmt::Display for BuildChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Version(version) => f.write_str(version.as_deref().unwrap_or_default()),
            Self::Path(path) => path.display().fmt(f),
        }
    }
}

pub(super) fn is_maven_word(text: &str) -> bool {
    text.len() <= MAX_MAVEN_WORD_CHARS
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._+-".contains(c))
}

/// A role that the scenario gives no servers leaves the system, if another can stand in for it.
pub(super) fn merge_roles(cluster: &mut scenario::Cluster, system: &mut System) {
    let stand_ins = system
        .role
        .iter()
        .filter_map(|(name, role)| Some((name.clone(), role.stands_in.clone()?)));
    for (
        name,
        StandIn {
            role: other,
            config,
        },
    ) in Vec::from_iter(stand_ins)
    {
        if cluster.nodes.get(&other) != Some(&0) || !system.role.contains_key(&name) {
            continue;
        }
        cluster.nodes.shift_remove(&other);
        let (gone, role) = (
            system
                .role
                .shift_remove(&other)
                .expect("the system was checked"),
            &mut system.role[&name],
        );
        role.serves_clients |= gone.serves_clients;
        role.holds_data |= gone.holds_data;
        role.config.0.extend(config.0);
        let of_sources = system.source.values_mut().flat_map(|it| &mut it.roles);
        let roles = of_sources.chain(system.log.values_mut().flat_map(|it| &mut it.role));
        roles
            .filter(|it| **it == other)
            .for_each(|it| it.clone_from(&name));
    }
}

pub(super) fn plan(
    document: &Document,
    cluster: &scenario::Cluster,
    system: &System,
) -> Result<Cluster, Problem> {
    let key = Key::new(["cluster"]);
    let build = build(document, cluster, system)?;
    if !cluster.config.0.is_empty() && !system.takes_config() {
        return Err(key.join("config").problem(NO_CONFIG));
    }
    if !cluster.jvm.0.is_empty() && !system.role.values().any(Role::is_jvm) {
        let why = "no role of this system runs `{java}`, so it would have no effect";
        return Err(key.join("jvm").problem(why));
    }

    for (role, count) in &cluster.nodes {
        let key = key.join("nodes").join(role);
        known(&key, "role", role, &system.role)?;
        if *count == 0 {
            return Err(key.problem("a role needs at least one server"));
        }
    }
    let counts = system
        .role
        .iter()
        .map(|(name, role)| (name, cluster.nodes.get(name).copied().unwrap_or(role.count)));
    let nodes = counts.flat_map(|(role, count)| {
        (1..=count).map(move |id| NodeSpec {
            name: format!("{role}-{id}"),
            role: role.clone(),
        })
    });
    let nodes: Vec<NodeSpec> = nodes.take(MAX_NODES + 1).collect();
    if nodes.len() > MAX_NODES {
        return Err(key
            .join("nodes")
            .problem(format_args!("a lab holds at most {MAX_NODES} servers")));
    }
    let names = super::names::plan(&key.join("names"), cluster.names.as_ref())?;
    let caching = names.map(|_| Naming::jvm_flag());
    let disk = (cluster.disk.as_ref()).map(|text| disk(document, &key.join("disk"), text));
    Ok(Cluster {
        names,
        restart: cluster.restart.unwrap_or_default(),
        disk: disk.transpose()?,
        attached: Vec::new(),
        kubernetes: None,
        survey: None,
        build,
        nodes,
        config: cluster.config.clone(),
        jvm: caching.into_iter().chain(cluster.jvm.0.clone()).collect(),
    })
}

fn build(
    document: &Document,
    cluster: &scenario::Cluster,
    system: &System,
) -> Result<BuildChoice, Problem> {
    let [dist, version] = ["dist", "version"].map(|field| Key::new(["cluster", field]));
    let (key, build) = match (&cluster.dist, &cluster.version, &system.version) {
        (Some(path), ..) => (&dist, BuildChoice::path(document, &dist, path)?),
        (None, Some(own), _) => (&version, BuildChoice::version(&version, own)?),
        (None, None, Some(usual)) => return BuildChoice::version(&version, usual),
        (None, None, None) if system.artifact.values().any(Artifact::is_versioned) => {
            let why = "this system has no default: give a `version` or a `dist`";
            return Err(Key::new(["cluster"]).problem(why));
        }
        (None, None, None) => return Ok(BuildChoice::Version(None)),
    };
    build.check_applies(key, system).map(|()| build)
}

impl Cluster {
    pub fn count(&self, role: &str) -> usize {
        self.nodes.iter().filter(|node| node.role == role).count()
    }

    pub fn is_attached(&self) -> bool {
        !self.attached.is_empty()
    }

    pub(super) fn has_all_logs(&self) -> bool {
        self.attached.iter().all(|server| server.remote.is_pod)
    }

    /// The servers of an attached cluster, before their hosts have been looked up.
    pub fn remotes(&self, system: &System) -> Vec<(Place, Remote)> {
        let remote = |(mut place, server): (Place, &Attached)| {
            place.id = server.id;
            place.endpoint.set_port(server.port);
            (place, server.remote.clone())
        };
        self.places(system)
            .into_iter()
            .zip(&self.attached)
            .map(remote)
            .collect()
    }

    /// The servers, before the lab has given them addresses.
    pub fn places(&self, system: &System) -> Vec<Place> {
        let place = |(index, node): (usize, &NodeSpec)| Place {
            name: node.name.clone(),
            role: node.role.clone(),
            id: self.nodes[..=index]
                .iter()
                .filter(|other| other.role == node.role)
                .count(),
            endpoint: SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, system.role[&node.role].port),
            build: None,
            config: Default::default(),
        };
        self.nodes.iter().enumerate().map(place).collect()
    }
}
