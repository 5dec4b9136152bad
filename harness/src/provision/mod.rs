//! Puts the servers and clients that a plan names on disk. A warm cache needs no network.

mod cache;
mod dist;
mod java;
mod maven;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use faultgauge_faults::SCRATCH;
use faultgauge_record::Build;
use serde::{Deserialize, Serialize};
use zip::ZipArchive;

pub use cache::Cache;
pub use java::{find_java, find_jdk_tool};

use crate::failure::Failure;
use crate::plan::{Action, BuildChoice, ClientChoice, Plan};
use crate::spec::system::{Role, System};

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

/// An external client. One process serves every load that names it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ClientProgram {
    pub build: Build,
    pub words: Vec<String>,
    /// Where it starts. `None` is its own folder in the run folder.
    pub folder: Option<PathBuf>,
    pub is_jvm: bool,
}

struct Found {
    path: PathBuf,
    sha256: String,
}

impl Software {
    pub fn for_plan(plan: &Plan) -> Result<Self, Failure> {
        let (cache, system) = (Cache::locate()?, &plan.system);
        visible_in_lab(cache.root())?;
        let uses_java = system.role.values().any(Role::is_jvm)
            || plan
                .loads
                .iter()
                .any(|load| matches!(load.client, ClientChoice::Java(_)));
        let java = uses_java
            .then(|| find_java(system.jvm.as_ref().map_or(0, |jvm| jvm.needs)))
            .transpose();
        let java = java.map_err(|why| {
            Failure::harness(format_args!("{why}: `faultgauge doctor` gives the fix"))
        })?;

        let servers = servers(&cache, system, &plan.cluster.build)?;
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
        for load in &plan.loads {
            let name = load.client_name.clone();
            match &load.client {
                _ if clients.iter().any(|client| client.build.name == name) => {}
                ClientChoice::Native => {}
                ClientChoice::Java(build) => {
                    let java = java.as_ref().expect("a Java client makes it look for Java");
                    clients.push(java_client(&cache, system, &servers, java, name, build)?);
                }
                ClientChoice::Exec { words, folder } => {
                    clients.push(exec_client(name, words, folder)?)
                }
            }
        }
        Ok(Self {
            java: java.map(|(path, _)| path),
            servers,
            other_servers,
            clients,
        })
    }

    /// Says which of the scenario's `requires` this build lacks, if any.
    pub fn unmet_requirement(&self, plan: &Plan) -> Result<Option<String>, Failure> {
        for name in &plan.requires {
            let feature = &plan.system.feature[name];
            if open_archive(&self.servers.artifacts[&feature.artifact])?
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
    let version = match choice {
        BuildChoice::Version(version) => version.clone(),
        BuildChoice::Path(_) => None,
    };
    let mut artifacts = BTreeMap::new();
    let mut sha256 = None;
    for (name, artifact) in &system.artifact {
        let is_zip = artifact.maven.ends_with(":zip");
        let found = match (choice, &artifact.dist) {
            (BuildChoice::Path(folder), Some(pattern)) => {
                let found = dist::find(folder, &pattern.0)?;
                if is_zip {
                    Found {
                        path: folder.clone(),
                        ..found
                    }
                } else {
                    found
                }
            }
            _ => {
                let found = maven::fetch(cache, artifact, version.as_deref().unwrap_or_default())?;
                if is_zip { unpack(cache, found)? } else { found }
            }
        };
        visible_in_lab(&found.path)?;
        // The build is known by the first artifact that a user could replace.
        sha256 = sha256.or(artifact.dist.is_some().then_some(found.sha256));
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

fn open_archive(path: &Path) -> Result<ZipArchive<File>, Failure> {
    let file = File::open(path).map_err(Failure::cannot("read", path))?;
    ZipArchive::new(file)
        .map_err(|error| Failure::BadInput(format!("{} is no jar or zip: {error}", path.display())))
}

fn unpack(cache: &Cache, zip: Found) -> Result<Found, Failure> {
    let path = cache.entry(&format!("unpacked/{}", zip.sha256), |folder| {
        let unpacked = open_archive(&zip.path)?
            .extract_unwrapped_root_dir(folder, zip::read::root_dir_common_filter);
        unpacked.map_err(|error| {
            Failure::harness(format_args!(
                "cannot unpack {}: {error}",
                zip.path.display()
            ))
        })
    })?;
    Ok(Found { path, ..zip })
}

fn java_client(
    cache: &Cache,
    system: &System,
    servers: &Servers,
    (java, major): &(PathBuf, u32),
    name: String,
    choice: &BuildChoice,
) -> Result<ClientProgram, Failure> {
    let spec = system.java_client.as_ref().expect("the plan was checked");
    let (jar, version) = match (choice, &spec.artifact.dist) {
        (BuildChoice::Version(version), _) => (
            maven::fetch(
                cache,
                &spec.artifact,
                version.as_deref().unwrap_or_default(),
            )?,
            version.clone(),
        ),
        (BuildChoice::Path(folder), Some(pattern)) if folder.is_dir() => {
            (dist::find(folder, &pattern.0)?, None)
        }
        (BuildChoice::Path(path), _) => (
            Found {
                sha256: cache::sha256_of_file(path)?,
                path: path.clone(),
            },
            None,
        ),
    };
    visible_in_lab(&jar.path)?;
    let (classes, main_class) = java::build_probe(cache, spec.probe, &jar, *major)?;
    let class_path = [&classes, &jar.path]
        .into_iter()
        .chain(spec.with.iter().map(|name| &servers.artifacts[name]));
    let class_path = std::env::join_paths(class_path)
        .map_err(|_| Failure::BadInput("Java cannot use a path that holds a colon".to_owned()))?;
    let mut words = vec![java.display().to_string()];
    words.extend(spec.flags.iter().cloned());
    // Stdout carries the protocol, so thread dumps and warnings have to go elsewhere.
    words.extend(
        [
            "-XX:+DisplayVMOutputToStderr",
            "-Xlog:disable",
            "-Xlog:all=warning:stderr",
            "-cp",
            &class_path.to_string_lossy(),
            main_class,
        ]
        .map(str::to_owned),
    );
    Ok(ClientProgram {
        build: Build {
            name,
            version,
            sha256: jar.sha256,
        },
        words,
        folder: None,
        is_jvm: true,
    })
}

/// It is known by the last file that its command names: the script, or else the program.
fn exec_client(name: String, words: &[String], folder: &Path) -> Result<ClientProgram, Failure> {
    let program = if words[0].contains('/') {
        Some(folder.join(&words[0]))
    } else {
        faultgauge_faults::find_tool(&words[0])
    };
    let program = program.filter(|path| path.is_file());
    let program = program.ok_or_else(|| {
        Failure::BadInput(format!(
            "the client `{name}` cannot start: there is no program `{}`",
            words[0]
        ))
    })?;
    let script = words[1..]
        .iter()
        .rev()
        .map(|word| folder.join(word))
        .find(|path| path.is_file());
    let build = Build {
        name,
        version: None,
        sha256: cache::sha256_of_file(script.as_ref().unwrap_or(&program))?,
    };
    let words = [program.display().to_string()]
        .into_iter()
        .chain(words[1..].iter().cloned())
        .collect();
    Ok(ClientProgram {
        build,
        words,
        folder: Some(folder.to_owned()),
        is_jvm: false,
    })
}
