//! Resolves selectors to the servers that they mean right now.

use std::sync::Arc;
use std::time::Duration;

use faultgauge_faults::Node;

use super::{Run, retry};
use crate::spec::selector::{Part, Selector};

const LOOK_UP_WITHIN: Duration = Duration::from_secs(10);

impl Run {
    /// Servers that are down are left out of a role, since no fault could act on them.
    pub(super) async fn select(
        &self,
        selectors: &[Selector],
        random: &mut fastrand::Rng,
    ) -> Result<Vec<Arc<Node>>, String> {
        let mut nodes: Vec<Arc<Node>> = Vec::new();
        for selector in selectors {
            for node in self.select_one(selector, random).await? {
                if !nodes.iter().any(|other| Arc::ptr_eq(other, &node)) {
                    nodes.push(node);
                }
            }
        }
        Ok(nodes)
    }

    async fn select_one(
        &self,
        selector: &Selector,
        random: &mut fastrand::Rng,
    ) -> Result<Vec<Arc<Node>>, String> {
        let such_that = |wanted: &dyn Fn(&Node) -> bool| -> Vec<Arc<Node>> {
            self.lab
                .nodes()
                .iter()
                .filter(|node| wanted(node))
                .cloned()
                .collect()
        };
        let running = |role: &str| such_that(&|node| node.role == role && node.is_up());
        let mut draw = |count: usize, mut from: Vec<Arc<Node>>| {
            random.shuffle(&mut from);
            from.get(..count).map(<[_]>::to_vec).unwrap_or_default()
        };
        let nodes = match selector {
            Selector::Named(name) => {
                [such_that(&|node| node.name == *name), running(name)].concat()
            }
            Selector::Some { count, role } => draw(*count, running(role)),
            Selector::Minority(role) => {
                draw((self.job.plan.cluster.count(role) - 1) / 2, running(role))
            }
            Selector::Leader(role) => {
                let leader = self.servers.leader_of(role);
                such_that(&|node| Some(&node.name) == leader.as_ref())
            }
            Selector::Step(name) => {
                let steps = self.recorder.read(|analysis| analysis.snapshot().steps);
                such_that(&|node| {
                    steps
                        .iter()
                        .any(|step| step.name == *name && step.nodes.contains(&node.name))
                })
            }
            Selector::Bucket { part, data, bucket } => {
                let (leader, replicas) =
                    retry(LOOK_UP_WITHIN, || self.look_up(data, bucket)).await?;
                let mut nodes = such_that(&|node| {
                    let id = node.place().id.to_string();
                    let is = |own: &String| {
                        self.job.plan.system.role[&node.role].holds_data
                            && [&id, &node.name].contains(&own)
                    };
                    is(&leader) == (*part == Part::Leader)
                        && replicas.iter().any(is)
                        && node.is_up()
                });
                if *part == Part::Follower {
                    nodes = draw(1, nodes);
                }
                nodes
            }
        };
        if nodes.is_empty() {
            return Err(format!(
                "there are not enough running servers for {selector}"
            ));
        }
        Ok(nodes)
    }

    /// A bucket's leader and replicas, by id or by name.
    async fn look_up(&self, data: &str, bucket: &str) -> Result<(String, Vec<String>), String> {
        let chores = &self.clients.chores;
        let data = self
            .job
            .plan
            .data
            .iter()
            .find(|own| own.name == data)
            .expect("the plan was checked");
        let placements = chores.native.placements((chores.bootstrap)(), data).await;
        let placements = placements
            .map_err(|error| format!("cannot look up {}/{bucket}: {error}", data.name))?;
        let placement = placements
            .into_iter()
            .find(|placement| placement.bucket == bucket);
        placement
            .and_then(|found| Some((found.leader?, found.replicas)))
            .ok_or_else(|| format!("{}/{bucket} has no leader", data.name))
    }
}
