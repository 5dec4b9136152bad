//! The commands that start external clients.

use std::path::{Path, PathBuf};

use faultgauge_plan::spec::system::System;
use faultgauge_plan::{BuildChoice, ClientChoice, Plan};
use faultgauge_record::{Build, NATIVE_CLIENT};
use serde::{Deserialize, Serialize};

use super::{Cache, Found, JdkTool, Servers, checksum, dist, java, maven, visible_in_lab};
use crate::failure::Failure;

/// An external client. One process serves every load that names it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ClientProgram {
    pub build: Build,
    pub words: Vec<String>,
    /// Where it starts. `None` is its own folder in the run folder.
    pub folder: Option<PathBuf>,
    pub is_jvm: bool,
}

/// The system's own probe, if it has one, and each load's client.
pub(super) fn wanted(plan: &Plan) -> Vec<(String, ClientChoice)> {
    let own = plan
        .system
        .driver
        .probe()
        .map(|probe| match &probe.command {
            Some(words) => ClientChoice::Exec {
                words: words.clone(),
                folder: plan.system.here.clone().unwrap_or_default(),
            },
            None => ClientChoice::Java(plan.cluster.build.clone()),
        });
    let of_loads = (plan.loads.iter()).map(|load| (load.client_name.clone(), load.client.clone()));
    let own = own.map(|client| (NATIVE_CLIENT.to_owned(), client));
    own.into_iter().chain(of_loads).collect()
}

pub(super) fn java(
    cache: &Cache,
    system: &System,
    servers: &Servers,
    java: &JdkTool,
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
            (dist::find(folder, &spec.artifact, &pattern.0)?, None)
        }
        (BuildChoice::Path(path), _) => (Found::at(path)?, None),
    };
    visible_in_lab(&jar.path)?;
    let others = spec.with.iter().map(|name| &servers.artifacts[name]);
    let libraries: Vec<&PathBuf> = [&jar.path].into_iter().chain(others).collect();
    let mut class_path = java::class_path(&libraries)?;
    let (classes, main_class) =
        java::build_probe(cache, spec.probe, &jar, &class_path, java.major)?;
    class_path.push(":");
    class_path.push(classes);
    let mut words = vec![java.path.display().to_string()];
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
pub(super) fn exec(
    name: String,
    words: &[String],
    folder: &Path,
) -> Result<ClientProgram, Failure> {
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
        sha256: checksum::sha256_of_file(script.as_ref().unwrap_or(&program))?,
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
