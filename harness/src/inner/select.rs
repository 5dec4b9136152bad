//! Resolves selectors to the servers that they mean right now. A choice is never of a dead server.

use std::sync::Arc;
use std::time::Duration;

use faultgauge_faults::Node;
use faultgauge_plan::spec::selector::{Part, Selector};
use tokio::time::{Instant, sleep, timeout};

use super::{Context, Run, RunError};

/// How long to wait for a server to choose, once no other step is in the way.
const FOUND_WITHIN: Duration = Duration::from_secs(30);
/// The same whatever other steps do, since they may be waiting for this one.
const PATIENCE: Duration = Duration::from_secs(120);
const LOOK_UP_WITHIN: Duration = Duration::from_secs(10);
const LOOK_EVERY: Duration = Duration::from_millis(100);

type Nodes = Vec<Arc<Node>>;

impl Run {
    /// The servers that a fault is to act on, of which it needs so many. A role means its live ones.
    pub(super) async fn targets(
        &self,
        selectors: &[Selector],
        fewest: usize,
        random: &mut fastrand::Rng,
    ) -> Result<Nodes, RunError> {
        self.find(selectors, fewest, Node::is_alive, random).await
    }

    /// The servers to listen to, or to cut targets from. A role means all, since one that is down may return.
    pub(super) async fn select(
        &self,
        selectors: &[Selector],
        random: &mut fastrand::Rng,
    ) -> Result<Nodes, RunError> {
        let found = self.find(selectors, 0, |_| true, random);
        (self.unless_over(found).await).ok_or(RunError::EndedBefore("its servers were there"))?
    }

    /// Waits until there are such servers.
    async fn find(
        &self,
        selectors: &[Selector],
        fewest: usize,
        counts_in_role: fn(&Node) -> bool,
        random: &mut fastrand::Rng,
    ) -> Result<Nodes, RunError> {
        let began = Instant::now();
        let mut calm_since = began;
        loop {
            // The draws must not depend on how many attempts it takes.
            let mut draws = random.clone();
            let why = match self.resolve(selectors, counts_in_role, &mut draws).await {
                Ok(nodes) if nodes.len() >= fewest => {
                    *random = draws;
                    return Ok(nodes);
                }
                Ok(nodes) => RunError::TooFewServers {
                    needed: fewest,
                    found: nodes.len(),
                },
                Err(why) => why,
            };
            if self.lab.is_disturbed() {
                calm_since = Instant::now();
            }
            if calm_since.elapsed() >= FOUND_WITHIN || began.elapsed() >= PATIENCE {
                return Err(why);
            }
            sleep(LOOK_EVERY).await;
        }
    }

    async fn resolve(
        &self,
        selectors: &[Selector],
        counts_in_role: fn(&Node) -> bool,
        random: &mut fastrand::Rng,
    ) -> Result<Nodes, RunError> {
        let mut nodes = Nodes::new();
        for selector in selectors {
            let found = self.resolve_one(selector, counts_in_role, random).await?;
            if found.is_empty() {
                return Err(RunError::NothingSelected(selector.clone()));
            }
            for node in found {
                if !nodes.iter().any(|other| Arc::ptr_eq(other, &node)) {
                    nodes.push(node);
                }
            }
        }
        Ok(nodes)
    }

    async fn resolve_one(
        &self,
        selector: &Selector,
        counts_in_role: fn(&Node) -> bool,
        random: &mut fastrand::Rng,
    ) -> Result<Nodes, RunError> {
        let alive = |role: &str| self.such_that(|node| node.role == role && node.is_alive());
        let mut draw = |count: usize, mut from: Nodes| {
            random.shuffle(&mut from);
            from.get(..count).map(<[_]>::to_vec).unwrap_or_default()
        };
        Ok(match selector {
            Selector::Named(name) => self.such_that(|node| {
                node.name == *name || (node.role == *name && counts_in_role(node))
            }),
            Selector::Some { count, role } => draw(*count, alive(role)),
            Selector::Minority(role) => {
                draw((self.job.plan.cluster.count(role) - 1) / 2, alive(role))
            }
            Selector::Leader(role) => self.live_leader(role).into_iter().collect(),
            Selector::Follower(role) => draw(1, self.followers(role)),
            Selector::Followers(role) => self.followers(role),
            Selector::AllBut(left_out) => {
                let left_out = Box::pin(self.resolve_one(left_out, counts_in_role, random)).await?;
                self.such_that(|node| {
                    counts_in_role(node)
                        && left_out.iter().any(|it| it.role == node.role)
                        && left_out.iter().all(|it| it.name != node.name)
                })
            }
            Selector::Caught(step) => self.such_that(|node| node.was_caught_by(step)),
            Selector::Step(name) => {
                let steps = self.recorder.read(|analysis| analysis.snapshot().steps);
                let step = steps.iter().find(|step| step.name == *name);
                self.such_that(|node| step.is_some_and(|step| step.nodes.contains(&node.name)))
            }
            Selector::Bucket { part, data, bucket } => {
                let (leader, mut others) = self.look_up(data, bucket).await?;
                others.retain(|node| node.is_alive() && node.name != leader.name);
                match part {
                    Part::Leader => vec![leader],
                    Part::Follower => draw(1, others),
                    Part::Followers => others,
                    Part::NextLeader => {
                        let isr = self.servers.history.isr_of(&format!("{data}/{bucket}"));
                        others
                            .into_iter()
                            .filter(|node| isr.contains(&node.name))
                            .take(1)
                            .collect()
                    }
                }
            }
        })
    }

    fn such_that(&self, wanted: impl Fn(&Node) -> bool) -> Nodes {
        let nodes = self.lab.nodes().iter();
        nodes.filter(|node| wanted(node)).cloned().collect()
    }

    fn live_leader(&self, role: &str) -> Option<Arc<Node>> {
        (self.such_that(|node| node.role == role && serves(node) && self.servers.leads(node))).pop()
    }

    /// Without a leader, any of them might be the next.
    fn followers(&self, role: &str) -> Nodes {
        let leader = self.live_leader(role);
        let follows = |node: &Node| leader.as_ref().is_some_and(|it| it.name != node.name);
        self.such_that(|node| node.role == role && node.is_alive() && follows(node))
    }

    /// A bucket's live leader, and its replicas in the system's own order.
    async fn look_up(&self, data: &str, bucket: &str) -> Result<(Arc<Node>, Nodes), RunError> {
        let (plan, admin) = (&self.job.plan, &self.clients.admin);
        let leaderless = || RunError::NoLeader(format!("{data}/{bucket}"));
        if let Some(role) = plan
            .system
            .role_that_leads_data(&*admin.system.capabilities)
        {
            let leader = self.live_leader(role).ok_or_else(leaderless)?;
            return Ok((leader, self.such_that(|node| node.role == role)));
        }
        let set = plan.data.iter().find(|own| own.name == data);
        let placements = admin
            .system
            .lookup
            .placements((admin.bootstrap)(), set.expect("the plan was checked"));
        let cannot = format!("cannot look up {data}/{bucket}");
        let placements = timeout(LOOK_UP_WITHIN, placements).await;
        let placements = placements
            .map_err(|_| RunError::NoAnswer)
            .context(&cannot)?
            .context(&cannot)?;
        let placement = placements.into_iter().find(|own| own.bucket == bucket);
        let placement = placement.ok_or_else(leaderless)?;
        // A server is known by its id or by its name.
        let among = |names: &[String]| {
            self.such_that(|node| {
                plan.system.role[&node.role].holds_data
                    && (names.contains(&node.place().id.to_string()) || names.contains(&node.name))
            })
        };
        let leader = among(placement.leader.as_slice()).pop();
        let leader = leader.filter(|node| serves(node)).ok_or_else(leaderless)?;
        Ok((
            leader,
            placement.replicas.chunks(1).flat_map(among).collect(),
        ))
    }
}

/// What is said of a server that is still starting was true of its last process.
fn serves(node: &Node) -> bool {
    node.is_alive() && node.is_ready()
}
