//! Gets artifacts through the user's own `mvn`, so that mirrors, proxies and local snapshots work.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use faultgauge_faults::find_tool;

use super::Found;
use super::cache::Cache;
use crate::failure::Failure;
use crate::spec::system::Artifact;
use crate::terminal;

/// Returns the artifact's file, or its folder of jars, checked against its pinned sum if its
/// version has one.
pub fn fetch(cache: &Cache, artifact: &Artifact, version: &str) -> Result<Found, Failure> {
    let coordinates = artifact.maven.replace("{version}", version);
    let parts: Vec<&str> = coordinates.split(':').collect();
    let (group, name, version) = (parts[0], parts[1], parts[2]);
    let file = match artifact.dependencies {
        true => format!("{name}-{version}-libs"),
        false => format!("{name}-{version}.{}", parts.get(3).unwrap_or(&"jar")),
    };
    let download = |to: &Path| match artifact.dependencies {
        true => download_with_dependencies(&coordinates, to),
        false => download(&coordinates, to),
    };

    let folder = if version.ends_with("-SNAPSHOT") {
        // A snapshot changes under its name, so Maven is asked each time.
        let bench = cache.workbench()?;
        let fresh = bench.path().join(&file);
        download(&fresh)?;
        let keep = |entry: &Path| {
            fs::rename(&fresh, entry.join(&file)).map_err(Failure::cannot("move", &fresh))
        };
        cache.entry(&format!("snapshots/{}", Found::at(&fresh)?.sha256), keep)?
    } else {
        cache.entry(&format!("maven/{group}/{file}"), |entry| {
            download(&entry.join(&file))
        })?
    };
    let found = Found::at(&folder.join(&file))?;
    match artifact.sha256.get(version) {
        Some(pinned) if !pinned.eq_ignore_ascii_case(&found.sha256) => {
            Err(Failure::BadInput(format!(
                "{coordinates} has the wrong checksum\n  pinned in the system file: {pinned}\n  found:                     {}\n\
             If the pin is right, delete {} and Maven's own copy, and run again.",
                found.sha256,
                folder.display()
            )))
        }
        _ => Ok(found),
    }
}

fn download(coordinates: &str, to: &Path) -> Result<(), Failure> {
    let folder = to.parent().expect("a file has a folder");
    let artifact = format!("-Dartifact={coordinates}");
    run(
        coordinates,
        folder,
        &["dependency:copy", &artifact, "-DoutputDirectory=."],
    )?;
    // A deployed snapshot arrives under a name with its timestamp.
    let arrived: Option<PathBuf> = fs::read_dir(folder)
        .ok()
        .and_then(|mut files| Some(files.next()?.ok()?.path()));
    let arrived = arrived.ok_or_else(|| {
        Failure::harness(format_args!("Maven delivered no file for {coordinates}"))
    })?;
    fs::rename(&arrived, to).map_err(Failure::cannot("move", &arrived))
}

/// Maven resolves dependencies only for a project. Coordinates are plain words, and safe in XML.
fn download_with_dependencies(coordinates: &str, to: &Path) -> Result<(), Failure> {
    let elements = |coordinates: &str| -> String {
        let tags = ["groupId", "artifactId", "version"].into_iter();
        (tags.zip(coordinates.split(':')))
            .map(|(tag, text)| format!("<{tag}>{text}</{tag}>"))
            .collect()
    };
    let project = format!(
        "<project><modelVersion>4.0.0</modelVersion>{}<dependencies><dependency>{}</dependency></dependencies></project>",
        elements("faultgauge:fetch:0"),
        elements(coordinates)
    );
    let folder = to.parent().expect("a file has a folder");
    fs::write(folder.join("pom.xml"), project).map_err(Failure::cannot("write to", folder))?;
    let goal = [
        "dependency:copy-dependencies",
        "-DincludeScope=runtime",
        "-DoutputDirectory=jars",
    ];
    run(coordinates, folder, &goal)?;
    fs::rename(folder.join("jars"), to).map_err(Failure::cannot("create", to))
}

/// A folder of its own keeps Maven from reading whatever project the user happens to be in.
fn run(coordinates: &str, folder: &Path, arguments: &[&str]) -> Result<(), Failure> {
    let missing = || {
        Failure::harness(format_args!(
            "{coordinates} is not in the cache, and `mvn` is not installed: `faultgauge doctor` gives the fix"
        ))
    };
    let maven = find_tool("mvn").ok_or_else(missing)?;
    terminal::note(format_args!("fetching {coordinates} with Maven"));
    let output = Command::new(&maven)
        .args(["--batch-mode", "--quiet"])
        .args(arguments)
        .current_dir(folder)
        .stdin(Stdio::null())
        .output()
        .map_err(Failure::cannot("run", &maven))?;
    if !output.status.success() {
        let said = [output.stdout, output.stderr].concat();
        return Err(explain(coordinates, &String::from_utf8_lossy(&said)));
    }
    Ok(())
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
