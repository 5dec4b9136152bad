//! The metrics of a run's faults, and of its loads' recoveries from them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use faultgauge_record::{Mark, seconds};
use faultgauge_reports::{Recovery, RecoveryState, StepSnapshot};

use super::Builder;
use crate::run::Run;

/// Of each sort of fault and of recovery, only the `most` latest have series.
pub fn add(run: &Run, most: usize, out: &mut Builder) {
    let results = run.summary.iter().flat_map(|summary| &summary.faults);
    let confirmed = BTreeMap::from_iter(results.map(|it| (&it.step, it.confirmed)));
    let faults = run.snapshot.steps.iter().filter(|it| it.fault.is_some());
    let mut faults = Vec::from_iter(faults);
    faults.sort_by_key(|step| Reverse(step.marks.values().max()));
    let (mut shown, mut omitted) = (Quota::new(most), 0);
    for step in faults {
        let confirmed = confirmed.get(&step.name).copied();
        // One that is active or had no effect must not be crowded out by ordinary ones.
        match shown.admits((
            step.marks.contains_key(&Mark::Start),
            step.active,
            confirmed,
        )) {
            true => fault(run, step, confirmed, out),
            false => omitted += 1,
        }
    }
    let help = "Faults that have no series at present, since a scrape holds only the latest.";
    out.gauge("faultgauge_faults_omitted", help, &[], omitted);

    let mut shown = Quota::new(most);
    for each in run.snapshot.recoveries.iter().rev() {
        if shown.admits((&each.load, each.state == RecoveryState::Never)) {
            recovery(each, out);
        }
    }
}

/// Admits so many of each sort.
struct Quota<S> {
    most: usize,
    seen: BTreeMap<S, usize>,
}

impl<S: Ord> Quota<S> {
    fn new(most: usize) -> Self {
        let seen = BTreeMap::new();
        Self { most, seen }
    }

    fn admits(&mut self, sort: S) -> bool {
        let seen = self.seen.entry(sort).or_default();
        *seen += 1;
        *seen <= self.most
    }
}

fn fault(run: &Run, step: &StepSnapshot, confirmed: Option<bool>, out: &mut Builder) {
    let kind = step.fault.as_deref().unwrap_or_default();
    let labels = [("step", step.name.as_str()), ("kind", kind)];
    out.gauge(
        "faultgauge_fault_active",
        "1 from the start of a fault's injection until it is healed.",
        &labels,
        step.active && !run.has_ended(),
    );
    for (&mark, &time) in &step.marks {
        out.gauge(
            "faultgauge_fault_mark_timestamp_seconds",
            "When a fault reached each of its marks, as Unix time.",
            &[labels[0], labels[1], ("mark", mark.name())],
            seconds(run.unix_micros(time)),
        );
    }
    if let Some(confirmed) = confirmed {
        let help = "1 when there is evidence that the fault took effect.";
        out.gauge("faultgauge_fault_confirmed", help, &labels, confirmed);
    }
}

fn recovery(recovery: &Recovery, out: &mut Builder) {
    use RecoveryState::{Never, Recovered, Unaffected, Unobserved};

    let labels = [("load", recovery.load.as_str()), ("step", &recovery.step)];
    for state in [Unaffected, Recovered, Unobserved, Never] {
        out.gauge(
            "faultgauge_recovery_state",
            "1 for how the load has come through the episode of faults so far.",
            &[labels[0], labels[1], ("state", state.name())],
            state == recovery.state,
        );
    }
    let times = [
        (
            "faultgauge_recovery_from_injection_seconds",
            "From the injection until the load's worst stream had recovered.",
            recovery.from_injection_seconds,
        ),
        (
            "faultgauge_recovery_from_healing_seconds",
            "From the healing until the load's worst stream had recovered.",
            recovery.from_healing_seconds,
        ),
        (
            "faultgauge_recovery_not_within_seconds",
            "How long after the injection a load that has not recovered was still failing.",
            recovery.not_within_seconds,
        ),
        (
            "faultgauge_recovery_outage_seconds",
            "The longest gap between two successes of any of the load's streams.",
            recovery.outage_seconds,
        ),
        (
            "faultgauge_recovery_fresh_seconds",
            "From the injection until a fresh client worked for good.",
            recovery.fresh_seconds,
        ),
    ];
    for (name, help, time) in times {
        if let Some(time) = time {
            out.gauge(name, help, &labels, time);
        }
    }
}
