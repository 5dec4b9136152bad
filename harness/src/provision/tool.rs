//! Runs one of the user's tools, such as `mvn`, so that it cannot outlive faultgauge or leak a secret.

use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use faultgauge_record::{Span, plain};
use regex::Regex;

const MAX_OUTPUT_BYTES: u64 = 1 << 20;
/// A JVM can be slow to start on a busy machine.
const SAYS_VERSION_WITHIN: Duration = Duration::from_secs(60);

pub struct Ran {
    pub status: ExitStatus,
    /// Both of its streams, fit to be put in a report.
    pub said: String,
}

/// A process group that is killed when a pipe from this process closes, as it does even on SIGKILL.
/// A death signal would reach only the tool, and not what a wrapper script has started.
struct Group(Child);

impl Group {
    fn start() -> io::Result<Self> {
        let mut watcher = Command::new("/bin/sh");
        watcher.args(["-c", "read -r line; kill -s KILL 0"]);
        watcher.stdout(Stdio::null()).stderr(Stdio::null());
        watcher.stdin(Stdio::piped()).process_group(0);
        watcher.spawn().map(Self)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        let _ = self.0.wait();
    }
}

pub fn run(mut command: Command, within: Duration) -> io::Result<Ran> {
    let group = Group::start()?;
    let (mut output, input) = io::pipe()?;
    command
        .stdin(Stdio::null())
        .stdout(input.try_clone()?)
        .stderr(input);
    let mut child = command.process_group(group.0.id() as i32).spawn()?;
    drop(command);
    let mut follow = move || {
        let mut said = Vec::new();
        output
            .by_ref()
            .take(MAX_OUTPUT_BYTES)
            .read_to_end(&mut said)?;
        io::copy(&mut output, &mut io::sink())?;
        Ok(Ran {
            status: child.wait()?,
            said: without_secrets(&String::from_utf8_lossy(&said)),
        })
    };
    let (done, ran) = mpsc::channel();
    std::thread::Builder::new().spawn(move || done.send(follow()).is_ok())?;
    let late = || io::Error::other(format!("it did not end within {}", Span(within)));
    ran.recv_timeout(within).map_err(|_| late())?
}

#[derive(Debug, thiserror::Error)]
pub enum ToolError {
    #[error("`{0}` is not installed")]
    Missing(String),
    #[error("cannot run `{} {}`: {}", .0.display(), .1, .2)]
    Run(PathBuf, String, io::Error),
    #[error("{} does not start: {}", .0.display(), .1)]
    Broken(PathBuf, String),
    #[error("{} does not say its version", .0.display())]
    NoVersion(PathBuf),
    #[error("{} is {is}, and {needed} or later is needed", .path.display())]
    TooOld {
        path: PathBuf,
        is: String,
        needed: String,
    },
}

/// What a program prints when it is asked for its version.
pub fn ask(program: &Path, flag: &str) -> Result<String, ToolError> {
    let mut command = Command::new(program);
    command.arg(flag);
    let ran = run(command, SAYS_VERSION_WITHIN);
    ran.map(|ran| ran.said)
        .map_err(|error| ToolError::Run(program.to_owned(), flag.to_owned(), error))
}

/// A mirror's password or token may be in any part of its URL but the host, and a JVM echoes the
/// options that it picks up from the environment, which may hold a proxy's.
fn without_secrets(said: &str) -> String {
    static URL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(://)(?:\S*@)?([^\s/?#;)]*)\S*?([):,.]*(?:\s|$))")
            .expect("it is a valid pattern")
    });
    static COLOUR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*m").expect("it is a valid pattern"));
    let said = COLOUR.replace_all(said, "");
    let lines = said.lines().filter(|line| !line.contains("Picked up "));
    let lines = lines.map(|line| plain(&URL.replace_all(line, "$1$2$3")));
    lines.collect::<Vec<String>>().join("\n").trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_host_of_a_url_is_kept() {
        for url in [
            "https://me:s3cret@mirror.example:8443/maven",
            "https://me:s3/c@r)et@mirror.example:8443",
            "https://mirror.example:8443/s3cret/maven",
            "https://mirror.example:8443?token=s3cret",
        ] {
            assert_eq!(
                without_secrets(&format!(
                    "Picked up X: -Dpassword=s3cret\n\x1b[1mfrom ({url}): 401"
                )),
                "from (https://mirror.example:8443): 401"
            );
        }
    }

    #[test]
    fn a_tool_that_talks_without_end_is_given_up() {
        let error = run(Command::new("yes"), Duration::from_millis(100)).err();
        assert_eq!(error.unwrap().to_string(), "it did not end within 100ms");
    }
}
