//! Keeps a drawn plan within what the system claims to survive, and fair to its clients.

use fastrand::Rng;
use faultgauge_faults::Harm;

use super::stage::Link;
use crate::input::{Key, Problem};
use crate::plan::{Action, Plan};

pub(super) struct Limits<'a> {
    plan: &'a Plan,
    /// A server that every client was told of. It keeps its address, so that they can find the rest.
    anchor: Option<&'a String>,
    /// Whether an earlier step has given a server another address.
    pub has_moved: bool,
}

impl Link {
    pub fn harm(&self) -> Option<Harm> {
        self.plan.fault().map(|fault| fault.harm())
    }

    /// The servers that it may take, and how many of them at most.
    pub fn targets(&self) -> (&[String], usize) {
        match &self.plan.action {
            Action::Fault {
                candidates,
                most_targets,
                ..
            } => (candidates, *most_targets),
            _ => (&[], 0),
        }
    }
}

impl<'a> Limits<'a> {
    pub fn new(plan: &'a Plan, random: &mut Rng) -> Self {
        let names = plan.cluster.nodes.iter().map(|node| &node.name);
        let shared =
            names.filter(|name| plan.loads.iter().all(|load| load.bootstrap.contains(name)));
        // Each role has the same chance, however few servers it has.
        let shared = Vec::from_iter(shared);
        let role_of = |name: &&String| name.rsplit_once('-').map(|(role, _)| role.to_owned());
        let roles = Vec::from_iter(shared.chunk_by(|a, b| role_of(a) == role_of(b)));
        let anchor = random
            .choice(roles)
            .and_then(|role| random.choice(role))
            .copied();
        Self {
            plan,
            anchor,
            has_moved: false,
        }
    }

    /// Whether this may follow the earlier steps of its episode, which begins on a whole cluster.
    pub fn check(&self, link: &Link, earlier: &[Link]) -> Result<(), Problem> {
        let (Some(fault), key) = (link.plan.fault(), Key::new(["pool", &link.entry])) else {
            return Ok(());
        };
        let mut before = earlier.iter().filter_map(Link::harm);
        // A server that is down may hold the only copy, or be one that the others have to wait for.
        let goes_together = match (before.next(), fault.harm()) {
            (None, _) | (Some(Harm::Down), Harm::Down) => true,
            (Some(Harm::Gone), Harm::Down) => fault.can_be_held() && !fault.moves(),
            _ => false,
        };
        if !goes_together {
            return Err(key.problem("it cannot share an episode with that fault"));
        }
        let (candidates, most) = link.targets();
        let takes_anchor = self.anchor.is_none_or(|anchor| candidates.contains(anchor));
        let leaves_none = self
            .plan
            .loads
            .iter()
            .any(|load| load.bootstrap.len() <= most);
        let strands = match fault.harm() {
            Harm::Gone => takes_anchor && (leaves_none || self.has_moved),
            _ => takes_anchor && fault.moves() && self.plan.cluster.names.is_none(),
        };
        if strands && !self.plan.loads.is_empty() {
            return Err(key.join("nodes").problem(
                "clients would be left with no address that they know: leave out a server, or set `cluster.names`",
            ));
        }
        for (name, role) in &self.plan.system.role {
            let taken = |link: &Link| {
                let (candidates, mut most) = link.targets();
                if link
                    .plan
                    .fault()
                    .is_some_and(|it| it.name() == "rolling-restart")
                {
                    most = 1;
                }
                let nodes = self.plan.cluster.nodes.iter();
                nodes
                    .filter(|it| it.role == *name && candidates.contains(&it.name))
                    .count()
                    .min(most)
            };
            let count = self.plan.cluster.count(name);
            let replicas = self.plan.data.iter().map(|data| usize::from(data.replicas));
            let copies = replicas.min().filter(|_| role.holds_data).unwrap_or(count);
            let all: usize = earlier.iter().chain([link]).map(taken).sum();
            for (harm, taken) in [(fault.harm(), taken(link)), (Harm::Down, all)] {
                let (share, field) = role.survives.of(harm);
                if taken > share.of(copies) {
                    return Err(key.join("nodes").problem(format_args!(
                        "it takes {taken} of the role `{name}`, where `role.{name}.survives.{field}` of the system file allows {}: take fewer, or change that",
                        share.of(copies)
                    )));
                }
            }
        }
        Ok(())
    }
}
