//! The check for any register: Wing and Gong's search, in the just-in-time form of Lowe, "Testing for
//! linearizability" (2017).
//!
//! It sweeps the history once with the set of states that the register can be in, and orders an action
//! only when its end forces that. So its memory depends on how much overlaps, not on the length.

use std::collections::{BTreeMap, VecDeque};

use super::budget::{Limit, Meter};
use super::frontier::{Bias, Frontier, Slots, Spent, State};
use super::register::{Action, Effect, NEVER, Register};

/// The time by which no order is left, if there is one.
///
/// The ways to spend unknown actions multiply, and seldom matter. So this follows only a few, erring to
/// one side and then to the other, and follows more until a sweep's answer is one that it cannot get wrong.
pub fn refute(register: &Register, meter: &mut Meter) -> Result<Option<u64>, Limit> {
    let events = events(register);
    let mut most_twins = 1;
    loop {
        for bias in [Bias::Strict, Bias::Lenient] {
            let mut sweep = Sweep::new(register, bias, most_twins);
            let stuck_at = sweep.run(&events, meter)?;
            let exact = !sweep.hasty && sweep.now.exact && sweep.tried.exact;
            if exact || stuck_at.is_some() == (bias == Bias::Lenient) {
                return Ok(stuck_at);
            }
        }
        most_twins *= 4;
    }
}

/// In the order in which they count when their times are equal.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Change {
    Start,
    End,
    /// The value of an unknown action is of no more use.
    Expire,
}

/// The time, the change, and the index of the action.
type Event = (u64, Change, usize);

fn is_unknown(action: &Action) -> bool {
    !action.required && action.end == NEVER
}

fn events(register: &Register) -> Vec<Event> {
    let mut events = Vec::with_capacity(2 * register.actions.len());
    for (index, action) in register.actions.iter().enumerate() {
        events.push((action.start, Change::Start, index));
        events.push(match register.wanted_until[action.effect.leaves] {
            Some(time) if is_unknown(action) => (time, Change::Expire, index),
            _ => (action.end, Change::End, index),
        });
    }
    events.sort_unstable();
    events
}

struct InFlight {
    index: usize,
    slot: Slots,
    effect: Effect,
}

/// Unknown actions with one effect. Once started they are interchangeable, so they are only counted.
struct Stock {
    kind: usize,
    started: usize,
}

struct Sweep<'a> {
    actions: &'a [Action],
    /// In the order in which they end.
    in_flight: Vec<InFlight>,
    unknown: BTreeMap<Effect, Stock>,
    now: Frontier,
    /// The states passed on the way to ordering the action that ends.
    tried: Frontier,
    queue: VecDeque<State>,
    /// The first sweep uses an unknown action only for a value that one in flight waits for. That misses
    /// orders that need two in a row, and is much faster.
    hasty: bool,
}

impl<'a> Sweep<'a> {
    fn new(register: &'a Register, bias: Bias, most_twins: usize) -> Self {
        let mut now = Frontier::new(bias, most_twins);
        let spent = Spent::default();
        now.states
            .extend(register.initial.iter().map(|&value| State {
                value,
                usable: 0,
                owed: 0,
                spent: spent.clone(),
            }));
        Self {
            actions: &register.actions,
            in_flight: Vec::new(),
            unknown: BTreeMap::new(),
            now,
            tried: Frontier::new(bias, most_twins),
            queue: VecDeque::new(),
            hasty: bias == Bias::Strict && most_twins == 1,
        }
    }

    fn run(&mut self, events: &[Event], meter: &mut Meter) -> Result<Option<u64>, Limit> {
        for &(time, change, index) in events {
            meter.spend(self.now.states.len())?;
            let action = &self.actions[index];
            match change {
                Change::Start if is_unknown(action) => {
                    let (kind, started) = (index, 0);
                    let stock = self.unknown.entry(action.effect);
                    stock.or_insert(Stock { kind, started }).started += 1;
                }
                Change::Start => self.start(index)?,
                Change::End => self.end(index, meter)?,
                Change::Expire => {
                    if let Some(stock) = self.unknown.remove(&action.effect) {
                        let states = self.now.states.iter_mut();
                        states.for_each(|state| state.spent.forget(stock.kind));
                    }
                }
            }
            if self.now.states.is_empty() {
                return Ok(Some(time));
            }
        }
        Ok(None)
    }

    fn start(&mut self, index: usize) -> Result<(), Limit> {
        let Action {
            effect, required, ..
        } = self.actions[index];
        let taken: Slots = self.in_flight.iter().map(|other| other.slot).sum();
        let slot = Slots::checked_shl(1, taken.trailing_ones()).ok_or(Limit::Overlap)?;
        let rank = |index: usize| (self.actions[index].end, index);
        let place = (self.in_flight).partition_point(|other| rank(other.index) < rank(index));
        let flight = InFlight {
            index,
            slot,
            effect,
        };
        self.in_flight.insert(place, flight);
        for state in &mut self.now.states {
            if !effect.only_reads() {
                state.usable |= slot;
            }
            if required && !(effect.only_reads() && effect.leaves == state.value) {
                state.owed |= slot;
            }
        }
        Ok(())
    }

    /// Moves on to the states in which the action is behind us.
    fn end(&mut self, index: usize, meter: &mut Meter) -> Result<(), Limit> {
        debug_assert_eq!(self.in_flight[0].index, index);
        let slot = self.in_flight[0].slot;
        let is_open = |state: &State| (state.usable | state.owed) & slot != 0;
        if self.now.states.iter().any(is_open) {
            self.tried.states.clear();
            let mut reached = std::mem::take(&mut self.now.states);
            for state in reached.iter().filter(|s| s.usable & !s.owed & slot != 0) {
                let mut without_it = state.clone();
                without_it.usable &= !slot;
                self.now.add(without_it, meter)?;
            }
            loop {
                for state in reached.drain(..) {
                    if !is_open(&state) {
                        self.now.add(state, meter)?;
                    } else if let Some(stored) = self.tried.add(state, meter)? {
                        self.queue.push_back(stored.clone());
                    }
                }
                meter.hold(self.queue.len())?;
                let Some(state) = self.queue.pop_front() else {
                    break;
                };
                meter.spend(self.in_flight.len() + self.unknown.len())?;
                self.successors(&state, &mut reached);
            }
        }
        self.in_flight.remove(0);
        Ok(())
    }

    /// Of the actions that would do the same, tries only the one that is least use later: the first to
    /// end, then an unknown compare-and-set, then an unknown write.
    fn successors(&self, state: &State, reached: &mut Vec<State>) {
        let usable = |flight: &&InFlight| {
            state.usable & flight.slot != 0 && flight.effect.needs.is_none_or(|v| v == state.value)
        };
        let is_owed = |flight: &InFlight| state.owed & flight.slot != 0;
        let choices = self.in_flight.iter().filter(usable);
        for (place, flight) in choices.clone().enumerate() {
            let stands_in = |other: &InFlight| {
                other.effect == flight.effect
                    && (flight.effect.needs.is_none() || is_owed(other) || !is_owed(flight))
            };
            if !choices.clone().take(place).any(stands_in) {
                reached.push(self.after(state, flight.effect, flight.slot));
            }
        }

        let in_stock = |stock: &Stock| state.spent.of(stock.kind) < stock.started;
        let is_awaited = |value| {
            let mut open = self.in_flight.iter().filter(|flight| is_owed(flight));
            open.any(|flight| flight.effect.needs == Some(value))
        };
        for needs in [Some(state.value), None] {
            let to = |leaves| Effect { needs, leaves };
            for (&effect, stock) in self.unknown.range(to(0)..=to(usize::MAX)) {
                let needs = Some(state.value);
                let swap = || self.unknown.get(&Effect { needs, ..effect });
                let pointless = effect.leaves == state.value
                    || self.hasty && !is_awaited(effect.leaves)
                    || choices.clone().any(|flight| flight.effect == effect)
                    || effect.needs.is_none() && swap().is_some_and(in_stock);
                if !pointless && in_stock(stock) {
                    let spent = state.spent.plus(stock.kind);
                    reached.push(State {
                        spent,
                        ..self.after(state, effect, 0)
                    });
                }
            }
        }
    }

    /// Reads of the new value are ordered at once, which costs nothing. A write also settles every other
    /// write in flight: each may have come just before it, unseen, or may still come later.
    fn after(&self, state: &State, effect: Effect, slot: Slots) -> State {
        let settled = self
            .in_flight
            .iter()
            .filter(|other| match other.effect.needs {
                Some(value) => value == effect.leaves && other.effect.only_reads(),
                None => effect.needs.is_none(),
            });
        State {
            value: effect.leaves,
            usable: state.usable & !slot,
            owed: settled.fold(state.owed & !slot, |owed, other| owed & !other.slot),
            spent: state.spent.clone(),
        }
    }
}
