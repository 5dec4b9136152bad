//! Gets the run its cluster: a new one in the lab, or one that already runs.
//!
//! Records a `Note` for each thing that is particular to an attached cluster.

use std::path::Path;
use std::sync::Arc;

use faultgauge_faults::{Lab, LabError, Program};
use faultgauge_plan::Plan;
use faultgauge_record::{Event, Sink};

use super::clients::contact;
use super::{Run, RunError, step};

pub(super) async fn lab_for(
    plan: &Plan,
    folder: &Path,
    program: Arc<dyn Program>,
    sink: Arc<dyn Sink>,
) -> Result<Lab, LabError> {
    let (cluster, system) = (&plan.cluster, &plan.system);
    if cluster.is_attached() {
        let kubernetes = cluster.kubernetes.clone().zip(cluster.survey.clone());
        Lab::attach(cluster.remotes(system), kubernetes, folder, program, sink).await
    } else {
        Lab::build(cluster.places(system), cluster.names, folder, program, sink).await
    }
}

impl Run {
    pub(super) async fn launch(&self) -> Result<(), RunError> {
        if self.job.plan.cluster.is_attached() {
            if let Some(kubernetes) = self.lab.kubernetes() {
                self.take_over(kubernetes).await?;
            }
            self.note_attachment();
            return Ok(());
        }
        step::prepare(self)?;
        Ok(self.lab.start(self.lab.nodes()).await?)
    }

    fn note_attachment(&self) {
        let plan = &self.job.plan;
        let note = |text: String| self.recorder.event(Event::Note { text });
        for node in self.lab.nodes().iter().filter(|node| node.is_up()) {
            note(format!(
                "{} is attached at {}",
                node.name,
                contact(node, false)
            ));
        }
        let signals = plan.signals.iter().map(|signal| signal.name.as_str());
        let unseen: Vec<&str> = signals
            .filter(|name| !plan.system.signal.contains_key(*name))
            .collect();
        note(format!("not observed from outside: {}", unseen.join(", ")));
        if let Some(name) = self.database() {
            note(format!("the run's data goes into a new database, {name}"));
        }
        // Should the run be killed, the record has to say what it left behind.
        self.recorder.flush();
    }
}
