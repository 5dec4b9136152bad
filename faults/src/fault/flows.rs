//! The traffic that a network fault acts on, and the nftables rules that pick it out.
//!
//! Rules sit with the receiver. With the sender, a dropped packet would be an error that no real
//! network gives.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{FaultError, Turn};
use crate::lab::network::Host;
use crate::{LabError, Node};

/// Seen from the targets.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Direction {
    #[default]
    Both,
    In,
    Out,
}

impl fmt::Display for Direction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Both => "traffic both ways",
            Self::In => "incoming traffic",
            Self::Out => "outgoing traffic",
        })
    }
}

/// What one sender sends.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Flow {
    pub mac: String,
    pub port: Option<Port>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Port {
    From(u16),
    To(u16),
}

/// As an nftables match.
impl fmt::Display for Flow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ether saddr {}", self.mac)?;
        match self.port {
            Some(Port::From(port)) => write!(f, " ip protocol tcp tcp sport {port}"),
            Some(Port::To(port)) => write!(f, " ip protocol tcp tcp dport {port}"),
            None => Ok(()),
        }
    }
}

/// For each receiver by name: its host, and the flows towards it.
#[derive(Default)]
pub(super) struct Flows<'a>(pub BTreeMap<&'a str, (&'a Host, Vec<Flow>)>);

impl<'a> Flows<'a> {
    /// Between the step's targets and its peers.
    pub fn of(turn: &'a Turn<'_>, direction: Direction) -> Self {
        let mut flows = Self::default();
        flows.between(turn.targets, &turn.peers.nodes, direction);
        for node in turn.targets.iter().filter(|_| turn.peers.clients) {
            // Only the client port, so that the harness can still observe the server.
            let (bridge, port) = (&turn.lab.bridge, node.endpoint().port());
            if direction != Direction::Out {
                flows.add(&node.name, &node.host, bridge, Some(Port::To(port)));
            }
            if direction != Direction::In {
                flows.add("the clients", bridge, &node.host, Some(Port::From(port)));
            }
        }
        flows
    }

    pub fn between(
        &mut self,
        nodes: &'a [Arc<Node>],
        peers: &'a [Arc<Node>],
        direction: Direction,
    ) {
        for node in nodes {
            for peer in peers.iter().filter(|peer| peer.name != node.name) {
                if direction != Direction::Out {
                    self.add(&node.name, &node.host, &peer.host, None);
                }
                if direction != Direction::In {
                    self.add(&peer.name, &peer.host, &node.host, None);
                }
            }
        }
    }

    fn add(&mut self, receiver: &'a str, at: &'a Host, from: &Host, port: Option<Port>) {
        let (_, flows) = self.0.entry(receiver).or_insert((at, Vec::new()));
        let flow = Flow {
            mac: from.mac.clone(),
            port,
        };
        if !flows.contains(&flow) {
            flows.push(flow);
        }
    }

    /// Gives each receiver a table of the step's own, with one chain on this `hook`, and `rule` for
    /// each flow. It holds them, and removes them. Returns each receiver's counters, in order.
    pub async fn hold(
        &self,
        turn: &Turn<'_>,
        hook: Hook,
        rule: impl Fn(&Flow) -> String,
    ) -> Result<Vec<(&'a str, Vec<u64>)>, FaultError> {
        if self.0.is_empty() {
            return Err(FaultError::NoEffect(
                "every server is a target, so none is left as a peer: name the `peers`".to_owned(),
            ));
        }
        let (family, hook) = match hook {
            Hook::Input => ("ip", "input"),
            Hook::Wire => ("netdev", "ingress device eth0"),
        };
        let table = format!("{family} step-{}", turn.step);
        for (host, flows) in self.0.values() {
            let rules: String = flows.iter().map(|flow| rule(flow) + "\n").collect();
            let chain = format!("chain it {{\ntype filter hook {hook} priority 0\n{rules}}}");
            nft(host, &format!("table {table} {{\n{chain}\n}}")).await?;
        }
        turn.stage.injected();
        turn.stage.hold().await;

        let mut counts = Vec::new();
        for (receiver, (host, _)) in &self.0 {
            let listing = nft(host, &format!("list table {table}")).await?;
            nft(host, &format!("delete table {table}")).await?;
            let counters = listing.split("counter packets ").skip(1);
            let counters = counters.filter_map(|rest| rest.split_whitespace().next()?.parse().ok());
            counts.push((*receiver, counters.collect()));
        }
        Ok(counts)
    }
}

#[derive(Clone, Copy)]
pub(super) enum Hook {
    /// Just before a socket gets the packet.
    Input,
    /// As it arrives at the host.
    Wire,
}

async fn nft(host: &Host, commands: &str) -> Result<String, LabError> {
    host.run("nft", &["-f", "-"], &format!("{commands}\n"))
        .await
}
