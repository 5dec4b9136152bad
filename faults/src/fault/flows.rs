//! The traffic that a network fault acts on, and the nftables rules that pick it out.
//!
//! Rules sit with the receiver. With the sender, a dropped packet would be an error that no real
//! network gives.

use std::collections::BTreeMap;
use std::fmt;
use std::future::pending;
use std::sync::Arc;

use futures_util::future::select_all;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, watch};

use super::{FaultError, Injection};
use crate::kubernetes::Network;
use crate::lab::network::Host;
use crate::{Disruption, LabError, Node, Place};

/// Seen from the targets.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Direction {
    #[default]
    Both,
    In,
    Out,
}

impl Direction {
    /// The fault of Chaos Mesh that has this action, and acts in this direction.
    pub fn in_chaos_mesh(self, action: &str, settings: Option<serde_json::Value>) -> Disruption {
        let direction = match self {
            Self::Both => "both",
            Self::In => "from",
            Self::Out => "to",
        };
        Disruption::Network(Network {
            action: action.to_owned(),
            direction: direction.to_owned(),
            settings,
            length: Default::default(),
        })
    }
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
#[derive(Clone)]
pub(super) struct Flow {
    pub mac: String,
    /// Only what comes from, or goes to, this port.
    port: Option<(End, Port)>,
}

#[derive(Clone)]
enum Port {
    /// The client port of this server, wherever that moves.
    ForClients(watch::Receiver<Place>),
    Fixed(u16),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum End {
    From,
    To,
}

impl Flow {
    pub fn port(&self) -> Option<(End, u16)> {
        Some(match self.port.as_ref()? {
            (end, Port::ForClients(place)) => (*end, place.borrow().endpoint.port()),
            (end, Port::Fixed(port)) => (*end, *port),
        })
    }
}

/// As an nftables match.
impl fmt::Display for Flow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ether saddr {}", self.mac)?;
        match self.port() {
            Some((End::From, port)) => write!(f, " ip protocol tcp tcp sport {port}"),
            Some((End::To, port)) => write!(f, " ip protocol tcp tcp dport {port}"),
            None => Ok(()),
        }
    }
}

/// For each receiver by name: its host, and the flows towards it.
#[derive(Default)]
pub(super) struct Flows<'a>(pub BTreeMap<&'a str, (&'a Host, Vec<Flow>)>);

impl<'a> Flows<'a> {
    /// Between the step's targets and its peers.
    pub fn of(injection: &'a Injection<'_>, direction: Direction) -> Self {
        let mut flows = Self::default();
        flows.between(injection.targets, &injection.peers.nodes, direction);
        for node in injection.targets.iter().filter(|_| injection.peers.clients) {
            // Only the client port, so that the harness can still reach the server's agent.
            let bridge = &injection.lab.bridge;
            let port = |end| Some((end, Port::ForClients(node.watch_place())));
            if direction != Direction::Out {
                flows.add(&node.name, &node.host, bridge, port(End::To));
            }
            if direction != Direction::In {
                flows.add("the clients", bridge, &node.host, port(End::From));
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

    /// Keeps only the connections to this TCP port, whichever side listens on it.
    pub fn narrow_to(&mut self, port: u16) {
        for (_, flows) in self.0.values_mut() {
            let narrowed = flows.iter().flat_map(|flow| {
                let ends = flow
                    .port()
                    .map_or(vec![End::From, End::To], |(end, _)| vec![end]);
                ends.into_iter().map(|end| Flow {
                    mac: flow.mac.clone(),
                    port: Some((end, Port::Fixed(port))),
                })
            });
            *flows = narrowed.collect();
        }
    }

    fn add(&mut self, receiver: &'a str, at: &'a Host, from: &Host, port: Option<(End, Port)>) {
        let (_, flows) = self.0.entry(receiver).or_insert((at, Vec::new()));
        let flow = Flow {
            mac: from.mac.clone(),
            port,
        };
        if !(flows.iter()).any(|other| (&other.mac, other.port()) == (&flow.mac, flow.port())) {
            flows.push(flow);
        }
    }

    /// Gives each receiver a table of the step's own, with these chains. It holds them, and removes
    /// them. Returns the counters of each receiver's rules, in order.
    pub async fn hold(
        &self,
        injection: &Injection<'_>,
        chains: &[Chain<'_>],
        has_struck: impl Fn(&Counts<'a>) -> bool + Send + Sync,
    ) -> Result<Counts<'a>, FaultError> {
        if self.0.is_empty() {
            return Err(FaultError::NoEffect(
                "every server is a target, so none is left as a peer: name the `peers`".to_owned(),
            ));
        }
        let family = match chains[0].0 {
            Hook::Wire => "netdev",
            _ => "ip",
        };
        let table = &format!("{family} step-{}", injection.step);
        let mut places: Vec<_> = injection
            .targets
            .iter()
            .map(|node| node.watch_place())
            .collect();
        self.install(table, chains).await?;
        injection.control.injected();

        // What earlier tables counted. It is locked for as long as they are being read or replaced.
        let earlier = Mutex::new(Counts::new());
        let follow_ports = async {
            if !injection.peers.clients {
                pending::<()>().await;
            }
            loop {
                let _ = select_all(places.iter_mut().map(|it| Box::pin(it.changed()))).await;
                let mut earlier = earlier.lock().await;
                let counts = self.count(table, &earlier).await?;
                self.install(table, chains).await?;
                *earlier = counts;
            }
        };
        let look = || async {
            let counts = self.count(table, &*earlier.lock().await).await;
            counts.map_or(true, |counts| has_struck(&counts))
        };
        let hold = async {
            injection.hold(look).await;
            earlier.lock().await
        };
        let earlier = tokio::select! {
            earlier = hold => earlier,
            failed = follow_ports => return failed,
        };
        let counts = self.count(table, &earlier).await?;
        for (host, _) in self.0.values() {
            nft(host, &format!("delete table {table}")).await?;
        }
        Ok(counts)
    }

    /// Puts the table in the place of any earlier one, at a stroke.
    async fn install(&self, table: &str, chains: &[Chain<'_>]) -> Result<(), LabError> {
        for (host, flows) in self.0.values() {
            let mut text = format!("table {table}\ndelete table {table}\ntable {table} {{\n");
            for (index, (hook, rule)) in chains.iter().enumerate() {
                let hook = match hook {
                    Hook::Wire => "ingress device eth0 priority 0",
                    Hook::Chance => "input priority -20",
                    Hook::Count => "input priority -10",
                    Hook::Stop => "input priority 0",
                };
                let rules: String = flows.iter().map(|flow| rule(flow) + "\n").collect();
                text += &format!("chain c{index} {{\ntype filter hook {hook}\n{rules}}}\n");
            }
            nft(host, &(text + "}")).await?;
        }
        Ok(())
    }

    async fn count(&self, table: &str, earlier: &Counts<'a>) -> Result<Counts<'a>, LabError> {
        let mut counts = Counts::new();
        for (receiver, (host, _)) in &self.0 {
            let listing = nft(host, &format!("list table {table}")).await?;
            let counters = listing.split("counter packets ").skip(1);
            let counters = counters.filter_map(|rest| rest.split_whitespace().next()?.parse().ok());
            let mut earlier = earlier.get(receiver).into_iter().flatten();
            let sums = counters.map(|count: u64| count + earlier.next().unwrap_or(&0));
            counts.insert(receiver, sums.collect());
        }
        Ok(counts)
    }
}

pub(super) type Counts<'a> = BTreeMap<&'a str, Vec<u64>>;

/// Where its rules sit, and the rule for each flow.
pub(super) type Chain<'a> = (Hook, &'a (dyn Fn(&Flow) -> String + Sync));

/// In the order in which a packet meets them, so that no fault hides another's evidence.
#[derive(Clone, Copy)]
pub(super) enum Hook {
    /// As it arrives at the host.
    Wire,
    /// For rules that stop some packets.
    Chance,
    Count,
    /// For rules that stop all, just before a socket would get them.
    Stop,
}

async fn nft(host: &Host, commands: &str) -> Result<String, LabError> {
    host.run("nft", &["-f", "-"], &format!("{commands}\n"))
        .await
}
