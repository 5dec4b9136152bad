//! `partition`: drops or resets the traffic between the targets and their peers. The evidence is
//! how many packets its rules stopped.
//!
//! Rules sit on the receiver's input hook. On the output hook, the sender would get an error that
//! no real network gives.

use std::collections::BTreeMap;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{FaultError, Kind, Turn};
use crate::LabError;
use crate::lab::network::Host;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Partition {
    mode: Mode,
    direction: Direction,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Mode {
    #[default]
    Drop,
    Reset,
}

/// Seen from the targets.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Direction {
    #[default]
    Both,
    In,
    Out,
}

/// For each receiver by name: its host, and the packets that it must not get.
type Blocks<'a> = BTreeMap<&'a str, (&'a Host, Vec<String>)>;

#[async_trait]
impl Kind for Partition {
    fn about(&self) -> String {
        let verb = if self.mode == Mode::Drop {
            "drop"
        } else {
            "reset"
        };
        let traffic = match self.direction {
            Direction::Both => "traffic both ways",
            Direction::In => "incoming traffic",
            Direction::Out => "outgoing traffic",
        };
        format!("{verb} {traffic}")
    }

    fn has_peers(&self) -> bool {
        true
    }

    async fn run(&self, turn: &Turn<'_>) -> Result<(), FaultError> {
        let table = format!("step-{}", turn.step);
        let blocks = self.blocks(turn);
        for (host, matches) in blocks.values() {
            host.run("nft", &["-f", "-"], &self.ruleset(&table, matches))
                .await?;
        }
        turn.stage.injected();
        turn.stage.hold().await;

        let mut counts = Vec::new();
        for (receiver, (host, _)) in &blocks {
            let stopped = packets_stopped(host, &table).await?;
            host.run("nft", &["delete", "table", "ip", &table], "")
                .await?;
            if stopped > 0 {
                counts.push(format!(
                    "packets stopped on the way to {receiver}: {stopped}"
                ));
            }
        }
        if counts.is_empty() {
            return Err(FaultError::NoEffect(
                "no packet tried to cross the partition".to_owned(),
            ));
        }
        counts
            .into_iter()
            .for_each(|count| turn.stage.evidence(count));
        Ok(())
    }
}

impl Partition {
    fn blocks<'a>(&self, turn: &'a Turn<'_>) -> Blocks<'a> {
        let mut blocks = Blocks::new();
        let mut block =
            |wanted: bool, receiver: &'a str, at: &'a Host, from: &Host, ports: String| {
                if wanted {
                    let (_, matches) = blocks.entry(receiver).or_insert((at, Vec::new()));
                    matches.push(format!("ether saddr {} {ports}", from.mac));
                }
            };
        let (inward, outward) = (
            self.direction != Direction::Out,
            self.direction != Direction::In,
        );
        for node in turn.targets {
            for peer in turn
                .peers
                .nodes
                .iter()
                .filter(|peer| peer.name != node.name)
            {
                block(inward, &node.name, &node.host, &peer.host, String::new());
                block(outward, &peer.name, &peer.host, &node.host, String::new());
            }
            if turn.peers.clients {
                // Only the client port, so that the harness can still observe the server.
                let (bridge, port) = (&turn.lab.bridge, node.endpoint().port());
                block(
                    inward,
                    &node.name,
                    &node.host,
                    bridge,
                    format!("tcp dport {port}"),
                );
                block(
                    outward,
                    "the clients",
                    bridge,
                    &node.host,
                    format!("tcp sport {port}"),
                );
            }
        }
        blocks
    }

    fn ruleset(&self, table: &str, matches: &[String]) -> String {
        let (first, action) = match self.mode {
            Mode::Drop => ("", "counter drop"),
            // The resets that the other side's rule sends have to get through.
            Mode::Reset => (
                "tcp flags & rst == rst accept\n",
                "meta l4proto tcp counter reject with tcp reset",
            ),
        };
        let rules: String = matches
            .iter()
            .map(|packets| format!("{packets} {action}\n"))
            .collect();
        format!(
            "table ip {table} {{\nchain input {{\ntype filter hook input priority 0\n{first}{rules}}}\n}}\n"
        )
    }
}

async fn packets_stopped(host: &Host, table: &str) -> Result<u64, LabError> {
    let listing = host.run("nft", &["list", "table", "ip", table], "").await?;
    let counters = listing.split("counter packets ").skip(1);
    Ok(counters
        .filter_map(|rest| rest.split_whitespace().next()?.parse::<u64>().ok())
        .sum())
}
