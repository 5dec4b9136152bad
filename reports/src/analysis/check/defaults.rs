//! The checks that apply unless a scenario turns them off.

use faultgauge_record::{APPLIED_TWICE, DefaultCheck, Event, Phase};

use super::{linearizable, reads, replicas, scans};
use crate::analysis::{Analysis, CheckResult, Verdict};
use crate::words::{count, counted};

pub(super) type Finding = (Verdict, String);

/// `None` when the check does not apply to this run's loads.
pub fn result(check: DefaultCheck, analysis: &Analysis) -> Option<CheckResult> {
    let (expected, (verdict, observed)) = match check {
        DefaultCheck::NoLostWrites => ("no acknowledged write is lost", lost_writes(analysis)?),
        DefaultCheck::NoWrongReads => ("each read agrees with the writes", reads::judge(analysis)),
        DefaultCheck::NoWriteAppliedTwice => {
            let findings = [created_twice(analysis), scans::appended_twice(analysis)];
            let worst = findings.into_iter().flatten().max_by_key(|found| found.0);
            ("no write is applied twice", worst?)
        }
        DefaultCheck::ScansAreExact => (
            "a scanner gets each acknowledged row once, and in order",
            scans::exact(analysis),
        ),
        DefaultCheck::Linearizable => (
            "each key acts as a single copy",
            linearizable::judge(analysis),
        ),
        DefaultCheck::ReplicasAgree => (
            "in-sync replicas hold the same at the end",
            replicas::agree(analysis)?,
        ),
        DefaultCheck::LeaderInIsr => (
            "each leader is in its own ISR",
            replicas::leader_in_isr(analysis),
        ),
        DefaultCheck::NoServerFails => ("no server fails", failed_servers(analysis)),
        DefaultCheck::FreshClientWorks => (
            "a fresh client works at the end",
            inspected(check, analysis),
        ),
        DefaultCheck::FullyReplicated => (
            "all data is fully replicated at the end",
            inspected(check, analysis),
        ),
    };
    Some(CheckResult {
        name: check.name().to_owned(),
        verdict,
        observed,
        expected: expected.to_owned(),
        value: None,
        measure: None,
    })
}

pub(super) fn unobserved(why: &str) -> Finding {
    (Verdict::Inconclusive, format!("not observed: {why}"))
}

/// That something did not happen is known only once the whole run has been seen.
pub(super) fn never_happened(observed: String, analysis: &Analysis) -> Finding {
    let timeline = &analysis.timeline;
    if timeline.start().is_none() {
        unobserved("the load never began")
    } else if timeline.phase() < Phase::Done || timeline.interrupted.is_some() {
        let observed = format!("{observed}, but the run did not reach its end");
        (Verdict::Inconclusive, observed)
    } else {
        (Verdict::Pass, observed)
    }
}

fn lost_writes(analysis: &Analysis) -> Option<Finding> {
    let loads = analysis.header.loads.iter().enumerate();
    let mut writers = loads.filter(|(_, load)| load.writes).peekable();
    writers.peek()?;
    let was_read = |index| {
        let mut events = analysis.journal.iter();
        events.any(|event| matches!(event, Event::ReadBack { load, .. } if *load == index))
    };
    let writes = analysis.writes().unwrap_or_default();
    let all = counted(writes.acknowledged, "acknowledged write");
    let lacks = writes.lost_by_server.iter();
    let lacks = lacks.map(|(server, lost)| format!("; {server} lacks {}", count(*lost)));
    let silent = writes.unreadable_by_server.iter();
    let silent = silent.map(|(server, it)| format!("; {server} gave no answer for {}", count(*it)));
    let servers: String = lacks.chain(silent).collect();
    Some(if writes.lost > 0 {
        (
            Verdict::Fail,
            format!("{} of {all} lost{servers}", count(writes.lost)),
        )
    } else if let Some((_, load)) = writers.find(|(index, _)| !was_read(*index)) {
        unobserved(&format!("load {} was not read back", load.name))
    } else if writes.unreadable > 0 {
        let observed = format!("{} of {all} could not be read", count(writes.unreadable));
        (Verdict::Inconclusive, observed)
    } else if writes.acknowledged == 0 {
        unobserved("no write was acknowledged")
    } else {
        (Verdict::Pass, format!("0 of {all} lost{servers}"))
    })
}

fn created_twice(analysis: &Analysis) -> Option<Finding> {
    let loads = || analysis.header.loads.iter().zip(&analysis.loads);
    let creators: Vec<_> = loads().filter(|(spec, _)| spec.creates).collect();
    creators.first()?;
    let twice = loads().find_map(|(spec, load)| {
        let times = *load.error_counts().get(APPLIED_TWICE)?;
        Some(format!(
            "{} of load {} found that a never-used name already existed: client {} retried in secret",
            counted(times, "create"),
            spec.name,
            spec.client
        ))
    });
    let journal = &analysis.journal;
    let mut clients = creators.iter().map(|(spec, _)| &spec.client);
    Some(if let Some(observed) = twice {
        (Verdict::Fail, observed)
    } else if let Some(client) = clients.find(|client| journal.client_failure(client).is_some()) {
        unobserved(&format!("the probe of client {client} failed"))
    } else if creators.iter().all(|(_, load)| load.latencies.count() == 0) {
        unobserved("nothing was created")
    } else {
        never_happened("none was".to_owned(), analysis)
    })
}

fn failed_servers(analysis: &Analysis) -> Finding {
    let events = analysis.journal.events.iter();
    let mut failures = events.filter_map(|noted| match &noted.event {
        Event::NodeFailed { node, reason, .. } => Some(match noted.phase {
            Phase::SetUp => format!("during set-up, {node} {reason}"),
            _ => format!("{node} {reason}"),
        }),
        _ => None,
    });
    let dropped = analysis.journal.iter().find_map(|event| match event {
        Event::LinesDropped { node, reason } => Some(format!("{node} {reason}")),
        _ => None,
    });
    match (failures.next(), dropped) {
        (Some(first), _) => (Verdict::Fail, first),
        (None, Some(why)) => unobserved(&format!("{why}, so a fatal error may have been missed")),
        (None, None) => never_happened("none did".to_owned(), analysis),
    }
}

fn inspected(wanted: DefaultCheck, analysis: &Analysis) -> Finding {
    let mut events = analysis.journal.iter();
    let probe_failed = events.any(|event| matches!(event, Event::ClientFailed { .. }));
    let findings = analysis.journal.iter().filter_map(|event| match event {
        Event::Inspected {
            check,
            holds,
            observed,
        } if *check == wanted => Some(match holds {
            true => (Verdict::Pass, observed.clone()),
            false if probe_failed && wanted == DefaultCheck::FreshClientWorks => {
                let observed = format!("{observed}, but a client's probe had failed");
                (Verdict::Inconclusive, observed)
            }
            false => (Verdict::Fail, observed.clone()),
        }),
        _ => None,
    });
    let worst = findings.max_by_key(|(verdict, _)| *verdict);
    worst.unwrap_or_else(|| unobserved("it was never tried"))
}
