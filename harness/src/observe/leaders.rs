//! Who leads each role, as far as the servers have said.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard};

use faultgauge_faults::{Node, Place};

#[derive(Default)]
pub struct Leaders(Mutex<HashMap<String, Claims>>);

impl Leaders {
    fn by_role(&self) -> MutexGuard<'_, HashMap<String, Claims>> {
        self.0.lock().expect("no holder panics")
    }

    /// The server that last took the lead. It may be down by now.
    pub fn of(&self, role: &str) -> Option<String> {
        self.by_role().get(role)?.leader.clone()
    }

    /// Whether its present process is the one that leads.
    pub fn includes(&self, node: &Node) -> bool {
        self.by_role().get(&node.role).is_some_and(|claims| {
            claims.leader.as_ref() == Some(&node.name) && claims.claiming.contains(&node.name)
        })
    }

    /// What the server's last process claimed does not hold for its next.
    pub fn restart(&self, server: &Place) {
        if let Some(claims) = self.by_role().get_mut(&server.role) {
            claims.hear(&server.name, false);
        }
    }

    /// The server has logged that it takes the lead.
    pub fn announce(&self, node: &Node) {
        self.hear(node, false);
        self.hear(node, true);
    }

    /// A server's answer to whether it leads.
    pub fn hear(&self, node: &Node, leads: bool) {
        let mut by_role = self.by_role();
        let claims = by_role.entry(node.role.clone()).or_default();
        claims.hear(&node.name, leads);
    }
}

#[derive(Default)]
struct Claims {
    leader: Option<String>,
    /// The servers whose last answer was that they lead.
    claiming: HashSet<String>,
}

impl Claims {
    /// A leader that is cut off goes on saying that it leads, so the newer claim wins.
    fn hear(&mut self, server: &str, leads: bool) {
        if !leads {
            self.claiming.remove(server);
            return;
        }
        let is_new = self.claiming.insert(server.to_owned());
        if is_new || (self.leader.as_ref()).is_none_or(|leader| !self.claiming.contains(leader)) {
            self.leader = Some(server.to_owned());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deposed_leader_that_has_not_noticed_does_not_win_back() {
        let mut claims = Claims::default();
        let mut hear = |server, leads| {
            claims.hear(server, leads);
            claims.leader.clone().unwrap()
        };
        assert_eq!(hear("a", true), "a");
        assert_eq!(hear("b", false), "a");
        assert_eq!(hear("b", true), "b");
        assert_eq!(hear("a", true), "b");
        assert_eq!(hear("b", false), "b");
        assert_eq!(hear("a", true), "a");
    }
}
