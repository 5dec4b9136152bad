//! The states that a search can be in, without those that another makes pointless.

use std::rc::Rc;

use super::budget::{Limit, Meter};
use super::register::ValueId;

/// One bit for each action in flight.
pub type Slots = u128;

/// How many unknown actions of each kind have been used, sorted by kind.
#[derive(Clone, Default)]
pub struct Spent(Rc<[(usize, usize)]>);

impl Spent {
    pub fn of(&self, kind: usize) -> usize {
        let place = self.0.binary_search_by_key(&kind, |entry| entry.0);
        place.map_or(0, |place| self.0[place].1)
    }

    pub fn plus(&self, kind: usize) -> Self {
        let (before, rest) = self.0.split_at(self.0.partition_point(|e| e.0 < kind));
        let count = self.of(kind);
        let after = &rest[usize::from(count > 0)..];
        let entry = [(kind, count + 1)];
        Self(before.iter().chain(&entry).chain(after).copied().collect())
    }

    pub fn forget(&mut self, kind: usize) {
        if self.of(kind) > 0 {
            self.0 = self.0.iter().filter(|e| e.0 != kind).copied().collect();
        }
    }

    fn within(&self, other: &Self) -> bool {
        let mut others = other.0.iter();
        Rc::ptr_eq(&self.0, &other.0)
            || self.0.iter().all(|&(kind, count)| {
                let found = others.find(|entry| entry.0 >= kind);
                found.is_some_and(|entry| entry.0 == kind && entry.1 >= count)
            })
    }

    fn shared_with(&self, other: &Self) -> Self {
        let least = self
            .0
            .iter()
            .map(|&(kind, n)| (kind, n.min(other.of(kind))));
        Self(least.filter(|entry| entry.1 > 0).collect())
    }

    fn total(&self) -> usize {
        self.0.iter().map(|entry| entry.1).sum()
    }
}

#[derive(Clone)]
pub struct State {
    pub value: ValueId,
    /// The actions in flight that can still change the value.
    pub usable: Slots,
    /// The actions in flight that still need a place in the order.
    pub owed: Slots,
    pub spent: Spent,
}

impl State {
    fn as_free_as(&self, other: &Self) -> bool {
        self.value == other.value
            && other.usable & !self.usable == 0
            && self.owed & !other.owed == 0
    }

    /// Whatever can follow `other` can follow this.
    fn covers(&self, other: &Self) -> bool {
        self.as_free_as(other) && self.spent.within(&other.spent)
    }

    fn is_twin_of(&self, other: &Self) -> bool {
        (self.value, self.usable, self.owed) == (other.value, other.usable, other.owed)
    }
}

/// What becomes of *twins*, states that differ only in what they spent, when there are too many.
#[derive(Clone, Copy, PartialEq)]
pub enum Bias {
    /// Keep the thriftiest. An order that is found is real, but one may be missed.
    Strict,
    /// Merge them, and charge only what both spent. No order is missed, but one may be imagined.
    Lenient,
}

pub struct Frontier {
    pub states: Vec<State>,
    /// False once the bias has been applied.
    pub exact: bool,
    bias: Bias,
    most_twins: usize,
}

impl Frontier {
    pub fn new(bias: Bias, most_twins: usize) -> Self {
        Self {
            states: Vec::new(),
            exact: true,
            bias,
            most_twins,
        }
    }

    /// Returns the state as it was stored, unless it adds nothing.
    pub fn add(&mut self, mut state: State, meter: &mut Meter) -> Result<Option<&State>, Limit> {
        meter.spend(1 + self.states.len() + state.spent.0.len())?;
        if self.states.iter().any(|held| held.covers(&state)) {
            return Ok(None);
        }
        let mut twins = 0;
        self.states.retain(|held| {
            let kept = !state.covers(held);
            twins += usize::from(kept && held.is_twin_of(&state));
            kept
        });
        meter.spend(self.states.len() + twins * state.spent.0.len())?;
        if twins >= self.most_twins {
            self.exact = false;
            let places = (0..self.states.len()).filter(|&i| self.states[i].is_twin_of(&state));
            let dearest = places.max_by_key(|&i| self.states[i].spent.total());
            let dearest = dearest.expect("at least one twin is allowed");
            let rival = &self.states[dearest].spent;
            match self.bias {
                Bias::Strict if rival.total() <= state.spent.total() => return Ok(None),
                Bias::Strict => {}
                Bias::Lenient => state.spent = state.spent.shared_with(rival),
            }
            self.states.swap_remove(dearest);
        }
        meter.hold(self.states.len() + 1)?;
        self.states.push(state);
        Ok(self.states.last())
    }
}
