//! Runs a load against any driver: an open loop on a long-lived client, a control client beside
//! it, and a ledger of its writes to read back at the end.

mod accesses;
mod control;
mod fresh;
mod health;
mod keys;
mod ledger;
mod pacer;
mod plan;
mod preload;
mod read_back;
mod scan;
mod schedule;
#[cfg(test)]
mod tests;
mod verify;
mod window;

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, Weak};
use std::time::{Duration, Instant};

use faultgauge_record::Sink;
use tokio::sync::{Notify, mpsc, watch};
use tokio::task::JoinHandle;

pub use fresh::{once, try_fresh};

use crate::alarm::Alarm;
use crate::spread::Spread;
use crate::{Bootstrap, Driver, Failure, Native, Op, Reply, Workload};
use fresh::Session;
use ledger::Ledger;
use pacer::Pacer;
use scan::{Scanner, Start};

/// Generous, since an external client may have a runtime to start.
const CONNECT_LIMIT: Duration = Duration::from_secs(30);

/// How to reach the cluster.
#[derive(Clone)]
pub struct Access {
    /// The kind of client under test.
    pub driver: Arc<dyn Driver>,
    /// Tells the bucket of a key.
    pub native: Arc<dyn Native>,
    /// Gives the servers' present addresses.
    pub bootstrap: Arc<dyn Fn() -> Bootstrap + Send + Sync>,
}

/// A load and its long-lived client, which stays connected until this is dropped.
pub struct Load {
    shared: Arc<Shared>,
    drained: watch::Receiver<bool>,
    pacing: JoinHandle<()>,
    control: JoinHandle<()>,
    scanner: Option<Arc<Scanner>>,
    preloaded: OnceLock<Ledger>,
}

struct Shared {
    workload: Arc<Workload>,
    access: Access,
    sink: Arc<dyn Sink>,
    pacer: Mutex<Pacer>,
    /// Wakes the pacing task when the pacer was changed from outside.
    changed: Notify,
}

impl Shared {
    fn pacer(&self) -> MutexGuard<'_, Pacer> {
        self.pacer.lock().expect("the pacer has not panicked")
    }

    fn change(&self, change: impl FnOnce(&mut Pacer)) {
        change(&mut self.pacer());
        self.changed.notify_one();
    }
}

impl Load {
    /// Connects, in one attempt. The load plans nothing until it is started.
    pub async fn connect(
        workload: Workload,
        access: Access,
        sink: Arc<dyn Sink>,
    ) -> Result<Self, Failure> {
        let workload = Arc::new(workload);
        let alarm = Alarm::new()?;
        let spread = Access {
            driver: Arc::new(Spread(access.driver.clone())),
            ..access.clone()
        };
        let session = Session::connect(&spread, &workload, Start::FirstRow, CONNECT_LIMIT).await?;
        let scanner = session.scanner();
        let (client, replies) = session.into_parts();
        let pacer = Pacer::new(&workload, &access.native, client, sink.clone());
        let shared = Arc::new(Shared {
            workload,
            access,
            sink,
            pacer: Mutex::new(pacer),
            changed: Notify::new(),
        });
        let (set_drained, drained) = watch::channel(false);
        Ok(Self {
            pacing: tokio::spawn(pace(shared.clone(), alarm, replies, set_drained)),
            control: tokio::spawn(control::run(shared.clone())),
            shared,
            drained,
            scanner,
            preloaded: OnceLock::new(),
        })
    }

    /// Begins to plan operations, now or when the last [`IdleGuard`] has gone.
    pub fn start(&self) {
        self.shared.change(Pacer::start);
    }

    /// It applies from the next operation on.
    pub fn set_rate(&self, rate: f64) {
        self.shared.change(|pacer| pacer.set_rate(rate));
    }

    /// Whether every operation that it has planned is in the record.
    pub fn is_quiet(&self) -> bool {
        self.shared.pacer().is_quiet()
    }

    /// Plans nothing while the guard lives, and does not make up for it afterwards.
    pub fn idle(&self) -> IdleGuard {
        self.shared.change(Pacer::begin_idle);
        IdleGuard(Arc::downgrade(&self.shared))
    }

    /// Does one of the workload's operations on the long-lived client, and leaves it out of the
    /// record. `name` is what a create or a drop acts on.
    pub async fn once(
        &self,
        op: Op,
        name: Option<String>,
        timeout: Duration,
    ) -> Result<(), Failure> {
        let Shared {
            workload, access, ..
        } = &*self.shared;
        let Some(index) = workload.ops.iter().position(|(known, _)| *known == op) else {
            let message = format!("load `{}` has no operation `{}`", workload.name, op.name);
            return Err(Failure::refused("unknown-op", message));
        };
        let attempt = fresh::Attempt::on_first_bucket(index as u8, name);
        let request = attempt.request(workload, &*access.native, Instant::now() + timeout);
        let answer = self.shared.pacer().send_unrecorded(request);
        self.shared.changed.notify_one();
        let answer = tokio::time::timeout(timeout, answer).await;
        attempt.judge(answer.ok().and_then(Result::ok), timeout)
    }

    /// Plans no more. Operations in flight go on.
    pub fn stop(&self) {
        self.control.abort();
        self.shared.change(Pacer::stop);
    }

    /// Stops, and waits until every planned operation has ended and is recorded.
    pub async fn drain(&self) {
        self.stop();
        let mut drained = self.drained.clone();
        let ended = drained.wait_for(|drained| *drained).await.is_ok();
        assert!(ended, "the pacer panicked, so the record is incomplete");
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.pacing.abort();
        self.control.abort();
    }
}

#[must_use = "the load resumes when the guard is dropped"]
pub struct IdleGuard(Weak<Shared>);

impl Drop for IdleGuard {
    fn drop(&mut self) {
        if let Some(shared) = self.0.upgrade() {
            shared.change(Pacer::end_idle);
        }
    }
}

async fn pace(
    shared: Arc<Shared>,
    mut alarm: Alarm,
    mut replies: mpsc::UnboundedReceiver<Reply>,
    drained: watch::Sender<bool>,
) {
    loop {
        let next_turn = {
            let mut pacer = shared.pacer();
            // Replies come first, so that one that arrived in time is never taken for a time-out.
            while let Ok(reply) = replies.try_recv() {
                pacer.take(reply);
            }
            let next_turn = pacer.turn();
            if pacer.is_drained() {
                drained.send_replace(true);
            }
            next_turn
        };
        tokio::select! {
            () = alarm.until(next_turn) => {}
            () = shared.changed.notified() => {}
            Some(reply) = replies.recv() => shared.pacer().take(reply),
        }
    }
}
