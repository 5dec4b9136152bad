//! The circumstances of a failure, as sentences that a list of known bugs can ask for.

use std::collections::BTreeSet;

use faultgauge_record::{Event, Loss, Micros, SECOND};

use super::AT_RISK;
use crate::analysis::Analysis;
use crate::analysis::buckets::Bucket;
use crate::analysis::timeline::Span;

pub(super) fn of_run(analysis: &Analysis) -> Vec<String> {
    let mut facts = BTreeSet::new();
    let servers = &analysis.lives.0;
    for (server, lives) in servers {
        let role = analysis.role_of(server);
        for pair in lives
            .windows(2)
            .filter(|pair| pair[0].address != pair[1].address)
        {
            facts.insert(format!("a {role} had moved to another address"));
            let mut others = servers
                .iter()
                .filter(|(other, _)| *other != server)
                .flat_map(|(_, lives)| lives);
            if others.any(|it| it.address == pair[1].address && it.started < pair[1].started) {
                facts.insert(format!("a {role} had taken the address of another server"));
            }
        }
    }
    let losses = each_loss(analysis);
    let follows_a_crash = |(bucket, loss): &(Option<&Bucket>, &Loss)| {
        bucket.is_some_and(|bucket| {
            [loss.first, loss.last]
                .into_iter()
                .all(|sent| crashed_and_led(analysis, bucket, sent))
        })
    };
    if !losses.is_empty() && losses.iter().all(follows_a_crash) {
        facts.insert(
            "each loss came just before the crash of a replica that stayed in sync, and then led"
                .to_owned(),
        );
    }
    facts.into_iter().collect()
}

/// When the lost writes were sent.
pub(super) fn losses(analysis: &Analysis) -> Option<Span> {
    // The latest is enough to show it.
    let last = each_loss(analysis)
        .into_iter()
        .map(|(_, loss)| loss.last)
        .max()?;
    Some(Span {
        from: last,
        to: last,
    })
}

fn each_loss(analysis: &Analysis) -> Vec<(Option<&Bucket>, &Loss)> {
    let mut all = Vec::new();
    for event in analysis.journal.iter() {
        if let Event::ReadBack { load, losses, .. } = event {
            let name =
                |loss: &Loss| Some(analysis.header.loads.get(*load)?.bucket_name(loss.bucket?));
            all.extend(
                losses
                    .iter()
                    .map(|loss| (name(loss).and_then(|it| analysis.buckets.get(&it)), loss)),
            );
        }
    }
    all
}

fn crashed_and_led(analysis: &Analysis, bucket: &Bucket, sent: Micros) -> bool {
    let mut crashes = analysis
        .journal
        .events
        .iter()
        .filter_map(|noted| match &noted.event {
            Event::NodeStopped { node, status } if status.contains("SIGKILL") => {
                Some((noted.at, node))
            }
            Event::NodeFailed {
                node, exited: true, ..
            } => Some((noted.at, node)),
            _ => None,
        });
    crashes.any(|(at, server)| {
        // A pause or a partition may come between the last write and the crash.
        let is_next = (sent.saturating_sub(SECOND)..sent + 4 * AT_RISK).contains(&at);
        let later = bucket.changes.iter().filter(|change| change.at > at);
        let mut in_sync = later.take_while(|change| change.state.isr.contains(server));
        is_next && in_sync.any(|change| change.state.leader.as_ref() == Some(server))
    })
}
