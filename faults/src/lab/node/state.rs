//! What the steps want of one server, how it is, and what its owner has to do next. No clock and no I/O.

use std::collections::BTreeMap;

use nix::sys::signal::Signal;

use crate::lab::active_faults::{ActiveFaults, Point};

#[derive(Debug, Clone, Default)]
pub(crate) struct State {
    /// The steps that want it down, and the signal that each would end it with.
    pub down: BTreeMap<String, Signal>,
    /// One of them will never let it go.
    pub gone: bool,
    /// The steps that want it paused, and the process that each has seen frozen. A pause ends with that process.
    pub pauses: BTreeMap<String, Option<u32>>,
    pub start: Start,

    /// The first process of its present life, which names that life. An attached server has a count here.
    pub pid: Option<u32>,
    pub ready: bool,
    pub frozen: bool,
    /// It is to blame for something in its present life, or else in its last.
    pub failed: bool,
    /// The signal with which the owner asked that life to end.
    pub asked_to_end: Option<Signal>,
    /// How the last life ended, as in "(process 7) was ended by SIGKILL".
    pub ending: String,
    /// Why the last start got no process.
    pub launch_error: Option<String>,
}

/// Whether a start is owed.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) enum Start {
    #[default]
    No,
    Now,
    /// The start at this point ran into a fault, and is repeated when one has been lifted.
    AfterHealing(Point),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Task {
    Start,
    End(Signal),
    Freeze,
    Thaw,
}

/// Where a server has come to rest.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Rest {
    /// With this first process.
    Ready(u32),
    Failed,
    Gone,
}

impl State {
    pub(super) fn next_task(&self, active_faults: &ActiveFaults) -> Option<Task> {
        let Some(pid) = self.pid else {
            let is_due = match self.start {
                Start::No => false,
                Start::Now => true,
                Start::AfterHealing(point) => active_faults.any_lifted_since(point),
            };
            return (is_due && self.down.is_empty()).then_some(Task::Start);
        };
        let signal = match self.down.values().any(|own| *own == Signal::SIGKILL) {
            true => Some(Signal::SIGKILL),
            false => self.down.values().next().copied(),
        };
        if let Some(signal) = signal
            && ![Some(signal), Some(Signal::SIGKILL)].contains(&self.asked_to_end)
        {
            return Some(Task::End(signal));
        }
        // A frozen process would never hear SIGTERM.
        let is_paused = self.asked_to_end.is_none()
            && (self.pauses.values()).any(|frozen| frozen.is_none_or(|frozen| frozen == pid));
        match (is_paused, self.frozen) {
            (true, false) => Some(Task::Freeze),
            (false, true) => Some(Task::Thaw),
            _ => None,
        }
    }

    /// The step no longer wants it down. It starts when no other does, even if it had failed.
    pub(super) fn release(&mut self, step: &str) {
        self.down.remove(step);
        self.start = Start::Now;
    }

    pub(super) fn begin_life(&mut self, pid: Option<u32>) {
        (self.start, self.pid, self.asked_to_end) = (Start::No, pid, None);
        (self.ready, self.frozen, self.failed) = (false, false, false);
        self.launch_error = None;
    }

    /// Whether it runs, or is about to, and nothing is ending it.
    pub fn is_alive(&self) -> bool {
        let runs = self.pid.is_some() && self.asked_to_end.is_none() && !self.failed;
        self.down.is_empty() && (runs || self.start == Start::Now)
    }

    /// Whether it is meant to be ready, and is not yet.
    pub fn is_starting(&self) -> bool {
        self.down.is_empty() && self.rest().is_none()
    }

    /// `None` while it is held down, or on its way down or up.
    pub fn rest(&self) -> Option<Rest> {
        match self.pid {
            None if self.gone => Some(Rest::Gone),
            _ if !self.down.is_empty() || self.start != Start::No => None,
            _ if self.failed => Some(Rest::Failed),
            Some(pid) if self.ready => Some(Rest::Ready(pid)),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use nix::sys::signal::Signal::{SIGKILL, SIGTERM};
    use proptest::prelude::*;

    use super::*;

    fn running() -> State {
        let mut state = State::default();
        state.begin_life(Some(1));
        state.ready = true;
        state
    }

    /// Plays the owner and a server that obeys at once, until nothing is left to do.
    fn work(state: &mut State, lives: &mut u32) -> Vec<Task> {
        let mut done = Vec::new();
        while let Some(task) = state.next_task(&ActiveFaults::default()) {
            match task {
                Task::Start => {
                    *lives += 1;
                    state.begin_life(Some(*lives));
                    state.ready = true;
                }
                Task::End(signal) => (state.asked_to_end, state.pid) = (Some(signal), None),
                Task::Freeze | Task::Thaw => state.frozen = task == Task::Freeze,
            }
            done.push(task);
            assert!(done.len() < 4, "{done:?}");
        }
        done
    }

    #[test]
    fn a_server_starts_once_when_the_last_step_lets_it_go() {
        let (mut state, mut lives) = (running(), 1);
        state.down = [("a".into(), SIGTERM), ("b".into(), SIGTERM)].into();
        assert_eq!(work(&mut state, &mut lives), [Task::End(SIGTERM)]);
        state.release("a");
        assert_eq!(work(&mut state, &mut lives), []);
        assert!(!state.is_alive() && state.rest().is_none());
        state.release("b");
        assert!(state.is_alive() && state.is_starting());
        assert_eq!(work(&mut state, &mut lives), [Task::Start]);
        assert_eq!(state.rest(), Some(Rest::Ready(2)));
    }

    #[test]
    fn a_paused_server_is_woken_to_hear_sigterm_and_sigkill_overtakes_that() {
        let (mut state, calm) = (running(), ActiveFaults::default());
        state.pauses.insert("pause".into(), Some(1));
        state.frozen = true;
        state.down.insert("term".into(), SIGTERM);
        assert_eq!(state.next_task(&calm), Some(Task::End(SIGTERM)));
        state.asked_to_end = Some(SIGTERM);
        assert_eq!(state.next_task(&calm), Some(Task::Thaw));
        state.frozen = false;
        assert_eq!(state.next_task(&calm), None);
        state.down.insert("kill".into(), SIGKILL);
        assert_eq!(state.next_task(&calm), Some(Task::End(SIGKILL)));
    }

    #[test]
    fn a_pause_ends_with_the_process_that_it_froze_and_else_waits_for_one() {
        for (seen, tasks) in [
            (Some(1), &[Task::Start][..]),
            (None, &[Task::Start, Task::Freeze]),
        ] {
            let mut state = State::default();
            state.pauses.insert("pause".into(), seen);
            state.release("kill");
            assert_eq!(work(&mut state, &mut 1), tasks);
        }
    }

    #[test]
    fn a_start_that_ran_into_a_fault_is_repeated_after_a_healing_and_a_failed_one_is_not() {
        let mut active_faults = ActiveFaults::default();
        active_faults.begin("partition");
        let excused = State {
            start: Start::AfterHealing(active_faults.now()),
            ..State::default()
        };
        let blamed = State {
            failed: true,
            ..State::default()
        };
        assert_eq!(excused.next_task(&active_faults), None);
        active_faults.lift("partition");
        assert_eq!(excused.next_task(&active_faults), Some(Task::Start));
        assert_eq!(blamed.next_task(&active_faults), None);
        assert_eq!((excused.rest(), blamed.rest()), (None, Some(Rest::Failed)));
    }

    proptest! {
        #[test]
        fn the_server_ends_up_as_its_steps_want_in_any_order(
            changes in prop::collection::vec((0..5usize, any::<bool>()), 0..40),
        ) {
            let (mut state, mut lives) = (running(), 1);
            for (step, owner_runs) in changes.into_iter().chain([(4, true)]) {
                let name = step.to_string();
                match step {
                    0..3 if !state.down.contains_key(&name) => {
                        state.down.insert(name, [SIGKILL, SIGTERM, SIGTERM][step]);
                    }
                    0..3 => state.release(&name),
                    _ if state.pauses.remove(&name).is_none() => drop(state.pauses.insert(name, None)),
                    _ => {}
                }
                if owner_runs {
                    work(&mut state, &mut lives);
                    prop_assert_eq!(state.pid.is_some(), state.down.is_empty());
                    prop_assert!(state.pid.is_none() || state.frozen != state.pauses.is_empty());
                }
            }
        }
    }
}
