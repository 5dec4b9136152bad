//! Starts the inner process for one run, and follows its record until it ends.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use faultgauge_dashboards::Monitor;
use faultgauge_record::{RECORD_FILE, ReadError, Reader};
use faultgauge_reports::{Analysis, Summary};
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::progress::Progress;
use super::{Prepared, folder, myself, try_lab};
use crate::failure::Failure;
use crate::job::{JOB_FILE, Message};
use crate::observe::process::Usage;
use crate::provision::class_data;
use crate::terminal;

const POLL: Duration = Duration::from_millis(200);
/// How long the inner process gets to close its record before its pipe is closed on it.
const OBEYS_WITHIN: Duration = Duration::from_secs(5);

/// Runs one job after another, under one metrics endpoint.
pub struct Supervisor {
    monitor: Monitor,
    interrupted: Arc<AtomicBool>,
}

pub struct Finished {
    pub summary: Summary,
    /// For the terminal.
    pub text: String,
    pub first_server_error: Option<String>,
    /// Whether its time limit ended it.
    pub timed_out: bool,
}

impl Supervisor {
    /// From here on, Ctrl-C and SIGTERM end the current run in good order.
    pub fn new(listen: Option<std::net::SocketAddr>, needs_lab: bool) -> Result<Self, Failure> {
        needs_lab.then(try_lab).transpose().map_err(|why| {
            Failure::harness(format_args!(
                "this machine cannot run a lab: {why}\n`faultgauge doctor` gives the fix"
            ))
        })?;
        let monitor = Monitor::start(listen, terminal::warn).map_err(Failure::bad_input)?;
        if let Some(address) = monitor.address() {
            terminal::note(format_args!("metrics: http://{address}/metrics"));
        }
        let interrupted = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            signal_hook::flag::register(signal, Arc::clone(&interrupted))
                .map_err(Failure::harness)?;
        }
        Ok(Self {
            monitor,
            interrupted,
        })
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }

    pub fn monitor(&self) -> &Monitor {
        &self.monitor
    }

    pub fn close(self) {
        self.monitor.close();
    }

    /// Runs once into an empty folder, and writes the reports there however the run ends.
    /// It interrupts the run at the limit.
    pub fn run(
        &self,
        prepared: &Prepared,
        seed: u64,
        folder: &Path,
        limit: Duration,
        tells_events: bool,
    ) -> Result<Finished, Failure> {
        let drawn = prepared.drawn(seed)?;
        let prepared = drawn.as_ref().unwrap_or(prepared);
        let mut inner = Inner::start(prepared, seed, folder, limit)?;
        let (header, mut reader) = inner.open_record(folder)?;
        let analysis = Arc::new(Mutex::new(Analysis::new(header)));
        self.monitor.watch(Arc::clone(&analysis));
        let mut progress = Progress::new(tells_events);
        let status = loop {
            // Asked first, so that the last pass reads all that was written.
            let status = inner.child.try_wait().map_err(Failure::harness)?;
            {
                let mut analysis = analysis.lock().expect("no holder panics");
                while let Some(entry) = reader.next_entry().map_err(Failure::harness)? {
                    analysis.push(&entry);
                    progress.tell(&analysis, &entry);
                }
                progress.update(&analysis);
            }
            if let Some(status) = status {
                break status;
            }
            inner.send_usage();
            if self.is_interrupted() || inner.is_overdue() {
                inner.interrupt();
            }
            std::thread::sleep(POLL);
        };
        drop(progress);
        self.monitor.run_ended();

        let analysis = analysis.lock().expect("no holder panics");
        folder::write_reports(folder, &analysis)?;
        let timed_out = inner.interrupted_at.is_some() && inner.is_overdue();
        if !status.success() && !self.is_interrupted() && !timed_out {
            let report = folder.join(folder::REPORT_FILE);
            return Err(Failure::harness(format_args!(
                "the lab's process broke off ({status}). What it recorded is in {}",
                report.display()
            )));
        }
        if !self.is_interrupted() {
            class_data::make_from(folder, &prepared.plan, &prepared.software);
        }
        let summary = analysis.summary();
        Ok(Finished {
            text: folder::text(folder, &analysis, summary.verdict),
            first_server_error: analysis.first_server_error(),
            summary,
            timed_out,
        })
    }
}

/// The inner process. Dropping it closes its pipe, which ends the lab.
struct Inner {
    child: Child,
    cpu_seconds_before: f64,
    deadline: Option<Instant>,
    interrupted_at: Option<Instant>,
    /// The further time that it gets to undo what it did outside the lab.
    cleans_up_within: Duration,
}

impl Inner {
    fn start(
        prepared: &Prepared,
        seed: u64,
        folder: &Path,
        limit: Duration,
    ) -> Result<Self, Failure> {
        let folder = &std::fs::create_dir_all(folder)
            .and_then(|()| folder.canonicalize())
            .map_err(Failure::cannot("create", folder))?;
        let job = serde_json::to_vec_pretty(&prepared.job(seed)?).map_err(Failure::harness)?;
        // Creating this file is what claims the folder, should two runs have been given the same one.
        File::create_new(folder.join(JOB_FILE))
            .and_then(|mut file| file.write_all(&job))
            .map_err(|error| match error.kind() {
                ErrorKind::AlreadyExists => {
                    Failure::BadInput(format!("another run has taken {}", folder.display()))
                }
                _ => Failure::cannot("write to", folder)(error),
            })?;
        folder::write(&folder.join(folder::SCENARIO_FILE), &prepared.resolved)?;
        // Its own process group keeps Ctrl-C from reaching it, and the probes that it starts.
        let mut command = myself();
        // Only this process exports, and the headers hold secrets that a probe might log.
        for (name, _) in std::env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"OTEL_") {
                command.env_remove(name);
            }
        }
        let child = command
            .arg("conduct")
            .arg(folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .process_group(0)
            .spawn();
        let child = child.map_err(|error| {
            Failure::harness(format_args!("cannot start the lab's process: {error}"))
        })?;
        // A frozen lab reads nothing, and a full pipe must not keep its time limit from ending it.
        let pipe = child.stdin.as_ref().expect("it was asked for");
        fcntl(pipe, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).map_err(Failure::harness)?;
        Ok(Self {
            child,
            cpu_seconds_before: Usage::own().cpu_seconds,
            deadline: Instant::now().checked_add(limit),
            interrupted_at: None,
            cleans_up_within: prepared.plan.cleans_up_within().unwrap_or_default(),
        })
    }

    fn open_record(
        &mut self,
        folder: &Path,
    ) -> Result<(faultgauge_record::Header, Reader<File>), Failure> {
        loop {
            let status = self.child.try_wait().map_err(Failure::harness)?;
            match (
                File::open(folder.join(RECORD_FILE))
                    .map_err(ReadError::Io)
                    .and_then(Reader::open),
                status,
            ) {
                (Ok(opened), _) => return Ok(opened),
                (Err(_), None) if self.is_overdue() => {
                    self.interrupt();
                    std::thread::sleep(POLL);
                }
                (Err(_), None) => std::thread::sleep(Duration::from_millis(10)),
                (Err(_), Some(status)) => {
                    return Err(Failure::harness(format_args!(
                        "the lab's process did not start ({status})"
                    )));
                }
            }
        }
    }

    fn send_usage(&mut self) {
        let usage = Usage::own();
        self.send(&Message::Usage(Usage {
            cpu_seconds: usage.cpu_seconds - self.cpu_seconds_before,
            ..usage
        }));
    }

    fn is_overdue(&self) -> bool {
        self.deadline.is_some_and(|at| Instant::now() >= at)
    }

    fn interrupt(&mut self) {
        self.send(&Message::Interrupt);
        let asked_at = self.interrupted_at.get_or_insert_with(Instant::now);
        if asked_at.elapsed() > 2 * OBEYS_WITHIN + self.cleans_up_within {
            // The group holds the lab's PID 1, which takes every server with it.
            let _ = killpg(Pid::from_raw(self.child.id() as i32), Signal::SIGKILL);
        } else if asked_at.elapsed() > OBEYS_WITHIN {
            self.child.stdin = None;
        }
    }

    fn send(&mut self, message: &Message) {
        let line = serde_json::to_string(message).expect("a message has no map") + "\n";
        // If it has ended, its status says how.
        let _ = self
            .child
            .stdin
            .as_mut()
            .map(|pipe| pipe.write_all(line.as_bytes()));
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        // Waiting closes its stdin first.
        let _ = self.child.wait();
    }
}
