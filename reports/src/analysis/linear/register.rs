//! The operations on one key, reduced to what can matter, with their values numbered.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::{Call, Datum, Operation, Outcome};

pub type ValueId = usize;
pub const EMPTY: ValueId = 0;
/// The end of an operation whose outcome is unknown.
pub const NEVER: u64 = u64::MAX;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Effect {
    /// What the register must hold before. A write needs nothing.
    pub needs: Option<ValueId>,
    /// What it holds afterwards.
    pub leaves: ValueId,
}

impl Effect {
    pub fn only_reads(self) -> bool {
        self.needs == Some(self.leaves)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Action {
    /// Its place among the operations on the key.
    pub source: usize,
    pub effect: Effect,
    /// Whether an order has to include it.
    pub required: bool,
    pub start: u64,
    pub end: u64,
}

pub struct Register {
    pub actions: Vec<Action>,
    /// What it may hold at first.
    pub initial: Vec<ValueId>,
    /// For each value, the last time at which it can be of use to a required action.
    pub wanted_until: Vec<Option<u64>>,
}

/// Why a register has no order. Operations are named by [`Action::source`].
pub struct Conflict {
    pub kind: ConflictKind,
    pub culprits: Vec<usize>,
    /// Operations that wrote what the culprits saw, or saw what they wrote.
    pub context: Vec<usize>,
}

pub enum ConflictKind {
    /// The culprit saw a value that nothing can have written.
    Unwritten,
    /// Both culprits replaced the same value.
    ReplacedTwice,
    /// The first culprit ended before the second began, but depends on it.
    Backwards,
    /// The first culprit saw a value that had been overwritten.
    Stale,
    NoOrder,
}

impl Register {
    pub fn new(operations: &[&Operation]) -> Self {
        let empty = Datum::null();
        let mut ids = HashMap::from([(&empty, EMPTY)]);
        let mut id = |value| {
            let next = ids.len();
            *ids.entry(value).or_insert(next)
        };
        let mut actions = Vec::with_capacity(operations.len());
        for (source, operation) in operations.iter().enumerate() {
            let (required, end) = match operation.outcome {
                Outcome::Ok => (true, operation.ended.max(operation.invoked)),
                Outcome::Unknown => (false, NEVER),
                Outcome::Failed => continue,
            };
            let (needs, leaves) = match &operation.call {
                Call::Read(value) => {
                    let value = id(value);
                    (Some(value), value)
                }
                Call::Write(value) => (None, id(value)),
                Call::Cas { old, new } => (Some(id(old)), id(new)),
            };
            actions.push(Action {
                source,
                effect: Effect { needs, leaves },
                required,
                start: operation.invoked,
                end,
            });
        }
        Self::pruned(actions, vec![EMPTY], ids.len())
    }

    /// Leaves out the optional actions whose value nobody can see. Taking such an action out of a
    /// valid order leaves it valid, since no action needs the register *not* to hold a value.
    pub fn pruned(mut actions: Vec<Action>, mut initial: Vec<ValueId>, values: usize) -> Self {
        actions.retain(|action| action.required || !action.effect.only_reads());
        let wanted_until = wanted_until(&actions, values);
        actions.retain(|a| a.required || Some(a.start) <= wanted_until[a.effect.leaves]);
        initial.retain(|&value| value == EMPTY || wanted_until[value].is_some());
        initial.sort_unstable();
        initial.dedup();
        Self {
            actions,
            initial,
            wanted_until,
        }
    }

    pub fn values(&self) -> usize {
        self.wanted_until.len()
    }
}

fn wanted_until(actions: &[Action], values: usize) -> Vec<Option<u64>> {
    let mut until = vec![None; values];
    let mut swaps_to: HashMap<ValueId, Vec<(ValueId, u64)>> = HashMap::new();
    for action in actions {
        match action.effect.needs {
            Some(old) if action.required => until[old] = until[old].max(Some(action.end)),
            Some(old) => {
                let swaps = swaps_to.entry(action.effect.leaves).or_default();
                swaps.push((old, action.start));
            }
            None => {}
        }
    }
    // An optional compare-and-set wants its old value for as long as its new one is wanted.
    // Taking the latest first settles each value once.
    let mut targets: Vec<ValueId> = swaps_to.keys().copied().collect();
    targets.sort_unstable_by_key(|&value| (Reverse(until[value]), value));
    for target in targets {
        let mut raised = vec![target];
        while let Some(new) = raised.pop() {
            for (old, start) in swaps_to.remove(&new).unwrap_or_default() {
                if Some(start) <= until[new] && until[old] < until[new] {
                    until[old] = until[new];
                    raised.push(old);
                }
            }
        }
    }
    until
}
