//! Read-back, on planted losses and on what only looks like one.

use std::sync::Arc;
use std::time::{Duration, Instant};

use faultgauge_record::Event;

use super::fixture::*;
use crate::load::Ledger;
use crate::load::attempt::Attempt;
use crate::load::read_back::{Patience, read_back_with};
use crate::pending::Session;
use crate::{Answer, KeyOrder, Workload};

const PATIENT: Patience = Patience {
    timeout: LONG,
    between_passes: Duration::from_millis(1),
    grace: Duration::from_millis(5),
    without_progress: LONG,
};

/// The count of acknowledged keys, the lost keys and the count of unreadable ones.
async fn audit(rig: &Rig, ledger: &Ledger, patience: Patience) -> (usize, Vec<u64>, usize) {
    let Some(Event::ReadBack {
        load: 2,
        acknowledged,
        lost,
        unreadable,
        lost_keys,
        losses,
    }) = read_back_with(patience, 2, ledger, &rig.access().system, &[])
        .await
        .into_iter()
        .next()
    else {
        panic!("nothing was read back");
    };
    assert_eq!(lost as usize, lost_keys.len());
    assert_eq!(lost, losses.iter().map(|loss| loss.writes).sum::<u64>());
    (acknowledged as usize, lost_keys, unreadable as usize)
}

fn plant(rig: &Rig, key: u64, stamp: u64) {
    let mut value = Vec::new();
    workload(&[]).write_value(stamp, &mut value);
    rig.state().rows.insert(key, value);
}

fn one_key() -> Workload {
    let keys = Some(1);
    Workload {
        keys,
        ..workload(&[("put", 1)])
    }
}

#[tokio::test]
async fn missing_writes_that_were_not_acknowledged_are_no_loss() {
    let rig = Rig::new();
    rig.rule(|client, request| match (client, request.id % 5) {
        (0, 0) => error(true),
        (0, 1) => error(false),
        _ => Fate::Serve,
    });
    let mix = workload(&[("put", 1)]);
    let ledger = rig.run(Workload { rate: 5e4, ..mix }, 10_000).await;
    let acknowledged = rig.requests().iter().filter(|it| it.id % 5 > 1).count();
    let found = audit(&rig, &ledger, PATIENT).await;
    assert_eq!(found, (acknowledged, vec![], 0));
}

#[tokio::test]
async fn missing_garbled_and_misplaced_values_are_lost() {
    let rig = Rig::new();
    let ledger = rig.run(workload(&[("put", 1)]), 100).await;
    let writes = rig.requests();
    let keys = [writes[0].key, writes[40].key, writes.last().unwrap().key];
    rig.state().rows.remove(&keys[0]);
    rig.state().rows.get_mut(&keys[1]).unwrap().pop();
    plant(&rig, keys[2], 3);
    let found = audit(&rig, &ledger, PATIENT).await;
    assert_eq!(found, (writes.len(), keys.to_vec(), 0));
}

#[tokio::test]
async fn a_value_that_shows_late_or_after_errors_is_found() {
    let rig = Rig::new();
    let ledger = rig.run(workload(&[("put", 1)]), 10).await;
    rig.rule(|client, _| match client {
        1 => error(false),
        2 => Fate::Say(Answer::Value(None)),
        _ => Fate::Serve,
    });
    let found = audit(&rig, &ledger, PATIENT).await;
    assert_eq!(found, (rig.requests().len(), vec![], 0));
}

#[tokio::test]
async fn a_bucket_that_does_not_answer_is_unreadable() {
    let rig = Rig::new();
    let ledger = rig.run(workload(&[("put", 1)]), 30).await;
    rig.rule(|_, request| match request.bucket {
        Some(1) => Fate::Hold,
        _ => Fate::Serve,
    });
    let patience = Patience {
        timeout: Duration::from_millis(100),
        without_progress: Duration::from_secs(1),
        ..PATIENT
    };
    let writes = rig.requests();
    let silent = writes.iter().filter(|it| it.bucket == Some(1)).count();
    let found = audit(&rig, &ledger, patience).await;
    assert_eq!(found, (writes.len(), vec![], silent));
}

#[tokio::test]
async fn a_repeated_key_may_keep_an_unknown_write_but_not_a_superseded_one() {
    let rig = Rig::new();
    rig.rule(|client, request| match (client, request.stamp) {
        (0, 1) => error(false),
        _ => Fate::Serve,
    });
    let load = rig.start(one_key()).await;
    rig.until(|state| state.recorded.len() >= 2).await;
    let so_far = rig.requests().len();
    rig.until(|state| state.seen.len() >= so_far + 10).await;
    let ledger = ledger_of(&load).await;
    let key = rig.requests()[0].key;
    assert_eq!(audit(&rig, &ledger, PATIENT).await, (1, vec![], 0));
    plant(&rig, key, 1);
    assert_eq!(audit(&rig, &ledger, PATIENT).await, (1, vec![], 0));
    plant(&rig, key, 0);
    assert_eq!(audit(&rig, &ledger, PATIENT).await, (1, vec![key], 0));
}

#[tokio::test]
async fn writes_in_flight_together_may_land_in_any_order() {
    let rig = Rig::new();
    rig.rule(|_, _| Fate::Hold);
    let load = rig.start(one_key()).await;
    rig.until(|state| state.seen.len() >= 10).await;
    load.stop();
    rig.release();
    let ledger = ledger_of(&load).await;
    plant(&rig, rig.requests()[0].key, 0);
    assert_eq!(audit(&rig, &ledger, PATIENT).await, (1, vec![], 0));
}

#[tokio::test]
async fn a_load_that_does_not_write_is_not_read_back() {
    let rig = Rig::new();
    let ledger = rig.run(workload(&[("get", 1), ("put", 0)]), 1).await;
    assert_eq!(
        read_back_with(PATIENT, 2, &ledger, &rig.access().system, &[]).await,
        []
    );
}

#[tokio::test]
async fn drawn_keys_are_read_back_too() {
    for key_order in [KeyOrder::Uniform, KeyOrder::Zipfian] {
        let (rig, mut drawn) = (Rig::new(), workload(&[("put", 1)]));
        (drawn.rate, drawn.keys, drawn.shape.key_order) = (5e4, Some(1000), key_order);
        let ledger = rig.run(drawn, 1000).await;
        let first = rig.requests()[0].key;
        let keys = rig.state().rows.len();
        assert_eq!(audit(&rig, &ledger, PATIENT).await, (keys, vec![], 0));
        rig.state().rows.remove(&first);
        assert_eq!(audit(&rig, &ledger, PATIENT).await, (keys, vec![first], 0));
    }
}

#[tokio::test]
async fn a_huge_value_is_lost_without_being_kept() {
    let rig = Rig::new();
    let ledger = rig.run(workload(&[("put", 1)]), 1).await;
    let writes = rig.requests();
    (rig.state().rows.get_mut(&writes[0].key).unwrap()).resize(1 << 20, b'a');
    assert_eq!(
        audit(&rig, &ledger, PATIENT).await,
        (writes.len(), vec![writes[0].key], 0)
    );

    rig.rule(|_, _| Fate::Say(Answer::Value(Some(vec![0; 1 << 20]))));
    let reads = Arc::new(workload(&[("get", 1)]));
    let session = Session::open(&rig, &reads, Vec::new(), LONG).await.unwrap();
    let read = Attempt::on(0, None).request(&reads, &rig, Instant::now() + LONG);
    let answers = session.ask(vec![read]).await;
    assert!(matches!(&answers[0], Some(Answer::Value(Some(kept))) if kept.len() < 1000));
}

#[tokio::test]
async fn a_repeated_key_may_not_keep_a_refused_write() {
    let rig = Rig::new();
    rig.rule(|client, request| match (client, request.stamp) {
        (0, 1..) => error(true),
        _ => Fate::Serve,
    });
    let ledger = rig.run(one_key(), 5).await;
    let key = rig.requests()[0].key;
    assert_eq!(audit(&rig, &ledger, PATIENT).await, (1, vec![], 0));
    plant(&rig, key, 3);
    assert_eq!(audit(&rig, &ledger, PATIENT).await, (1, vec![key], 0));
}

#[tokio::test]
async fn a_server_that_is_wrong_about_other_keys_each_time_is_not_let_off() {
    let rig = Rig::new();
    let ledger = rig.run(workload(&[("put", 1)]), 10).await;
    rig.rule(|client, request| match request.id as usize == client {
        true => Fate::Say(Answer::Value(None)),
        false => Fate::Serve,
    });
    let second_sweep = vec![rig.requests()[2].key];
    assert_eq!(audit(&rig, &ledger, PATIENT).await.1, second_sweep);
}

#[tokio::test]
async fn a_server_that_is_catching_up_is_waited_for() {
    let rig = Rig::new();
    let ledger = rig.run(workload(&[("put", 1)]), 10).await;
    rig.rule(
        |client, request| match (client..5).contains(&(request.id as usize)) {
            true => Fate::Say(Answer::Value(None)),
            false => Fate::Serve,
        },
    );
    assert!(audit(&rig, &ledger, PATIENT).await.1.is_empty());
}
