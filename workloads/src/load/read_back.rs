//! Reads a load's acknowledged writes back, in passes, each on a fresh client.
//!
//! A key is found, lost or unreadable. It is lost only if it is still wrong after a grace period,
//! since a server may hold a write that it does not show yet: a new leader, for one.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use faultgauge_record::Event;

use super::fresh::Session;
use super::keys::Key;
use super::ledger::{Ledger, NumberSet};
use crate::{Answer, Bootstrap, Native, OpKind, Request, Workload};

pub(super) const LISTED_KEYS: usize = 100;
const MAX_KEYS_IN_FLIGHT: usize = 4096;
const MAX_BYTES_IN_FLIGHT: usize = 4 << 20;
const KEYS_PER_REQUEST: usize = 256;

#[derive(Clone, Copy)]
pub(super) struct Patience {
    /// For connecting, and for each read.
    pub timeout: Duration,
    pub between_passes: Duration,
    /// From a bucket's first wrong answer until its wrong answers count.
    pub grace: Duration,
    /// How long to go on when no key gets settled.
    pub without_progress: Duration,
}

pub(super) const PATIENCE: Patience = Patience {
    timeout: Duration::from_secs(5),
    between_passes: Duration::from_millis(500),
    grace: Duration::from_secs(3),
    without_progress: Duration::from_secs(20),
};

/// Gives an [`Event::ReadBack`], or `None` for a load that does not write. Its numbers count keys,
/// which are the same as writes unless the load repeats its keys.
pub(super) async fn read_back_with(
    patience: Patience,
    ledger: &Ledger,
    native: &dyn Native,
    bootstrap: &(dyn Fn() -> Bootstrap + Send + Sync),
) -> Option<Event> {
    let workload = ledger.workload();
    if !workload.plans(&OpKind::Write) {
        return None;
    }
    let places = 0..ledger.places();
    let acknowledged = places.filter(|at| ledger.is_acknowledged(*at)).count() as u64;
    let mut audit = Audit {
        ledger,
        patience,
        unsettled: acknowledged,
        retry: None,
        first_wrong: HashMap::new(),
        last_progress: Instant::now(),
        lost: 0,
        lost_keys: BTreeSet::new(),
    };
    if let Some(read) = native.ops().into_iter().find(|op| op.kind == OpKind::Read) {
        let reader = Arc::new(Workload {
            ops: vec![(read, 1)],
            timeout: patience.timeout,
            batch_delay: Duration::ZERO,
            batch_rows: KEYS_PER_REQUEST,
            ..workload.clone()
        });
        let mut passes: usize = 0;
        while audit.unsettled > 0 && audit.has_patience() {
            // Another server goes first each time, lest one with a stale view mislead every pass.
            let mut servers = bootstrap();
            let first = passes.checked_rem(servers.len()).unwrap_or(0);
            servers.rotate_left(first);
            passes += 1;
            if let Ok(session) = Session::open(native, &reader, servers, patience.timeout).await {
                audit.pass(session).await;
            }
            if audit.unsettled > 0 {
                tokio::time::sleep(patience.between_passes).await;
            }
        }
    }
    Some(Event::ReadBack {
        load: workload.index,
        acknowledged,
        lost: audit.lost,
        unreadable: audit.unsettled,
        lost_keys: audit.lost_keys.into_iter().collect(),
    })
}

struct Audit<'a> {
    ledger: &'a Ledger,
    patience: Patience,
    unsettled: u64,
    /// The places that the last pass left unsettled. `None` before the first.
    retry: Option<NumberSet>,
    /// By bucket.
    first_wrong: HashMap<Option<u16>, Instant>,
    last_progress: Instant,
    lost: u64,
    lost_keys: BTreeSet<u64>,
}

/// What one pass leaves for the next.
#[derive(Default)]
struct Leftovers {
    places: NumberSet,
    /// Buckets that gave no answer. Asking them on would cost a time-out for each chunk.
    silent: HashSet<Option<u16>>,
}

impl Audit<'_> {
    fn has_patience(&self) -> bool {
        self.last_progress.elapsed() < self.patience.without_progress
    }

    async fn pass(&mut self, mut session: Session) {
        let value_bytes = self.ledger.workload().value_bytes.max(1);
        let chunk_keys = (MAX_BYTES_IN_FLIGHT / value_bytes).clamp(1, MAX_KEYS_IN_FLIGHT);
        let (mut keys, mut chunk, mut left) =
            (self.ledger.keys(), Vec::new(), Leftovers::default());
        for place in 0..self.ledger.places() {
            let key = keys.next_key();
            let wanted = match &self.retry {
                None => self.ledger.is_acknowledged(place),
                Some(retry) => retry.contains(place),
            };
            if wanted && (left.silent.contains(&key.bucket) || !self.has_patience()) {
                left.places.insert(place);
            } else if wanted {
                chunk.push((place, key));
            }
            if chunk.len() == chunk_keys {
                self.read(&mut session, mem::take(&mut chunk), &mut left)
                    .await;
            }
        }
        self.read(&mut session, chunk, &mut left).await;
        self.retry = Some(left.places);
    }

    async fn read(&mut self, session: &mut Session, chunk: Vec<(u64, Key)>, left: &mut Leftovers) {
        let asked = Instant::now();
        let requests = chunk.iter().map(|(_, key)| Request {
            key: key.key,
            bucket: key.bucket,
            ..Request::bare(0, asked + self.patience.timeout)
        });
        let answers = session.ask(requests.collect()).await;
        let answered = Instant::now();
        for ((place, key), answer) in chunk.into_iter().zip(answers) {
            let Some(Answer::Value(value)) = answer else {
                left.silent.insert(key.bucket);
                left.places.insert(place);
                continue;
            };
            if !value.is_some_and(|value| self.ledger.allows(place, &value)) {
                let first_wrong = *self.first_wrong.entry(key.bucket).or_insert_with(|| {
                    // So that patience outlasts the grace.
                    self.last_progress = answered;
                    answered
                });
                if asked < first_wrong + self.patience.grace {
                    left.places.insert(place);
                    continue;
                }
                self.lost += 1;
                self.lost_keys.insert(key.key);
                if self.lost_keys.len() > LISTED_KEYS {
                    self.lost_keys.pop_last();
                }
            }
            self.unsettled -= 1;
            self.last_progress = answered;
        }
    }
}
