//! A server whose process somebody else runs, and whose lives are only seen. It stands in for an owner.
//!
//! Records `NodeStarted`, `NodeReady`, `NodeStopped`, `NodeFailed`, `LinesDropped` and `NodeNoted`.

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use faultgauge_record::{Event, Sink};
use nix::sys::signal::Signal;
use tokio::sync::watch;

use super::Node;
use super::output::Output;
use super::state::Start;
use crate::Program;
use crate::lab::active_faults::{ActiveFaults, name_steps};
use crate::lab::remote::NOWHERE;

/// In place of a step's name: what keeps a server down that is not meant to be there.
const NOT_EXPECTED: &str = "";

pub(crate) struct Watched {
    pub node: Arc<Node>,
    log: PathBuf,
    program: Arc<dyn Program>,
    active_faults: watch::Receiver<ActiveFaults>,
    sink: Arc<dyn Sink>,
    is_silent: AtomicBool,
}

impl Watched {
    pub(in crate::lab) fn new(
        node: Arc<Node>,
        log: PathBuf,
        program: Arc<dyn Program>,
        active_faults: watch::Receiver<ActiveFaults>,
        sink: Arc<dyn Sink>,
    ) -> Self {
        Self {
            node,
            log,
            program,
            active_faults,
            sink,
            is_silent: AtomicBool::new(false),
        }
    }

    /// From now on it is followed, but nothing is recorded.
    pub fn fall_silent(&self) {
        self.is_silent.store(true, Ordering::Relaxed);
    }

    fn record(&self, event: Event) {
        if !self.is_silent.load(Ordering::Relaxed) {
            self.sink.event(event);
        }
    }

    pub fn note(&self, text: String) {
        let node = self.node.name.clone();
        self.record(Event::NodeNoted { node, text });
    }

    /// Says whether it is meant to run.
    pub fn expect(&self, is_expected: bool) {
        self.node.state.send_modify(|state| {
            match is_expected {
                true => state.down.remove(NOT_EXPECTED),
                false => state.down.insert(NOT_EXPECTED.to_owned(), Signal::SIGTERM),
            };
        });
    }

    pub fn go_by_name(&self, has_name: bool) {
        self.node.has_name.store(has_name, Ordering::Relaxed);
    }

    /// `last` is the address of its life before.
    pub fn begin(&self, life: u32, address: Ipv4Addr, last: Option<Ipv4Addr>) {
        let node = &self.node;
        node.change_place(|place| place.endpoint.set_ip(address));
        node.state.send_modify(|state| state.begin_life(Some(life)));
        self.record(Event::NodeStarted {
            node: node.name.clone(),
            address: node.endpoint().to_string(),
        });
        if let Some(last) = last.filter(|last| *last != address) {
            self.note(format!("{} has moved from {last} to {address}", node.name));
        }
    }

    pub fn become_ready(&self) {
        if self
            .node
            .state
            .send_if_modified(|state| !std::mem::replace(&mut state.ready, true))
        {
            let node = self.node.name.clone();
            self.record(Event::NodeReady { node });
        }
    }

    /// It has been asked to end, so its end is no failure.
    pub fn leave(&self) {
        let is_news = (self.node.state)
            .send_if_modified(|state| state.asked_to_end.replace(Signal::SIGTERM).is_none());
        if is_news && !self.active_faults.borrow().is_any_under_way() {
            self.note(format!(
                "{} is being ended, though no step has asked for that",
                self.node.name
            ));
        }
    }

    /// For the log of one life.
    pub fn output(&self) -> Output {
        let (program, sink) = (Arc::clone(&self.program), Arc::clone(&self.sink));
        Output::new(Arc::clone(&self.node), program, sink, self.log.clone())
    }

    pub fn take(&self, output: &mut Output, bytes: &[u8]) {
        if !self.is_silent.load(Ordering::Relaxed)
            && let Some(line) = output.take(bytes)
            && !self.node.has_failed()
        {
            self.judge(output, false, format!("logged a fatal error: {line}"));
        }
    }

    pub fn miss_lines(&self) {
        self.record(Event::LinesDropped {
            node: self.node.name.clone(),
            reason: "has a log that could not be read whole".to_owned(),
        });
    }

    pub fn end(&self, mut output: Output, ending: String) {
        output.end();
        let was_asked = self.node.state.borrow().asked_to_end.is_some();
        let is_blamed = !was_asked && self.judge(&output, true, ending.clone());
        if !is_blamed {
            self.record(Event::NodeStopped {
                node: self.node.name.clone(),
                status: ending.clone(),
            });
        }
        self.node
            .change_place(|place| place.endpoint.set_ip(NOWHERE));
        self.node.state.send_modify(|state| {
            (state.pid, state.ending) = (None, ending);
            state.start = if is_blamed { Start::No } else { Start::Now };
        });
    }

    /// How its last life ended, as in "exited with status 0".
    pub fn ending(&self) -> String {
        self.node.state.borrow().ending.clone()
    }

    /// Says whether it is to blame. A start is held against it only on a healed cluster.
    fn judge(&self, output: &Output, exited: bool, reason: String) -> bool {
        let (node, faults) = (self.node.name.clone(), self.active_faults.borrow().clone());
        let steps = faults.since(faults.now());
        if !steps.is_empty() && !self.node.state.borrow().ready {
            self.note(format!(
                "{node} {reason}, but it started during {}",
                name_steps(steps)
            ));
            return false;
        }
        self.record(Event::NodeFailed {
            node,
            reason,
            exited,
            log_tail: output.tail(),
        });
        self.node.state.send_modify(|state| state.failed = true);
        true
    }
}
