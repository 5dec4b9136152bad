//! Finds the JDK's tools, and builds the Java probe against a client jar.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use faultgauge_faults::find_tool;
use faultgauge_workloads::external::{FLUSS_PROBE, KAFKA_PROBE};

use super::Found;
use super::cache::{Cache, jars_in, sha256_of_texts};
use crate::failure::Failure;
use crate::spec::system::Probe;
use crate::terminal;

/// Prefers `JAVA_HOME`, as Maven does.
pub fn find_jdk_tool(name: &str) -> Option<PathBuf> {
    let in_home = std::env::var_os("JAVA_HOME").map(|home| Path::new(&home).join("bin").join(name));
    in_home
        .filter(|tool| tool.is_file())
        .or_else(|| find_tool(name))
}

/// The path and the major version of `java`, if it is at least `needs`.
pub fn find_java(needs: u32) -> Result<(PathBuf, u32), String> {
    let java = find_jdk_tool("java").ok_or("`java` is not installed")?;
    let output = Command::new(&java)
        .arg("-version")
        .output()
        .map_err(|error| format!("cannot run {}: {error}", java.display()))?;
    match major_version(&String::from_utf8_lossy(&output.stderr)) {
        Some(major) if major >= needs => Ok((java, major)),
        Some(major) => Err(format!(
            "{} is Java {major}, and {needs} or later is needed",
            java.display()
        )),
        None => Err(format!("{} does not say its version", java.display())),
    }
}

fn major_version(banner: &str) -> Option<u32> {
    let version = banner.split_once("version \"")?.1;
    version
        .strip_prefix("1.")
        .unwrap_or(version)
        .split(|c: char| !c.is_ascii_digit())
        .next()?
        .parse()
        .ok()
}

/// A folder stands for the jars in it.
pub fn class_path(libraries: &[&PathBuf]) -> Result<OsString, Failure> {
    let mut jars = Vec::new();
    for &library in libraries {
        match library.is_dir() {
            true => jars.extend(jars_in(library)?),
            false => jars.push(library.clone()),
        }
    }
    std::env::join_paths(jars)
        .map_err(|_| Failure::BadInput("Java cannot use a path that holds a colon".to_owned()))
}

/// Returns the folder of the probe's classes, and its main class.
pub fn build_probe(
    cache: &Cache,
    probe: Probe,
    client: &Found,
    class_path: &OsStr,
    java_major: u32,
) -> Result<(PathBuf, &'static str), Failure> {
    let (sources, main_class) = match probe {
        Probe::Fluss => (FLUSS_PROBE, "FlussProbe"),
        Probe::Kafka => (KAFKA_PROBE, "KafkaProbe"),
    };
    let release = java_major.to_string();
    let identity = sha256_of_texts(
        sources
            .iter()
            .map(|(_, text)| *text)
            .chain([client.sha256.as_str(), &release]),
    );
    let classes = cache.entry(&format!("probes/{identity}"), |folder| {
        let missing = || Failure::harness("a Java client needs `javac`, which is not installed: `faultgauge doctor` gives the fix");
        let javac = find_jdk_tool("javac").ok_or_else(missing)?;
        terminal::note(format_args!("building the probe against {}", client.path.display()));
        for (name, text) in sources {
            fs::write(folder.join(name), text).map_err(Failure::cannot("write to", folder))?;
        }
        let output = Command::new(&javac)
            .args(["-Xlint:all", "-proc:none", "-encoding", "UTF-8", "-Xmaxerrs", "3", "-d", ".", "-cp"])
            .arg(class_path)
            .args(sources.iter().map(|(name, _)| name))
            .current_dir(folder)
            .output()
            .map_err(Failure::cannot("run", &javac))?;
        let said = String::from_utf8_lossy(&output.stderr);
        if !output.status.success() {
            let client = client.path.display();
            return Err(Failure::BadInput(format!("the probe does not compile against {client}. Is it the self-contained client jar?\n{}", said.trim_end())));
        }
        if !said.trim().is_empty() {
            terminal::warn(&format!("javac says:\n{}", said.trim_end()));
        }
        Ok(())
    })?;
    Ok((classes, main_class))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_styles_of_version_are_read() {
        assert_eq!(
            major_version("Picked up _JAVA_OPTIONS\nopenjdk version \"17.0.15\" 2025-04-15"),
            Some(17)
        );
        assert_eq!(major_version("java version \"1.8.0_402\""), Some(8));
        assert_eq!(major_version("openjdk version \"25-ea\""), Some(25));
        assert_eq!(major_version("no such thing"), None);
    }
}
