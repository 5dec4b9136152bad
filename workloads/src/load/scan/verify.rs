//! The end of a run: a scanner reads to the end, and its rows are judged.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use faultgauge_record::{Event, ScanFindings};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::{sleep, timeout};

use super::{Audit, Scanner, Start};
use crate::load::census::look_up;
use crate::load::ledger::Ledger;
use crate::load::read_back::{LISTED_KEYS, Patience, keys_of};
use crate::pending::Session;
use crate::{Access, SCAN, Workload, logs};

impl Scanner {
    /// Says, by bucket, whether the scanner got to the end before it stalled for this long. A bucket
    /// that a step has dropped has nothing left to read.
    pub async fn reach_the_ends(
        &self,
        ledgers: &[&Ledger],
        without_progress: Duration,
    ) -> Vec<bool> {
        let mut reached = vec![false; self.buckets.into()];
        let catch_up = async |bucket| {
            if !ledgers.iter().any(|ledger| ledger.is_gone(Some(bucket))) {
                self.catch_up(bucket).await;
            }
            bucket
        };
        let mut buckets = pin!(FuturesUnordered::from_iter((0..self.buckets).map(catch_up)));
        loop {
            let progress = self.state.borrow().audit.progress();
            match timeout(without_progress, buckets.next()).await {
                Ok(Some(bucket)) => reached[usize::from(bucket)] = true,
                Err(_) if self.state.borrow().audit.progress() > progress => {}
                Ok(None) | Err(_) => return reached,
            }
        }
    }

    /// A new leader may hold a row that it does not show yet, so a missing one gets a second chance.
    pub async fn finish(
        &self,
        ledgers: &[&Ledger],
        patience: Patience,
    ) -> (ScanFindings, Vec<bool>) {
        let look = async || {
            let reached = self
                .reach_the_ends(ledgers, patience.without_progress)
                .await;
            let mut findings = self.state.borrow().audit.findings(ledgers, &reached);
            if findings.unfinished_buckets == 0 && self.state.borrow().audit.replay().is_some() {
                self.compare_with_the_table(ledgers, patience, &mut findings)
                    .await;
            }
            (findings, reached)
        };
        let first = look().await;
        if first.0.missing + first.0.unlike_table == 0 {
            return first;
        }
        sleep(patience.grace).await;
        look().await
    }

    async fn compare_with_the_table(
        &self,
        ledgers: &[&Ledger],
        patience: Patience,
        findings: &mut ScanFindings,
    ) {
        for ledger in ledgers.iter().filter(|it| !it.has_drops()) {
            let compare = |key, value: Option<&[u8]>| {
                if !self
                    .state
                    .borrow()
                    .audit
                    .replay()
                    .is_some_and(|it| it.agrees(key, value))
                {
                    findings.unlike_table += 1;
                    (findings.example).get_or_insert_with(|| {
                        format!("the changes leave key {key} unlike its row in the table")
                    });
                }
            };
            let keys = keys_of(ledger).map(|(_, key)| key);
            let compared =
                look_up((ledger.workload(), &self.access), patience, keys, compare).await;
            findings.table_is_unread |= compared.is_none();
        }
    }
}

/// Has a fresh scanner of the load's own kind of client read the whole log. It gives an
/// [`Event::ReadBack`] for each ledger, an [`Event::Scanned`] and an [`Event::ReadsChecked`].
pub(in crate::load) async fn read_back(
    workload: &Workload,
    ledgers: &[&Ledger],
    access: &Access,
    patience: Patience,
) -> Vec<Event> {
    let scans = logs::ops().into_iter().filter(|op| op.name == SCAN);
    let reader = Arc::new(Workload {
        ops: scans.map(|op| (op, 1)).collect(),
        ..workload.clone()
    });
    let events = |audit: &Audit, reached: &[bool]| {
        let load = workload.index;
        let read_backs = ledgers.iter().map(|ledger| {
            let tally = audit.tally(ledger, reached, LISTED_KEYS);
            Event::ReadBack {
                load,
                acknowledged: tally.acknowledged,
                lost: tally.missing,
                unreadable: tally.unread,
                lost_keys: tally.first_missing,
                losses: tally.losses.by_bucket(),
            }
        });
        let scanned = Event::Scanned {
            load,
            fresh: true,
            findings: audit.findings(ledgers, reached),
        };
        let checked = audit.wrong_rows(ledgers).into_event(load);
        read_backs.chain([scanned]).chain(checked).collect()
    };
    let give_up = Instant::now() + patience.without_progress;
    while Instant::now() < give_up {
        let start = Start::From(vec![0; workload.bucket_count()]);
        let session = Session::connect(access, &reader, start, patience.timeout).await;
        if let Some(scanner) = session.ok().and_then(|(_, scanner)| scanner) {
            let (_, reached) = scanner.finish(ledgers, patience).await;
            return events(&scanner.state.borrow().audit, &reached);
        }
        sleep(patience.between_passes).await;
    }
    events(&Audit::new(workload), &vec![false; workload.bucket_count()])
}
