//! Each process of each server: when it started and where, and how it ended.

use std::collections::BTreeMap;

use faultgauge_record::{Event, Mark, Micros, clipped};

use crate::words::LONGEST_LINE;

const MOST_LIVES: usize = 10_000;

#[derive(Default)]
pub struct Life {
    pub address: String,
    pub started: Micros,
    pub ready: Option<Micros>,
    /// When a step last took the server in hand.
    targeted: Option<Micros>,
    /// When the step began that ended it.
    pub stopping: Option<Micros>,
    pub ended: Option<Micros>,
    pub failure: Option<(Micros, String)>,
}

#[derive(Default)]
pub struct Lives(pub BTreeMap<String, Vec<Life>>);

impl Lives {
    pub fn push(&mut self, at: Micros, event: &Event) {
        match event {
            Event::NodeStarted { node, address } => {
                let lives = self.0.entry(node.clone()).or_default();
                lives.truncate(MOST_LIVES);
                lives.push(Life {
                    address: address.clone(),
                    started: at,
                    ..Life::default()
                });
            }
            Event::NodeReady { node } => self.change(node, |life| life.ready = Some(at)),
            Event::Rolling { node, .. } => self.change(node, |life| life.targeted = Some(at)),
            Event::Step {
                mark: Mark::Start,
                nodes,
                ..
            } => (nodes.iter()).for_each(|node| self.change(node, |life| life.targeted = Some(at))),
            Event::NodeStopped { node, .. } => self.change(node, |life| {
                (life.stopping, life.ended) = (life.targeted, Some(at));
            }),
            Event::NodeFailed {
                node,
                reason,
                exited,
                ..
            } => self.change(node, |life| {
                life.failure
                    .get_or_insert((at, clipped(reason, LONGEST_LINE)));
                life.ended = exited.then_some(at);
            }),
            _ => {}
        }
    }

    fn change(&mut self, node: &str, change: impl FnOnce(&mut Life)) {
        self.0
            .get_mut(node)
            .and_then(|lives| lives.last_mut())
            .map(change);
    }

    /// The last process that the server had begun by then.
    pub fn at(&self, node: &str, time: Micros) -> Option<&Life> {
        let lives = self.0.get(node)?;
        lives.get(
            lives
                .partition_point(|life| life.started <= time)
                .checked_sub(1)?,
        )
    }
}
