//! Checks that a selector names something that this cluster has.

use faultgauge_faults::MAX_NODES;
use faultgauge_workloads::Capabilities;

use super::Context;
use super::system::known;
use crate::input::{Key, Problem, Words};
use crate::spec::selector::{Part, Selector};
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
            Selector::Leader(name) => {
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
                if *part != Part::Leader && replicas < 2 {
                    return refuse(format!(
                        "`{}` has one replica, and so no follower: give it more, or name a server",
                        data.name
                    ));
                }
            }
            Selector::Step(name) => {
                if known(key, "step", name, &self.scenario.step)?
                    .fault()
                    .is_none()
                {
                    return refuse(format!(
                        "the step `{name}` is no fault, and so has no targets"
                    ));
                }
            }
        }
        Ok(selector)
    }

    /// How many servers it picks, where that is known before the run.
    pub(super) fn size_of(&self, selector: &Selector) -> Option<usize> {
        match selector {
            Selector::Named(name) => Some(self.cluster.count(name).max(1)),
            Selector::Some { count, .. } => Some(*count),
            Selector::Minority(role) => Some(self.cluster.count(role).saturating_sub(1) / 2),
            Selector::Bucket {
                part: Part::Followers,
                ..
            }
            | Selector::Step(_) => None,
            Selector::Leader(_) | Selector::Bucket { .. } => Some(1),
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
