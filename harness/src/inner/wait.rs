//! Waits for the triggers of steps.
//!
//! Records `StatementMet`.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use faultgauge_faults::Node;
use faultgauge_plan::Trigger;
use faultgauge_plan::spec::selector::Selector;
use faultgauge_record::{Event, Outcome, SignalKind, Sink, Span};
use futures_util::future::select_all;
use sha2::{Digest, Sha256};
use tokio::time::timeout;

use super::settle::until;
use super::{Run, RunError};

#[derive(Clone, Copy)]
pub(super) struct Waiter<'a> {
    pub step: &'a str,
    /// For the server that logs the line. If none does, the seed chooses one.
    pub target: &'a OnceLock<Vec<String>>,
}

impl Run {
    /// Says what fired the trigger. Only what happens from now on counts.
    pub(super) async fn wait_for(
        &self,
        trigger: &Trigger,
        within: Duration,
        waiter: Waiter<'_>,
        random: &mut fastrand::Rng,
    ) -> Result<String, RunError> {
        let late = |_| RunError::NoTrigger(Span(within));
        match trigger {
            Trigger::Settled => {
                self.settle_within(within).await?;
                Ok("nothing is left to repair".to_owned())
            }
            Trigger::Recovered => {
                self.recover(within).await?;
                Ok("they have recovered".to_owned())
            }
            Trigger::Line { pattern, nodes } => {
                let nodes = self.listened_to(nodes.as_deref(), random).await?;
                let firsts = nodes.iter().map(|node| {
                    let mut watch = node.watch_lines(pattern.0.clone());
                    Box::pin(async move { (node.name.clone(), watch.first().await) })
                });
                let found = timeout(within, select_all(firsts))
                    .await
                    .map(|(line, ..)| line);
                waiter.heard(found.map_err(late), &nodes, random)
            }
            Trigger::Statement { share, nodes } => {
                let nodes = self.listened_to(nodes.as_deref(), random).await?;
                let found = timeout(within, self.statement(*share, &nodes, waiter.step)).await;
                waiter.heard(found.map_err(late), &nodes, random)
            }
            Trigger::Signal { name, min, max } => {
                let is_counter = self
                    .job
                    .plan
                    .signals
                    .iter()
                    .any(|signal| signal.name == *name && signal.kind == SignalKind::Counter);
                let reached = async {
                    let (base, verb) = if is_counter {
                        (until(|| self.signal(name)).await, "rose by")
                    } else {
                        (0.0, "is")
                    };
                    let in_bounds = |value: &f64| {
                        min.is_none_or(|min| *value >= min) && max.is_none_or(|max| *value <= max)
                    };
                    let value = until(|| Some(self.signal(name)? - base).filter(in_bounds)).await;
                    format!("{name} {verb} {value}")
                };
                timeout(within, reached).await.map_err(late)
            }
            Trigger::Outcome { load, outcome } => {
                let count = || -> u64 {
                    let ops = self
                        .recorder
                        .read(|analysis| analysis.snapshot().loads.swap_remove(*load).ops);
                    ops.iter()
                        .map(|op| match outcome {
                            Outcome::Ok => op.ok,
                            Outcome::Failed => op.failed,
                            Outcome::Unknown => op.unknown,
                        })
                        .sum()
                };
                let before = count();
                let more = timeout(
                    within,
                    until(|| Some(count() - before).filter(|more| *more > 0)),
                )
                .await
                .map_err(late)?;
                Ok(format!("operations that ended that way: {more}"))
            }
            Trigger::Moved(role) => {
                let before = self.servers.leader_of(role);
                let moved = until(|| {
                    self.servers
                        .leader_of(role)
                        .filter(|leader| Some(leader) != before.as_ref())
                });
                timeout(within, moved)
                    .await
                    .map(|leader| format!("{leader} leads now"))
                    .map_err(late)
            }
        }
    }

    async fn listened_to(
        &self,
        selectors: Option<&[Selector]>,
        random: &mut fastrand::Rng,
    ) -> Result<Vec<Arc<Node>>, RunError> {
        match selectors {
            Some(selectors) => self.select(selectors, random).await,
            None => Ok(self.lab.nodes().to_vec()),
        }
    }

    /// The first line of a chosen statement, with its server.
    async fn statement(&self, share: f64, nodes: &[Arc<Node>], step: &str) -> (String, String) {
        let mut lines = self.servers.logs.listen();
        loop {
            // In a flood, some lines are passed over.
            let Ok((server, line)) = lines.recv().await else {
                continue;
            };
            let template = crate::logs::statement(&line).filter(|it| {
                nodes.iter().any(|node| node.name == server)
                    && is_chosen(it, share, self.job.header.seed, step)
            });
            if let Some(template) = template {
                let step = step.to_owned();
                self.recorder.event(Event::StatementMet { step, template });
                return (server, line);
            }
        }
    }
}

/// The lot is cast for each statement and not for each line, so a rare one has the same chance as a common one.
fn is_chosen(template: &str, share: f64, seed: u64, step: &str) -> bool {
    let lot = Sha256::digest(format!("{seed} {step} {template}"));
    f64::from(u16::from_be_bytes([lot[0], lot[1]])) < share * 65536.0
}

impl Waiter<'_> {
    fn heard(
        self,
        found: Result<(String, String), RunError>,
        nodes: &[Arc<Node>],
        random: &mut fastrand::Rng,
    ) -> Result<String, RunError> {
        let by_seed = || random.choice(nodes).map(|node| node.name.clone());
        let server = found.as_ref().ok().map(|(server, _)| server.clone());
        self.target
            .get_or_init(|| Vec::from_iter(server.or_else(by_seed)));
        found.map(|(server, line)| format!("{server} logged: {line}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_statement_is_chosen_by_about_its_share_of_seeds() {
        for template in ["becomes leader for *", "tick"] {
            let chosen = (0..2000).filter(|seed| is_chosen(template, 0.1, *seed, "aim"));
            assert!((150..250).contains(&chosen.count()), "{template}");
        }
    }
}
