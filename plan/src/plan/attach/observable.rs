//! Cuts a system down to what can be seen from outside, so that the rest is "not observed".

use std::collections::BTreeMap;

use faultgauge_record::{Combine, SignalKind, SignalSource, SignalSpec};

use crate::plan::Cluster;
use crate::spec::system::{LogPattern, Source, System};

/// A source that no reading ever comes from.
const UNSEEN: &str = "";

pub fn swap_series(system: &mut System) {
    for signal in system.signal.values_mut() {
        signal.series = signal.series_when_attached.take().or(signal.series.take());
    }
}

/// The signals that cannot be observed leave the system. Their specs stay, so that reports name them.
pub fn narrow(system: &mut System, signals: &mut [SignalSpec], cluster: &Cluster) {
    system
        .source
        .retain(|name, source| can_read(name, source, cluster));
    let readable = system
        .log
        .iter()
        .filter(|(_, log)| can_match(log, system, cluster));
    let readable = Vec::from_iter(readable.map(|(name, _)| name.clone()));
    system.log.retain(|name, _| readable.contains(name));
    for spec in signals {
        if !can_observe(spec, system) {
            system.signal.shift_remove(&spec.name);
            spec.explanation = None;
            spec.source = SignalSource::Series {
                source: UNSEEN.to_owned(),
                name: spec.name.clone(),
                labels: BTreeMap::new(),
                scale: 1.0,
                combine: Combine::Sum,
                absent_is_zero: false,
                corrections: Box::default(),
            };
        }
    }
    // With a part missing, a cluster could pass for settled when it is not.
    if !system
        .settled
        .iter()
        .all(|name| system.signal.contains_key(name))
    {
        system.settled.clear();
    }
    system.buckets.logs.clear();
    (system.buckets.sources).retain(|name| system.source.contains_key(name));

    let for_clients = system.java_client.iter().flat_map(|client| &client.with);
    let for_clients: Vec<&String> = for_clients.collect();
    system
        .artifact
        .retain(|name, _| for_clients.contains(&name));
    system.role.retain(|name, _| cluster.count(name) > 0);
    for role in system.role.values_mut() {
        (role.command, role.initialize, role.ready) = (Vec::new(), None, None);
        role.leader.take_if(|sign| sign.line().is_some());
    }
}

/// Servers that share a host cannot all have the system's port, and a reading of the wrong one
/// would pass for a true one. A command expects the lab's files.
fn can_read(name: &str, source: &Source, cluster: &Cluster) -> bool {
    let servers = cluster.nodes.iter().zip(&cluster.attached);
    let mut own = servers
        .filter(|(node, _)| source.roles.contains(&node.role))
        .peekable();
    let is_alone = |host: &str| {
        cluster
            .attached
            .iter()
            .filter(|other| other.remote.host == host)
            .count()
            == 1
    };
    source.command.is_none()
        && !source.read.reads_files()
        && own.peek().is_some()
        && own.all(|(_, server)| {
            source.port.is_none()
                || server.remote.ports.contains_key(name)
                || is_alone(&server.remote.host)
        })
}

/// Only pods have logs. The line that named a leader may have come long before the run.
fn can_match(log: &LogPattern, system: &System, cluster: &Cluster) -> bool {
    let servers = cluster.nodes.iter().zip(&cluster.attached);
    let mut own = servers
        .filter(|(node, _)| log.applies_to(&node.name, &node.role))
        .peekable();
    let shows_leader = |role: &str| {
        system.role[role]
            .leader
            .as_ref()
            .is_some_and(|it| it.line().is_none())
    };
    !log.lab_only
        && own.peek().is_some()
        && own.all(|(node, server)| {
            server.remote.is_pod && (!log.leader_only || shows_leader(&node.role))
        })
}

fn can_observe(spec: &SignalSpec, system: &System) -> bool {
    let source = match &spec.source {
        SignalSource::Series { source, .. } => source,
        SignalSource::Log {
            pattern, pairing, ..
        } => {
            let paired = pairing
                .iter()
                .flat_map(|it| it.withdrawn_by.iter().chain([&it.proposal]));
            return paired
                .chain([pattern])
                .all(|name| system.log.contains_key(name));
        }
    };
    system
        .source
        .get(source)
        .is_some_and(|source| !source.read.has_own_client() || spec.kind != SignalKind::Counter)
}
