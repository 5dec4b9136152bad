//! How a step says what it wants of a server. Each request lasts until it is dropped.

use std::sync::Arc;

use nix::sys::signal::Signal;

use super::{Node, Rest};

/// One step's request that a server be down. The server starts when the last such request has gone.
pub(crate) struct Down<'a> {
    pub node: &'a Arc<Node>,
    step: &'a str,
    /// Whether it had a process that nothing had yet asked to end.
    was_running: bool,
    is_for_good: bool,
}

impl<'a> Down<'a> {
    pub fn request(node: &'a Arc<Node>, step: &'a str, signal: Signal) -> Self {
        let mut was_running = false;
        node.state.send_modify(|state| {
            was_running = state.pid.is_some() && state.asked_to_end.is_none();
            state.down.insert(step.to_owned(), signal);
        });
        Self {
            node,
            step,
            was_running,
            is_for_good: false,
        }
    }

    /// Waits until none of its processes is left, and says how it ended.
    pub async fn ending(&self) -> String {
        let ending = |state: &super::State| state.pid.is_none().then(|| state.ending.clone());
        let ending = self.node.until(ending).await;
        match self.was_running {
            true => format!("{} {ending}", self.node.name),
            false => format!("{} {ending} already, and is kept down", self.node.name),
        }
    }

    pub fn for_good(mut self) {
        self.is_for_good = true;
    }
}

impl Drop for Down<'_> {
    fn drop(&mut self) {
        self.node.state.send_modify(|state| match self.is_for_good {
            true => state.gone = true,
            false => state.release(self.step),
        });
    }
}

/// One step's request that a server be frozen: its present process, or else its next.
pub(crate) struct Paused<'a> {
    node: &'a Node,
    step: &'a str,
}

impl<'a> Paused<'a> {
    pub fn request(node: &'a Node, step: &'a str) -> Self {
        node.state.send_modify(|state| {
            state.pauses.insert(step.to_owned(), None);
        });
        Self { node, step }
    }

    /// Asks the kernel. Once that has shown all processes stopped, the pause ends with them.
    pub fn evidence(&self) -> Option<String> {
        let (node, is_frozen) = (self.node, self.node.state.borrow().frozen);
        let pid = node.pid().filter(|_| is_frozen)?;
        let all = node.processes();
        let stopped = all.iter().filter(|stat| stat.state == 'T').count();
        // One that waits for a disk, or for a stopped child, stops as soon as it has waited.
        if stopped == 0 || !all.iter().all(|stat| "TtDZ".contains(stat.state)) {
            return None;
        }
        node.state.send_modify(|state| {
            state.pauses.insert(self.step.to_owned(), Some(pid));
        });
        let which = match stopped {
            1 => format!("process {pid}"),
            _ => format!("{stopped} processes"),
        };
        Some(format!("{} ({which}) is in state T, stopped", node.name))
    }
}

impl Drop for Paused<'_> {
    fn drop(&mut self) {
        self.node.state.send_modify(|state| {
            state.pauses.remove(self.step);
        });
    }
}

impl Node {
    pub(crate) fn rest(&self) -> Option<Rest> {
        self.state.borrow().rest()
    }

    /// Waits until it is ready, has failed, or is gone for good.
    pub(crate) async fn at_rest(&self) -> Rest {
        self.until(super::State::rest).await
    }

    /// Waits until it is at rest, or has become the business of a step that wants it down.
    pub(crate) async fn until_started(&self) {
        self.until(|state| (!state.is_starting()).then_some(()))
            .await;
    }
}
