//! Finds a server that is installed on this machine, and asks it for its version.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use faultgauge_faults::find_tool;

use super::Found;
use super::cache::sha256_of_file;
use crate::failure::Failure;
use crate::spec::system::Artifact;

const ANSWERS_WITHIN: Duration = Duration::from_secs(10);

pub fn find(system: &str, artifact: &Artifact) -> Result<Found, Failure> {
    let name = artifact.program.as_deref().unwrap_or_default();
    let or_dist = match artifact.dist {
        Some(_) => ", or give a folder that has it with --dist",
        None => "",
    };
    let path = find_tool(name).ok_or_else(|| {
        Failure::BadInput(format!(
            "the system `{system}` needs `{name}`, which is not on the PATH: install it{or_dist}"
        ))
    })?;
    // Links are not followed: some programs choose what to be by the name that they are called by.
    let path = std::path::absolute(&path).map_err(Failure::cannot("find", &path))?;
    Ok(Found {
        sha256: sha256_of_file(&path)?,
        path,
    })
}

/// The first dotted number that the program prints.
pub fn version(program: &Path, flag: &str) -> Result<String, Failure> {
    let bad = |why: String| Failure::BadInput(format!("`{} {flag}` {why}", program.display()));
    let mut command = tokio::process::Command::new(program);
    command.arg(flag).stdin(Stdio::null()).kill_on_drop(true);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(Failure::harness)?;
    let output = runtime
        .block_on(async { tokio::time::timeout(ANSWERS_WITHIN, command.output()).await })
        .map_err(|_| bad("does not end: check `version_flag`".to_owned()))?
        .map_err(|error| bad(format!("cannot be run: {error}")))?;
    let said = [output.stdout, output.stderr].concat();
    let number = regex::Regex::new(r"\d+\.\d[0-9A-Za-z.+-]*").expect("it is a valid pattern");
    (number.find(&String::from_utf8_lossy(&said)))
        .map(|found| found.as_str().to_owned())
        .ok_or_else(|| bad("prints no version".to_owned()))
}
