//! Finds a server that is installed on this machine, and asks it for its version.

use std::path::Path;

use faultgauge_faults::find_tool;
use faultgauge_plan::spec::system::Artifact;

use super::checksum::sha256_of_file;
use super::{Found, tool};
use crate::failure::Failure;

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
    let said = tool::ask(program, flag).map_err(Failure::bad_input)?;
    let number = regex::Regex::new(r"\d+\.\d[0-9A-Za-z.+-]*").expect("it is a valid pattern");
    let silent = || Failure::BadInput(format!("`{} {flag}` prints no version", program.display()));
    let found = number.find(&said).ok_or_else(silent)?;
    Ok(found.as_str().to_owned())
}
