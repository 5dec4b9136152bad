//! Tries the default checks that need the live cluster, after the last fault has healed.
//!
//! Records `Inspected`, `ReadBack`, `ServerReadBack`, `ReadsChecked`, `RowsUncounted` and `Scanned`.

use std::time::Duration;

use faultgauge_plan::{LoadPlan, single_op_workload};
use faultgauge_record::{DefaultCheck, Event, Sink};
use faultgauge_workloads::{OpKind, Server, try_fresh};
use futures_util::future::try_join_all;

use super::clients::contact;
use super::{Context, Run, RunError, keep_asking, retry};

const ANSWERS_WITHIN: Duration = Duration::from_secs(5);
/// As long as a killed leader's session may take to expire at a server's defaults, and a little more.
const WORKS_WITHIN: Duration = Duration::from_secs(75);

impl Run {
    pub(super) async fn verify(&self) {
        let applies = |check: DefaultCheck| self.job.plan.default_checks.contains(&check);
        let record = async |check: DefaultCheck, found: Result<&str, RunError>| {
            let (holds, observed) = (
                found.is_ok(),
                found.map_or_else(|why| why.to_string(), str::to_owned),
            );
            self.recorder.event(Event::Inspected {
                check,
                holds,
                observed,
            });
            if !holds {
                self.take_dumps(&format!("{} does not hold", check.name()))
                    .await;
            }
        };
        if applies(DefaultCheck::FullyReplicated) {
            record(
                DefaultCheck::FullyReplicated,
                self.settle()
                    .await
                    .map(|()| "nothing is offline or under-replicated")
                    .map_err(RunError::from),
            )
            .await;
        }
        if applies(DefaultCheck::FreshClientWorks) {
            record(
                DefaultCheck::FreshClientWorks,
                self.try_everything().await.map(|()| "a fresh client works"),
            )
            .await;
        }
        if let Some(how) = self
            .job
            .plan
            .system
            .replicas
            .as_ref()
            .filter(|_| applies(DefaultCheck::ReplicasAgree))
        {
            self.recorder.event(self.compare_replicas(how).await);
        }
        let loads = Vec::from_iter(&self.clients.loads);
        for (plan, load) in self.job.plan.loads.iter().zip(&loads) {
            // Only reading a log back shows a row that was appended twice.
            let shows_repeats = plan.workload.is_on_a_log();
            let mut events = Vec::new();
            if (applies(DefaultCheck::NoLostWrites) && !plan.may_lose_writes)
                || (shows_repeats && applies(DefaultCheck::NoWriteAppliedTwice))
            {
                events = load.read_back_through(&self.servers_of(plan)).await;
                events.retain(|it| !(plan.may_lose_writes && matches!(it, Event::ReadBack { .. })));
            }
            if applies(DefaultCheck::NoWrongReads) {
                let data = plan
                    .workload
                    .data
                    .as_ref()
                    .and_then(|it| self.data.named(&it.name));
                events.extend(load.audit_count(&loads, data.as_ref()).await);
            }
            if applies(DefaultCheck::ScansAreExact) {
                events.extend(load.audit_scanner(&loads).await);
            }
            events
                .into_iter()
                .for_each(|event| self.recorder.event(event));
        }
    }

    /// Those that a load may contact, and that are up.
    fn servers_of(&self, load: &LoadPlan) -> Vec<Server> {
        let by_name = self.job.plan.cluster.names.is_some();
        let nodes = self.lab.nodes().iter();
        let nodes = nodes.filter(|node| load.bootstrap.contains(&node.name) && node.is_up());
        let servers = nodes.map(|node| Server {
            name: node.name.clone(),
            endpoint: contact(node, by_name),
        });
        servers.collect()
    }

    /// Loads may need only a part of the cluster, so its control plane is tried too.
    async fn try_everything(&self) -> Result<(), RunError> {
        let roles = &self.job.plan.system.role;
        let mut nodes = self.lab.nodes().iter();
        if !nodes.any(|node| node.is_up() && roles[&node.role].serves_clients) {
            return Err(RunError::NoServer);
        }
        let (plan, within) = (&self.job.plan, self.patience().unwrap_or(WORKS_WITHIN));
        if plan.loads.is_empty() && plan.system.admin_ops.is_empty() {
            // Connecting alone may prove nothing, so the data is read in place of a load.
            retry(within, || self.read_all_data()).await?;
        }
        tokio::try_join!(self.try_fresh_clients(within), self.try_admin(within)).map(drop)
    }

    /// Each load's own kind of client does that load's operations.
    pub(super) async fn try_fresh_clients(&self, within: Duration) -> Result<(), RunError> {
        let loads = self.job.plan.loads.iter().zip(&self.clients.loads);
        let tries = loads.map(async |(plan, load)| {
            // Without its new partitions, which the load itself is to create.
            let data = (plan.workload.data.as_ref()).and_then(|own| self.data.named(&own.name));
            let tried = keep_asking(within, || load.try_fresh(data.as_ref())).await;
            tried.context(format_args!(
                "a fresh client for {} fails",
                plan.workload.name
            ))
        });
        try_join_all(tries).await.map(drop)
    }

    /// Does the first of the system's `admin_ops` that suits this run. With none, it just connects.
    async fn try_admin(&self, within: Duration) -> Result<(), RunError> {
        let (plan, admin) = (&self.job.plan, &self.clients.admin);
        let (ops, data) = (
            admin.system.capabilities.ops(),
            self.data.all().into_iter().next(),
        );
        let named = plan.system.admin_ops.iter();
        let mut named = named.filter_map(|name| ops.iter().find(|op| op.name == *name));
        let op = named.find(|op| {
            (data.is_some() || !op.needs_data)
                && (!plan.cluster.is_attached() || admin.system.capabilities.stays_in_database(op))
        });
        let data = data.filter(|_| op.is_some_and(|op| op.needs_data));
        let mut workload = single_op_workload(plan.loads.len(), None, data, ANSWERS_WITHIN);
        if let Some(op) = op {
            // A drop that has its create beside it does both, and leaves nothing behind.
            let drop = ops
                .iter()
                .find(|it| it.kind == OpKind::Drop(op.name.clone()));
            workload.ops = match drop {
                Some(drop) => vec![(op.clone(), 0), (drop.clone(), 1)],
                None => vec![(op.clone(), 1)],
            };
        }
        let tried = retry(within, || try_fresh(&workload, admin)).await;
        let verb = op.map_or("connect", |op| &op.name);
        tried.context(format_args!("a fresh client cannot {verb}"))
    }
}
