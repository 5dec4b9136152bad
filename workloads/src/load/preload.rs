//! Fills a load's data before the run, so that servers have a past to restore.

use std::sync::Arc;
use std::time::{Duration, Instant};

use faultgauge_record::Outcome;

use super::Access;
use super::attempt::Attempt;
use super::ledger::Ledger;
use super::scan::Start;
use crate::pending::Session;
use crate::{Failure, OpKind, Request, Shape, Workload};

/// Added to the load's index, it gives the rows keys that no load or step has.
const INDEX_OFFSET: usize = 128;
const CHUNK_LIMIT: Duration = Duration::from_secs(60);
/// Within what any client takes at once without shedding.
const CHUNK_BYTES: usize = 2 << 20;
const BYTES_AROUND_A_VALUE: usize = 200;

/// Writes rows with the load's first write, on a fresh client, as fast as it takes them. All
/// replicas acknowledge each, and the first failure ends it.
pub(super) async fn preload(
    load: &Workload,
    access: &Access,
    rows: u64,
) -> Result<Ledger, Failure> {
    let writes = load.ops.iter().filter(|(op, _)| op.kind == OpKind::Write);
    let workload = Arc::new(Workload {
        index: load.index + INDEX_OFFSET,
        ops: Vec::from_iter(writes.min_by_key(|(op, _)| load.is_partial(op)).cloned()),
        keys: None,
        shape: Shape::default(),
        acks: -1,
        timeout: CHUNK_LIMIT,
        ..load.clone()
    });
    let (session, _) = Session::connect(access, &workload, Start::LAST_ROW, CHUNK_LIMIT).await?;
    let mut ledger = Ledger::new(&workload, &access.system.capabilities);
    let mut keys = ledger.keys();
    let chunk_rows = (CHUNK_BYTES / (load.value_bytes + BYTES_AROUND_A_VALUE)).max(1) as u64;
    while ledger.writes() < rows {
        let deadline = Instant::now() + CHUNK_LIMIT;
        let stamps = ledger.writes()..rows.min(ledger.writes() + chunk_rows);
        let requests = stamps.map(|stamp| {
            let key = keys.next_key();
            Request {
                key: key.key,
                stamp,
                bucket: key.bucket,
                ..Request::bare(0, deadline)
            }
        });
        for answer in session.ask(requests.collect()).await {
            Attempt::on(0, None).judge(answer, CHUNK_LIMIT)?;
            ledger.expect(0, ledger.writes());
            ledger.push(Outcome::Ok, 0, 0);
        }
    }
    Ok(ledger)
}
