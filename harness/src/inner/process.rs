//! The inner process: it enters the lab if the run has one, and stays tied to the outer one through its stdin.

use std::cell::OnceCell;
use std::io::BufRead;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use faultgauge_faults::Lab;
use faultgauge_plan::spec::cores::Pinning;
use faultgauge_record::{Event, Phase, Sink};
use tokio::runtime::{Builder, Handle};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;

use super::clean_up::fresh_database_name;
use super::recorder::Recorder;
use super::secrets::Secrets;
use super::{Run, RunError};
use crate::cores;
use crate::failure::{Exit, Failure};
use crate::job::{JOB_FILE, Job, Message};
use crate::observe::pressure;
use crate::observe::process::Usage;

const FLUSH_EVERY: Duration = Duration::from_millis(500);
const MADE_UP_PASSWORD_CHARS: usize = 20;
const CLOSES_WITHIN: Duration = Duration::from_secs(2);

/// Enters an empty lab and leaves again, to see whether this machine allows one.
pub fn try_lab() -> Result<Exit, Failure> {
    faultgauge_faults::enter().map_err(Failure::harness)?;
    let runtime = Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(Failure::harness)?;
    runtime
        .block_on(Lab::try_network())
        .map_err(Failure::harness)?;
    Ok(Exit::Pass)
}

/// Runs the job in this run folder. The verdict is the outer process's business.
pub fn run_job(folder: &Path) -> Result<Exit, Failure> {
    keep_freed_memory();
    let job_file = folder.join(JOB_FILE);
    let job = std::fs::read(&job_file).map_err(Failure::cannot("read", &job_file))?;
    let mut job: Job = serde_json::from_slice(&job).map_err(Failure::harness)?;
    let made_up = String::from_iter(
        std::iter::repeat_with(fastrand::alphanumeric).take(MADE_UP_PASSWORD_CHARS),
    );
    let security = job
        .plan
        .security
        .open(&made_up)
        .map_err(Failure::bad_input)?;
    let mut waiter = Usage::default();
    if job.plan.cluster.is_attached() {
        job.plan.use_database(&fresh_database_name());
    } else {
        // What stays behind in `enter` only waits, and its two processes share these pages.
        waiter = Usage::own();
        faultgauge_faults::enter_on_disk(job.plan.cluster.disk.as_deref())
            .map_err(Failure::harness)?;
    }
    let must_clean_up = job.plan.cleans_up_within().is_some();
    let (outer, interrupt) = (
        Arc::new(Mutex::new(Usage::default())),
        Arc::new(Notify::new()),
    );
    std::thread::spawn({
        let (outer, interrupt) = (Arc::clone(&outer), Arc::clone(&interrupt));
        move || {
            follow_outer(&outer, &interrupt);
            // The outer process has gone, and the lab goes with this one, even if the run is stuck.
            interrupt.notify_one();
            if !must_clean_up {
                std::thread::sleep(CLOSES_WITHIN);
                std::process::exit(Exit::Interrupted as i32);
            }
        }
    });

    let pinning = job.plan.cores.as_ref();
    let loads = load_thread(pinning).map_err(Failure::harness)?;
    // From here on, no thread or command of the harness competes with the pacer for its cores.
    pinning
        .map(cores::leave_to_others)
        .transpose()
        .map_err(Failure::harness)?;
    let recorder = Recorder::start(folder, job.header.clone(), Secrets::of(&security));
    let recorder = recorder.map_err(Failure::cannot("write to", folder))?;
    end_on_panic(Arc::clone(&recorder));
    let usage = || {
        let all = [
            *outer.lock().expect("no holder panics"),
            waiter,
            Usage::own(),
        ];
        Event::HarnessUsage {
            cpu_seconds: all.iter().map(|usage| usage.cpu_seconds).sum(),
            peak_rss_bytes: all.iter().map(|usage| usage.peak_resident_bytes).sum(),
        }
    };
    let keep_flushing = async || {
        loop {
            tokio::time::sleep(FLUSH_EVERY).await;
            recorder.event(usage());
            recorder.event(Event::Pressure(pressure::read()));
            recorder.flush();
        }
    };

    let runtime = Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(Failure::harness)?;

    runtime.block_on(async {
        interrupt_on_signals(&interrupt).map_err(Failure::harness)?;
        // The run outlives the record, so that its tear-down is never recorded as a failure.
        let run = OnceCell::new();
        let mut running = Box::pin(async {
            let built = Run::build(Arc::new(job), security, folder, &recorder, loads).await?;
            Ok(run.get_or_init(|| built).execute().await)
        });
        let mut last_event = tokio::select! {
            ended = &mut running => ended.unwrap_or_else(RunError::into_harness_failure),
            () = interrupt.notified() => Event::Interrupted,
            _ = keep_flushing() => unreachable!("it loops for ever"),
        };
        if let Some(run) = run.get().filter(|_| must_clean_up) {
            if last_event != Event::Phase(Phase::Done) {
                recorder.event(std::mem::replace(&mut last_event, usage()));
            }
            // This ends any command that is still injecting.
            drop(running);
            tokio::select! {
                () = run.clean_up() => {}
                _ = keep_flushing() => {}
            }
        }
        if let Err(why) = recorder.secrets.mask_files(folder) {
            recorder.event(Event::HarnessFailed {
                reason: format!("cannot take the secrets out of the logs: {why}"),
            });
        }
        recorder.event(usage());
        recorder.close(last_event)
    })
}

/// glibc would return each large batch to the kernel, which would then clear its pages for the next.
fn keep_freed_memory() {
    #[cfg(target_env = "gnu")]
    for (setting, bytes) in [
        (nix::libc::M_MMAP_THRESHOLD, 1 << 20),
        (nix::libc::M_TRIM_THRESHOLD, 16 << 20),
    ] {
        // SAFETY: it takes two numbers, and no other thread has begun.
        unsafe { nix::libc::mallopt(setting, bytes) };
    }
}

/// A service manager signals every process, and not only the outer one.
fn interrupt_on_signals(interrupt: &Arc<Notify>) -> std::io::Result<()> {
    for kind in [
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::hangup(),
    ] {
        let (mut signals, interrupt) = (signal(kind)?, Arc::clone(interrupt));
        tokio::spawn(async move {
            signals.recv().await;
            interrupt.notify_one();
        });
    }
    Ok(())
}

/// Returns as soon as the outer process has gone.
fn follow_outer(outer: &Mutex<Usage>, interrupt: &Notify) {
    for line in std::io::stdin().lock().lines().map_while(Result::ok) {
        match serde_json::from_str(&line) {
            Ok(Message::Usage(usage)) => *outer.lock().expect("no holder panics") = usage,
            Ok(Message::Interrupt) => interrupt.notify_one(),
            Err(_) => break,
        }
    }
}

/// A runtime on a thread of its own. It is cheaper for each wake-up than a pool of one.
fn load_thread(pinning: Option<&Pinning>) -> std::io::Result<Handle> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    let thread = std::thread::Builder::new().name("loads".to_owned());
    thread.spawn(move || runtime.block_on(std::future::pending::<()>()))?;
    if let Some(Pinning { load, .. }) = pinning.cloned() {
        let pinned = handle.spawn(async move { cores::pin_this_thread(&load) });
        handle.block_on(pinned)??;
    }
    Ok(handle)
}

/// Tokio would carry on without the task, and the run would measure with a part missing.
fn end_on_panic(recorder: Arc<Recorder>) {
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        print(panic);
        recorder.note_crash(format!("faultgauge {panic}"));
        std::process::exit(Exit::Error as i32);
    }));
}
