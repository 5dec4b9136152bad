//! Brings a started cluster to the point where the scenario begins, and connects the loads.

use std::time::Duration;

use faultgauge_record::Span;
use faultgauge_workloads::Load;
use futures_util::future::try_join_all;

use super::{Run, SETTLES_WITHIN, retry, wait};
use crate::plan::LoadPlan;

const CONNECTS_WITHIN: Duration = Duration::from_secs(30);

impl Run {
    /// Creates the data and connects the loads, and leaves the cluster settled and freshly read.
    pub(super) async fn set_up(&self) -> Result<(), String> {
        let (plan, chores) = (&self.job.plan, &self.clients.chores);
        let unsettled = |why: String| format!("the cluster did not settle during set-up: {why}");
        for data in &plan.data {
            let created = retry(CONNECTS_WITHIN, || {
                chores.native.create((chores.bootstrap)(), data)
            })
            .await;
            created.map_err(|error| format!("cannot create `{}`: {error}", data.name))?;
        }
        self.settle(SETTLES_WITHIN).await.map_err(unsettled)?;
        if !plan.loads.is_empty() {
            // The first use of each path loads classes for seconds, which is no fault's doing.
            let warmed = self.try_fresh_clients(CONNECTS_WITHIN).await;
            warmed.map_err(|why| format!("before any fault, {why}"))?;
        }
        let early_loads = plan.loads.iter().filter(|load| load.at.is_none());
        try_join_all(early_loads.map(|load| self.connect(load))).await?;
        if plan.loads.iter().any(|load| load.preload > 0) {
            self.preload().await?;
            self.settle(SETTLES_WITHIN).await.map_err(unsettled)?;
        }
        for (plan, load) in self.early_loads() {
            if !load.catch_up().await {
                let name = &plan.workload.name;
                return Err(format!("before any fault, the scanner of {name} stalls"));
            }
        }
        self.observers.read_all().await;
        Ok(())
    }

    fn early_loads(&self) -> impl Iterator<Item = (&LoadPlan, &Load)> {
        let loads = self.job.plan.loads.iter().zip(&self.clients.loads);
        loads.filter_map(|(plan, (_, load))| Some((plan, load.get()?)))
    }

    async fn preload(&self) -> Result<(), String> {
        for (plan, load) in self.early_loads().filter(|(plan, _)| plan.preload > 0) {
            let (preloaded, name) = (load.preload(plan.preload).await, &plan.workload.name);
            preloaded.map_err(|error| format!("the load {name} cannot preload: {error}"))?;
        }
        Ok(())
    }

    pub(super) async fn any_server_failed(&self) -> &str {
        wait::until(|| {
            self.lab
                .nodes()
                .iter()
                .find(|node| node.has_failed())
                .map(|node| node.name.as_str())
        })
        .await
    }

    async fn connect(&self, load: &LoadPlan) -> Result<&Load, String> {
        let connected = retry(CONNECTS_WITHIN, || self.clients.connect(load)).await;
        connected.map_err(|error| {
            format!(
                "the load {} did not connect within {}: {error}",
                load.workload.name,
                Span(CONNECTS_WITHIN)
            )
        })
    }

    pub(super) async fn start_late(&self, load: &LoadPlan) -> Result<(), String> {
        let Some(at) = &load.at else { return Ok(()) };
        let connect = async {
            self.recorder.reach(at).await;
            self.connect(load).await
        };
        self.unless_over(connect)
            .await
            .transpose()?
            .inspect(|load| load.start());
        Ok(())
    }
}
