//! What the faults on `fsync` share. A server's calls come to the harness from its first start, and
//! go straight on unless a fault is in force.

use std::future::ready;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, Weak};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use tokio::process::Command;

use super::seccomp::{Call, Heard, Listener, Subject};
use super::synced::Synced;
use super::{FaultError, Injection};
use crate::lab::node::Extension;
use crate::{Node, SCRATCH};

/// How soon a waiting call notices that its fault has healed.
const LOOK_EVERY: Duration = Duration::from_millis(20);

/// One step's fault on one server. It is in force until it is dropped.
struct Effect {
    delay: Duration,
    error: Option<Errno>,
    calls: AtomicU64,
}

#[derive(Default)]
struct Effects {
    in_force: Mutex<Vec<Weak<Effect>>>,
    /// For a server that may lose its power.
    synced: OnceLock<Arc<Synced>>,
}

struct Waiting {
    call: Call,
    since: Instant,
    effects: Vec<Weak<Effect>>,
}

impl Extension for Effects {
    fn before_start(self: Arc<Self>, _: &Node, _: &mut Command) -> io::Result<()> {
        self.synced
            .get()
            .map_or(Ok(()), |synced| synced.keep_all())?;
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

impl Effects {
    fn serve(&self, listener: &Listener) {
        let mut waiting: Vec<Waiting> = Vec::new();
        loop {
            let mut look_again = None::<Duration>;
            waiting.retain(
                |Waiting {
                     call,
                     since,
                     effects,
                 }| {
                    let effects: Vec<_> = effects.iter().filter_map(Weak::upgrade).collect();
                    let delay: Duration = effects.iter().map(|effect| effect.delay).sum();
                    let left = delay.saturating_sub(since.elapsed());
                    if left.is_zero() {
                        let failing = effects.iter().filter(|effect| effect.error.is_some());
                        let errors: Vec<Errno> =
                            failing.filter_map(|effect| effect.strike()).collect();
                        if let Some(synced) = self.synced.get().filter(|_| errors.is_empty()) {
                            synced.follow(call);
                        }
                        listener.answer(call.id, errors.first().copied());
                    } else {
                        look_again = Some(left.min(look_again.unwrap_or(LOOK_EVERY)));
                    }
                    !left.is_zero()
                },
            );
            match listener.listen(look_again) {
                Heard::Call(call) => waiting.push(self.admit(call)),
                Heard::Nothing => {}
                Heard::End => return,
            }
        }
    }

    fn admit(&self, call: Call) -> Waiting {
        let mut effects = self.in_force();
        effects.retain(|effect| effect.strong_count() > 0);
        let effects = match call.subject {
            Subject::File(_) => effects.clone(),
            _ => Vec::new(),
        };
        for effect in effects.iter().filter_map(Weak::upgrade) {
            if effect.error.is_none() {
                effect.strike();
            }
        }
        Waiting {
            call,
            since: Instant::now(),
            effects,
        }
    }

    fn in_force(&self) -> MutexGuard<'_, Vec<Weak<Effect>>> {
        self.in_force.lock().expect("no holder panics")
    }
}

impl Effect {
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
    node.extension::<Effects>();
}

/// What the server has synced. The first call has to come before its first start.
pub(super) fn synced(node: &Node) -> Arc<Synced> {
    // A folder of the server's own would be on the disk that `full-disk` fills.
    let copies = Path::new(SCRATCH).join(".synced").join(&node.name);
    let new = || Arc::new(Synced::new(node.place().data_folder(), copies));
    Arc::clone(node.extension::<Effects>().synced.get_or_init(new))
}

pub(super) fn is_failing(node: &Node) -> bool {
    let effects = node.extension::<Effects>();
    let effects = effects.in_force();
    effects
        .iter()
        .filter_map(Weak::upgrade)
        .any(|effect| effect.error.is_some())
}

/// Holds the fault on each target, and records how many calls it `did` something to.
pub(super) async fn hold(
    injection: &Injection<'_>,
    delay: Duration,
    error: Option<Errno>,
    did: &str,
) -> Result<(), FaultError> {
    let effect = |node: &Arc<Node>| {
        let effect = Arc::new(Effect {
            delay,
            error,
            calls: AtomicU64::new(0),
        });
        let effects = node.extension::<Effects>();
        effects.in_force().push(Arc::downgrade(&effect));
        effect
    };
    let effects: Vec<Arc<Effect>> = injection.targets.iter().map(effect).collect();
    injection.control.injected();
    let has_struck = |effect: &Arc<Effect>| effect.calls.load(Ordering::Relaxed) > 0;
    injection
        .hold(|| ready(effects.iter().any(has_struck)))
        .await;
    let lines = injection
        .targets
        .iter()
        .zip(effects)
        .filter_map(|(node, effect)| {
            let calls = effect.calls.load(Ordering::Relaxed);
            (calls > 0).then(|| format!("syncs that {did} on {}: {calls}", node.name))
        });
    injection.record_evidence(lines, "no target called fsync or fdatasync meanwhile")
}
