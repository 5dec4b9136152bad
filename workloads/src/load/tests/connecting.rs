//! Loads that start before their client has connected, and loads that know their end.

use std::sync::Arc;
use std::time::Duration;

use faultgauge_record::{Outcome, SECOND, Sink};

use super::fixture::*;
use crate::{Load, Workload};

fn start_behind(door: Door, timeout: Duration) -> (Rig, Load) {
    let (rig, mut writes) = (Rig::new(), workload(&[("put", 1)]));
    (writes.rate, writes.timeout) = (200.0, timeout);
    rig.state().door = door;
    let load = Load::new(writes, rig.access(), Arc::new(rig.clone())).unwrap();
    load.start();
    (rig, load)
}

#[tokio::test]
async fn what_was_due_while_the_client_could_not_connect_has_failed() {
    for (door, timeout, error) in [
        (Door::Refuses, LONG, "closed"),
        (Door::Hangs, Duration::from_millis(50), "timeout"),
    ] {
        let (rig, load) = start_behind(door, timeout);
        rig.until(|state| state.recorded.len() >= 10).await;
        rig.state().door = Door::Open;
        let is_ok = |state: &State| state.recorded.iter().any(|it| it.0.outcome == Outcome::Ok);
        rig.until(is_ok).await;
        load.drain().await;
        let recorded = &rig.state().recorded;
        for (operation, name) in &recorded[..10] {
            assert_eq!(
                (operation.outcome, name.as_deref()),
                (Outcome::Failed, Some(error))
            );
        }
        assert!(recorded.is_sorted_by(|a, b| b.0.planned - a.0.planned == 5000));
    }
}

#[tokio::test]
async fn a_slow_connection_costs_latency_and_no_error() {
    let (rig, load) = start_behind(Door::Hangs, LONG);
    let opened = rig.clock().now() + SECOND / 10;
    rig.until(|_| rig.clock().now() > opened).await;
    rig.state().door = Door::Open;
    rig.until(|state| state.recorded.len() >= 30).await;
    load.drain().await;
    let recorded = &rig.state().recorded;
    assert!(recorded.iter().all(|(it, _)| it.outcome == Outcome::Ok));
    assert!(recorded[0].0.planned < opened && recorded[0].0.ended() > opened);
}

#[tokio::test]
async fn nothing_is_planned_after_the_end_however_late_the_stop() {
    let rig = Rig::new();
    let writes = Workload {
        rate: 1000.0,
        ..workload(&[("put", 1)])
    };
    let load = Load::connect(writes, rig.access(), Arc::new(rig.clone()));
    let (load, start) = (load.await.unwrap(), rig.clock().now());
    load.end_at(start + SECOND / 20);
    load.start_from(Some(start));
    rig.until(|_| rig.clock().now() > start + SECOND / 5).await;
    load.drain().await;
    assert_eq!(rig.state().recorded.len(), 51);
}
