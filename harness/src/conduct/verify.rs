//! Tries the standing checks that need the live cluster, after the last fault has healed.
//!
//! Records `Inspected`, `ReadBack` and `Scanned`.

use std::time::Duration;

use faultgauge_record::{Event, Sink, Standing};
use faultgauge_workloads::{Load, Workload, try_fresh};
use futures_util::future::try_join_all;

use super::{Run, SETTLES_WITHIN, retry};
use crate::plan::single_op_workload;

/// As long as a killed leader's session may take to expire at a server's defaults, and a little more.
const WORKS_WITHIN: Duration = Duration::from_secs(75);

impl Run {
    pub(super) async fn verify(&self) {
        let applies = |check: Standing| self.job.plan.standing.contains(&check);
        let record = |check: Standing, found: Result<&str, String>| {
            let (holds, observed) = (found.is_ok(), found.map_or_else(|why| why, str::to_owned));
            self.recorder.event(Event::Inspected {
                check,
                holds,
                observed,
            });
        };
        if applies(Standing::FullyReplicated) {
            record(
                Standing::FullyReplicated,
                self.settle(SETTLES_WITHIN)
                    .await
                    .map(|()| "nothing is offline or under-replicated"),
            );
        }
        if applies(Standing::FreshClientWorks) {
            record(
                Standing::FreshClientWorks,
                self.try_fresh_clients(WORKS_WITHIN)
                    .await
                    .map(|()| "a fresh client works"),
            );
        }
        let loads: Vec<&Load> = self.clients.connected().collect();
        for (plan, (_, load)) in self.job.plan.loads.iter().zip(&self.clients.loads) {
            let Some(load) = load.get() else { continue };
            // Only reading a log back shows a row that was appended twice.
            let shows_repeats = plan.workload.is_on_a_log();
            let mut events = Vec::new();
            if applies(Standing::NoLostWrites)
                || (shows_repeats && applies(Standing::NoWriteAppliedTwice))
            {
                events = load.read_back().await;
            }
            if applies(Standing::ScansAreExact) {
                events.extend(load.audit_scanner(&loads).await);
            }
            events
                .into_iter()
                .for_each(|event| self.recorder.event(event));
        }
    }

    /// Each load's own kind of client does that load's operations. With no load, one just connects.
    pub(super) async fn try_fresh_clients(&self, within: Duration) -> Result<(), String> {
        let loads = &self.job.plan.loads;
        if loads.is_empty() {
            let nothing = single_op_workload(0, None, None, Duration::from_secs(5));
            return retry(within, || try_fresh(&nothing, &self.clients.chores))
                .await
                .map_err(|error| error.to_string());
        }
        let tries = loads
            .iter()
            .zip(&self.clients.loads)
            .map(async |(load, (access, _))| {
                // The load itself is to create its new partitions.
                let mut data = self.job.plan.data.iter();
                let own = load.workload.data.as_ref();
                let data = own.and_then(|own| data.find(|data| data.name == own.name));
                let workload = Workload {
                    data: data.cloned(),
                    ..load.workload.clone()
                };
                let tried = retry(within, || try_fresh(&workload, access)).await;
                tried.map_err(|error| {
                    format!("a fresh client for {} fails: {error}", load.workload.name)
                })
            });
        try_join_all(tries).await.map(drop)
    }
}
