//! Brings a started cluster to the point where the scenario begins, and connects the loads.

use std::time::Duration;

use faultgauge_plan::LoadPlan;
use faultgauge_record::{Event, Sink, Span};
use faultgauge_workloads::Load;
use futures_util::future::try_join_all;
use tokio::time::timeout;

use super::{Context, Run, RunError, keep_asking, settle};

const CONNECTS_WITHIN: Duration = Duration::from_secs(30);
/// A client may notice that a server has gone before the harness does.
const FAILURE_SHOWS_WITHIN: Duration = Duration::from_millis(500);

impl Run {
    /// The error is the event that ends the record, and says who is to blame.
    pub(super) async fn get_ready(&self) -> Result<(), Event> {
        let failed = |name: &str| Event::SetUpFailed {
            reason: format!("{name} failed"),
        };
        let set_up = async {
            let launched = self.launch().await;
            launched.map_err(RunError::into_harness_failure)?;
            (self.set_up().await).map_err(|why| Event::SetUpFailed {
                reason: why.to_string(),
            })
        };
        let failure = tokio::select! {
            done = set_up => match done {
                Ok(()) => return Ok(()),
                Err(failure) => failure,
            },
            name = self.any_server_failed() => return Err(failed(name)),
        };
        let server = timeout(FAILURE_SHOWS_WITHIN, self.any_server_failed()).await;
        Err(server.map_or(failure, failed))
    }

    /// Creates the data and connects the loads, and leaves the cluster settled and freshly read.
    async fn set_up(&self) -> Result<(), RunError> {
        let (plan, admin) = (&self.job.plan, &self.clients.admin);
        let unsettled = "the cluster did not settle";
        for data in &plan.data {
            let created = keep_asking(CONNECTS_WITHIN, || {
                admin.system.set_up.create((admin.bootstrap)(), data)
            })
            .await;
            created.context(format_args!("cannot create `{}`", data.name))?;
        }
        // The first use of each path loads classes for seconds, which is no fault's doing.
        let warm_up = async {
            self.settle_for_now().await.context(unsettled)?;
            let warmed = self.try_fresh_clients(CONNECTS_WITHIN).await;
            warmed.map_err(|why| RunError::BeforeAnyFault(Box::new(why)))
        };
        let (settled, warmed) = tokio::join!(self.settle(), warm_up);
        settled.context(unsettled).and(warmed)?;
        try_join_all(self.early_loads().map(connect)).await?;
        if plan.loads.iter().any(|load| load.preload > 0) {
            self.preload().await?;
            self.settle().await.context(unsettled)?;
        }
        for (plan, load) in self.early_loads() {
            if !load.catch_up().await {
                return Err(RunError::ScannerStalls(plan.workload.name.clone()));
            }
        }
        if let Err(why) = self.servers.end_set_up(&self.lab) {
            let text = format!("cannot keep the list of the servers' classes: {why}");
            self.recorder.event(Event::Note { text });
        }
        self.observers.read_all().await;
        Ok(())
    }

    fn early_loads(&self) -> impl Iterator<Item = (&LoadPlan, &Load)> {
        let loads = self.job.plan.loads.iter().zip(&self.clients.loads);
        loads.filter(|(plan, _)| plan.at.is_none())
    }

    async fn preload(&self) -> Result<(), RunError> {
        for (plan, load) in self.early_loads().filter(|(plan, _)| plan.preload > 0) {
            let (preloaded, name) = (load.preload(plan.preload).await, &plan.workload.name);
            preloaded.context(format_args!("the load {name} cannot preload"))?;
        }
        Ok(())
    }

    pub(super) async fn any_server_failed(&self) -> &str {
        settle::until(|| {
            self.lab
                .nodes()
                .iter()
                .find(|node| node.has_failed())
                .map(|node| node.name.as_str())
        })
        .await
    }
}

async fn connect((plan, load): (&LoadPlan, &Load)) -> Result<(), RunError> {
    let connected = keep_asking(CONNECTS_WITHIN, || load.try_to_connect()).await;
    let (name, limit) = (&plan.workload.name, Span(CONNECTS_WITHIN));
    connected.context(format_args!(
        "the load {name} did not connect within {limit}"
    ))
}
