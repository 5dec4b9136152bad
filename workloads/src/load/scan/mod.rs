//! A client's scanner as a source of operations. The scanner runs all the time, and a `scan` of a
//! bucket succeeds once it has delivered all that the bucket held when the operation began. So it
//! is judged apart from any writer: with nothing new to read, it has nothing to miss.

mod audit;
mod replay;
mod verify;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, watch};
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::{sleep, timeout_at};

pub(super) use verify::read_back;

use super::Access;
use crate::{Answer, Client, Failure, Feed, LogEnds, Replies, Request, Scanned, Workload};
use audit::Audit;

/// One question about a bucket's end. A server that is silent for longer may have been replaced.
const ASK_LIMIT: Duration = Duration::from_millis(500);
const BETWEEN_ASKS: Duration = Duration::from_millis(100);

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Start {
    /// It follows every bucket at once.
    FirstRow,
    /// It follows a bucket when that is first scanned, from this offset or else from its last row.
    From(Vec<u64>),
}

impl Start {
    pub const LAST_ROW: Self = Self::From(Vec::new());
}

pub(super) struct Scanner {
    access: Access,
    start: Start,
    buckets: u16,
    ends: Box<dyn LogEnds>,
    client: Mutex<Box<dyn Client>>,
    feed: Feed,
    state: watch::Sender<State>,
    /// How many of the scanner's errors had come when one last failed an operation.
    errors_reported: AtomicU64,
    listener: JoinHandle<()>,
}

struct State {
    audit: Audit,
    errors: u64,
    last_error: Option<Failure>,
}

impl Scanner {
    pub async fn open(
        client: Box<dyn Client>,
        workload: &Workload,
        access: &Access,
        start: Start,
    ) -> Result<Arc<Self>, Failure> {
        let data = workload.data.as_ref().expect("a scan has data");
        let ends = access
            .system
            .lookup
            .log_ends((access.bootstrap)(), data)
            .await?;
        let (feed, scanned) = mpsc::unbounded_channel();
        let state = watch::Sender::new(State {
            audit: Audit::new(workload),
            errors: 0,
            last_error: None,
        });
        let scanner = Self {
            access: access.clone(),
            start,
            buckets: workload.bucket_count() as u16,
            ends,
            client: Mutex::new(client),
            feed,
            listener: tokio::spawn(listen(scanned, state.clone())),
            state,
            errors_reported: AtomicU64::new(0),
        };
        if scanner.start == Start::FirstRow {
            (0..scanner.buckets).for_each(|bucket| scanner.follow(bucket, 0));
        }
        Ok(Arc::new(scanner))
    }

    /// Where another scanner begins in order to read what this one has yet to.
    pub fn position(&self) -> Start {
        let audit = &self.state.borrow().audit;
        let offsets = (0..self.buckets).map(|bucket| audit.position(bucket).unwrap_or(0));
        Start::From(offsets.collect())
    }

    fn client(&self) -> MutexGuard<'_, Box<dyn Client>> {
        self.client.lock().expect("no holder of the lock panics")
    }

    fn follow(&self, bucket: u16, offset: u64) {
        if self.state.borrow().audit.position(bucket).is_none() {
            (self.state).send_modify(|state| state.audit.follow(bucket, offset));
            self.client().subscribe(bucket, offset, &self.feed);
        }
    }

    /// Waits without limit. Trouble in finding the end is not the scanner's, so it shows as time.
    async fn catch_up(&self, bucket: u16) {
        let end = loop {
            match self.ends.end_of(bucket, Instant::now() + ASK_LIMIT).await {
                Ok(end) => break end,
                Err(_) => sleep(BETWEEN_ASKS).await,
            }
        };
        if let Start::From(offsets) = &self.start {
            let wanted = offsets.get(usize::from(bucket)).unwrap_or(&u64::MAX);
            self.follow(bucket, end.saturating_sub(1).min(*wanted));
        }
        self.until(|state| state.audit.position(bucket) >= Some(end))
            .await;
    }

    /// An error fails the scans that are waiting, or if there are none, the next one.
    async fn next_error(&self) -> Failure {
        let reported = self.errors_reported.load(Ordering::Relaxed);
        self.until(|state| state.errors > reported).await;
        let state = self.state.borrow();
        self.errors_reported.store(state.errors, Ordering::Relaxed);
        state.last_error.clone().expect("an error has come")
    }

    async fn until(&self, holds: impl FnMut(&State) -> bool) {
        let mut state = self.state.subscribe();
        drop(state.wait_for(holds).await);
    }

    async fn scan(&self, bucket: u16) -> Answer {
        tokio::select! {
            biased;
            failure = self.next_error() => Answer::Error(failure),
            () = self.catch_up(bucket) => Answer::Done,
        }
    }
}

impl Drop for Scanner {
    fn drop(&mut self) {
        self.listener.abort();
    }
}

async fn listen(mut scanned: mpsc::UnboundedReceiver<Scanned>, state: watch::Sender<State>) {
    while let Some(scanned) = scanned.recv().await {
        state.send_modify(|state| match scanned {
            Scanned::Rows { bucket, rows } => {
                rows.iter().for_each(|row| state.audit.push(bucket, row));
            }
            Scanned::Error(failure) => {
                state.errors += 1;
                state.last_error = Some(failure);
            }
        });
    }
}

/// Answers scans itself, and hands other requests on to the scanner's client.
pub(super) struct ScanningClient {
    scanner: Arc<Scanner>,
    scan_op: u8,
    replies: Replies,
    scans: JoinSet<()>,
    /// Requests may be sent from any thread.
    runtime: tokio::runtime::Handle,
}

impl ScanningClient {
    pub fn new(scanner: Arc<Scanner>, scan_op: u8, replies: Replies) -> Self {
        Self {
            scanner,
            scan_op,
            replies,
            scans: JoinSet::new(),
            runtime: tokio::runtime::Handle::current(),
        }
    }
}

impl Client for ScanningClient {
    fn send(&mut self, requests: Vec<Request>) {
        while let Some(ended) = self.scans.try_join_next() {
            ended.expect("no scan panics");
        }
        let (scans, others): (Vec<Request>, Vec<Request>) =
            requests.into_iter().partition(|it| it.op == self.scan_op);
        for request in scans {
            let (scanner, replies) = (self.scanner.clone(), self.replies.clone());
            let bucket = request.bucket.expect("a scan is of a bucket");
            let scan = async move {
                let answer = timeout_at(request.deadline.into(), scanner.scan(bucket)).await;
                if let Ok(answer) = answer {
                    replies.send(vec![request.id], answer);
                }
            };
            self.scans.spawn_on(scan, &self.runtime);
        }
        if !others.is_empty() {
            self.scanner.client().send(others);
        }
    }
}
