//! The record that a story makes, and what the analysis says of it.

use faultgauge_record::*;
use faultgauge_reports::{Analysis, CheckResult, Summary, Verdict};

use super::{Story, micros};

impl Story {
    /// The result of one more check, which is then taken back.
    pub fn ask(&mut self, measure: Measure, stat: Stat, over: &str, max: f64) -> CheckResult {
        self.check(measure, stat, over, max);
        let result = self.summary().checks.remove(self.header.checks.len() - 1);
        self.header.checks.pop();
        result
    }

    pub fn judge(&mut self, signal: &str, stat: Stat, over: &str, max: f64) -> Verdict {
        self.ask(Measure::Signal(signal.into()), stat, over, max)
            .verdict
    }

    /// As a harness records them: an operation comes once it and all before it have ended.
    pub fn entries(&self) -> Vec<Entry> {
        let events = self.events.iter().cloned();
        let mut entries: Vec<_> = events
            .map(|(at, event)| (at, Entry::Event { at, event }))
            .collect();
        let mut operations = self.operations.clone();
        operations.sort_by_key(|&(_, _, planned, _)| planned);
        let mut held_until = vec![0; self.header.loads.len()];
        for (load, bucket, planned, fate) in operations {
            let operation = Operation {
                planned,
                lag: (fate.lag * 1e6).round() as u32,
                latency: (fate.latency * 1e6).round() as u32,
                op: 0,
                bucket,
                outcome: match fate.error {
                    None => Outcome::Ok,
                    Some(TIMEOUT) => Outcome::Unknown,
                    Some(_) => Outcome::Failed,
                },
                error: fate.error.map(|_| 0),
            };
            let errors = fate.error.map(|name| ErrorKind {
                name: name.into(),
                example: format!("{name}: try again"),
            });
            held_until[load] = operation.ended().max(held_until[load]);
            let batch = Operations {
                load,
                errors: errors.into_iter().collect(),
                items: vec![operation],
            };
            entries.push((held_until[load], Entry::Operations(batch)));
        }
        entries.sort_by_key(|(at, _)| *at);
        entries.retain(|(at, _)| self.killed_at.is_none_or(|end| *at <= micros(end)));
        entries.into_iter().map(|(_, entry)| entry).collect()
    }

    pub fn analysis(&self) -> Analysis {
        let mut analysis = Analysis::new(self.header.clone());
        self.entries().iter().for_each(|entry| analysis.push(entry));
        analysis
    }

    pub fn summary(&self) -> Summary {
        self.analysis().summary()
    }
}
