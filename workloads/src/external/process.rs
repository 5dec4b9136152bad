//! A probe's process: starting it, ending it, and learning how it ended.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use tokio::io::BufReader;
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use super::ProbeError;
use crate::ProcessGroup;

const TAIL_BYTES: u64 = 16 << 10;
const TAIL_LINES: usize = 30;
/// A process closes its pipes a moment before its status can be had.
const EXIT_POLL: Duration = Duration::from_millis(20);
const EXIT_POLLS: u32 = 100;

pub(super) struct Pipes {
    pub input: ChildStdin,
    pub output: BufReader<ChildStdout>,
}

/// Killed with its children when dropped.
pub(super) struct Process {
    pub pid: u32,
    child: Mutex<Child>,
    group: Mutex<Option<ProcessGroup>>,
    log: PathBuf,
}

impl Process {
    pub fn spawn(command: std::process::Command, log: &Path) -> Result<(Self, Pipes), ProbeError> {
        let stderr = File::options().create(true).append(true).open(log);
        let stderr = stderr.map_err(|source| ProbeError::Log {
            path: log.to_owned(),
            source,
        })?;
        let program = command.get_program().into();
        let mut child = Command::from(command)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(stderr)
            .process_group(0)
            .spawn()
            .map_err(|source| ProbeError::Spawn { program, source })?;
        let pipes = Pipes {
            input: child.stdin.take().expect("it is piped"),
            output: BufReader::new(child.stdout.take().expect("it is piped")),
        };
        let process = Self {
            pid: child.id().expect("it has not been waited for"),
            group: Mutex::new(Some(ProcessGroup::led_by(&child))),
            child: Mutex::new(child),
            log: log.to_owned(),
        };
        Ok((process, pipes))
    }

    pub fn kill(&self) {
        drop(self.group.lock().expect("no holder panics").take());
    }

    /// How it ended, if it has. It reads on from the probe's name.
    pub fn exit(&self) -> Option<String> {
        let status: ExitStatus = self.child().try_wait().ok()??;
        Some(match status.code() {
            Some(code) => format!("exited with status {code}"),
            None => format!("was ended by {status}"),
        })
    }

    /// Why a pipe closed. It reads on from the probe's name.
    pub async fn why_closed(&self) -> String {
        for _ in 0..EXIT_POLLS {
            if let Some(exit) = self.exit() {
                return exit;
            }
            tokio::time::sleep(EXIT_POLL).await;
        }
        "closed its standard input or output".to_owned()
    }

    /// Empty when the log cannot be read, which must not hide the failure that it was to explain.
    pub async fn log_tail(&self) -> Vec<String> {
        let log = self.log.clone();
        let tail = tokio::task::spawn_blocking(move || last_lines(&log)).await;
        tail.ok().and_then(Result::ok).unwrap_or_default()
    }

    fn child(&self) -> MutexGuard<'_, Child> {
        self.child.lock().expect("no holder of the lock panics")
    }
}

fn last_lines(path: &Path) -> io::Result<Vec<String>> {
    let mut file = File::open(path)?;
    let start = file.metadata()?.len().saturating_sub(TAIL_BYTES);
    file.seek(SeekFrom::Start(start))?;
    let mut bytes = Vec::new();
    file.take(TAIL_BYTES).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    let earlier = text.lines().count().saturating_sub(TAIL_LINES);
    Ok(text.lines().skip(earlier).map(str::to_owned).collect())
}
