//! Follows the changes to a data set over a response that does not end. They all count as one bucket's.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use faultgauge_record::TIMEOUT;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::call::{Call, Conventions};
use super::connection::Response;
use super::placements::{has_all, text};
use super::pool::{MAX_BODY_BYTES, Pool};
use super::spec::{CallSpec, Encoding, Problem, WatchSpec, check_pointer};
use super::template::Values;
use crate::{Answer, Change, DataSet, Failure, Feed, LogEnds, Op, OpKind, Row, Scanned, Workload};

pub(super) const OP: &str = "watch";
const BETWEEN_CONNECTIONS: Duration = Duration::from_millis(100);

pub(super) struct Watch {
    spec: WatchSpec,
    call: Arc<Call>,
    latest: Call,
}

fn unexpected(why: impl ToString) -> Failure {
    Failure::refused("unexpected-response", why)
}

impl Watch {
    pub fn new(spec: WatchSpec, conventions: &Conventions) -> Result<Self, Problem> {
        let pointers = [&spec.changes, &spec.offset, &spec.key, &spec.value];
        pointers
            .into_iter()
            .chain(spec.deleted.keys())
            .try_for_each(|it| check_pointer(it))?;
        let call = CallSpec {
            kind: Some(OpKind::Changes),
            method: spec.method.clone(),
            path: spec.path.clone(),
            body: spec.body.clone(),
            ..CallSpec::default()
        };
        // Like a count, it reads a number and takes no key.
        let latest = CallSpec {
            kind: Some(OpKind::Count),
            ..spec.latest.clone()
        };
        Ok(Self {
            call: Arc::new(Call::new(call, conventions)?),
            latest: Call::new(latest, conventions)?,
            spec,
        })
    }

    pub fn op(&self) -> (Op, Arc<Call>) {
        let op = Op {
            name: OP.to_owned(),
            kind: OpKind::Changes,
            needs_data: true,
            needs_partitions: false,
        };
        (op, self.call.clone())
    }

    pub fn ends(self: Arc<Self>, pool: Pool, data: DataSet) -> impl LogEnds {
        Ends {
            watch: self,
            pool,
            data,
        }
    }

    /// A stream that breaks or falls silent is taken up again on the next server, where it left off.
    pub async fn follow(
        self: Arc<Self>,
        pool: Arc<Pool>,
        load: Arc<Workload>,
        offset: u64,
        feed: Feed,
    ) {
        // To most servers, 0 means "from now on".
        let mut offset = offset.max(1);
        loop {
            if let Some(failure) = self.read_stream(&pool, &load, &mut offset, &feed).await {
                // The scanner may be closing.
                let _ = feed.send(Scanned::Error(failure));
            }
            sleep(BETWEEN_CONNECTIONS).await;
        }
    }

    /// Ends with a failure only if the server's answer is wrong.
    async fn read_stream(
        &self,
        pool: &Pool,
        load: &Workload,
        offset: &mut u64,
        feed: &Feed,
    ) -> Option<Failure> {
        let values = Values {
            data: load.data.as_ref(),
            request: None,
            offset: Some(*offset),
        };
        let (request, mut connection) = (self.call.request(values).ok()?, pool.open_next().await?);
        let status = timeout(load.timeout, connection.send(&request)).await;
        let (status, mut unread) = (status.ok()?.ok()?, Vec::new());
        while unread.len() <= MAX_BODY_BYTES {
            let part = timeout(load.timeout, connection.next_part()).await;
            let part = part.ok()?.ok()?;
            if !(200..300).contains(&status) {
                let body = part.unwrap_or_default();
                return Some(self.call.failure(&Response { status, body }));
            }
            unread.extend_from_slice(&part?);
            while let Some(end) = unread.iter().position(|byte| *byte == b'\n') {
                let Some(rows) = self.rows(&unread[..end]) else {
                    return Some(unexpected(format!(
                        "no changes: {}",
                        String::from_utf8_lossy(&unread[..end])
                    )));
                };
                unread.drain(..=end);
                *offset = rows
                    .iter()
                    .map(|it| it.offset.saturating_add(1))
                    .fold(*offset, u64::max);
                feed.send(Scanned::Rows { bucket: 0, rows }).ok()?;
            }
        }
        Some(Failure::refused(
            "response-too-long",
            "a line of the watch is too long",
        ))
    }

    /// A line without changes, such as a greeting, has no rows.
    fn rows(&self, line: &[u8]) -> Option<Vec<Row>> {
        let (spec, json): (_, Value) = (&self.spec, serde_json::from_slice(line).ok()?);
        let row = |change: &Value| {
            let decoded = |pointer| {
                String::from_utf8(Encoding::decode(
                    spec.encoding,
                    text(change, pointer)?.into(),
                )?)
                .ok()
            };
            let is_delete = !spec.deleted.is_empty() && has_all(change, &spec.deleted);
            Some(Row {
                offset: text(change, &spec.offset)?.parse().ok()?,
                change: if is_delete {
                    Change::Delete
                } else {
                    Change::UpdateAfter
                },
                key: decoded(&spec.key)?
                    .rsplit(|c: char| !c.is_ascii_digit())
                    .next()?
                    .parse()
                    .ok()?,
                value: if is_delete {
                    String::new()
                } else {
                    decoded(&spec.value)?
                },
            })
        };
        let changes = json.pointer(&spec.changes).and_then(Value::as_array);
        changes.into_iter().flatten().map(row).collect()
    }
}

struct Ends {
    watch: Arc<Watch>,
    pool: Pool,
    data: DataSet,
}

#[async_trait]
impl LogEnds for Ends {
    async fn end_of(&self, _bucket: u16, deadline: Instant) -> Result<u64, Failure> {
        let call = &self.watch.latest;
        let request = call.request(Values {
            data: Some(&self.data),
            ..Values::default()
        })?;
        let response = self.pool.send(&request, deadline).await;
        match call.answer(
            &response.ok_or_else(|| Failure::unknown(TIMEOUT, "the server did not answer"))??,
        ) {
            Answer::Error(failure) => Err(failure),
            Answer::Value(Some(offset)) => {
                let offset: u64 = String::from_utf8_lossy(&offset)
                    .parse()
                    .map_err(unexpected)?;
                Ok(offset.saturating_add(1))
            }
            _ => Ok(0),
        }
    }
}
