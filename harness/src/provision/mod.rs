//! Puts the servers and clients that a plan names on disk. A warm cache needs no network.

mod archive;
mod cache;
mod checksum;
pub mod class_data;
mod clients;
mod dist;
mod java;
mod libraries;
mod maven;
mod program;
mod tool;

use std::collections::{BTreeMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use faultgauge_faults::{SCRATCH, find_tool};
use faultgauge_plan::spec::system::{Role, System};
use faultgauge_plan::spec::template;
use faultgauge_plan::{Action, BuildChoice, ClientChoice, Key, Plan, Problem};
use faultgauge_record::Build;
use serde::{Deserialize, Serialize};

pub use cache::{Cache, MAKE_ROOM};
pub use clients::ClientProgram;
pub use java::JdkTool;
pub use maven::find_maven;

use crate::failure::Failure;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Software {
    pub java: Option<PathBuf>,
    pub servers: Servers,
    /// The builds that a step restarts servers onto, as the step spells them.
    pub other_servers: BTreeMap<String, Servers>,
    pub clients: Vec<ClientProgram>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Servers {
    pub build: Build,
    pub artifacts: BTreeMap<String, PathBuf>,
}

struct Found {
    path: PathBuf,
    sha256: String,
}

impl Found {
    /// A file, or a folder of jars.
    fn at(path: &Path) -> Result<Self, Failure> {
        let sha256 = match path.is_dir() {
            true => checksum::sha256_of_jars(path)?,
            false => checksum::sha256_of_file(path)?,
        };
        let path = path.to_owned();
        Ok(Self { path, sha256 })
    }
}

impl Software {
    pub fn for_plan(plan: &Plan) -> Result<Self, Failure> {
        let (cache, system) = (Cache::open()?, &plan.system);
        visible_in_lab(cache.root())?;
        let wanted = clients::wanted(plan);
        let uses_java = (system.commands().flatten()).any(|word| word == Role::JAVA)
            || (wanted.iter()).any(|(_, client)| matches!(client, ClientChoice::Java(_)));
        let java = uses_java
            .then(|| JdkTool::find("java", system.jvm.as_ref().map_or(0, |jvm| jvm.needs)))
            .transpose();
        let java = java.map_err(lacks_tool)?;

        let mut needed = system.clone();
        // Of an attached cluster's software, only a Java client needs any.
        needed
            .artifact
            .retain(|_, _| uses_java || !plan.cluster.is_attached());
        let servers = servers(&cache, &needed, &plan.cluster.build)?;
        let mut other_servers = BTreeMap::new();
        for step in &plan.steps {
            if let Action::Fault {
                fault,
                onto: Some(build),
                ..
            } = &step.action
            {
                other_servers.insert(
                    fault.other_build().unwrap_or_default().to_owned(),
                    self::servers(&cache, system, build)?,
                );
            }
        }
        let mut clients: Vec<ClientProgram> = Vec::new();
        for (name, client) in wanted {
            match &client {
                _ if clients.iter().any(|client| client.build.name == name) => {}
                ClientChoice::Native => {}
                ClientChoice::Java(build) => {
                    let java = java.as_ref().expect("a Java client makes it look for Java");
                    clients.push(clients::java(&cache, system, &servers, java, name, build)?);
                }
                ClientChoice::Python(build) => {
                    clients.push(libraries::python(&cache, system, name, build)?)
                }
                ClientChoice::Rust(build) => {
                    clients.push(libraries::rust(&cache, system, name, build)?)
                }
                ClientChoice::Exec { words, folder } => {
                    clients.push(clients::exec(name, words, folder)?)
                }
            }
        }
        let software = Self {
            java: java.map(|java| java.path),
            servers,
            other_servers,
            clients,
        };
        software.check_programs(system)?;
        if uses_java {
            software.check_java_paths(system)?;
        }
        Ok(software)
    }

    /// Refuses a fault that cannot work on this machine, or on one of the programs that a role runs.
    pub fn check_obstacles(&self, plan: &Plan) -> Result<(), Problem> {
        for step in &plan.steps {
            let Action::Fault {
                fault, candidates, ..
            } = &step.action
            else {
                continue;
            };
            let mut roles = HashSet::new();
            let nodes = plan.cluster.nodes.iter();
            for node in nodes.filter(|it| candidates.contains(&it.name) && roles.insert(&it.role)) {
                let programs = self.programs_of(&plan.system, &node.role);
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

    /// What a role's command runs: its first word, and each executable artifact that a wrapper is given.
    fn programs_of(&self, system: &System, role: &str) -> Vec<PathBuf> {
        let words = &system.role[role].command;
        let first = (words.first()).and_then(|word| find_tool(&self.program_named(system, word)?));
        let wrapped = self.servers.artifacts.iter().filter(|(name, path)| {
            let is_program = |file: std::fs::Metadata| file.is_file() && file.mode() & 0o111 != 0;
            let mut rest = words.iter().skip(1);
            rest.any(|word| word.contains(&format!("{{artifact.{name}}}")))
                && path.metadata().is_ok_and(is_program)
        });
        let wrapped = wrapped.map(|(_, path)| path.clone());
        first.into_iter().chain(wrapped).collect()
    }

    /// What the first word of a command means, unless that depends on the server.
    fn program_named(&self, system: &System, word: &str) -> Option<String> {
        let path_of = |name: &str| match name.split_once('.') {
            Some(("artifact", name)) => self.servers.artifacts.get(name),
            None if name == "java" => self.java.as_ref(),
            None if name == "here" => system.here.as_ref(),
            _ => None,
        };
        template::fill(word, |name| Some(path_of(name)?.display().to_string())).ok()
    }

    /// A relative path may name a file that is yet to be written, so it is left to the start.
    fn check_programs(&self, system: &System) -> Result<(), Failure> {
        let programs = (system.commands())
            .filter_map(|words| self.program_named(system, words.first()?))
            .filter(|program| program.starts_with('/') || !program.contains('/'));
        for program in programs {
            if find_tool(&program).is_none() {
                return Err(Failure::BadInput(format!(
                    "the system `{}` runs `{program}`, which is not installed",
                    system.name
                )));
            }
        }
        Ok(())
    }

    /// A class path is split at each colon, and `-javaagent` at its first equals sign.
    fn check_java_paths(&self, system: &System) -> Result<(), Failure> {
        let agent = system.jvm.as_ref().and_then(|jvm| jvm.agent.as_ref());
        let builds = self.other_servers.values().chain([&self.servers]);
        for (name, path) in builds.flat_map(|servers| &servers.artifacts) {
            let splits = |c: &char| *c == ':' || (*c == '=' && Some(name) == agent);
            if let Some(sign) = path.to_string_lossy().chars().find(splits) {
                return Err(Failure::BadInput(format!(
                    "Java cannot use a path that holds `{sign}`: choose another place for {}",
                    path.display()
                )));
            }
        }
        Ok(())
    }

    /// Says which of the scenario's `requires` this build lacks, if any.
    pub fn unmet_requirement(&self, plan: &Plan) -> Result<Option<String>, Failure> {
        for name in &plan.requires {
            let feature = &plan.system.feature[name];
            if archive::open(&self.servers.artifacts[&feature.artifact])?
                .index_for_name(&feature.contains)
                .is_none()
            {
                let (scenario, system, build) =
                    (&plan.scenario, &plan.system.name, &plan.cluster.build);
                return Ok(Some(format!(
                    "{scenario} needs {}, which {system} {build} does not have",
                    feature.about
                )));
            }
        }
        Ok(None)
    }
}

fn lacks_tool(why: impl std::fmt::Display) -> Failure {
    Failure::Harness(format!("{why}: `faultgauge doctor` gives the fix"))
}

/// The lab mounts its own scratch space over this one folder.
pub fn visible_in_lab(path: &Path) -> Result<(), Failure> {
    if path.starts_with(SCRATCH) {
        return Err(Failure::BadInput(format!(
            "{} cannot be seen from inside the lab: choose a place outside {SCRATCH}",
            path.display()
        )));
    }
    Ok(())
}

fn servers(cache: &Cache, system: &System, choice: &BuildChoice) -> Result<Servers, Failure> {
    let mut version = match choice {
        BuildChoice::Version(version) => version.clone(),
        BuildChoice::Path(_) => None,
    };
    let mut artifacts = BTreeMap::new();
    let mut sha256 = None;
    for (name, artifact) in &system.artifact {
        let is_zip = artifact.maven.ends_with(":zip");
        let found = match (choice, &artifact.dist) {
            (BuildChoice::Path(folder), Some(pattern)) => {
                let found = dist::find(folder, artifact, &pattern.0)?;
                if is_zip {
                    Found {
                        path: folder.clone(),
                        ..found
                    }
                } else {
                    found
                }
            }
            _ if artifact.program.is_some() => program::find(&system.name, artifact)?,
            _ => {
                let found = maven::fetch(cache, artifact, version.as_deref().unwrap_or_default())?;
                if is_zip {
                    archive::unpack(cache, found)?
                } else {
                    found
                }
            }
        };
        visible_in_lab(&found.path)?;
        // The build is known by the first artifact that a user could replace.
        if sha256.is_none() && (artifact.dist.is_some() || artifact.program.is_some()) {
            sha256 = Some(found.sha256);
            if let Some(flag) = &artifact.version_flag {
                version = Some(program::version(&found.path, flag)?);
            }
        }
        artifacts.insert(name.clone(), found.path);
    }
    Ok(Servers {
        build: Build {
            name: system.name.clone(),
            version,
            sha256: sha256.unwrap_or_default(),
        },
        artifacts,
    })
}
