//! Undoes what a run did outside the lab, however the run ended, and what an earlier one left in Kubernetes.
//!
//! Records a `Note` for the database, and `HarnessFailed` for whatever could not be undone.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use faultgauge_faults::Kubernetes;
use faultgauge_plan::REMOVES_WITHIN;
use faultgauge_record::{Event, Phase, Sink};
use faultgauge_workloads::{DataSet, Load};
use tokio::time::timeout;

use super::settle::until;
use super::{Context, Run, RunError, retry};

const DATABASE_PREFIX: &str = "faultgauge_";
const QUIET_WITHIN: Duration = Duration::from_secs(10);
const KEEPS_TRYING_FOR: Duration = Duration::from_secs(60);

/// It comes from the kernel's randomness and not from the seed, so a repeat of a run has another.
pub(super) fn fresh_database_name() -> String {
    format!("{DATABASE_PREFIX}{:016x}", RandomState::new().hash_one(()))
}

impl Run {
    pub(super) fn database(&self) -> Option<&str> {
        self.job.plan.data.first()?.database.as_deref()
    }

    /// Heals come first, since a faulty cluster may be unable to remove anything.
    pub(super) async fn clean_up(&self) {
        self.clients.loads.iter().for_each(Load::stop);
        // The time that this takes must not count as time under load.
        if self.recorder.read(|analysis| analysis.snapshot().phase) == Phase::Running {
            self.recorder.event(Event::Phase(Phase::Verifying));
        }
        let fail = |reason: String| self.recorder.event(Event::HarnessFailed { reason });
        for error in self.lab.commands().heal_the_rest().await {
            fail(error.to_string());
        }
        let Some(kubernetes) = self.lab.kubernetes() else {
            if let Err(why) = self.remove_database(&self.job.plan.data).await {
                fail(why.to_string());
            }
            return;
        };
        let restored = kubernetes.restore().await;
        let removed = match kubernetes.is_followed() {
            true => self.replace_noted_data(kubernetes, &[]).await,
            false => Ok(()),
        };
        let all = [
            restored.map_err(RunError::from),
            removed,
            kubernetes.end().await.map_err(RunError::from),
        ];
        if let Some(why) = all.into_iter().find_map(Result::err) {
            fail(format!(
                "{why}. The next run in this namespace undoes what is left"
            ));
        }
    }

    /// Takes the namespace, undoes what an earlier run left there, and notes the data of this one.
    pub(super) async fn take_over(&self, kubernetes: &Kubernetes) -> Result<(), RunError> {
        kubernetes.begin().await?;
        self.replace_noted_data(kubernetes, &self.job.plan.data)
            .await
    }

    /// Removes the data that the journal lists, and lists `next` in its place. Anybody may have
    /// written to the journal, so only a database with the prefix is removed.
    async fn replace_noted_data(
        &self,
        kubernetes: &Kubernetes,
        next: &[DataSet],
    ) -> Result<(), RunError> {
        let left = kubernetes.data_left().await?.into_iter();
        let left = left.filter_map(|data| serde_json::from_value::<DataSet>(data).ok());
        let is_own = |data: &DataSet| {
            (data.database.as_ref()).is_some_and(|it| it.starts_with(DATABASE_PREFIX))
        };
        self.remove_database(&Vec::from_iter(left.filter(is_own)))
            .await?;
        let next = next.iter().map(|data| serde_json::json!(data));
        Ok(kubernetes.note_data(next.collect()).await?)
    }

    async fn remove_database(&self, all: &[DataSet]) -> Result<(), RunError> {
        let Some(name) = all.first().and_then(|data| data.database.as_ref()) else {
            return Ok(());
        };
        let left = format!("the database {name} may be left on the cluster, so remove it yourself");
        self.remove_data(all).await.context(left)?;
        let text = format!("the database {name} is removed");
        self.recorder.event(Event::Note { text });
        Ok(())
    }

    async fn remove_data(&self, all: &[DataSet]) -> Result<(), RunError> {
        let admin = &self.clients.admin;
        let remove_all = || async {
            for data in all {
                admin
                    .system
                    .set_up
                    .remove((admin.bootstrap)(), data)
                    .await?;
            }
            Ok::<(), faultgauge_workloads::Failure>(())
        };
        let quiet_then_remove = async {
            // A write that is still on its way could bring its key back.
            let is_quiet = || self.clients.loads.iter().all(Load::is_quiet).then_some(());
            let _ = timeout(QUIET_WITHIN, until(is_quiet)).await;
            retry(KEEPS_TRYING_FOR, remove_all).await
        };
        let removed = timeout(REMOVES_WITHIN, quiet_then_remove).await;
        Ok(removed.map_err(|_| RunError::NoAnswer)??)
    }
}
