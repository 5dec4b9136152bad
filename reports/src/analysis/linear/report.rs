//! The result of a check, and its words.

use faultgauge_record::{clipped, plain};
use serde::Serialize;

use super::frontier::Slots;
use super::register::{Conflict, ConflictKind};
use super::{Call, Datum, Limit, Operation, Outcome};
use crate::analysis::Verdict;
use crate::words::{count, counted};

const MOST_CULPRITS: usize = 12;
const MOST_CONTEXT: usize = 6;
const LONGEST_VALUE: usize = 60;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Report {
    pub format: u32,
    pub verdict: Verdict,
    #[serde(flatten)]
    pub status: Status,
    pub operations: u64,
    pub keys: u64,
    pub unknown: u64,
    /// The successful reads and compare-and-sets. Without one, any history is linearizable.
    pub observations: u64,
    pub steps: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "status", rename_all = "kebab-case")]
pub enum Status {
    Linearizable,
    #[serde(rename = "not-linearizable")]
    Violated(Witness),
    Undecided {
        key: Datum,
        limit: Limit,
    },
    /// No operation succeeded.
    NothingToCheck,
}

impl Status {
    pub(super) fn verdict(&self) -> Verdict {
        match self {
            Self::Linearizable => Verdict::Pass,
            Self::Violated(_) => Verdict::Fail,
            Self::Undecided { .. } | Self::NothingToCheck => Verdict::Inconclusive,
        }
    }
}

/// A few operations on one key that cannot be ordered, whatever the others did.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Witness {
    pub key: Datum,
    /// One sentence.
    pub reason: String,
    /// In the order of their invocation, with the writers of what they saw.
    #[serde(rename = "witness")]
    pub operations: Vec<Operation>,
    /// How many more belong to it.
    pub omitted: usize,
}

/// What the times of the operations count.
#[derive(Debug, Clone, Copy)]
pub enum Clock {
    Lines,
    Micros,
}

impl Report {
    /// The first line is a summary.
    pub fn text(&self, clock: Clock) -> String {
        let size = format!(
            "{} on {}, {} with an unknown outcome",
            counted(self.operations, "operation"),
            counted(self.keys, "key"),
            count(self.unknown)
        );
        match &self.status {
            Status::Linearizable if self.observations == 0 => {
                format!("linearizable, but only because nothing was read: {size}")
            }
            Status::Linearizable => format!("linearizable: {size}"),
            Status::Violated(witness) => {
                format!("not linearizable: {size}\n\n{}", witness.text(clock))
            }
            Status::Undecided { key, limit } => {
                let why = match limit {
                    Limit::Steps => format!("ran out after {}", counted(self.steps, "step")),
                    Limit::States => "had more states than it may hold".to_owned(),
                    Limit::Overlap => format!("met more than {} operations at once", Slots::BITS),
                };
                format!("undecided: {size}\n\nThe search{} {why}.", on(key))
            }
            Status::NothingToCheck => format!("nothing to check, as none succeeded: {size}"),
        }
    }
}

impl Witness {
    pub(super) fn new(conflict: Conflict, all: &[&Operation]) -> Self {
        let name = |place: usize| {
            let operation = all[conflict.culprits[place]];
            format!("process {}'s {}", operation.process, call(operation))
        };
        let reason = match conflict.kind {
            ConflictKind::Unwritten => {
                format!("{} saw a value that nothing can have put there", name(0))
            }
            ConflictKind::ReplacedTwice => format!(
                "{} and {} both took effect, but only one can have found that value",
                name(0),
                name(1)
            ),
            ConflictKind::Backwards => format!(
                "{} depends on {}, but ended before that began",
                name(0),
                name(1)
            ),
            ConflictKind::Stale => format!(
                "{} is stale: it began after {} had ended, and nothing can have brought the older value back",
                name(0),
                name(conflict.culprits.len() - 1)
            ),
            ConflictKind::NoOrder => format!(
                "no order of these operations agrees with their times and explains {}",
                name(0)
            ),
        };
        let mut context = conflict.context;
        context.retain(|source| !conflict.culprits.contains(source));
        context.dedup();
        let mut shown: Vec<usize> = (conflict.culprits.iter().take(MOST_CULPRITS))
            .chain(context.iter().take(MOST_CONTEXT))
            .copied()
            .collect();
        let omitted = conflict.culprits.len() + context.len() - shown.len();
        shown.sort_unstable_by_key(|&source| (all[source].invoked, source));
        shown.dedup();
        Self {
            key: all[0].key.clone(),
            reason,
            operations: shown.iter().map(|&source| all[source].clone()).collect(),
            omitted,
        }
    }

    pub fn text(&self, clock: Clock) -> String {
        let time = |time: u64| match clock {
            Clock::Lines => format!("line {time}"),
            Clock::Micros => format!("{}.{:06} s", time / 1_000_000, time % 1_000_000),
        };
        let mut rows = vec![["began", "ended", "process", "operation"].map(str::to_owned)];
        rows.extend(self.operations.iter().map(|operation| {
            let ended = match operation.outcome {
                Outcome::Unknown => "unknown".to_owned(),
                _ => time(operation.ended),
            };
            let process = operation.process.to_string();
            [time(operation.invoked), ended, process, call(operation)]
        }));
        let [a, b, c] = [0, 1, 2].map(|i| rows.iter().map(|row| row[i].len()).max().unwrap_or(0));
        let mut text = format!("The conflict{}: {}.\n", on(&self.key), self.reason);
        for [began, ended, process, call] in rows {
            text += &format!("\n  {began:a$}  {ended:b$}  {process:c$}  {call}");
        }
        if self.omitted > 0 {
            text += &format!("\n  and {} more", count(self.omitted as u64));
        }
        text
    }
}

pub(super) fn shown(value: &impl ToString) -> String {
    plain(&clipped(&value.to_string(), LONGEST_VALUE))
}

fn on(key: &Datum) -> String {
    match key.is_null() {
        true => String::new(),
        false => format!(" on key {}", shown(key)),
    }
}

fn call(operation: &Operation) -> String {
    match &operation.call {
        Call::Read(value) => format!("read of {}", shown(value)),
        Call::Write(value) => format!("write of {}", shown(value)),
        Call::Cas { old, new } => format!("cas from {} to {}", shown(old), shown(new)),
    }
}
