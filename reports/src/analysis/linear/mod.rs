//! Whether a history of registers is linearizable: whether each operation can be given one instant,
//! between its invocation and its end, so that every result is what a single copy would have given.
//!
//! Keys are independent, so each is checked alone: by [`distinct`] when no value is written twice,
//! and otherwise by [`search`].

mod budget;
mod distinct;
mod frontier;
mod jepsen;
mod operation;
mod register;
mod report;
mod search;
mod shrink;

use std::collections::BTreeMap;

use faultgauge_record::FORMAT;

pub use budget::{Budget, Limit};
pub use faultgauge_record::Outcome;
pub use jepsen::{BadLine, read_history, write_history};
pub use operation::{Call, Datum, Operation};
pub use report::{Clock, Report, Status, Witness};

use budget::Meter;
use register::Register;

/// Every register is empty at first. The operations may come in any order.
pub fn check(history: &[Operation], budget: Budget) -> Report {
    let mut by_key: BTreeMap<&Datum, Vec<&Operation>> = BTreeMap::new();
    for operation in history {
        by_key.entry(&operation.key).or_default().push(operation);
    }
    let ended = |outcome| history.iter().filter(move |op| op.outcome == outcome);
    let observations = ended(Outcome::Ok).filter(|op| !matches!(op.call, Call::Write(_)));
    let (status, steps) = match ended(Outcome::Ok).next() {
        Some(_) => check_keys(by_key.values().map(Vec::as_slice).collect(), budget),
        None => (Status::NothingToCheck, 0),
    };
    Report {
        format: FORMAT,
        verdict: status.verdict(),
        status,
        operations: history.len() as u64,
        keys: by_key.len() as u64,
        unknown: ended(Outcome::Unknown).count() as u64,
        observations: observations.count() as u64,
        steps,
    }
}

/// Each key first gets an even share of the steps, so that a hard one cannot hide a plain violation
/// in another. Those that ran out then get all that is left.
fn check_keys(keys: Vec<&[&Operation]>, budget: Budget) -> (Status, u64) {
    let mut used = 0;
    let mut status = Status::Linearizable;
    let mut attempt = |operations: &[&Operation], sharers: usize| {
        let steps = (budget.steps - used) / sharers as u64;
        let mut meter = Meter::new(Budget { steps, ..budget });
        let found = check_key(operations, &mut meter);
        used += meter.used();
        found.map_or_else(
            |limit| {
                let key = operations[0].key.clone();
                Status::Undecided { key, limit }
            },
            |witness| witness.map_or(Status::Linearizable, Status::Violated),
        )
    };
    let mut hard = Vec::new();
    for (done, &operations) in keys.iter().enumerate() {
        match attempt(operations, keys.len() - done) {
            Status::Linearizable => {}
            Status::Undecided {
                limit: Limit::Steps,
                ..
            } => hard.push(operations),
            violated @ Status::Violated(_) => return (violated, used),
            undecided => status = undecided,
        }
    }
    for operations in hard {
        match attempt(operations, 1) {
            Status::Linearizable => {}
            violated @ Status::Violated(_) => return (violated, used),
            undecided => status = undecided,
        }
    }
    (status, used)
}

fn check_key(operations: &[&Operation], meter: &mut Meter) -> Result<Option<Witness>, Limit> {
    meter.spend(operations.len())?;
    let register = Register::new(operations);
    let conflict = if distinct::applies(&register) {
        distinct::find_conflict(&register)
    } else {
        let stuck_at = search::refute(&register, meter)?;
        stuck_at.map(|time| shrink::explain(&register, time, meter))
    };
    Ok(conflict.map(|conflict| Witness::new(conflict, operations)))
}
