//! Runs a load against any driver: an open loop on a long-lived client, a control client beside
//! it, and a ledger of its writes to read back at the end.

mod accesses;
mod attempt;
mod census;
mod control;
mod fresh;
mod health;
mod keys;
mod ledger;
mod losses;
mod order;
mod pacer;
mod plan;
mod preload;
mod read_back;
mod reads;
mod scan;
mod schedule;
mod session;
#[cfg(test)]
mod tests;
mod verify;
mod window;

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, Weak};
use std::time::{Duration, Instant};

use faultgauge_record::{Micros, Sink};
use tokio::runtime::Handle;
use tokio::sync::{Notify, mpsc, watch};
use tokio::task::JoinHandle;

pub use fresh::{once, try_fresh};
pub(crate) use keys::{FIRST_SPARE_KEY, KEYS_PER_LOAD};
pub use read_back::Server;

use crate::alarm::Alarm;
use crate::spread::Spread;
use crate::{Bootstrap, Driver, Failure, Op, Replies, Reply, SystemDriver, Workload};
use attempt::Attempt;
use ledger::Ledger;
use pacer::Pacer;
use scan::{Scanner, Start};

/// Generous, since an external client may have a runtime to start.
const CONNECT_LIMIT: Duration = Duration::from_secs(30);
const BETWEEN_CONNECTS: Duration = Duration::from_millis(100);

/// How to reach the cluster.
#[derive(Clone)]
pub struct Access {
    /// The kind of client under test.
    pub driver: Arc<dyn Driver>,
    pub system: SystemDriver,
    /// Gives the servers' present addresses.
    pub bootstrap: Arc<dyn Fn() -> Bootstrap + Send + Sync>,
}

/// A load and its long-lived client, which stays connected until this is dropped.
pub struct Load {
    shared: Arc<Shared>,
    drained: watch::Receiver<bool>,
    pacing: JoinHandle<()>,
    control: JoinHandle<()>,
    /// Where the load was made. Its client runs there too.
    runtime: Handle,
    preloaded: OnceLock<Ledger>,
}

struct Shared {
    workload: Arc<Workload>,
    access: Access,
    sink: Arc<dyn Sink>,
    pacer: Mutex<Pacer>,
    /// Wakes the pacing task when the pacer was changed from outside.
    changed: Notify,
    started: Notify,
    replies: Replies,
    scanner: OnceLock<Arc<Scanner>>,
}

impl Shared {
    fn pacer(&self) -> MutexGuard<'_, Pacer> {
        self.pacer.lock().expect("the pacer has not panicked")
    }

    fn change(&self, change: impl FnOnce(&mut Pacer)) {
        change(&mut self.pacer());
        self.changed.notify_one();
    }

    async fn connect(&self, limit: Duration) -> Result<(), Failure> {
        let spread = Access {
            driver: Arc::new(Spread(self.access.driver.clone())),
            ..self.access.clone()
        };
        let (workload, replies) = (&self.workload, self.replies.clone());
        let opened = session::open_client(&spread, workload, Start::FirstRow, limit, replies);
        let (client, scanner) = opened.await?;
        if let Some(scanner) = scanner {
            self.scanner.get_or_init(|| scanner);
        }
        self.change(|pacer| pacer.connected(client));
        Ok(())
    }

    /// A load that starts without a client plans its operations all the same.
    async fn connect_once_started(&self) {
        self.started.notified().await;
        while !self.pacer().is_connected() && !self.pacer().is_drained() {
            if let Err(failure) = self.connect(fresh::connect_limit(&self.workload)).await {
                self.change(|pacer| pacer.could_not_connect(failure));
                tokio::time::sleep(BETWEEN_CONNECTS).await;
            }
        }
    }

    /// Where a fresh scanner begins, in order to do the job of this load's.
    fn scan_position(&self) -> Start {
        let first_rows = || Start::From(vec![0; self.workload.bucket_count()]);
        let scanner = self.scanner.get();
        scanner.map_or_else(first_rows, |scanner| scanner.position())
    }
}

impl Load {
    /// It plans nothing until it is started, and connects then unless it already has.
    pub fn new(workload: Workload, access: Access, sink: Arc<dyn Sink>) -> Result<Self, Failure> {
        let (workload, alarm) = (Arc::new(workload), Alarm::new()?);
        let (replies, arriving) = Replies::channel();
        let shared = Arc::new(Shared {
            pacer: Mutex::new(Pacer::new(
                &workload,
                &access.system.capabilities,
                sink.clone(),
            )),
            workload,
            access,
            sink,
            changed: Notify::new(),
            started: Notify::new(),
            replies,
            scanner: OnceLock::new(),
        });
        let (set_drained, drained) = watch::channel(false);
        let own = shared.clone();
        let pacing = async move {
            let paced = pace(&own, alarm, arriving, set_drained);
            tokio::join!(paced, own.connect_once_started());
        };
        Ok(Self {
            pacing: tokio::spawn(pacing),
            control: tokio::spawn(control::run(shared.clone())),
            shared,
            drained,
            runtime: Handle::current(),
            preloaded: OnceLock::new(),
        })
    }

    /// A new load that has connected, in one attempt.
    pub async fn connect(
        workload: Workload,
        access: Access,
        sink: Arc<dyn Sink>,
    ) -> Result<Self, Failure> {
        let load = Self::new(workload, access, sink)?;
        load.try_to_connect().await?;
        Ok(load)
    }

    /// One attempt, before it is started.
    pub async fn try_to_connect(&self) -> Result<(), Failure> {
        let shared = self.shared.clone();
        let connecting = async move { shared.connect(CONNECT_LIMIT).await };
        let connected = self.runtime.spawn(connecting).await;
        connected.expect("connecting does not panic")
    }

    /// Begins to plan operations, now or when the last [`IdleGuard`] has gone.
    pub fn start(&self) {
        self.start_from(None);
    }

    /// The same, for a load whose first operation was due at a time that has just passed.
    pub fn start_from(&self, time: Option<Micros>) {
        self.shared.change(|pacer| pacer.start(time));
        self.shared.started.notify_one();
    }

    /// Plans nothing after this time, however late [`Self::stop`] comes.
    pub fn end_at(&self, time: Micros) {
        self.shared.change(|pacer| pacer.end_at(time));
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
        let attempt = Attempt::on_first_bucket(index as u8, name);
        let request = attempt.request(
            workload,
            &*access.system.capabilities,
            Instant::now() + timeout,
        );
        let answer = self.shared.pacer().send_unrecorded(request);
        self.shared.changed.notify_one();
        attempt.judge(answer.await.remove(0), timeout)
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
    shared: &Shared,
    mut alarm: Alarm,
    mut replies: mpsc::UnboundedReceiver<Reply>,
    drained: watch::Sender<bool>,
) {
    loop {
        let next_poll = {
            let mut pacer = shared.pacer();
            // Replies come first, so that one that arrived in time is never taken for a time-out.
            while let Ok(reply) = replies.try_recv() {
                pacer.take(reply);
            }
            let next_poll = pacer.poll();
            if pacer.is_drained() {
                drained.send_replace(true);
            }
            next_poll
        };
        tokio::select! {
            () = alarm.until(next_poll) => {}
            () = shared.changed.notified() => {}
            Some(reply) = replies.recv() => shared.pacer().take(reply),
        }
    }
}
