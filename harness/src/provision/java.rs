//! Finds the JDK's tools, and builds the Java probe against a client jar.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use faultgauge_faults::find_tool;
use faultgauge_plan::spec::system::Probe;
use faultgauge_workloads::external::{FLUSS_PROBE, KAFKA_PROBE};

use super::cache::{Cache, tells_of_no_room};
use super::checksum::{jars_in, sha256_of_texts};
use super::{Found, lacks_tool, tool, tool::ToolError};
use crate::failure::Failure;
use crate::terminal;

const COMPILES_WITHIN: Duration = Duration::from_secs(600);

pub struct JdkTool {
    pub path: PathBuf,
    pub major: u32,
}

impl JdkTool {
    /// What the probes' sources need.
    pub const OLDEST: u32 = 11;

    /// Finds `java` or `javac`, if it is at least `needs`. It prefers `JAVA_HOME`, as Maven does.
    pub fn find(name: &str, needs: u32) -> Result<Self, ToolError> {
        let home = std::env::var_os("JAVA_HOME").filter(|home| !home.is_empty());
        let in_home = home.map(|home| Path::new(&home).join("bin").join(name));
        let path = (in_home.filter(|tool| tool.is_file()))
            .or_else(|| find_tool(name))
            .and_then(|path| std::path::absolute(path).ok())
            .ok_or_else(|| ToolError::Missing(name.to_owned()))?;
        match major_version(&tool::ask(&path, "-version")?) {
            Some(major) if major >= needs => Ok(Self { path, major }),
            Some(major) => Err(ToolError::TooOld {
                path,
                is: format!("Java {major}"),
                needed: needs.to_string(),
            }),
            None => Err(ToolError::NoVersion(path)),
        }
    }
}

fn major_version(banner: &str) -> Option<u32> {
    let (_, version) = (banner.split_once("version \"")).or_else(|| banner.split_once("javac "))?;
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
        let javac = JdkTool::find("javac", JdkTool::OLDEST)
            .map_err(|why| lacks_tool(format!("a Java client needs a JDK, but {why}")))?;
        let client = client.path.display();
        terminal::note(format_args!("building the probe against {client}"));
        for (name, text) in sources {
            fs::write(folder.join(name), text).map_err(|cause| cache.cannot_write(cause))?;
        }
        let mut command = Command::new(&javac.path);
        command.args(["-Xlint:all", "-proc:none", "-encoding", "UTF-8"]);
        command.args(["-Xmaxerrs", "3", "-d", ".", "-cp"]).arg(class_path);
        // `java` may be a JRE's, and `javac` that of a newer JDK.
        if javac.major > java_major {
            command.args(["--release", &release]);
        }
        command.args(sources.iter().map(|(name, _)| name));
        command.current_dir(folder);
        let ran = tool::run(command, COMPILES_WITHIN).map_err(Failure::cannot("run", &javac.path))?;
        let said = ran.said;
        match ran.status.code() {
            Some(0) if said.is_empty() => Ok(()),
            Some(0) => {
                terminal::warn(&format!("javac says:\n{said}"));
                Ok(())
            }
            _ if tells_of_no_room(&said) => Err(cache.cannot_write(said)),
            Some(1) => Err(Failure::BadInput(format!(
                "the probe does not compile against {client}. Is it the self-contained client jar?\n{said}"
            ))),
            _ => Err(Failure::Harness(format!("javac failed ({})\n{said}", ran.status))),
        }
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
        assert_eq!(major_version("javac 1.8.0_402"), Some(8));
        assert_eq!(major_version("no such thing"), None);
    }
}
