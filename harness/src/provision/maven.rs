//! Gets artifacts through the user's own `mvn`, so that mirrors, proxies and local snapshots work.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use faultgauge_faults::find_tool;

use super::Found;
use super::cache::{Cache, sha256_of_file};
use crate::failure::Failure;
use crate::spec::system::Artifact;
use crate::terminal;

/// Returns the artifact's file, checked against its pinned sum if its version has one.
pub fn fetch(cache: &Cache, artifact: &Artifact, version: &str) -> Result<Found, Failure> {
    let coordinates = artifact.maven.replace("{version}", version);
    let parts: Vec<&str> = coordinates.split(':').collect();
    let (group, name, version) = (parts[0], parts[1], parts[2]);
    let file = format!("{name}-{version}.{}", parts.get(3).unwrap_or(&"jar"));

    let folder = if version.ends_with("-SNAPSHOT") {
        // A snapshot changes under its name, so Maven is asked each time.
        let bench = cache.workbench()?;
        let fresh = bench.path().join(&file);
        download(&coordinates, &fresh)?;
        let keep = |entry: &Path| {
            fs::rename(&fresh, entry.join(&file)).map_err(Failure::cannot("move", &fresh))
        };
        cache.entry(&format!("snapshots/{}", sha256_of_file(&fresh)?), keep)?
    } else {
        cache.entry(&format!("maven/{group}/{file}"), |entry| {
            download(&coordinates, &entry.join(&file))
        })?
    };
    let path = folder.join(&file);
    let sha256 = sha256_of_file(&path)?;
    match artifact.sha256.get(version) {
        Some(pinned) if !pinned.eq_ignore_ascii_case(&sha256) => Err(Failure::BadInput(format!(
            "{coordinates} has the wrong checksum\n  pinned in the system file: {pinned}\n  found:                     {sha256}\n\
             If the pin is right, delete {} and Maven's own copy, and run again.",
            folder.display()
        ))),
        _ => Ok(Found { path, sha256 }),
    }
}

fn download(coordinates: &str, to: &Path) -> Result<(), Failure> {
    let missing = || {
        Failure::harness(format_args!(
            "{coordinates} is not in the cache, and `mvn` is not installed: `faultgauge doctor` gives the fix"
        ))
    };
    let maven = find_tool("mvn").ok_or_else(missing)?;
    terminal::note(format_args!("fetching {coordinates} with Maven"));
    // An empty folder keeps Maven from reading whatever project the user happens to be in.
    let folder = to.parent().expect("a file has a folder");
    let output = Command::new(&maven)
        .args([
            "--batch-mode",
            "--quiet",
            "dependency:copy",
            &format!("-Dartifact={coordinates}"),
            "-DoutputDirectory=.",
        ])
        .current_dir(folder)
        .stdin(Stdio::null())
        .output()
        .map_err(Failure::cannot("run", &maven))?;
    if !output.status.success() {
        let said = [output.stdout, output.stderr].concat();
        return Err(explain(coordinates, &String::from_utf8_lossy(&said)));
    }
    // A deployed snapshot arrives under a name with its timestamp.
    let arrived: Option<PathBuf> = fs::read_dir(folder)
        .ok()
        .and_then(|mut files| Some(files.next()?.ok()?.path()));
    let arrived = arrived.ok_or_else(|| {
        Failure::harness(format_args!("Maven delivered no file for {coordinates}"))
    })?;
    fs::rename(&arrived, to).map_err(Failure::cannot("move", &arrived))
}

/// Tells a version that does not exist, which is bad input, from a repository that is out of reach.
fn explain(coordinates: &str, said: &str) -> Failure {
    let line = said
        .lines()
        .find(|line| line.contains("ERROR"))
        .or(said.lines().next())
        .unwrap_or_default();
    let line: String = line.chars().filter(|c| !c.is_control()).take(600).collect();
    let refusals = [
        "Could not find artifact",
        "was not found in",
        "Failure to find",
        "status: 403",
        "status code: 403",
        "403 Forbidden",
    ];
    if line.contains(coordinates.split(':').nth(1).unwrap_or_default())
        && refusals.iter().any(|refusal| line.contains(refusal))
    {
        return Failure::BadInput(format!(
            "Maven's repositories do not offer {coordinates}: check the version, or use your own build.\n{line}"
        ));
    }
    Failure::Harness(format!("Maven could not fetch {coordinates}.\n{line}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_version_is_bad_input_and_a_dead_network_is_not() {
        let missing =
            "[ERROR] Unable to find artifact.: Could not find artifact g:server:jar:9 in central";
        let offline = "[ERROR] Could not transfer artifact g:server:jar:9 from/to central: Connection refused";
        assert!(matches!(
            explain("g:server:9", missing),
            Failure::BadInput(_)
        ));
        assert!(matches!(
            explain("g:server:9", offline),
            Failure::Harness(_)
        ));
    }
}
