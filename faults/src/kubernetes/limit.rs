//! The limit on how many servers may be down at once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use super::server::Server;
use super::{KubernetesError, Result};

const LOOK_EVERY: Duration = Duration::from_millis(100);

pub(super) struct Limit {
    most: usize,
    /// Without the spare ones, which the cluster did without before the run.
    servers: Vec<Arc<Server>>,
    /// By step.
    claims: Mutex<BTreeMap<String, Claim>>,
}

/// What a step is about to take down.
#[derive(Clone, Default)]
pub(super) struct Claim {
    pub servers: Vec<String>,
    /// The role whose StatefulSet it changes, and how many of its servers that may have down.
    pub role: Option<(String, usize)>,
}

/// A claim lasts until this is dropped.
pub(super) struct Claimed<'a>(&'a Limit, &'a str);

impl Claim {
    pub fn on<'a>(servers: impl IntoIterator<Item = &'a Server>) -> Self {
        Self {
            servers: servers
                .into_iter()
                .map(|it| it.node().name.clone())
                .collect(),
            role: None,
        }
    }
}

impl Limit {
    pub fn new(most: usize, servers: &[Arc<Server>]) -> Self {
        Self {
            most,
            servers: servers.iter().filter(|it| !it.is_spare).cloned().collect(),
            claims: Mutex::default(),
        }
    }

    fn claims(&self) -> MutexGuard<'_, BTreeMap<String, Claim>> {
        self.claims.lock().expect("no holder panics")
    }

    fn not_ready(&self) -> Vec<&str> {
        let down = self.servers.iter().filter(|server| !server.serves());
        down.map(|server| server.node().name.as_str()).collect()
    }

    pub async fn claim<'a>(&'a self, step: &'a str, claim: Claim) -> Result<Claimed<'a>> {
        // A server that is out of sight may be down.
        for server in &self.servers {
            server.until_in_sight().await?;
        }
        let mut claims = self.claims();
        let role = |claim: &Claim| claim.role.as_ref().map(|(role, _)| role.clone());
        if let Some((other, _)) = claims
            .iter()
            .find(|(_, it)| role(it).is_some() && role(it) == role(&claim))
        {
            let why = format!("the step `{other}` is still changing the same StatefulSet");
            return Err(KubernetesError::Refused(why));
        }
        let (down, all) = (
            self.not_ready(),
            Vec::from_iter(claims.values().chain([&claim])),
        );
        let count = would_be_down(&down, &all);
        if count > self.most {
            let busy = claims
                .keys()
                .map(|step| format!("the step `{step}` is at work"));
            let why = down
                .iter()
                .map(|name| format!("{name} is not ready"))
                .chain(busy);
            return Err(KubernetesError::Refused(format!(
                "{count} servers could be down at once, and `max_down` is {}: {}",
                self.most,
                Vec::from_iter(why).join(", and ")
            )));
        }
        claims.insert(step.to_owned(), claim);
        Ok(Claimed(self, step))
    }

    /// Servers can also go down by themselves.
    pub async fn until_exceeded(&self) -> String {
        loop {
            let down = self.not_ready();
            if down.len() > self.most {
                return format!(
                    "{} servers are down ({}), and `max_down` is {}",
                    down.len(),
                    down.join(", "),
                    self.most
                );
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }
}

/// A roll may be between two pods, and goes on beside a server that another step has claimed.
fn would_be_down(not_ready: &[&str], claims: &[&Claim]) -> usize {
    let claimed = claims.iter().flat_map(|claim| &claim.servers);
    let claimed = BTreeSet::from_iter(claimed.map(String::as_str));
    let others = Vec::from_iter(not_ready.iter().filter(|name| !claimed.contains(*name)));
    let rolls = claims.iter().filter_map(|claim| claim.role.as_ref());
    let to_come = rolls.map(|(role, at_once)| {
        let is_of_it = |name: &&&&str| name.rsplit_once('-').is_some_and(|(own, _)| own == role);
        at_once.saturating_sub(others.iter().filter(is_of_it).count())
    });
    claimed.len() + others.len() + to_come.sum::<usize>()
}

impl Drop for Claimed<'_> {
    fn drop(&mut self) {
        self.0.claims().remove(self.1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_counts_once_and_a_roll_counts_between_its_pods() {
        let kill = |name: &str| Claim {
            servers: vec![name.to_owned()],
            role: None,
        };
        let roll = Claim {
            servers: Vec::new(),
            role: Some(("a".to_owned(), 1)),
        };
        assert_eq!(would_be_down(&["a-0"], &[&kill("a-0")]), 1);
        assert_eq!(would_be_down(&["a-1"], &[&kill("a-0")]), 2);
        assert_eq!(would_be_down(&[], &[&roll]), 1);
        assert_eq!(would_be_down(&["a-2"], &[&roll]), 1);
        assert_eq!(would_be_down(&["b-0"], &[&roll]), 2);
        assert_eq!(would_be_down(&[], &[&roll, &kill("a-0")]), 2);
    }
}
