//! What a load does outside the run: it fills its data before, and is audited after.

use faultgauge_record::Event;

use super::fresh::try_fresh_from;
use super::preload::preload;
use super::read_back::{PATIENCE, Patience, Server, read_back_with};
use super::scan::Start;
use super::{Ledger, Load, Shared, census, scan};
use crate::{DataSet, Failure, OpKind, Workload};

impl Load {
    /// Writes so many rows, which are in no statistic but are read back like the load's own.
    pub async fn preload(&self, rows: u64) -> Result<(), Failure> {
        let ledger = preload(&self.shared.workload, &self.shared.access, rows).await?;
        self.preloaded.get_or_init(|| ledger);
        Ok(())
    }

    /// Waits until its scanner, if it has one, has read all there is. It is false if that stalls.
    pub async fn catch_up(&self) -> bool {
        let Some(scanner) = self.shared.scanner.get() else {
            return true;
        };
        let reached = scanner.reach_the_ends(&[], PATIENCE.without_progress).await;
        !reached.contains(&false)
    }

    /// A step drops the load's data, or the partition of this name. What it held is owed no more.
    pub fn data_dropped(&self, partition: Option<&str>) {
        if let Some(partition) = self.locate(partition) {
            self.shared.pacer().data_dropped(partition);
        }
    }

    /// A step has created it anew.
    pub fn data_created(&self, partition: Option<&str>) {
        if let Some(partition) = self.locate(partition) {
            self.shared.pacer().data_created(partition);
        }
    }

    /// `None` for a partition that the load does not use.
    fn locate(&self, partition: Option<&str>) -> Option<Option<usize>> {
        let data = self.shared.workload.data.as_ref()?;
        let Some(name) = partition else {
            return Some(None);
        };
        let index = data.partitions.as_ref()?.iter().position(|it| it == name)?;
        Some(Some(index))
    }

    /// Has a fresh client of its own kind do its job, on its data as that is now.
    pub async fn try_fresh(&self, data: Option<&DataSet>) -> Result<(), Failure> {
        let mut workload = Workload::clone(&self.shared.workload);
        // Only its partitions can have changed. A load that watches counts all buckets as one.
        let data = data.map(|now| DataSet {
            buckets: workload.data.as_ref().map_or(now.buckets, |it| it.buckets),
            ..now.clone()
        });
        let buckets = data.as_ref().map(DataSet::bucket_names);
        let own = workload.data.as_ref().map(DataSet::bucket_names);
        for (op, weight) in &mut workload.ops {
            let needs_buckets = op.kind.has_bucket();
            if op.needs_data
                && buckets
                    .as_ref()
                    .is_none_or(|it| needs_buckets && it.is_empty())
            {
                *weight = 0;
            }
        }
        if data.is_none() {
            workload.ops.retain(|(op, _)| !op.needs_data);
        }
        workload.data = data;
        let start = match self.shared.scanner.get() {
            Some(scanner) if buckets == own => scanner.position(),
            _ => Start::LAST_ROW,
        };
        try_fresh_from(&workload, &self.shared.access, start).await
    }

    /// Looks for a drained load's writes with fresh clients.
    pub async fn read_back(&self) -> Vec<Event> {
        self.read_back_with(PATIENCE, &self.bootstrap_servers())
            .await
    }

    /// The same through these servers, such as the ones that are up.
    pub async fn read_back_through(&self, servers: &[Server]) -> Vec<Event> {
        self.read_back_with(PATIENCE, servers).await
    }

    fn bootstrap_servers(&self) -> Vec<Server> {
        let server = |endpoint: String| Server {
            name: endpoint.clone(),
            endpoint,
        };
        (self.shared.access.bootstrap)()
            .into_iter()
            .map(server)
            .collect()
    }

    pub(super) async fn read_back_with(
        &self,
        patience: Patience,
        servers: &[Server],
    ) -> Vec<Event> {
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
            // Preloaded rows go by an index of their own.
            let (load, system) = (workload.index, &access.system);
            events.extend(read_back_with(patience, load, ledger, system, servers).await);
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
        let scanner = self.shared.scanner.get()?;
        let ledgers = self.ledgers_of_its_data(loads);
        let (findings, _) = scanner.finish(&Vec::from_iter(&ledgers), patience).await;
        Some(Event::Scanned {
            load: self.shared.workload.index,
            fresh: false,
            findings,
        })
    }

    /// Holds a row count against the rows, if the load counts them. `data` is its data as that is now.
    pub async fn audit_count(&self, loads: &[&Load], data: Option<&DataSet>) -> Option<Event> {
        self.audit_count_with(PATIENCE, loads, data).await
    }

    pub(super) async fn audit_count_with(
        &self,
        patience: Patience,
        loads: &[&Load],
        data: Option<&DataSet>,
    ) -> Option<Event> {
        let (own, ledgers) = (&*self.shared.workload, self.ledgers_of_its_data(loads));
        let (count, _) = own.ops.iter().find(|(op, _)| op.kind == OpKind::Count)?;
        // Once partitions have come or gone, nothing tells where the keys of single attempts went.
        let is_as_planned = |it: &Ledger| !it.has_drops() && it.workload().data.as_ref() == data;
        ledgers.iter().all(is_as_planned).then_some(())?;
        census::audit_count((own, &self.shared.access), count, &ledgers, patience).await
    }

    fn ledgers_of_its_data(&self, loads: &[&Load]) -> Vec<Ledger> {
        let writers = loads.iter().filter(|it| it.data_name() == self.data_name());
        writers.flat_map(|load| load.ledgers()).collect()
    }

    fn data_name(&self) -> Option<&str> {
        Some(&self.shared.workload.data.as_ref()?.name)
    }

    pub(super) fn ledgers(&self) -> Vec<Ledger> {
        let own = self.shared.pacer().ledger().clone();
        let mut preloaded = self.preloaded.get().cloned();
        preloaded.iter_mut().for_each(|rows| rows.drop_with(&own));
        preloaded.into_iter().chain([own]).collect()
    }
}
