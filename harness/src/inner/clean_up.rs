//! Undoes what a run did outside the lab, however the run ended.
//!
//! Records a `Note` for the database, and `HarnessFailed` for whatever could not be undone.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use faultgauge_plan::REMOVES_WITHIN;
use faultgauge_record::{Event, Phase, Sink};
use faultgauge_workloads::Load;
use tokio::time::timeout;

use super::settle::until;
use super::{Run, RunError, retry};

const QUIET_WITHIN: Duration = Duration::from_secs(10);
const KEEPS_TRYING_FOR: Duration = Duration::from_secs(60);

/// It comes from the kernel's randomness and not from the seed, so a repeat of a run has another.
pub(super) fn fresh_database_name() -> String {
    format!("faultgauge_{:016x}", RandomState::new().hash_one(()))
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
        for error in self.lab.commands().heal_the_rest().await {
            let reason = error.to_string();
            self.recorder.event(Event::HarnessFailed { reason });
        }
        let Some(database) = self.database() else {
            return;
        };
        self.recorder.event(match self.remove_data().await {
            Ok(()) => Event::Note { text: format!("the database {database} is removed") },
            Err(why) => Event::HarnessFailed {
                reason: format!("the database {database} may be left on the cluster, so remove it yourself: {why}"),
            },
        });
    }

    async fn remove_data(&self) -> Result<(), RunError> {
        let admin = &self.clients.admin;
        let remove_all = || async {
            for data in &self.job.plan.data {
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
