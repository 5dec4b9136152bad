//! Each read is held against the writes, on planted wrong answers and on what only looks like one.

use faultgauge_record::Event;

use super::fixture::*;
use crate::{Answer, KeyOrder, Load, Workload};

const PUT: u8 = 0;
const GET: u8 = 1;

fn mixed(keys: Option<u64>) -> Workload {
    Workload {
        keys,
        ..workload(&[("put", 1), ("get", 2)])
    }
}

/// The count of wrong reads, and the words for the first.
async fn findings(rig: &Rig, load: Load) -> (u64, String) {
    let so_far = rig.state().recorded.len();
    rig.until(|state| state.recorded.len() >= so_far + 300)
        .await;
    load.drain().await;
    let (mut all, mut found) = (0, (0, String::new()));
    for (_, event) in rig.state().events.iter().rev() {
        if let Event::ReadsChecked {
            reads,
            wrong,
            example,
            ..
        } = event
        {
            all += reads;
            found = (found.0 + wrong, example.clone().unwrap_or(found.1));
        }
    }
    assert!(all > 0);
    found
}

async fn answering(workload: Workload, value: Option<Vec<u8>>) -> (u64, String) {
    let rig = Rig::new();
    rig.rule(move |_, request| match request.op {
        GET => Fate::Say(Answer::Value(value.clone())),
        _ => Fate::Serve,
    });
    findings(&rig, rig.start(workload).await).await
}

#[tokio::test]
async fn a_sound_store_gives_no_wrong_read_whatever_the_keys_and_errors() {
    for (keys, order) in [
        (None, KeyOrder::Sequential),
        (Some(5), KeyOrder::Sequential),
        (Some(50), KeyOrder::Uniform),
        (Some(50), KeyOrder::Zipfian),
    ] {
        let (rig, mut workload) = (Rig::new(), mixed(keys));
        workload.shape.key_order = order;
        rig.rule(|_, request| match request.id % 7 {
            0 | 1 => error(request.id % 2 == 0),
            _ => Fate::Serve,
        });
        assert_eq!(findings(&rig, rig.start(workload).await).await.0, 0);
    }
}

#[tokio::test]
async fn junk_and_the_values_of_other_keys_and_of_future_writes_are_wrong() {
    let value_of = |stamp| Some(mixed(None).value(stamp).into_bytes());
    for (value, words) in [
        (Some(b"junk".to_vec()), "nobody wrote"),
        (value_of(1 << 40), "nobody wrote"),
        (value_of(0), "of another key"),
    ] {
        let (wrong, example) = answering(mixed(Some(5)), value).await;
        assert!(wrong > 100 && example.contains(words), "{wrong} {example}");
    }
}

#[tokio::test]
async fn a_missing_key_is_wrong_only_where_its_write_has_to_show() {
    for keys in [None, Some(5)] {
        let (wrong, example) = answering(mixed(keys), None).await;
        assert!(wrong > 0 && example.contains("missing"), "{example}");
    }
    let (mut stale, mut leader_only) = (mixed(Some(5)), mixed(Some(5)));
    stale.stale_reads.push("get".to_owned());
    leader_only.acks = 1;
    for allowed in [stale, leader_only] {
        assert_eq!(answering(allowed, None).await.0, 0);
    }
}

#[tokio::test]
async fn the_value_of_a_refused_write_is_wrong_and_that_of_an_unknown_one_is_not() {
    for (refused, expected) in [(true, "was refused"), (false, "")] {
        let (rig, pattern, mut last) = (Rig::new(), mixed(None), None);
        // Each write shows at once, which is before the pacer has its answer.
        rig.rule(move |_, request| match request.op {
            PUT => {
                last = Some(pattern.value(request.stamp).into_bytes());
                error(refused)
            }
            _ => Fate::Say(Answer::Value(last.clone())),
        });
        let load = rig.start(mixed(Some(1))).await;
        let (wrong, example) = findings(&rig, load).await;
        assert!(
            example.contains(expected) && (wrong > 150) == refused,
            "{wrong}"
        );
    }
}

#[tokio::test]
async fn what_a_step_has_dropped_is_owed_no_more_until_it_is_written_again() {
    let rig = Rig::new();
    let load = rig.start(mixed(None)).await;
    rig.until(|state| state.recorded.len() >= 30).await;
    load.data_dropped(None);
    rig.state().rows.clear();
    load.data_created(None);
    let so_far = rig.state().seen.len();
    rig.until(|state| state.seen.len() >= so_far + 30).await;
    load.drain().await;
    let Event::ReadBack {
        acknowledged, lost, ..
    } = load.read_back().await[0]
    else {
        panic!("nothing was read back");
    };
    assert_eq!((acknowledged, lost), (rig.state().rows.len() as u64, 0));
    let is_wrong = |event: &Event| matches!(event, Event::ReadsChecked { wrong: 1.., .. });
    assert!(!rig.state().events.iter().any(|(_, it)| is_wrong(it)));
}

#[tokio::test]
async fn the_control_client_reads_the_key_that_the_load_could_not() {
    let rig = Rig::new();
    rig.rule(|_, _| error(true));
    let _load = rig.start(workload(&[("get", 1)])).await;
    let of_control = |state: &State| state.seen.iter().find(|it| it.0 > 0).map(|it| it.1.key);
    rig.until(|state| of_control(state).is_some()).await;
    let key = of_control(&rig.state());
    assert!(rig.requests().iter().any(|it| Some(it.key) == key));
}
