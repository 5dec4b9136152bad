//! Which steps have a fault in force. A server that cannot start meanwhile is not to blame for it.

use std::collections::{BTreeMap, BTreeSet};

use tokio::time::Instant;

#[derive(Debug, Clone, Default)]
pub(crate) struct ActiveFaults {
    in_force: BTreeSet<String>,
    /// The step of each fault that has been lifted, oldest first. A roll is here once for each server.
    lifted: Vec<String>,
    last_lifted: Option<Instant>,
    /// The steps that have begun and not ended, which takes longer than their fault is in force.
    under_way: BTreeSet<String>,
    /// For each step, the others that have been under way at the same time.
    overlaps: BTreeMap<String, BTreeSet<String>>,
}

/// A point in the run's history of faults.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Point(usize);

impl ActiveFaults {
    pub fn begin(&mut self, step: &str) {
        self.in_force.insert(step.to_owned());
        self.under_way.insert(step.to_owned());
        for other in self.under_way.iter().filter(|other| *other != step) {
            for (one, other) in [(step, &**other), (other, step)] {
                let overlaps = self.overlaps.entry(one.to_owned()).or_default();
                overlaps.insert(other.to_owned());
            }
        }
    }

    pub fn end(&mut self, step: &str) {
        self.lift(step);
        self.under_way.remove(step);
    }

    pub fn is_any_under_way(&self) -> bool {
        !self.under_way.is_empty()
    }

    /// The other steps that have been under way during this one.
    pub fn beside(&self, step: &str) -> BTreeSet<String> {
        self.overlaps.get(step).cloned().unwrap_or_default()
    }

    pub fn lift(&mut self, step: &str) {
        if let Some(step) = self.in_force.take(step) {
            self.lifted.push(step);
            self.last_lifted = Some(Instant::now());
        }
    }

    pub fn now(&self) -> Point {
        Point(self.lifted.len())
    }

    pub fn any_lifted_since(&self, point: Point) -> bool {
        self.now() != point
    }

    /// The steps whose fault has been in force at any time since then.
    pub fn since(&self, Point(from): Point) -> BTreeSet<&str> {
        let steps = self.lifted[from..].iter().chain(&self.in_force);
        steps.map(String::as_str).collect()
    }

    pub fn calm_for(&self) -> std::time::Duration {
        let lifted = self.last_lifted.filter(|_| self.in_force.is_empty());
        lifted.map(|at| at.elapsed()).unwrap_or_default()
    }

    /// Since when no fault has been in force, looking back no further than `from`.
    pub fn calm_since(&self, from: Instant) -> Option<Instant> {
        let since = self.last_lifted.map_or(from, |lifted| lifted.max(from));
        self.in_force.is_empty().then_some(since)
    }
}

/// As in "the step `a`" or "the steps `a` and `b`".
pub(crate) fn name_steps<'a>(steps: impl IntoIterator<Item = &'a str>) -> String {
    let mut names: Vec<String> = steps.into_iter().map(|step| format!("`{step}`")).collect();
    let last = names.pop().unwrap_or_default();
    match names.is_empty() {
        true => format!("the step {last}"),
        false => format!("the steps {} and {last}", names.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_counts_from_a_point_only_if_it_was_still_in_force() {
        let (mut active_faults, began) = (ActiveFaults::default(), Instant::now());
        active_faults.begin("before");
        active_faults.begin("across");
        active_faults.lift("before");
        let point = active_faults.now();
        active_faults.lift("before");
        assert!(!active_faults.any_lifted_since(point));
        assert_eq!(active_faults.calm_since(began), None);

        active_faults.begin("inside");
        active_faults.lift("inside");
        active_faults.lift("across");
        assert_eq!(
            name_steps(active_faults.since(point)),
            "the steps `across` and `inside`"
        );
        assert!(active_faults.since(active_faults.now()).is_empty());
        assert!(active_faults.calm_since(began) >= Some(began));

        active_faults.end("before");
        active_faults.end("inside");
        active_faults.begin("after");
        assert_eq!(active_faults.beside("after"), ["across".to_owned()].into());
        assert_eq!(active_faults.beside("across").len(), 3);
    }
}
