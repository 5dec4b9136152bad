//! The circumstances of a failure, as words by which a list of known bugs can ask for it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use faultgauge_record::{Event, Loss, Micros, SECOND};

use crate::analysis::Analysis;
use crate::analysis::buckets::Bucket;
use crate::analysis::lives::Life;

/// Other faults may come between a write and the crash that takes it, and a replica that has cut
/// its log may lose the first writes after its return too.
const NEAR: Micros = 40 * SECOND;

const CRASHED_AND_LED: &str = " after a replica crashed, stayed in sync and then led";
const FROM_THE_START: &str =
    " from the first one on, after a replica crashed, stayed in sync and then led";
const LED_OUT_OF_SYNC: &str = " after a replica that was not in sync became leader";
const CHANGED_LEADERS: &str = " after a follower went from one leader to another";

pub(super) fn of_run(analysis: &Analysis) -> Vec<String> {
    let mut facts = BTreeSet::new();
    let servers = &analysis.lives.0;
    for (server, lives) in servers {
        let role = analysis.role_of(server);
        if lives.last().is_some_and(|life| life.ended.is_some()) {
            facts.insert(format!("a {role} had stopped for good"));
        }
    }
    for (server, life) in moves(analysis) {
        let role = analysis.role_of(server);
        facts.insert(format!("a {role} had moved to another address"));
        let mut others = servers
            .iter()
            .filter(|(other, _)| *other != server)
            .flat_map(|(_, lives)| lives);
        if others.any(|it| it.address == life.address && it.started < life.started) {
            facts.insert(format!("a {role} had taken the address of another server"));
        }
    }
    facts.into_iter().collect()
}

/// Each life that began on another address than the one before, with its server.
pub(super) fn moves(analysis: &Analysis) -> impl Iterator<Item = (&str, &Life)> {
    analysis.lives.0.iter().flat_map(|(server, lives)| {
        let moved = lives
            .windows(2)
            .filter(|pair| pair[0].address != pair[1].address);
        moved.map(|pair| (server.as_str(), &pair[1]))
    })
}

/// Whether more servers have left the cluster than have joined it again or are down.
pub(super) fn misses_a_member(analysis: &Analysis) -> bool {
    let lives = analysis.lives.0.values().filter_map(|lives| lives.last());
    let down = lives.filter(|life| life.ended.is_some()).count() as f64;
    let totals = analysis
        .signal_total("leaves")
        .zip(analysis.signal_total("joins"));
    totals.is_some_and(|(leaves, joins)| leaves > joins + down)
}

/// Each circumstance, which may be empty, with the times at which it arose.
pub(super) type Circumstances = BTreeMap<&'static str, Vec<Micros>>;

/// Of the lost writes. Only the latest counts for each, since one is enough to show it.
pub(super) fn losses(analysis: &Analysis) -> Circumstances {
    let mut all = Circumstances::new();
    for event in analysis.journal.iter() {
        let Event::ReadBack { load, losses, .. } = event else {
            continue;
        };
        for loss in losses {
            let name = (analysis.header.loads.get(*load).zip(loss.bucket))
                .map(|(load, bucket)| load.bucket_name(bucket));
            let bucket = name.and_then(|name| analysis.buckets.get(&name));
            for (how, times) in of_loss(analysis, bucket, loss) {
                let latest = all.entry(how).or_default();
                *latest = Vec::from(times).max(std::mem::take(latest));
            }
        }
    }
    all
}

/// Its first and its last write may have been lost in different ways.
fn of_loss(
    analysis: &Analysis,
    bucket: Option<&Bucket>,
    loss: &Loss,
) -> Vec<(&'static str, [Micros; 2])> {
    let within = |from: Micros, to| mishap(analysis, bucket?, from.saturating_sub(NEAR)..to + NEAR);
    let start = analysis.timeline.start().unwrap_or(0);
    let reaches_back = loss.first < start + 2 * SECOND && loss.last > loss.first + NEAR / 4;
    if let (true, Some((CRASHED_AND_LED, at))) = (reaches_back, within(loss.first, loss.last)) {
        return vec![(FROM_THE_START, [loss.last, at])];
    }
    let each = [loss.first, loss.last].map(|sent| {
        let (how, at) = within(sent, sent).unwrap_or(("", sent));
        (how, [sent, at])
    });
    each.into()
}

/// Of the buckets whose replicas differ.
pub(super) fn differences(analysis: &Analysis) -> Circumstances {
    let mut all = Circumstances::new();
    let differences = analysis.journal.iter().flat_map(|event| match event {
        Event::ReplicasCompared { differences, .. } => &differences[..],
        _ => &[],
    });
    for difference in differences {
        let bucket = difference.bucket.as_ref();
        let cause = bucket.and_then(|name| {
            let bucket = analysis.buckets.get(name)?;
            let how = if bucket.replicas > 2 {
                CHANGED_LEADERS
            } else {
                ""
            };
            let usual = elections(bucket).last().map(|(at, _)| (how, at));
            mishap(analysis, bucket, 0..Micros::MAX).or(usual)
        });
        let (how, at) = cause.unzip();
        all.entry(how.unwrap_or("")).or_default().extend(at);
    }
    all
}

/// What befell the bucket in this time that is apt to cost it records, and when it last did.
fn mishap(
    analysis: &Analysis,
    bucket: &Bucket,
    within: Range<Micros>,
) -> Option<(&'static str, Micros)> {
    let unclean = elections(bucket).filter(|(at, was_in_sync)| !was_in_sync && within.contains(at));
    let crashes = crashes(analysis).filter(|(at, server)| {
        let later = bucket.changes.iter().filter(|change| change.at > *at);
        let mut in_sync = later.take_while(|change| change.state.isr.contains(server));
        within.contains(at) && in_sync.any(|change| change.state.leader.as_ref() == Some(server))
    });
    let unclean = unclean.last().map(|(at, _)| (LED_OUT_OF_SYNC, at));
    unclean.or(crashes.last().map(|(at, _)| (CRASHED_AND_LED, at)))
}

/// When a server became leader, and whether it had been in sync.
fn elections(bucket: &Bucket) -> impl Iterator<Item = (Micros, bool)> {
    bucket.changes.windows(2).filter_map(|pair| {
        let (before, leader) = (&pair[0].state, pair[1].state.leader.as_ref()?);
        let is_new = before.leader.as_ref() != Some(leader) && !before.isr.is_empty();
        is_new.then(|| (pair[1].at, before.isr.contains(leader)))
    })
}

fn crashes(analysis: &Analysis) -> impl Iterator<Item = (Micros, &String)> {
    let events = analysis.journal.events.iter();
    events.filter_map(|noted| match &noted.event {
        Event::NodeStopped { node, status } if status.contains("SIGKILL") => Some((noted.at, node)),
        Event::NodeFailed {
            node, exited: true, ..
        } => Some((noted.at, node)),
        _ => None,
    })
}
