//! Gets artifacts through the user's own `mvn`, so that mirrors, proxies and local snapshots work.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use faultgauge_faults::find_tool;
use faultgauge_plan::spec::system::Artifact;
use faultgauge_record::clipped;

use super::cache::{Cache, sealed_sum, tells_of_no_room};
use super::checksum::jars_in;
use super::{Found, archive, lacks_tool, tool, tool::ToolError};
use crate::failure::Failure;
use crate::terminal;

/// Older ones ask Maven Central over plain HTTP, which it refuses.
const OLDEST: [u32; 2] = [3, 3];
const FETCHES_WITHIN: Duration = Duration::from_secs(3600);
const MAX_QUOTED_CHARS: usize = 600;

/// The path and the version of `mvn`, if it works and is new enough.
pub fn find_maven() -> Result<(PathBuf, String), ToolError> {
    let maven = find_tool("mvn").ok_or_else(|| ToolError::Missing("mvn".into()))?;
    let said = tool::ask(&maven, "--version")?;
    let version = said.split_once("Apache Maven ");
    let Some(version) = version.and_then(|(_, rest)| rest.split_whitespace().next()) else {
        return Err(ToolError::Broken(maven, telling_line(&said).to_owned()));
    };
    if version
        .split('.')
        .map_while(|part| part.parse::<u32>().ok())
        .lt(OLDEST)
    {
        let [major, minor] = OLDEST;
        let (is, needed) = (format!("Maven {version}"), format!("{major}.{minor}"));
        return Err(ToolError::TooOld {
            path: maven,
            is,
            needed,
        });
    }
    Ok((maven, version.to_owned()))
}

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
    let pinned = artifact.sha256.get(version);
    let download = |folder: &Path| {
        let to = folder.join(&file);
        match artifact.dependencies {
            true => download_with_dependencies(cache, &coordinates, &to)?,
            false => download(cache, &coordinates, &to)?,
        }
        let found = Found::at(&to)?;
        let flaw = wrong_sum(pinned, &found).or(unreadable_archive(&to)?);
        flaw.map_or(Ok(found), |flaw| {
            let copy = format!("{}/{name}/{version}", group.replace('.', "/"));
            Err(Failure::BadInput(format!(
                "{coordinates} {flaw}\nIf the download is corrupt, delete {copy} from Maven's local repository, and run again."
            )))
        })
    };
    let folder = match version.ends_with("-SNAPSHOT") {
        true => {
            cache.fresh_entry(|folder| Ok(format!("snapshots/{}/{file}", download(folder)?.sha256)))
        }
        false => cache.entry(&format!("maven/{group}/{file}"), |folder| {
            download(folder).map(drop)
        }),
    }?;
    let path = folder.join(&file);
    let found = match sealed_sum(&folder, &file) {
        Some(sha256) => Found { path, sha256 },
        None => Found::at(&path)?,
    };
    // The entry may be from before the pin.
    wrong_sum(pinned, &found).map_or(Ok(found), |flaw| {
        Err(Failure::BadInput(format!(
            "{coordinates} {flaw}\nIf the pin is right, delete {} and Maven's own copy, and run again.",
            folder.display()
        )))
    })
}

fn wrong_sum(pinned: Option<&String>, found: &Found) -> Option<String> {
    let pinned = pinned.filter(|pinned| !pinned.eq_ignore_ascii_case(&found.sha256))?;
    Some(format!(
        "has the wrong checksum\n  pinned in the system file: {pinned}\n  found:                     {}",
        found.sha256
    ))
}

/// Without a pin, this still finds a file that was cut short, or a proxy's error page.
fn unreadable_archive(path: &Path) -> Result<Option<String>, Failure> {
    let is_archive = path
        .extension()
        .is_some_and(|it| it == "jar" || it == "zip");
    let archives = match path.is_dir() {
        true => jars_in(path)?,
        false => Vec::from_iter(is_archive.then(|| path.to_owned())),
    };
    let broken = archives.iter().find(|file| archive::open(file).is_err());
    let name = broken.and_then(|file| file.file_name());
    Ok(name.map(|name| format!("arrived damaged: {} cannot be opened", name.display())))
}

fn download(cache: &Cache, coordinates: &str, to: &Path) -> Result<(), Failure> {
    let folder = to.parent().expect("a file has a folder");
    let artifact = format!("-Dartifact={coordinates}");
    run(
        cache,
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
fn download_with_dependencies(cache: &Cache, coordinates: &str, to: &Path) -> Result<(), Failure> {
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
    fs::write(folder.join("pom.xml"), project).map_err(|cause| cache.cannot_write(cause))?;
    let goal = [
        "dependency:copy-dependencies",
        "-DincludeScope=runtime",
        "-DoutputDirectory=jars",
    ];
    run(cache, coordinates, folder, &goal)?;
    fs::rename(folder.join("jars"), to).map_err(Failure::cannot("create", to))
}

/// A folder of its own keeps Maven from reading whatever project the user happens to be in.
fn run(cache: &Cache, coordinates: &str, folder: &Path, arguments: &[&str]) -> Result<(), Failure> {
    let lacks = |why: &str| lacks_tool(format!("{coordinates} is not in the cache, and {why}"));
    let maven = find_tool("mvn").ok_or_else(|| lacks("`mvn` is not installed"))?;
    terminal::note(format_args!("fetching {coordinates} with Maven"));
    let maven = std::path::absolute(&maven).map_err(Failure::cannot("find", &maven))?;
    let mut command = Command::new(&maven);
    command.args(["--batch-mode", "--quiet"]).args(arguments);
    command.current_dir(folder);
    let ran = tool::run(command, FETCHES_WITHIN).map_err(Failure::cannot("run", &maven))?;
    if ran.status.success() {
        return Ok(());
    }
    let line = telling_line(&ran.said);
    if tells_of_no_room(&line) && line.contains(&*cache.root().to_string_lossy()) {
        return Err(cache.cannot_write(line));
    }
    // Asking for the version costs the start of a JVM, so it waits for a failure.
    find_maven().map_err(|why| lacks(&why.to_string()))?;
    Err(match line.is_empty() {
        true => explain(coordinates, &format!("It said nothing ({})", ran.status)),
        false => explain(coordinates, &line),
    })
}

fn telling_line(said: &str) -> String {
    let error = said.lines().find(|line| line.contains("ERROR"));
    let line = error.or(said.lines().next()).unwrap_or_default();
    clipped(line, MAX_QUOTED_CHARS)
}

/// Tells a version that does not exist, which is bad input, from a repository that is out of reach.
fn explain(coordinates: &str, line: &str) -> Failure {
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
