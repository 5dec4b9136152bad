//! Finds what a table really holds, by looking up each key that was ever written. A row count and a
//! replayed changelog are held against that.

use std::sync::Arc;
use std::time::Instant;

use faultgauge_record::Event;
use tokio::time::sleep;

use super::Access;
use super::fresh::connect_limit;
use super::keys::{Key, spare_keys};
use super::ledger::Ledger;
use super::read_back::{Patience, keys_in_flight, keys_of, reader_for};
use super::reads::Findings;
use super::scan::Start;
use crate::pending::Session;
use crate::{Answer, Op, Request, Workload};

/// Gives each key with its value. `None` if one of them gets no answer.
pub(super) async fn look_up(
    (load, access): (&Workload, &Access),
    patience: Patience,
    mut keys: impl Iterator<Item = Key>,
    mut each: impl FnMut(u64, Option<&[u8]>),
) -> Option<()> {
    let reader = reader_for(load, &access.system, patience)?;
    let (mut waiting, mut last_progress) = (Vec::new(), Instant::now());
    while last_progress.elapsed() < patience.without_progress {
        let session = Session::open(
            &*access.system.load,
            &reader,
            (access.bootstrap)(),
            patience.timeout,
        )
        .await;
        while let Ok(session) = &session {
            waiting.extend(keys.by_ref().take(keys_in_flight(&reader) - waiting.len()));
            if waiting.is_empty() {
                return Some(());
            }
            let deadline = Instant::now() + patience.timeout;
            let answers = session
                .ask(waiting.iter().map(|key| key.read(deadline)).collect())
                .await;
            for (key, answer) in std::mem::take(&mut waiting).into_iter().zip(answers) {
                if let Some(Answer::Value(value)) = answer {
                    each(key.key, value.as_deref());
                    last_progress = Instant::now();
                } else {
                    waiting.push(key);
                }
            }
            if !waiting.is_empty() {
                break;
            }
        }
        sleep(patience.between_passes).await;
    }
    None
}

/// Has a fresh client of the load's kind count the rows. `ledgers` are of all who wrote them.
pub(super) async fn audit_count(
    (load, access): (&Workload, &Access),
    count: &Op,
    ledgers: &[Ledger],
    patience: Patience,
) -> Option<Event> {
    let counter = Arc::new(Workload {
        ops: vec![(count.clone(), 1)],
        ..load.clone()
    });
    let both = async || {
        let (session, _) = Session::connect(access, &counter, Start::LAST_ROW, connect_limit(load))
            .await
            .ok()?;
        let request = Request::bare(0, Instant::now() + patience.timeout);
        let Some(Answer::Value(said)) = session.ask(vec![request]).await.remove(0) else {
            return None;
        };
        let said = String::from_utf8_lossy(&said.unwrap_or_default()).into_owned();
        Some((
            said,
            rows((load, access), ledgers, patience).await?.to_string(),
        ))
    };
    let mut found = both().await;
    // A write whose outcome was unknown may have landed between the two.
    if found.as_ref().is_none_or(|(said, real)| said != real) {
        sleep(patience.grace).await;
        found = both().await;
    }
    let Some((said, real)) = found else {
        return Some(Event::RowsUncounted { load: load.index });
    };
    let mut findings = Findings::default();
    findings.reads = 1;
    if said != real {
        findings.note_in_words(
            format_args!("the row count was {said}, but {real} rows were found"),
            1,
        );
    }
    findings.into_event(load.index)
}

async fn rows(
    (load, access): (&Workload, &Access),
    ledgers: &[Ledger],
    patience: Patience,
) -> Option<u64> {
    let mut rows = 0;
    if let Some(data) = load.data.as_ref().filter(|data| data.log) {
        let ends = access
            .system
            .lookup
            .log_ends((access.bootstrap)(), data)
            .await
            .ok()?;
        for bucket in 0..data.bucket_count() as u16 {
            rows += ends
                .end_of(bucket, Instant::now() + patience.timeout)
                .await
                .ok()?;
        }
        return Some(rows);
    }
    let mut count = |_, value: Option<&[u8]>| rows += u64::from(value.is_some());
    for ledger in ledgers {
        let keys = keys_of(ledger).map(|(_, key)| key);
        look_up((ledger.workload(), access), patience, keys, &mut count).await?;
    }
    let spare = spare_keys(load, &*access.system.capabilities);
    look_up((load, access), patience, spare, count).await?;
    Some(rows)
}
