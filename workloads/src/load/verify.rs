//! What a load does outside the run: it fills its data before, and is audited after.

use faultgauge_record::Event;

use super::preload::preload;
use super::read_back::{PATIENCE, Patience, read_back_with};
use super::{Ledger, Load, Shared, scan};
use crate::{Failure, OpKind};

impl Load {
    /// Writes so many rows, which are in no statistic but are read back like the load's own.
    pub async fn preload(&self, rows: u64) -> Result<(), Failure> {
        let ledger = preload(&self.shared.workload, &self.shared.access, rows).await?;
        self.preloaded.get_or_init(|| ledger);
        Ok(())
    }

    /// Waits until its scanner, if it has one, has read all there is. It is false if that stalls.
    pub async fn catch_up(&self) -> bool {
        let Some(scanner) = &self.scanner else {
            return true;
        };
        let reached = scanner.reach_the_ends(PATIENCE.without_progress).await;
        !reached.contains(&false)
    }

    /// Looks for a drained load's acknowledged writes with a fresh client.
    pub async fn read_back(&self) -> Vec<Event> {
        self.read_back_with(PATIENCE).await
    }

    pub(super) async fn read_back_with(&self, patience: Patience) -> Vec<Event> {
        let Shared {
            workload, access, ..
        } = &*self.shared;
        let ledgers = self.ledgers();
        if workload.is_on_a_log() && workload.plans(&OpKind::Write) {
            let ledgers: Vec<&Ledger> = ledgers.iter().collect();
            return scan::read_back(workload, &ledgers, access, patience).await;
        }
        let mut events = Vec::new();
        for ledger in &ledgers {
            let mut event =
                read_back_with(patience, ledger, &*access.native, &*access.bootstrap).await;
            // Preloaded rows go by an index of their own.
            if let Some(Event::ReadBack { load, .. }) = &mut event {
                *load = workload.index;
            }
            events.extend(event);
        }
        events
    }

    /// Judges all that its long-lived scanner delivered, against the writes of these drained loads.
    pub async fn audit_scanner(&self, loads: &[&Load]) -> Option<Event> {
        self.audit_scanner_with(PATIENCE, loads).await
    }

    pub(super) async fn audit_scanner_with(
        &self,
        patience: Patience,
        loads: &[&Load],
    ) -> Option<Event> {
        let scanner = self.scanner.as_ref()?;
        let writers = loads.iter().filter(|it| it.data_name() == self.data_name());
        let ledgers: Vec<Ledger> = writers.flat_map(|load| load.ledgers()).collect();
        let (findings, _) = scanner.finish(&Vec::from_iter(&ledgers), patience).await;
        Some(Event::Scanned {
            load: self.shared.workload.index,
            fresh: false,
            findings,
        })
    }

    fn data_name(&self) -> Option<&str> {
        Some(&self.shared.workload.data.as_ref()?.name)
    }

    pub(super) fn ledgers(&self) -> Vec<Ledger> {
        let own = self.shared.pacer().ledger().clone();
        let preloaded = self.preloaded.get().cloned();
        preloaded.into_iter().chain([own]).collect()
    }
}
