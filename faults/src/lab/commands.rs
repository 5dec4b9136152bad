//! Runs the user's own commands, and sees to it that each heal that is owed is run.
//!
//! Records a `Note` for each heal.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, Mutex};

use faultgauge_record::{Event, Sink, Span};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, join_all};
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, setsid};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};
use tokio::time::timeout;

/// Runs its arguments if its input ends without a line, which is when this process has died. It
/// outlasts a signal to all processes, such as a service manager sends.
const STANDBY: &str = r#"trap '' HUP INT TERM; read -r _ && exit; trap - HUP INT TERM; exec "$@""#;
const QUOTED_BYTES: u64 = 300;

/// Runs once, when it is first awaited. Another clone carries on if that one is dropped.
pub type Heal = Shared<BoxFuture<'static, Result<(), CommandError>>>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum CommandError {
    #[error("cannot run {0}: {1}")]
    Start(String, Arc<io::Error>),
    #[error("cannot prepare {0}: {1}")]
    Prepare(String, Arc<io::Error>),
    #[error("{title} failed ({status}){said}")]
    Failed {
        title: String,
        status: ExitStatus,
        said: String,
    },
    #[error("{title} did not end within {limit}{said}")]
    Overdue {
        title: String,
        limit: Span,
        said: String,
    },
    #[error("the fault may still be in place, since {0}")]
    NotHealed(Box<CommandError>),
}

/// One command, for one server.
#[derive(Clone)]
pub struct UserCommand {
    /// Such as "the inject command for tablet-1".
    pub title: String,
    pub words: Vec<String>,
    pub folder: PathBuf,
    /// The file that its output is appended to. A pipe would break when this process dies.
    pub log: PathBuf,
    pub limit: Span,
}

impl UserCommand {
    /// Either way it says how the command ended, with the last line that it printed.
    pub async fn run(&self) -> Result<String, CommandError> {
        let (title, limit) = (self.title.clone(), self.limit);
        let cannot = |error| CommandError::Start(self.title.clone(), Arc::new(error));
        let mut command = self.command(&self.words).map_err(cannot)?;
        let start = fs::metadata(&self.log).map_err(cannot)?.len();
        // SAFETY: it is one system call, which neither allocates nor takes a lock.
        unsafe { command.pre_exec(|| Ok(set_pdeathsig(Signal::SIGKILL)?)) };
        let mut group = Group(command.stdin(Stdio::null()).spawn().map_err(cannot)?);
        let ended = timeout(self.limit.0, group.0.wait()).await;
        let said = self
            .last_line(start)
            .map(|line| format!(": {line}"))
            .unwrap_or_default();
        match ended {
            Ok(Ok(status)) if status.success() => Ok(format!("{title} succeeded{said}")),
            Ok(Ok(status)) => Err(CommandError::Failed {
                title,
                status,
                said,
            }),
            Ok(Err(error)) => Err(cannot(error)),
            Err(_) => Err(CommandError::Overdue { title, limit, said }),
        }
    }

    /// A session of its own keeps Ctrl-C from it, and makes it and its children one group.
    fn command(&self, words: &[String]) -> io::Result<Command> {
        self.log.parent().map(fs::create_dir_all).transpose()?;
        let log = File::options().create(true).append(true).open(&self.log)?;
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .current_dir(&self.folder)
            .stdout(log.try_clone()?)
            .stderr(log);
        // SAFETY: it is one system call, which neither allocates nor takes a lock.
        unsafe { command.pre_exec(|| Ok(setsid().map(drop)?)) };
        Ok(command)
    }

    fn last_line(&self, start: u64) -> Option<String> {
        let (mut log, mut tail) = (File::open(&self.log).ok()?, Vec::new());
        let from = log
            .metadata()
            .ok()?
            .len()
            .saturating_sub(QUOTED_BYTES)
            .max(start);
        log.seek(SeekFrom::Start(from)).ok()?;
        log.take(QUOTED_BYTES).read_to_end(&mut tail).ok()?;
        let tail = String::from_utf8_lossy(&tail);
        tail.trim().lines().next_back().map(str::to_owned)
    }
}

/// Ends a command that is given up, with its children. What a finished one left running stays.
struct Group(Child);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(pid) = self.0.id() {
            // It may have ended just now.
            let _ = killpg(Pid::from_raw(pid as i32), Signal::SIGKILL);
        }
    }
}

pub struct Commands {
    folder: PathBuf,
    owed: Mutex<Vec<Heal>>,
    sink: Arc<dyn Sink>,
}

impl Commands {
    pub(super) fn new(run_folder: &Path, sink: Arc<dyn Sink>) -> Self {
        Self {
            folder: run_folder.join("commands"),
            owed: Mutex::default(),
            sink,
        }
    }

    pub fn log_of(&self, step: &str, server: &str) -> PathBuf {
        self.folder.join(step).join(format!("{server}.log"))
    }

    /// From now on this command will be run, even if this process is killed.
    pub fn owe(&self, step: &str, heal: UserCommand) -> Result<Heal, CommandError> {
        let shell = ["/bin/sh", "-c", STANDBY, "faultgauge-heal"].map(str::to_owned);
        let mut standby = heal
            .command(&[&shell[..], &heal.words].concat())
            .and_then(|mut command| command.stdin(Stdio::piped()).spawn())
            .map_err(|error| CommandError::Prepare(heal.title.clone(), Arc::new(error)))?;
        let (step, sink) = (step.to_owned(), Arc::clone(&self.sink));
        let run = async move {
            let ended = heal.run().await;
            if let Some(pipe) = &mut standby.stdin {
                // One that has gone needs no dismissing.
                let _ = pipe.write_all(b"\n").await;
            }
            let _ = standby.wait().await;
            let said = ended.map_err(|why| CommandError::NotHealed(Box::new(why)))?;
            sink.event(Event::Note {
                text: format!("{step}: {said}"),
            });
            Ok(())
        };
        let run = run.boxed().shared();
        self.owed
            .lock()
            .expect("no holder panics")
            .push(run.clone());
        Ok(run)
    }

    /// Runs the heals of steps that were broken off, and returns the errors.
    pub async fn heal_the_rest(&self) -> Vec<CommandError> {
        let owed = std::mem::take(&mut *self.owed.lock().expect("no holder panics"));
        let unfinished = owed.into_iter().filter(|heal| heal.peek().is_none());
        join_all(unfinished)
            .await
            .into_iter()
            .filter_map(Result::err)
            .collect()
    }
}
