//! What is planned, when, and how it is recorded.

use std::collections::HashSet;
use std::time::Duration;

use faultgauge_record::{APPLIED_TWICE, Event, Outcome, SHED, Sink, TIMEOUT};

use super::fixture::*;
use crate::load::pacer::MAX_WAITING;
use crate::{Answer, Workload};

/// The times of the load's `LoadActive` events.
fn switches(rig: &Rig) -> Vec<(u64, bool)> {
    let switch = |(at, event): &(u64, Event)| match event {
        Event::LoadActive { active, .. } => Some((*at, *active)),
        _ => None,
    };
    rig.state().events.iter().filter_map(switch).collect()
}

#[tokio::test]
async fn every_operation_is_recorded_once_on_an_even_schedule() {
    let rig = Rig::new();
    rig.run(workload(&[("put", 1)]), 300).await;
    let (began, sent) = (switches(&rig)[0].0, rig.requests().len());
    let recorded = &rig.state().recorded;
    assert_eq!(recorded.len(), sent);
    assert!(recorded[0].0.planned >= began);
    for pair in recorded.windows(2) {
        let (operation, error) = &pair[1];
        assert_eq!(operation.planned - pair[0].0.planned, 500);
        assert_eq!((operation.outcome, error), (Outcome::Ok, &None));
        assert!(operation.latency >= operation.lag);
    }
}

#[tokio::test]
async fn each_operation_visits_all_partitions_and_buckets_in_turn_in_its_proportion() {
    let (rig, mut workload) = (
        Rig::new(),
        workload(&[("put", 2), ("get", 1), ("offsets", 1)]),
    );
    workload.data.as_mut().unwrap().partitions = Some(vec!["a".into(), "b".into()]);
    rig.run(workload, 400).await;
    let requests = &rig.requests()[..400];
    for (op, share) in [(0, 200), (1, 100), (2, 100)] {
        let own: Vec<_> = requests.iter().filter(|it| it.op == op).collect();
        assert!(own.len().abs_diff(share) <= 3, "{op}: {}", own.len());
        for (turn, request) in own.iter().enumerate() {
            assert_eq!(request.bucket, Some(turn as u16 % (2 * BUCKETS)));
        }
    }
    let writes = requests.iter().filter(|it| it.op == 0);
    let keys: HashSet<u64> = writes.clone().map(|it| it.key).collect();
    assert_eq!(keys.len(), writes.count());
    let mut later_reads = requests[50..].iter().filter(|it| it.op == 1);
    assert!(later_reads.all(|read| keys.contains(&read.key)));
}

#[tokio::test]
async fn writes_that_wait_for_a_batch_are_handed_over_less_often() {
    let (rig, mut writes) = (Rig::new(), workload(&[("put", 1)]));
    (writes.rate, writes.batch_delay) = (20_000.0, Duration::from_millis(1));
    rig.run(writes, 2000).await;
    let recorded = &rig.state().recorded[..2000];
    let handed_over = HashSet::<u64>::from_iter(
        recorded
            .iter()
            .map(|(it, _)| it.planned + u64::from(it.lag)),
    );
    let ticks = HashSet::<u64>::from_iter(handed_over.iter().map(|time| time / 750));
    assert_eq!(ticks.len(), handed_over.len());
}

#[tokio::test]
async fn the_seed_fixes_the_plan() {
    let plan = async |seed| {
        let (rig, mix) = (Rig::new(), workload(&[("put", 1), ("get", 1)]));
        rig.run(Workload { seed, ..mix }, 50).await;
        let requests = rig.requests().into_iter().take(50);
        Vec::from_iter(requests.map(|it| (it.op, it.key, it.stamp)))
    };
    assert_eq!(plan(1).await, plan(1).await);
    assert_ne!(plan(1).await, plan(2).await);
}

#[tokio::test]
async fn a_stalled_server_does_not_slow_the_plan_and_every_wait_counts() {
    let rig = Rig::new();
    rig.rule(|_, _| Fate::Hold);
    let load = rig.start(workload(&[("put", 1)])).await;
    rig.until(|state| state.seen.len() >= 200).await;
    let released = rig.clock().now();
    rig.release();
    load.drain().await;
    let recorded = &rig.state().recorded;
    assert!(recorded[..200].iter().all(|(it, _)| it.ended() >= released));
    assert!(recorded[0].0.latency >= 199 * 500);
}

#[tokio::test]
async fn a_starved_pacer_owns_up_to_its_lag_and_omits_nothing() {
    let rig = Rig::new();
    let load = rig.start(workload(&[("put", 1)])).await;
    std::thread::sleep(Duration::from_millis(50));
    load.drain().await;
    let recorded = &rig.state().recorded;
    assert!(recorded.len() >= 100);
    assert!(recorded[0].0.lag >= 50_000 && recorded[0].0.latency >= 50_000);
}

#[tokio::test]
async fn an_unanswered_operation_ends_unknown_at_its_deadline() {
    let rig = Rig::new();
    rig.rule(|_, _| Fate::Hold);
    let timeout = Duration::from_millis(200);
    let mix = workload(&[("put", 1)]);
    rig.run(Workload { timeout, ..mix }, 10).await;
    for request in rig.requests() {
        let (operation, error) = &rig.state().recorded[request.id as usize];
        assert_eq!(operation.outcome, Outcome::Unknown);
        assert_eq!(operation.latency, 200_000);
        assert_eq!(error.as_deref(), Some(TIMEOUT));
    }
}

#[tokio::test]
async fn only_an_unrefused_mutation_is_unknown() {
    for (op, refused, outcome) in [
        ("put", true, Outcome::Failed),
        ("put", false, Outcome::Unknown),
        ("get", false, Outcome::Failed),
    ] {
        let rig = Rig::new();
        rig.rule(move |_, _| error(refused));
        rig.run(workload(&[(op, 1)]), 1).await;
        let (operation, error) = &rig.state().recorded[0];
        assert_eq!(operation.outcome, outcome);
        assert_eq!(error.as_deref(), Some("planted"));
    }
}

#[tokio::test]
async fn past_the_cap_operations_are_shed_and_still_recorded() {
    let rig = Rig::new();
    rig.rule(|_, _| Fate::Hold);
    let mix = workload(&[("info", 1)]);
    let load = rig.start(Workload { rate: 250e3, ..mix }).await;
    rig.until(|state| state.seen.len() >= MAX_WAITING).await;
    let full = rig.clock().now();
    rig.until(|_| rig.clock().now() > full + 1000).await;
    load.stop();
    rig.release();
    load.drain().await;
    assert_eq!(rig.requests().len(), MAX_WAITING);
    let recorded = &rig.state().recorded;
    let (sent, shed) = recorded.split_at(MAX_WAITING);
    assert!(sent.iter().all(|(it, _)| it.outcome == Outcome::Ok));
    assert!(shed.last().unwrap().0.planned >= full);
    for (operation, error) in shed {
        assert_eq!(operation.outcome, Outcome::Failed);
        assert_eq!(error.as_deref(), Some(SHED));
    }
    let mut steps = recorded
        .windows(2)
        .map(|it| it[1].0.planned - it[0].0.planned);
    assert!(steps.all(|step| step == 4));
}

#[tokio::test]
async fn an_idle_load_plans_nothing_and_does_not_catch_up() {
    let rig = Rig::new();
    let load = rig.start(workload(&[("put", 1)])).await;
    rig.until(|state| state.seen.len() >= 10).await;
    let (first, second) = (load.idle(), load.idle());
    let before = rig.requests().len();
    drop(first);
    rig.until(|state| state.recorded.len() == before).await;
    assert_eq!(rig.requests().len(), before);
    drop(second);
    rig.until(|state| state.seen.len() >= before + 10).await;
    load.drain().await;
    let [(_, true), (paused, false), (resumed, true), (_, false)] = switches(&rig)[..] else {
        panic!("{:?}", switches(&rig));
    };
    let state = rig.state();
    assert!(state.recorded[before - 1].0.planned <= paused);
    assert!(state.recorded[before].0.planned >= resumed);
    assert_eq!(state.clients, 1);
}

#[tokio::test]
async fn a_new_name_that_exists_was_applied_twice() {
    let rig = Rig::new();
    rig.rule(|_, request| match request.id {
        5 => Fate::Say(Answer::Exists),
        _ => Fate::Serve,
    });
    rig.run(workload(&[("create", 1)]), 20).await;
    for (id, (operation, error)) in rig.state().recorded.iter().enumerate() {
        assert_eq!(operation.outcome == Outcome::Unknown, id == 5);
        assert_eq!(error.as_deref(), (id == 5).then_some(APPLIED_TWICE));
    }
}

#[tokio::test]
async fn drops_take_acknowledged_names_oldest_first_or_else_unused_ones() {
    let rig = Rig::new();
    rig.rule(|_, request| match request.id % 3 {
        0 => error(false),
        _ => Fate::Serve,
    });
    let load = rig.start(workload(&[("create", 1), ("drop", 2)])).await;
    rig.until(|state| state.recorded.len() >= 30).await;
    let so_far = rig.requests().len();
    rig.until(|state| state.seen.len() >= 2 * so_far).await;
    load.drain().await;
    let (creates, drops): (Vec<_>, Vec<_>) = rig.requests().into_iter().partition(|it| it.op == 0);
    let names: HashSet<_> = creates.iter().map(|it| &it.name).collect();
    assert_eq!(names.len(), creates.len());
    let acknowledged = creates.iter().filter(|it| it.id % 3 != 0);
    let dropped: Vec<_> = drops.iter().filter(|it| names.contains(&it.name)).collect();
    assert!(!dropped.is_empty() && dropped.len() < drops.len());
    let oldest = acknowledged.take(dropped.len()).map(|it| &it.name);
    assert!(oldest.eq(dropped.iter().map(|it| &it.name)));
}
