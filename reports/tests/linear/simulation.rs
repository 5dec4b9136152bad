//! Histories of a register that really is one copy, and ways to spoil them.

use fastrand::Rng;
use faultgauge_reports::linear::{Call, Datum, Operation, Outcome};

#[derive(Clone, Copy)]
pub struct Shape {
    pub operations: usize,
    pub clients: usize,
    pub keys: u64,
    /// How many values there are to write. Without a number, each is new.
    pub values: Option<u64>,
    pub unknown_share: f64,
    /// The longest that a request or a reply travels. Small numbers make equal times.
    pub delay: u64,
}

pub fn simulate(shape: Shape, rng: &mut Rng) -> Vec<Operation> {
    let mut free_at = vec![0; shape.clients];
    let mut timed = Vec::new();
    for number in 0..shape.operations {
        let client = number % shape.clients;
        let invoked = free_at[client] + rng.u64(0..=1);
        let mut applied = invoked + rng.u64(0..=shape.delay);
        free_at[client] = applied + rng.u64(0..=shape.delay);
        let unknown = rng.f64() < shape.unknown_share;
        if unknown {
            applied += rng.u64(0..=4 * shape.delay);
        }
        timed.push((applied, invoked, free_at[client], client as u64, unknown));
    }
    timed.sort_unstable();

    let mut registers = vec![Datum::null(); shape.keys as usize];
    let mut history = Vec::new();
    for (number, (_, invoked, ended, process, unknown)) in (0..).zip(timed) {
        let key = rng.u64(..shape.keys);
        let held = &mut registers[key as usize];
        let new = any_value(shape.values, number, rng);
        let (call, takes_effect) = match rng.u8(..6) {
            0 | 1 => (Call::Read(held.clone()), true),
            2 | 3 => (Call::Write(new.clone()), true),
            _ => {
                let other = any_value(shape.values, rng.u64(..=number), rng);
                let old = if rng.bool() { held.clone() } else { other };
                let (matches, new) = (old == *held, new.clone());
                (Call::Cas { old, new }, matches)
            }
        };
        let lost = unknown && rng.bool();
        if takes_effect && !lost && !matches!(call, Call::Read(_)) {
            *held = new;
        }
        let outcome = match takes_effect {
            _ if unknown => Outcome::Unknown,
            true => Outcome::Ok,
            false => Outcome::Failed,
        };
        history.push(Operation {
            process,
            key: key.into(),
            call,
            outcome,
            invoked,
            ended,
        });
    }
    history
}

fn any_value(values: Option<u64>, fresh: u64, rng: &mut Rng) -> Datum {
    values.map_or(fresh, |count| rng.u64(..count)).into()
}

/// Changes the value or the outcome of one operation. The history may well stay linearizable.
pub fn disturb(history: &mut [Operation], rng: &mut Rng) {
    let other = match &history[rng.usize(..history.len())].call {
        Call::Read(value) | Call::Write(value) | Call::Cas { new: value, .. } => value.clone(),
    };
    let operation = &mut history[rng.usize(..history.len())];
    match &mut operation.call {
        Call::Read(seen) | Call::Cas { old: seen, .. } if rng.u8(..4) > 0 => *seen = other,
        Call::Write(value) if rng.u8(..8) == 0 => *value = Datum::null(),
        _ => operation.outcome = [Outcome::Ok, Outcome::Failed, Outcome::Unknown][rng.usize(..3)],
    }
}
