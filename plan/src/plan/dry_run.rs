//! Says what a run would do, without doing it.

use faultgauge_faults::Set;

use super::{Action, Plan, StepPlan};

impl Plan {
    /// One line for each thing that it would change, in the order of the file.
    pub fn actions(&self) -> Vec<String> {
        let (cluster, mut all) = (&self.cluster, Vec::new());
        if let Some((target, survey)) = cluster.kubernetes.as_ref().zip(cluster.survey.as_ref()) {
            all.push(format!(
                "keep a journal in a ConfigMap of the namespace {}, in the context {}, and delete it at the end",
                target.namespace, target.context
            ));
            all.extend(
                survey
                    .undoings
                    .iter()
                    .map(|it| format!("after an earlier run: {it}")),
            );
        }
        if !cluster.is_attached() {
            let servers = Vec::from_iter(cluster.nodes.iter().map(|node| node.name.as_str()));
            all.push(format!("start {} in a lab", servers.join(", ")));
        }
        let place = cluster
            .is_attached()
            .then_some(" in a new database, and remove it at the end");
        all.extend(
            self.data
                .iter()
                .map(|it| format!("create {}{}", it.name, place.unwrap_or_default())),
        );
        for load in self.loads.iter().map(|load| load.spec()) {
            let rate = load.rate.map_or("as fast as it can".to_owned(), |rate| {
                format!("at {rate}/s")
            });
            all.push(format!(
                "load {}: send {} {rate}",
                load.name,
                load.ops.join(", ")
            ));
        }
        for step in self.steps.iter().filter(|step| !step.spec.skip) {
            let actions = self
                .requests_of(step)
                .unwrap_or_else(|| match &step.action {
                    Action::Fault {
                        candidates,
                        most_targets,
                        ..
                    } if !candidates.is_empty() => {
                        vec![format!(
                            "on {}, {}",
                            some_of(candidates, *most_targets),
                            step.spec.about
                        )]
                    }
                    _ => vec![step.spec.about.clone()],
                });
            all.extend(
                actions
                    .iter()
                    .map(|it| format!("step {}, at {}: {it}", step.spec.name, step.at)),
            );
        }
        all
    }

    /// `None` unless it goes through Kubernetes.
    fn requests_of(&self, step: &StepPlan) -> Option<Vec<String>> {
        let (cluster, survey) = (&self.cluster, self.cluster.survey.as_ref()?);
        let disruption = cluster
            .kubernetes
            .as_ref()?
            .disruptions
            .get(&step.spec.name)?;
        let Action::Fault {
            candidates,
            most_targets,
            ..
        } = &step.action
        else {
            return None;
        };
        let servers = cluster.nodes.iter().zip(&cluster.attached);
        let own = servers.filter(|(node, _)| candidates.contains(&node.name));
        let (sets, pods): (Vec<&Set>, Vec<String>) = own
            .map(|(node, server)| {
                (
                    &survey.sets[&node.role],
                    survey.sets[&node.role].pod(server.id),
                )
            })
            .unzip();
        Some(disruption.actions(&some_of(&pods, *most_targets), sets.first()?))
    }
}

fn some_of(names: &[String], count: usize) -> String {
    match count < names.len() {
        true => format!("{count} of {}", names.join(", ")),
        false => names.join(", "),
    }
}
