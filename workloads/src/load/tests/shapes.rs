//! Arrivals, closed loops, threads and stalls.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use faultgauge_record::{Micros, Outcome};

use super::fixture::*;
use crate::{Arrivals, KeyOrder, Shape, Workload};

fn shaped(ops: &[(&str, u32)], change: impl FnOnce(&mut Shape)) -> Workload {
    let mut workload = workload(ops);
    change(&mut workload.shape);
    workload
}

fn gaps(rig: &Rig) -> Vec<Micros> {
    let recorded = &rig.state().recorded;
    let gaps = recorded
        .windows(2)
        .map(|two| two[1].0.planned - two[0].0.planned);
    gaps.collect()
}

#[tokio::test]
async fn poisson_gaps_are_exponential_around_the_rate() {
    let rig = Rig::new();
    let poisson = shaped(&[("put", 1)], |shape| shape.arrivals = Arrivals::Poisson);
    rig.run(
        Workload {
            rate: 1e4,
            ..poisson
        },
        5001,
    )
    .await;
    let gaps = &gaps(&rig)[..5000];
    let mean = gaps.iter().sum::<u64>() as f64 / 5000.0;
    let longer = gaps.iter().filter(|gap| **gap > 100).count() as f64 / 5000.0;
    assert!((mean - 100.0).abs() < 5.0, "{mean}");
    assert!((longer - (-1f64).exp()).abs() < 0.03, "{longer}");
}

#[tokio::test]
async fn a_new_rate_applies_from_the_next_operation() {
    let rig = Rig::new();
    let load = rig.start(workload(&[("put", 1)])).await;
    rig.until(|state| state.seen.len() >= 20).await;
    load.set_rate(10_000.0);
    let before = rig.requests().len();
    rig.until(|state| state.seen.len() >= before + 2000).await;
    load.drain().await;
    let mut gaps = gaps(&rig);
    gaps.dedup();
    assert_eq!(gaps, [500, 100]);
}

#[tokio::test]
async fn a_closed_loop_sends_only_as_answers_come() {
    let rig = Rig::new();
    rig.rule(|_, _| Fate::Hold);
    let closed = shaped(&[("put", 1)], |shape| shape.arrivals = Arrivals::Closed(10));
    assert_eq!(closed.spec("native").rate, None);
    let load = rig.start(closed).await;
    rig.until(|state| !state.seen.is_empty()).await;
    let other = Rig::new();
    other.run(workload(&[("put", 1)]), 100).await;
    assert_eq!(rig.requests().len(), 10);
    rig.release();
    rig.until(|state| state.seen.len() >= 1000).await;
    load.drain().await;
    let sent = rig.requests().len();
    assert_eq!(rig.state().recorded.len(), sent);
}

#[tokio::test]
async fn threads_share_the_buckets_and_every_operation_is_recorded_once() {
    let rig = Rig::new();
    rig.run(shaped(&[("put", 1)], |shape| shape.threads = 3), 300)
        .await;
    let state = rig.state();
    let pairs = state.seen.iter().map(|(client, it)| (*client, it.bucket));
    let pairs: HashSet<_> = pairs.collect();
    assert_eq!(
        (pairs.len(), HashMap::<_, _>::from_iter(pairs).len()),
        (3, 3)
    );
    assert_eq!(state.recorded.len(), state.seen.len());
    assert!(
        state
            .recorded
            .iter()
            .all(|(it, _)| it.outcome == Outcome::Ok)
    );
}

#[tokio::test]
async fn reads_and_writes_favour_the_same_zipfian_key() {
    let rig = Rig::new();
    let mix = shaped(&[("put", 1), ("get", 1)], |shape| {
        shape.key_order = KeyOrder::Zipfian
    });
    let (rate, keys) = (1e5, Some(50));
    rig.run(Workload { rate, keys, ..mix }, 4000).await;
    let hottest = |op| {
        let mut counts = HashMap::<u64, u64>::new();
        for request in rig.requests().iter().filter(|it| it.op == op) {
            *counts.entry(request.key).or_default() += 1;
        }
        assert!(counts.len() <= 50);
        counts
            .into_iter()
            .max_by_key(|(_, count)| *count)
            .unwrap()
            .0
    };
    assert_eq!(hottest(0), hottest(1));
}

#[tokio::test]
async fn a_stall_of_the_harness_is_lag_for_what_was_in_flight() {
    let rig = Rig::new();
    rig.rule(|_, _| Fate::Hold);
    let load = rig.start(workload(&[("put", 1)])).await;
    rig.until(|state| state.seen.len() >= 10).await;
    // The load shares this thread.
    std::thread::sleep(Duration::from_millis(400));
    rig.release();
    load.drain().await;
    let first = rig.state().recorded[0].0;
    assert!((390_000..=first.latency).contains(&first.lag), "{first:?}");
}
