//! Undoes what a run did outside the lab, however the run ended.
//!
//! Records a `Note` for the database, and `HarnessFailed` for whatever could not be undone.

use std::hash::{BuildHasher, RandomState};

use faultgauge_record::{Event, Phase, Sink};
use faultgauge_workloads::Load;
use tokio::time::timeout;

use super::{Run, retry};
use crate::plan::REMOVES_WITHIN;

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
        self.clients.connected().for_each(Load::stop);
        // The time that this takes must not count as time under load.
        if self.recorder.read(|analysis| analysis.snapshot().phase) == Phase::Running {
            self.recorder.event(Event::Phase(Phase::Verifying));
        }
        for reason in self.lab.commands().heal_the_rest().await {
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

    async fn remove_data(&self) -> Result<(), String> {
        let chores = &self.clients.chores;
        let remove_all = || async {
            for data in &self.job.plan.data {
                let removal = chores.native.remove((chores.bootstrap)(), data);
                removal.expect("the plan was checked").await?;
            }
            Ok::<(), faultgauge_workloads::Failure>(())
        };
        // The last third is for an attempt that hangs, so that its own error can be given.
        let removed = timeout(REMOVES_WITHIN, retry(REMOVES_WITHIN * 2 / 3, remove_all)).await;
        removed
            .map_err(|_| "no server answered".to_owned())?
            .map_err(|error| error.to_string())
    }
}
