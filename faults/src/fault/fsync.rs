//! What the faults on `fsync` share. A server's calls come to the harness from its first start, and
//! go straight on unless a fault is in force.

use std::future::ready;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use tokio::process::Command;

use super::seccomp::{Heard, Listener};
use super::{FaultError, Injection};
use crate::Node;
use crate::lab::node::Extension;

/// How soon a waiting call notices that its fault has healed.
const LOOK_EVERY: Duration = Duration::from_millis(20);

/// One step's fault on one server. It is in force until it is dropped.
struct Trouble {
    delay: Duration,
    error: Option<Errno>,
    calls: AtomicU64,
}

#[derive(Default)]
struct ActiveFaults(Mutex<Vec<Weak<Trouble>>>);

struct Call {
    id: u64,
    since: Instant,
    active_faults: Vec<Weak<Trouble>>,
}

impl Extension for ActiveFaults {
    fn before_start(self: Arc<Self>, _: &Node, _: &mut Command) -> io::Result<()> {
        // The thread that answers must exist first. Bound as well, it would keep the listener from ending.
        let (sender, receiver) = std::sync::mpsc::channel();
        let serve = move || receiver.recv().map(|listener| self.serve(&listener));
        std::thread::Builder::new()
            .name("fsync".to_owned())
            .spawn(serve)?;
        sender
            .send(Listener::install()?)
            .map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

impl ActiveFaults {
    fn serve(&self, listener: &Listener) {
        let mut waiting: Vec<Call> = Vec::new();
        loop {
            let mut look_again = None::<Duration>;
            waiting.retain(|call| {
                let active_faults: Vec<_> = call
                    .active_faults
                    .iter()
                    .filter_map(Weak::upgrade)
                    .collect();
                let delay: Duration = active_faults.iter().map(|trouble| trouble.delay).sum();
                let left = delay.saturating_sub(call.since.elapsed());
                if left.is_zero() {
                    let failing = active_faults
                        .iter()
                        .filter(|trouble| trouble.error.is_some());
                    let errors: Vec<Errno> =
                        failing.filter_map(|trouble| trouble.strike()).collect();
                    listener.answer(call.id, errors.first().copied());
                } else {
                    look_again = Some(left.min(look_again.unwrap_or(LOOK_EVERY)));
                }
                !left.is_zero()
            });
            match listener.listen(look_again) {
                Heard::Call(id) => waiting.push(self.admit(id)),
                Heard::Nothing => {}
                Heard::End => return,
            }
        }
    }

    fn admit(&self, id: u64) -> Call {
        let mut active_faults = self.0.lock().expect("no holder panics");
        active_faults.retain(|trouble| trouble.strong_count() > 0);
        for trouble in active_faults.iter().filter_map(Weak::upgrade) {
            if trouble.error.is_none() {
                trouble.strike();
            }
        }
        Call {
            id,
            since: Instant::now(),
            active_faults: active_faults.clone(),
        }
    }
}

impl Trouble {
    /// A delay counts from when it begins, and an error once it is given.
    fn strike(&self) -> Option<Errno> {
        self.calls.fetch_add(1, Ordering::Relaxed);
        self.error
    }
}

/// Says why this machine cannot have such faults.
pub(super) fn obstacle() -> Option<String> {
    let tried = std::thread::spawn(Listener::install).join();
    let error = tried.expect("installing does not panic").err()?;
    Some(format!(
        "a seccomp listener, which needs Linux 5.5 and no other one around it, was refused: {error}"
    ))
}

pub(super) fn prepare(node: &Node) {
    node.extension::<ActiveFaults>();
}

pub(super) fn is_failing(node: &Node) -> bool {
    let active_faults = node.extension::<ActiveFaults>();
    let active_faults = active_faults.0.lock().expect("no holder panics");
    active_faults
        .iter()
        .filter_map(Weak::upgrade)
        .any(|trouble| trouble.error.is_some())
}

/// Holds the fault on each target, and records how many calls it `did` something to.
pub(super) async fn hold(
    injection: &Injection<'_>,
    delay: Duration,
    error: Option<Errno>,
    did: &str,
) -> Result<(), FaultError> {
    let trouble = |node: &Arc<Node>| {
        let trouble = Arc::new(Trouble {
            delay,
            error,
            calls: AtomicU64::new(0),
        });
        let active_faults = node.extension::<ActiveFaults>();
        active_faults
            .0
            .lock()
            .expect("no holder panics")
            .push(Arc::downgrade(&trouble));
        trouble
    };
    let active_faults: Vec<Arc<Trouble>> = injection.targets.iter().map(trouble).collect();
    injection.control.injected();
    let has_struck = |trouble: &Arc<Trouble>| trouble.calls.load(Ordering::Relaxed) > 0;
    injection
        .hold(|| ready(active_faults.iter().any(has_struck)))
        .await;
    let lines = injection
        .targets
        .iter()
        .zip(active_faults)
        .filter_map(|(node, trouble)| {
            let calls = trouble.calls.load(Ordering::Relaxed);
            (calls > 0).then(|| format!("syncs that {did} on {}: {calls}", node.name))
        });
    injection.record_evidence(lines, "no target called fsync or fdatasync meanwhile")
}
