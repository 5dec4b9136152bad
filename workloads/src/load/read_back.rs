//! Reads a load's keys back after the run, by every route that could give another answer.
//!
//! A key is found, lost or unreadable. It is lost when one route still answers wrongly after a grace
//! period, since a server may hold a write that it does not show yet: a new leader, for one.

use std::collections::{BTreeMap, HashSet};
use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use faultgauge_record::Event;
use futures_util::future::join_all;
use roaring::{MultiOps, RoaringTreemap};
use tokio::time::sleep;

use super::keys::Key;
use super::ledger::{Ledger, Wrong};
use super::losses::Losses;
use super::reads::Findings;
use crate::pending::Session;
use crate::{Answer, Bootstrap, OpKind, SystemDriver, Workload};

pub(super) const LISTED_KEYS: usize = 100;
const MAX_KEYS_IN_FLIGHT: usize = 4096;
const MAX_BYTES_IN_FLIGHT: usize = 4 << 20;
const KEYS_PER_REQUEST: usize = 1024;

/// A server that clients may contact.
#[derive(Debug, Clone)]
pub struct Server {
    pub name: String,
    pub endpoint: String,
}

#[derive(Clone, Copy)]
pub(super) struct Patience {
    /// For connecting, and for each read.
    pub timeout: Duration,
    pub between_passes: Duration,
    /// From a route's wrong answers until it is asked for the answers that count.
    pub grace: Duration,
    /// How long to go on when no key gets an answer.
    pub without_progress: Duration,
}

pub(super) const PATIENCE: Patience = Patience {
    timeout: Duration::from_secs(5),
    between_passes: Duration::from_millis(500),
    grace: Duration::from_secs(3),
    without_progress: Duration::from_secs(20),
};

/// Gives an [`Event::ReadBack`] first, or nothing for a load that does not write. Its numbers count
/// keys, which are the same as writes unless the load repeats its keys.
pub(super) async fn read_back_with(
    patience: Patience,
    load: usize,
    ledger: &Ledger,
    system: &SystemDriver,
    servers: &[Server],
) -> Vec<Event> {
    let workload = ledger.workload();
    if !workload.plans(&OpKind::Write) {
        return Vec::new();
    }
    let owed = places_where(ledger, |place, bucket| ledger.is_owed(place, bucket));
    let endpoints = servers.iter().map(|it| it.endpoint.clone()).collect();
    let routes = system
        .capabilities
        .routes(endpoints, workload.data.as_ref());
    let reader = reader_for(workload, system, patience);
    let audits = reader.iter().flat_map(|reader| {
        routes.iter().map(|servers| Audit {
            ledger,
            owed: &owed,
            system,
            reader,
            servers,
            is_the_only_route: routes.len() == 1,
            patience,
        })
    });
    let found = join_all(audits.map(Audit::run)).await;

    let lost = found.iter().map(|it| &it.lost).union();
    let unreadable = (found.iter()).fold(owed.clone(), |all, it| all & &it.unanswered);
    let (mut lost_keys, mut losses) = (Vec::new(), Losses::default());
    let all_lost = keys_of(ledger).filter(|(place, _)| lost.contains(*place));
    for (place, key) in all_lost.take(lost.len() as usize) {
        losses.add(key.bucket, ledger.written_at(place));
        if lost_keys.len() < LISTED_KEYS {
            lost_keys.push(key.key);
        }
    }
    lost_keys.sort_unstable();
    let mut events = vec![Event::ReadBack {
        load,
        acknowledged: owed.len(),
        lost: lost.len(),
        unreadable: unreadable.len(),
        lost_keys,
        losses: losses.by_bucket(),
    }];
    // Where all agree, no server stands out.
    let differs =
        |it: &Found| it.lost != lost || it.unanswered.intersection_len(&owed) > unreadable.len();
    if found.iter().any(differs) {
        events.extend(routes.iter().zip(&found).filter_map(|(route, it)| {
            let server = servers
                .iter()
                .find(|it| Some(&it.endpoint) == route.first())?;
            let (lost, unreadable) = (it.lost.len(), it.unanswered.intersection_len(&owed));
            (lost + unreadable > 0).then(|| Event::ServerReadBack {
                load,
                server: server.name.clone(),
                lost,
                unreadable,
            })
        }));
    }
    events.extend(wrong_answers(ledger, &found, &lost).into_event(load));
    events
}

/// Each key counts once. One that is counted as lost counts again only if it has outlived its delete.
fn wrong_answers(ledger: &Ledger, found: &[Found], lost: &RoaringTreemap) -> Findings {
    let mut findings = Findings::default();
    findings.reads = found.iter().map(|it| it.answers).sum();
    let mut counted = lost.clone();
    for (how, places) in found.iter().flat_map(|it| &it.wrong) {
        let new = match how {
            // A server that is catching up may show it for a moment.
            Wrong::Returned => places & lost,
            _ => places - &counted,
        };
        let first = new.min().and_then(|at| keys_of(ledger).nth(at as usize));
        if let Some((_, key)) = first {
            findings.note(key.key, *how, new.len());
        }
        counted |= new;
    }
    findings
}

pub(super) fn keys_of(ledger: &Ledger) -> impl Iterator<Item = (u64, Key)> {
    let mut keys = ledger.keys();
    (0..ledger.places()).map(move |place| (place, keys.next_key()))
}

/// A key's bucket takes time to work out, and matters only once a step has dropped data.
fn places_where(ledger: &Ledger, holds: impl Fn(u64, Option<u16>) -> bool) -> RoaringTreemap {
    let mut keys = ledger.has_drops().then(|| ledger.keys());
    let mut bucket = || keys.as_mut()?.next_key().bucket;
    let others = (0..ledger.places()).filter(|place| !holds(*place, bucket()));
    let mut all = RoaringTreemap::new();
    all.insert_range(0..ledger.places());
    all - RoaringTreemap::from_iter(others)
}

pub(super) fn reader_for(
    load: &Workload,
    system: &SystemDriver,
    patience: Patience,
) -> Option<Arc<Workload>> {
    let read = system
        .capabilities
        .ops()
        .into_iter()
        .find(|op| op.kind == OpKind::Read)?;
    Some(Arc::new(Workload {
        ops: vec![(read, 1)],
        timeout: patience.timeout,
        batch_delay: Duration::ZERO,
        batch_rows: KEYS_PER_REQUEST,
        ..load.clone()
    }))
}

pub(super) fn keys_in_flight(reader: &Workload) -> usize {
    (MAX_BYTES_IN_FLIGHT / reader.value_bytes.max(1)).clamp(1, MAX_KEYS_IN_FLIGHT)
}

/// The read-back by one route.
struct Audit<'a> {
    ledger: &'a Ledger,
    owed: &'a RoaringTreemap,
    system: &'a SystemDriver,
    reader: &'a Arc<Workload>,
    servers: &'a Bootstrap,
    is_the_only_route: bool,
    patience: Patience,
}

/// What one route answered. The sets hold places.
#[derive(Default)]
struct Found {
    answers: u64,
    lost: RoaringTreemap,
    unanswered: RoaringTreemap,
    /// They had a value that they never should have, if only once.
    wrong: BTreeMap<Wrong, RoaringTreemap>,
}

impl Audit<'_> {
    async fn run(self) -> Found {
        let mut found = Found::default();
        self.sweep(&mut found).await;
        // All keys are read again, or a server that is wrong at random would be let off by luck.
        while !found.lost.is_empty() {
            sleep(self.patience.grace).await;
            let before = mem::take(&mut found.lost);
            self.sweep(&mut found).await;
            let is_catching_up = found.lost.is_subset(&before) && found.lost != before;
            // Falling silent does not clear a key.
            found.lost |= before & &found.unanswered;
            found.unanswered -= &found.lost;
            if !is_catching_up || !found.unanswered.is_empty() {
                break;
            }
        }
        found
    }

    /// Reads each key once, asking again for those that get no answer.
    async fn sweep(&self, found: &mut Found) {
        found.unanswered = places_where(self.ledger, |_, bucket| !self.ledger.is_gone(bucket));
        let (mut servers, mut last_progress) = (self.servers.clone(), Instant::now());
        loop {
            let before = found.unanswered.len();
            let session = Session::open(
                &*self.system.load,
                self.reader,
                servers.clone(),
                self.patience.timeout,
            );
            if before > 0
                && let Ok(session) = session.await
            {
                self.pass(session, found).await;
            }
            if found.unanswered.len() < before {
                last_progress = Instant::now();
            }
            let is_stalled = last_progress.elapsed() >= self.patience.without_progress;
            if is_stalled || found.unanswered.is_disjoint(self.owed) {
                return;
            }
            // Another server goes first, lest one with a stale view mislead every pass.
            if self.is_the_only_route && !servers.is_empty() {
                servers.rotate_left(1);
            }
            sleep(self.patience.between_passes).await;
        }
    }

    async fn pass(&self, session: Session, found: &mut Found) {
        let chunk_keys = keys_in_flight(self.reader);
        // Asking on in a bucket that gave no answer would cost a time-out for each chunk.
        let mut silent: HashSet<Option<u16>> = HashSet::new();
        let (unanswered, mut last_progress) = (found.unanswered.clone(), Instant::now());
        let mut places = unanswered.iter().peekable();
        let mut keys = keys_of(self.ledger).filter(|(place, _)| places.next_if_eq(place).is_some());
        while last_progress.elapsed() < self.patience.without_progress {
            let wanted = keys.by_ref().filter(|(_, it)| !silent.contains(&it.bucket));
            let chunk: Vec<(u64, Key)> = wanted.take(chunk_keys).collect();
            if chunk.is_empty() {
                return;
            }
            let deadline = Instant::now() + self.patience.timeout;
            let requests = chunk.iter().map(|(_, key)| key.read(deadline));
            let answers = session.ask(requests.collect()).await;
            let before = found.answers;
            for ((place, key), answer) in chunk.into_iter().zip(answers) {
                if let Some(Answer::Value(value)) = answer {
                    self.judge(place, value.as_deref(), found);
                } else {
                    silent.insert(key.bucket);
                }
            }
            if found.answers > before {
                last_progress = Instant::now();
            }
        }
    }

    fn judge(&self, place: u64, value: Option<&[u8]>, found: &mut Found) {
        let ledger = self.ledger;
        found.answers += 1;
        found.unanswered.remove(place);
        let (holds, wrong) = ledger.judge(place, value);
        if !holds && self.owed.contains(place) {
            found.lost.insert(place);
        }
        if let Some(how) = wrong {
            found.wrong.entry(how).or_default().insert(place);
        }
    }
}
