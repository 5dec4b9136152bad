//! Checks that a selector names something that this cluster has.

use std::collections::HashSet;

use faultgauge_faults::MAX_NODES;
use faultgauge_record::NodeSpec;
use faultgauge_workloads::Capabilities;

use super::Context;
use super::system::known;
use crate::input::{Key, Problem, Words};
use crate::spec::selector::{Part, Selector};
use crate::spec::step::{Step, Wait};
use crate::spec::system::System;

pub(super) fn check_count(key: &Key, words: &Words) -> Result<(), Problem> {
    match words.0.len() {
        0 => Err(key.problem("name at least one server")),
        1..=MAX_NODES => Ok(()),
        _ => Err(key.problem(format_args!("give at most {MAX_NODES} selectors"))),
    }
}

impl System {
    /// Where the driver cannot say where buckets are: the role whose servers all hold every bucket,
    /// and whose leader leads them all.
    pub fn role_that_leads_data(&self, driver: &dyn Capabilities) -> Option<&str> {
        let mut holders = self.role.iter().filter(|(_, role)| role.holds_data);
        let (name, role) = holders.next().filter(|_| holders.next().is_none())?;
        (role.leader.is_some() && !driver.has_placements()).then_some(name)
    }
}

impl Context<'_> {
    pub(super) fn selectors(&self, key: &Key, words: &Words) -> Result<Vec<Selector>, Problem> {
        check_count(key, words)?;
        words
            .0
            .iter()
            .map(|word| self.selector(key, word))
            .collect()
    }

    pub(super) fn selector(&self, key: &Key, text: &str) -> Result<Selector, Problem> {
        let selector = Selector::parse(text)
            .ok_or_else(|| key.problem(format_args!("`{text}` is none of {}", Selector::FORMS)))?;
        let role = |name: &str| known(key, "role", name, &self.system.role);
        let refuse = |why: String| Err(key.problem(why));
        match &selector {
            Selector::Named(name) => self.check_servers(key, name)?,
            Selector::Some { role: name, .. } | Selector::Minority(name) => {
                role(name)?;
                let (asked, there) = (
                    self.size_of(&selector).unwrap_or_default(),
                    self.cluster.count(name),
                );
                if !(1..=there).contains(&asked) {
                    return refuse(format!(
                        "`{text}` asks for {asked} of {there} servers: change it, or `cluster.nodes.{name}`"
                    ));
                }
            }
            Selector::AllBut(left_out) => {
                self.selector(key, &left_out.to_string())?;
                if self.size_of(&selector) == Some(0) {
                    return refuse(format!(
                        "`{text}` leaves no server of that role: leave out fewer"
                    ));
                }
            }
            Selector::Leader(name) | Selector::Follower(name) | Selector::Followers(name) => {
                if role(name)?.leader.is_none() && self.cluster.is_attached() {
                    return refuse(format!(
                        "nothing outside this attached cluster shows which {name} leads: name a server"
                    ));
                }
                if role(name)?.leader.is_none() {
                    return refuse(format!(
                        "the role `{name}` has no leader: give it a `leader` in the system file, or for a bucket's, write leader:DATA/BUCKET"
                    ));
                }
                if !matches!(selector, Selector::Leader(_)) && self.cluster.count(name) < 2 {
                    return refuse(format!(
                        "a lone {name} has no follower: raise `cluster.nodes.{name}`"
                    ));
                }
            }
            Selector::Bucket { part, data, bucket } => {
                let data = self.data_set(key, data)?;
                let buckets = data.bucket_names();
                if !buckets.contains(bucket) {
                    return Err(key.unknown("bucket", bucket, buckets));
                }
                if !self.system.role.values().any(|role| role.holds_data) {
                    return refuse("no server here has a role with `holds_data`".to_owned());
                }
                let replicas = match self.system.role_that_leads_data(self.driver) {
                    Some(role) => self.cluster.count(role),
                    None if self.driver.has_placements() => data.replicas.into(),
                    None => {
                        return refuse(format!(
                            "nothing shows which server leads `{}`: name a server, or give the system's driver `placements` or the role that holds data a `leader`",
                            data.name
                        ));
                    }
                };
                if *part == Part::NextLeader && !self.system.buckets.elects_in_order {
                    return refuse(format!(
                        "nothing shows which replica `{}` elects next: choose a follower",
                        self.system.name
                    ));
                }
                if *part != Part::Leader && replicas < 2 {
                    return refuse(format!(
                        "`{}` has one replica, and so no follower: give it more, or name a server",
                        data.name
                    ));
                }
            }
            Selector::Step(name) | Selector::Caught(name) => {
                let step = known(key, "step", name, &self.scenario.step)?;
                if step.fault().is_none() && !step.wait().is_some_and(Wait::is_for_a_line) {
                    return refuse(format!(
                        "the step `{name}` is no fault and no wait for a log line, and so has no targets"
                    ));
                }
                let catches = step.fault().is_some_and(|step| step.fault.needs_agent());
                if matches!(selector, Selector::Caught(_)) && !catches {
                    return refuse(format!(
                        "the step `{name}` catches no calls: write step:{name}"
                    ));
                }
            }
        }
        Ok(selector)
    }

    /// How many servers it picks, where that is known before the run.
    pub(super) fn size_of(&self, selector: &Selector) -> Option<usize> {
        match selector {
            Selector::Step(name) if self.scenario.step.get(name)?.wait().is_some() => Some(1),
            Selector::Named(name) => Some(self.cluster.count(name).max(1)),
            Selector::Some { count, .. } => Some(*count),
            Selector::Minority(role) => Some(self.cluster.count(role).saturating_sub(1) / 2),
            Selector::Bucket {
                part: Part::Followers,
                ..
            }
            | Selector::Step(_)
            | Selector::Caught(_) => None,
            Selector::Leader(_) | Selector::Follower(_) | Selector::Bucket { .. } => Some(1),
            Selector::Followers(role) => Some(self.cluster.count(role).saturating_sub(1)),
            Selector::AllBut(left_out) => {
                let all = self.candidates(std::slice::from_ref(selector)).len();
                Some(all.saturating_sub(self.size_of(left_out)?))
            }
        }
    }

    /// The servers that these selectors could come to mean during the run.
    pub(super) fn candidates(&self, selectors: &[Selector]) -> Vec<String> {
        let nodes = self.cluster.nodes.iter();
        let nodes = nodes.filter(|node| {
            selectors
                .iter()
                .any(|it| self.may_mean(it, node, &mut HashSet::new()))
        });
        nodes.map(|node| node.name.clone()).collect()
    }

    /// `followed` holds the steps already looked at, since they may take their targets in a circle.
    fn may_mean(
        &self,
        selector: &Selector,
        node: &NodeSpec,
        followed: &mut HashSet<String>,
    ) -> bool {
        match selector {
            Selector::Named(name) => [&node.name, &node.role].contains(&name),
            Selector::Some { role, .. }
            | Selector::Minority(role)
            | Selector::Leader(role)
            | Selector::Follower(role)
            | Selector::Followers(role) => *role == node.role,
            Selector::Bucket { .. } => self.system.role[&node.role].holds_data,
            Selector::Step(name) | Selector::Caught(name) => {
                let step = self
                    .scenario
                    .step
                    .get(name)
                    .filter(|_| followed.insert(name.clone()));
                let words = step.and_then(Step::nodes);
                if words.is_none() && step.is_some_and(|step| step.wait().is_some()) {
                    return true;
                }
                let selectors = words.into_iter().flat_map(|words| &words.0);
                let mut selectors = selectors.filter_map(|word| Selector::parse(word));
                selectors.any(|own| self.may_mean(&own, node, followed))
            }
            Selector::AllBut(left_out) => {
                let mut peers = self.cluster.nodes.iter().filter(|it| it.role == node.role);
                peers.any(|peer| self.may_mean(left_out, peer, &mut followed.clone()))
            }
        }
    }

    pub(super) fn check_servers(&self, key: &Key, name: &str) -> Result<(), Problem> {
        let names = || {
            self.system
                .role
                .keys()
                .chain(self.cluster.nodes.iter().map(|node| &node.name))
        };
        if names().any(|known| known == name) {
            Ok(())
        } else {
            Err(key.unknown("role or server", name, names()))
        }
    }
}
