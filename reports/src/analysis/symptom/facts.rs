//! The circumstances of a failure, as words by which a list of known bugs can ask for it.

use std::collections::{BTreeMap, BTreeSet};

use faultgauge_record::{Event, Micros, SECOND};

use crate::analysis::Analysis;
use crate::analysis::buckets::Bucket;

/// Other faults may come between a write and the crash that takes it, and a replica that has cut
/// its log may lose the first writes after its return too.
const NEAR: Micros = 40 * SECOND;

const CRASHED_AND_LED: &str = " after a replica crashed, stayed in sync and then led";
const LED_OUT_OF_SYNC: &str = " after a replica that was not in sync became leader";
const CHANGED_LEADERS: &str = " after a follower went from one leader to another";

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
    facts.into_iter().collect()
}

/// For each circumstance, which may be empty, when the latest write that was lost in it was sent.
pub(super) fn losses(analysis: &Analysis) -> BTreeMap<&'static str, Micros> {
    let mut all = BTreeMap::new();
    for event in analysis.journal.iter() {
        let Event::ReadBack { load, losses, .. } = event else {
            continue;
        };
        for loss in losses {
            let name = (analysis.header.loads.get(*load).zip(loss.bucket))
                .map(|(load, bucket)| load.bucket_name(bucket));
            let bucket = name.and_then(|name| analysis.buckets.get(&name));
            for sent in [loss.first, loss.last] {
                let near = sent.saturating_sub(NEAR)..sent + NEAR;
                let circumstance = match bucket {
                    Some(it) if led_out_of_sync(it, sent) => LED_OUT_OF_SYNC,
                    Some(it) if crashed_and_led(analysis, it, |at| near.contains(&at)) => {
                        CRASHED_AND_LED
                    }
                    _ => "",
                };
                let latest = all.entry(circumstance).or_insert(sent);
                *latest = sent.max(*latest);
            }
        }
    }
    all
}

/// The circumstances of the buckets whose replicas differ.
pub(super) fn differences(analysis: &Analysis) -> BTreeSet<&'static str> {
    let all = analysis.journal.iter().flat_map(|event| match event {
        Event::ReplicasCompared { differences, .. } => &differences[..],
        _ => &[],
    });
    let buckets = all.map(|it| analysis.buckets.get(it.bucket.as_ref()?));
    let circumstances = buckets.map(|bucket| match bucket {
        Some(it) if led_out_of_sync(it, 0) => LED_OUT_OF_SYNC,
        Some(it) if crashed_and_led(analysis, it, |_| true) => CRASHED_AND_LED,
        Some(it) if it.replicas > 2 && has_had_two_leaders(it) => CHANGED_LEADERS,
        _ => "",
    });
    circumstances.collect()
}

fn has_had_two_leaders(bucket: &Bucket) -> bool {
    let leaders = bucket.changes.iter().flat_map(|it| &it.state.leader);
    BTreeSet::from_iter(leaders).len() > 1
}

fn led_out_of_sync(bucket: &Bucket, since: Micros) -> bool {
    bucket.changes.windows(2).any(|pair| {
        let (before, leader) = (&pair[0].state, pair[1].state.leader.as_ref());
        let is_stranger = |it| before.leader.as_ref() != Some(it) && !before.isr.contains(it);
        pair[1].at > since && !before.isr.is_empty() && leader.is_some_and(is_stranger)
    })
}

fn crashed_and_led(analysis: &Analysis, bucket: &Bucket, when: impl Fn(Micros) -> bool) -> bool {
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
        let later = bucket.changes.iter().filter(|change| change.at > at);
        let mut in_sync = later.take_while(|change| change.state.isr.contains(server));
        when(at) && in_sync.any(|change| change.state.leader.as_ref() == Some(server))
    })
}
