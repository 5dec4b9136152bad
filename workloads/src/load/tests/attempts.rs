//! The control client, and the other operations outside a load's plan.

use std::collections::HashSet;
use std::time::Duration;

use faultgauge_record::{APPLIED_TWICE, Event, SECOND, Sink, TIMEOUT};

use super::fixture::*;
use crate::{Answer, Workload, once, try_fresh};

/// The bucket, start and success of each control attempt.
fn controls(state: &State) -> Vec<(Option<u16>, u64, bool)> {
    let attempt = |(_, event): &(u64, Event)| match event {
        Event::Control {
            bucket,
            started,
            error,
            ..
        } => Some((*bucket, *started, error.is_none())),
        _ => None,
    };
    state.events.iter().filter_map(attempt).collect()
}

#[tokio::test]
async fn the_control_client_tries_the_longest_failing_stream_before_anything_is_recorded() {
    let rig = Rig::new();
    rig.rule(
        |client, request| match (client, request.id, request.bucket) {
            (0, 0, _) => Fate::Hold,
            (0, _, Some(2)) | (0, 50.., Some(1)) | (1, _, _) => error(true),
            _ => Fate::Serve,
        },
    );
    let mix = workload(&[("put", 1)]);
    let _load = rig.start(Workload { rate: 100.0, ..mix }).await;
    rig.until(|state| controls(state).len() >= 2).await;
    let state = rig.state();
    let [(Some(2), first, false), (Some(2), second, true), ..] = controls(&state)[..] else {
        panic!("{:?}", controls(&state));
    };
    assert!(second - first >= SECOND);
    assert!(state.recorded.is_empty());
    let keys: HashSet<u64> = state.seen.iter().map(|(_, it)| it.key).collect();
    assert_eq!(keys.len(), state.seen.len());
}

#[tokio::test]
async fn the_control_client_rests_while_its_load_is_healthy_or_idle() {
    let (healthy, failing) = (Rig::new(), Rig::new());
    failing.rule(|_, _| error(true));
    let _healthy = healthy.start(workload(&[("put", 1)])).await;
    let load = failing.start(workload(&[("put", 1)])).await;
    let idle = load.idle();
    failing.until(|state| !state.recorded.is_empty()).await;
    let failed = healthy.clock().now();
    let is_later = |state: &State| {
        let last = state.recorded.last();
        last.is_some_and(|(it, _)| it.planned > failed + SECOND / 2)
    };
    healthy.until(is_later).await;
    assert_eq!((healthy.state().clients, failing.state().clients), (1, 1));
    drop(idle);
    failing.until(|state| !controls(state).is_empty()).await;
}

#[tokio::test]
async fn one_operation_through_a_load_uses_its_client_and_stays_out_of_the_record() {
    let rig = Rig::new();
    let load = rig.start(workload(&[("put", 1), ("create", 0)])).await;
    let done = load.once(op("create"), Some("new".into()), LONG).await;
    assert_eq!(done, Ok(()));
    rig.until(|state| state.seen.len() >= 20).await;
    load.drain().await;
    let requests = rig.requests();
    let names = requests.iter().filter_map(|it| it.name.as_deref());
    assert_eq!(Vec::from_iter(names), ["new"]);
    assert!(requests.is_sorted_by(|a, b| a.id < b.id));
    assert_eq!(rig.state().recorded.len(), requests.len() - 1);
}

#[tokio::test]
async fn only_a_generated_name_that_exists_was_applied_twice() {
    let rig = Rig::new();
    rig.rule(|_, _| Fate::Say(Answer::Exists));
    for (name, error) in [
        (None, APPLIED_TWICE),
        (Some("old".into()), "already-exists"),
    ] {
        let result = once(workload(&[("create", 1)]), &rig.access(), name).await;
        assert_eq!(result.unwrap_err().kind.name, error);
    }
}

#[tokio::test]
async fn a_fresh_client_covers_every_bucket_under_keys_never_used_before() {
    let rig = Rig::new();
    let mix = workload(&[("put", 1), ("create", 1), ("get", 0)]);
    for _ in 0..2 {
        assert_eq!(try_fresh(&mix, &rig.access()).await, Ok(()));
    }
    let state = rig.state();
    let asked = state.seen.iter().map(|(_, it)| (it.op, it.bucket));
    let each = [(0, Some(0)), (0, Some(1)), (0, Some(2)), (1, None)];
    assert_eq!(Vec::from_iter(asked), [each, each].concat());
    assert_eq!(state.rows.len(), 6);
    assert_ne!(state.seen[3].1.name, state.seen[7].1.name);
}

#[tokio::test]
async fn one_silent_bucket_fails_a_fresh_client() {
    let rig = Rig::new();
    rig.rule(|_, request| match request.bucket {
        Some(2) => Fate::Hold,
        _ => Fate::Serve,
    });
    let (timeout, mix) = (Duration::from_millis(20), workload(&[("put", 1)]));
    let result = try_fresh(&Workload { timeout, ..mix }, &rig.access()).await;
    assert_eq!(result.unwrap_err().kind.name, TIMEOUT);
}
