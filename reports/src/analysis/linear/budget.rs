//! Bounds on a check. They count work and not time, so that a verdict is repeatable.

use serde::Serialize;

#[derive(Debug, Clone, Copy)]
pub struct Budget {
    /// For all keys together. A step is about one comparison of two states.
    pub steps: u64,
    /// How many states a set of the search may hold, which bounds its memory.
    pub states: usize,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            steps: 10_000_000_000,
            states: 100_000,
        }
    }
}

/// What kept a check from deciding.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Limit {
    Steps,
    States,
    /// More operations overlap than the search can follow.
    Overlap,
}

pub(super) struct Meter {
    budget: Budget,
    used: u64,
}

impl Meter {
    pub fn new(budget: Budget) -> Self {
        Self { budget, used: 0 }
    }

    pub fn used(&self) -> u64 {
        self.used
    }

    pub fn spend(&mut self, steps: usize) -> Result<(), Limit> {
        let wanted = self.used.saturating_add(steps as u64);
        self.used = wanted.min(self.budget.steps);
        (wanted == self.used).then_some(()).ok_or(Limit::Steps)
    }

    pub fn hold(&self, states: usize) -> Result<(), Limit> {
        let fits = states <= self.budget.states;
        fits.then_some(()).ok_or(Limit::States)
    }

    /// Gives up all but `steps` of what is left.
    pub fn keep_only(&mut self, steps: u64) {
        self.budget.steps = self.budget.steps.min(self.used.saturating_add(steps));
    }
}
