//! Whether the reads, writes and compare-and-sets of a run could have come from a single copy.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::OnceLock;

use faultgauge_record::{Access, Call, Event, MOST_ACCESSES, Outcome, Phase};

use crate::analysis::linear::{self, Budget, Clock, Datum, Operation, Report};
use crate::analysis::{Analysis, Verdict};

/// The one part of an analysis that grows with the operations, and so has a limit.
#[derive(Default)]
pub struct Accesses {
    kept: Vec<Access>,
    overflowed: bool,
    /// Made once the run is done, since it may take seconds.
    report: OnceLock<Report>,
}

impl Accesses {
    pub fn push(&mut self, event: &Event) {
        if let Event::Accessed(accesses) = event {
            self.overflowed |= self.kept.len() + accesses.len() > MOST_ACCESSES;
            self.kept
                .extend(accesses.iter().filter(|_| !self.overflowed));
        }
    }
}

impl Analysis {
    /// The run's whole history, timed from the end of set-up, or why there is none. In a part of
    /// one, a read could lack the write that it saw.
    pub fn history(&self) -> Result<Vec<Operation>, String> {
        if self.accesses.overflowed {
            return Err(format!("it has more than {MOST_ACCESSES} operations"));
        } else if self.timeline.phase() < Phase::Done {
            return Err("the run was cut short".to_owned());
        } else if self.accesses.kept.is_empty() {
            return Err("no load kept its history for the check `linearizable`".to_owned());
        }
        let start = self.timeline.start().unwrap_or(0);
        let mut accesses = self.accesses.kept.clone();
        accesses.sort_by_key(|access| access.sent);
        // A load has no processes, so each operation takes the one that has been free longest.
        let mut busy: BinaryHeap<Reverse<(u64, u64)>> = BinaryHeap::new();
        let operation = |access: Access| {
            let process = match busy.peek() {
                Some(&Reverse((until, process))) if until < access.sent => {
                    busy.pop();
                    process
                }
                _ => busy.len() as u64,
            };
            let has_ended = access.outcome != Outcome::Unknown;
            busy.push(Reverse((
                if has_ended { access.ended } else { u64::MAX },
                process,
            )));
            Operation {
                process,
                key: access.key.into(),
                call: match access.call {
                    Call::Read(found) => linear::Call::Read(found.map_or(Datum::null(), datum)),
                    Call::Write(value) => linear::Call::Write(datum(value)),
                    Call::Cas { old, new } => linear::Call::Cas {
                        old: datum(old),
                        new: datum(new),
                    },
                },
                outcome: access.outcome,
                invoked: access.sent.saturating_sub(start),
                ended: access.ended.saturating_sub(start),
            }
        };
        Ok(accesses.into_iter().map(operation).collect())
    }

    fn linearizability(&self) -> Result<&Report, String> {
        if let Some(report) = self.accesses.report.get() {
            return Ok(report);
        }
        let report = linear::check(&self.history()?, Budget::default());
        Ok(self.accesses.report.get_or_init(|| report))
    }

    /// The operations that cannot be ordered, if there are any.
    pub(crate) fn witness(&self) -> Option<String> {
        match &self.linearizability().ok()?.status {
            linear::Status::Violated(witness) => Some(witness.text(Clock::Micros)),
            _ => None,
        }
    }
}

fn datum(value: u64) -> Datum {
    match value {
        Call::GARBLED => "never written".into(),
        value => value.into(),
    }
}

pub fn judge(analysis: &Analysis) -> (Verdict, String) {
    let report = match analysis.linearizability() {
        Ok(report) => report,
        Err(why) => {
            return (
                Verdict::Inconclusive,
                format!("there is no history, since {why}"),
            );
        }
    };
    let text = report.text(Clock::Micros).replace("\n\n", ". ");
    match &report.status {
        linear::Status::Violated(witness) => (
            Verdict::Fail,
            format!("on key {}, {}", witness.key, witness.reason),
        ),
        linear::Status::Linearizable if report.observations > 0 => (Verdict::Pass, text),
        _ => (Verdict::Inconclusive, text),
    }
}
