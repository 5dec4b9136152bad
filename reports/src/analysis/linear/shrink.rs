//! Finds a few actions that are enough to refute a register.
//!
//! Deleting the others would prove nothing, since a read fails without its write. They are made optional
//! instead. That only adds orders, so what is refuted then is refuted in the whole history too.

use super::budget::Meter;
use super::register::{Action, Conflict, ConflictKind, EMPTY, Register};
use super::search;

/// A smaller witness is worth a moment, but not the whole budget.
const MOST_STEPS: u64 = 300_000_000;

/// When the steps run out, the answer is still right, but longer.
pub fn explain(register: &Register, stuck_at: u64, meter: &mut Meter) -> Conflict {
    meter.keep_only(MOST_STEPS);
    let actions = register.actions.iter();
    let mut core: Vec<&Action> = actions
        .filter(|a| a.required && a.end <= stuck_at)
        .collect();
    core.sort_by_key(|action| action.end);
    let refutes = |core: &[&Action], meter: &mut Meter| {
        meter.spend(register.actions.len()).is_ok()
            && matches!(search::refute(&relax(register, core), meter), Ok(Some(_)))
    };

    // The cause is usually just before the point at which the search got stuck.
    let lengths = (0..usize::BITS).map(|power| 1 << power);
    let mut tails =
        (lengths.take_while(|&length| length < core.len())).map(|length| core.len() - length);
    let first = tails.find(|&first| refutes(&core[first..], meter));
    core.drain(..first.unwrap_or(0));

    let mut chunk = core.len();
    while chunk > 1 {
        chunk = chunk.div_ceil(2);
        let mut from = 0;
        while from + chunk < core.len() && meter.spend(core.len()).is_ok() {
            let rest = [&core[..from], &core[from + chunk..]].concat();
            match refutes(&rest, meter) {
                true => drop(core.drain(from..from + chunk)),
                false => from += chunk,
            }
        }
    }
    describe(register, &core)
}

/// Only `core` is required. What ended before it is reduced to the values that it may have left.
fn relax(register: &Register, core: &[&Action]) -> Register {
    let from = core.iter().map(|action| action.start).min().unwrap_or(0);
    let until = core.iter().map(|action| action.end).max().unwrap_or(0);
    let mut required: Vec<usize> = core.iter().map(|action| action.source).collect();
    required.sort_unstable();
    let mut initial = vec![EMPTY];
    let mut actions = Vec::new();
    for &action in register.actions.iter().filter(|a| a.start <= until) {
        if action.end >= from {
            let required = required.binary_search(&action.source).is_ok();
            actions.push(Action { required, ..action });
        } else if !action.effect.only_reads() {
            initial.push(action.effect.leaves);
        }
    }
    Register::pruned(actions, initial, register.values())
}

fn describe(register: &Register, core: &[&Action]) -> Conflict {
    let last = core[core.len() - 1];
    let writers = register.actions.iter().filter(|action| {
        Some(action.effect.leaves) == last.effect.needs
            && !action.effect.only_reads()
            && action.start <= last.end
    });
    // Those that the reader will ask about: all that ran meanwhile, and the last one before.
    let from = core.iter().map(|action| action.start).min().unwrap_or(0);
    let (earlier, meanwhile): (Vec<&Action>, Vec<_>) = writers.partition(|a| a.end < from);
    let kind = match core {
        [_] if last.effect.needs.is_some() => ConflictKind::Unwritten,
        [other, _]
            if meanwhile.is_empty()
                && other.end < last.start
                && (last.effect.needs == Some(EMPTY) || !earlier.is_empty()) =>
        {
            ConflictKind::Stale
        }
        _ => ConflictKind::NoOrder,
    };
    let previous = earlier.into_iter().max_by_key(|action| action.end);
    let context = previous.into_iter().chain(meanwhile);
    Conflict {
        kind,
        culprits: core.iter().rev().map(|action| action.source).collect(),
        context: context.map(|action| action.source).collect(),
    }
}
