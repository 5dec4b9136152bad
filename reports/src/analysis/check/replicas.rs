//! The default checks on the replicas of buckets.

use faultgauge_record::Event;

use super::defaults::{Finding, never_happened, unobserved};
use crate::analysis::{Analysis, Verdict};
use crate::words::{clock, counted, some_of};

/// `None` when the run has left no bucket two replicas to compare.
pub(super) fn agree(analysis: &Analysis) -> Option<Finding> {
    let compared = analysis.journal.iter().find_map(|event| match event {
        Event::ReplicasCompared {
            buckets,
            differences,
            unread,
        } => Some((*buckets, &differences[..], unread)),
        _ => None,
    });
    Some(match compared {
        None => unobserved("they were never compared"),
        Some((_, [only], _)) => (Verdict::Fail, only.text.clone()),
        Some((_, all @ [first, ..], _)) => (
            Verdict::Fail,
            format!(
                "{}, the first of {}",
                first.text,
                counted(all.len() as u64, "difference")
            ),
        ),
        Some((.., Some(why))) => unobserved(why),
        Some((0, ..)) => return None,
        Some((buckets, ..)) => (
            Verdict::Pass,
            format!("they do in {}", counted(buckets, "bucket")),
        ),
    })
}

pub(super) fn leader_in_isr(analysis: &Analysis) -> Finding {
    let Some((first, times)) = &analysis.buckets.strays else {
        return match analysis.buckets.is_empty() {
            true => unobserved("the run has no history of its buckets"),
            false => never_happened("each was".to_owned(), analysis),
        };
    };
    let (leader, at) = (
        first.leader.as_deref().unwrap_or_default(),
        clock(analysis.timeline.seconds_at(first.at)),
    );
    let isr = match &first.isr[..] {
        [] => "an empty ISR".to_owned(),
        isr => format!("only {} in sync", some_of(isr, 5)),
    };
    let more = (*times > 1).then(|| format!(", the first of {}", counted(*times, "time")));
    (
        Verdict::Fail,
        format!(
            "at {at}, {leader} led {} with {isr}{}",
            first.name,
            more.unwrap_or_default()
        ),
    )
}
