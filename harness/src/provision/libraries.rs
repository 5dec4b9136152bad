//! Puts a system's Python or Rust client into the cache, together with its probe.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use faultgauge_faults::find_tool;
use faultgauge_plan::BuildChoice;
use faultgauge_plan::spec::system::System;
use faultgauge_record::Build;
use faultgauge_workloads::external::{FLUSS_PYTHON_PROBE, FLUSS_RUST_PROBE};

use super::cache::{Cache, tells_of_no_room};
use super::checksum::{sha256_of_file, sha256_of_texts};
use super::{ClientProgram, tool};
use crate::failure::Failure;
use crate::terminal;

const INSTALLS_WITHIN: Duration = Duration::from_secs(3600);
const LINES_SHOWN: usize = 8;

/// A path is that of a wheel.
pub(super) fn python(
    cache: &Cache,
    system: &System,
    name: String,
    choice: &BuildChoice,
) -> Result<ClientProgram, Failure> {
    let package = &system
        .python_client
        .as_ref()
        .expect("the plan was checked")
        .package;
    let python = needed("python3", &name)?;
    let (wanted, content) = match choice {
        BuildChoice::Version(_) => (
            format!("{package}=={choice}"),
            format!("{package} {choice}"),
        ),
        BuildChoice::Path(wheel) => (choice.to_string(), sha256_of_file(wheel)?),
    };
    let interpreter = tool::ask(&python, "--version").map_err(Failure::bad_input)?;
    let folder = cache.entry(
        &entry_name(FLUSS_PYTHON_PROBE, &[&content, &interpreter]),
        |folder| {
            terminal::note(format_args!("installing {wanted} with pip"));
            let mut pip = Command::new(&python);
            pip.args([
                "-m",
                "pip",
                "install",
                "--quiet",
                "--disable-pip-version-check",
                "--no-input",
                "--target",
            ]);
            pip.arg(folder).arg(&wanted);
            install(cache, &name, pip)?;
            write(cache, folder, FLUSS_PYTHON_PROBE)
        },
    )?;
    // Neither the user's own packages nor their environment may stand in for what was installed.
    let words = [&python, Path::new("-Es"), &folder.join("probe.py")];
    Ok(program(
        name,
        choice,
        sha256_of_texts([content.as_str()]),
        &words,
    ))
}

/// A path is the folder of the crate.
pub(super) fn rust(
    cache: &Cache,
    system: &System,
    name: String,
    choice: &BuildChoice,
) -> Result<ClientProgram, Failure> {
    let package = &system
        .rust_client
        .as_ref()
        .expect("the plan was checked")
        .package;
    let dependency = match choice {
        BuildChoice::Version(_) => format!("{package} = \"={choice}\"\n"),
        BuildChoice::Path(_) => format!(
            "{package}.path = {}\n",
            serde_json::Value::from(choice.to_string())
        ),
    };
    let build = |folder: &Path| {
        terminal::note(format_args!(
            "building the probe against {package} {choice}, which takes minutes the first time"
        ));
        write(cache, folder, FLUSS_RUST_PROBE)?;
        let manifest =
            fs::read_to_string(folder.join("manifest.toml")).unwrap_or_default() + &dependency;
        write(cache, folder, &[("Cargo.toml", &manifest)])?;
        // It outlives the entry, so that only what has changed is built again.
        let (target, mut cargo) = (
            cache.root().join("cargo"),
            Command::new(needed("cargo", &name)?),
        );
        cargo
            .args(["build", "--release", "--quiet", "--target-dir"])
            .arg(&target)
            .current_dir(folder);
        install(cache, &name, cargo)?;
        fs::copy(target.join("release/probe"), folder.join("probe"))
            .map(drop)
            .map_err(|cause| cache.cannot_write(cause))
    };
    let folder = match choice {
        BuildChoice::Version(_) => {
            cache.entry(&entry_name(FLUSS_RUST_PROBE, &[&dependency]), build)?
        }
        BuildChoice::Path(_) => cache.fresh_entry(|folder| {
            build(folder)?;
            Ok(format!("probes/{}", sha256_of_file(&folder.join("probe"))?))
        })?,
    };
    let probe = folder.join("probe");
    Ok(program(name, choice, sha256_of_file(&probe)?, &[&probe]))
}

fn program(name: String, choice: &BuildChoice, sha256: String, words: &[&Path]) -> ClientProgram {
    let version = matches!(choice, BuildChoice::Version(_)).then(|| choice.to_string());
    ClientProgram {
        build: Build {
            name,
            version,
            sha256,
        },
        words: words.iter().map(|it| it.display().to_string()).collect(),
        folder: None,
        is_jvm: false,
    }
}

fn needed(tool: &str, client: &str) -> Result<PathBuf, Failure> {
    find_tool(tool).ok_or_else(|| {
        Failure::Harness(format!(
            "the client {client} needs `{tool}`, which is not on the PATH: install it"
        ))
    })
}

fn entry_name(sources: &[(&str, &str)], rest: &[&str]) -> String {
    let texts = sources
        .iter()
        .map(|(_, text)| *text)
        .chain(rest.iter().copied());
    format!("probes/{}", sha256_of_texts(texts))
}

fn write(cache: &Cache, folder: &Path, files: &[(&str, &str)]) -> Result<(), Failure> {
    let written = files
        .iter()
        .try_for_each(|(name, text)| fs::write(folder.join(name), text));
    written.map_err(|cause| cache.cannot_write(cause))
}

fn install(cache: &Cache, client: &str, command: Command) -> Result<(), Failure> {
    let tool = PathBuf::from(command.get_program());
    let ran = tool::run(command, INSTALLS_WITHIN).map_err(Failure::cannot("run", &tool))?;
    let lines = Vec::from_iter(ran.said.lines());
    let end = lines[lines.len().saturating_sub(LINES_SHOWN)..].join("\n");
    match ran.status.success() {
        true => Ok(()),
        false if tells_of_no_room(&ran.said) => Err(cache.cannot_write(end)),
        false => Err(Failure::BadInput(format!(
            "cannot install the client {client}. Does that version exist?\n{end}"
        ))),
    }
}
