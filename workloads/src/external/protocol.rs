//! The messages of the protocol, and their form on the wire: one JSON object on each line.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use nix::time::ClockId;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

use crate::schema::Cell;
use crate::{Change, Credentials, DataSet, OpKind, Request, Security, TlsFiles, Workload};

/// Raised only for a change that an existing probe could not ignore.
pub(super) const VERSION: u32 = 1;
const MAX_LINE_BYTES: u64 = 8 << 20;
const QUOTED_BYTES: usize = 200;

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub(super) enum ToProbe<'a> {
    Hello {
        protocol: u32,
    },
    Ping,
    Open {
        client: u64,
        bootstrap: &'a [String],
        ops: Vec<&'a str>,
        data: Option<&'a DataSet>,
        acks: i32,
        batch_delay_ms: u64,
        timeout_ms: u64,
        config: &'a BTreeMap<String, String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        auth: Option<&'a Credentials>,
        #[serde(skip_serializing_if = "Option::is_none")]
        tls: Option<&'a TlsFiles>,
    },
    Request {
        client: u64,
        id: u64,
        op: &'a str,
        deadline_monotonic_ms: u64,
        #[serde(skip_serializing_if = "Option::is_none")]
        key: Option<u64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        value: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        expected: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        row: Option<Vec<Cell>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        partition: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        bucket: Option<u16>,
        #[serde(skip_serializing_if = "Option::is_none")]
        name: Option<&'a str>,
    },
    Subscribe {
        client: u64,
        #[serde(skip_serializing_if = "Option::is_none")]
        partition: Option<&'a str>,
        bucket: u16,
        offset: u64,
    },
    Close {
        client: u64,
    },
}

impl<'a> ToProbe<'a> {
    pub fn open(
        client: u64,
        workload: &'a Workload,
        bootstrap: &'a [String],
        security: &'a Security,
    ) -> Self {
        Self::Open {
            client,
            bootstrap,
            ops: workload.ops.iter().map(|(op, _)| &*op.name).collect(),
            data: workload.data.as_ref(),
            acks: workload.acks,
            batch_delay_ms: millis_rounded_up(workload.batch_delay),
            timeout_ms: millis_rounded_up(workload.timeout),
            config: &workload.config,
            auth: security.credentials.as_ref(),
            tls: security.tls.as_ref().map(|it| &it.files),
        }
    }

    /// `None` if the key does not fit the data's columns.
    pub fn request(client: u64, workload: &'a Workload, request: &'a Request) -> Option<Self> {
        let (op, _) = &workload.ops[usize::from(request.op)];
        let place = (workload.data.as_ref())
            .zip(request.bucket)
            .map(|(data, bucket)| data.locate(bucket));
        let partition = place.and_then(|(partition, _)| partition);
        let row = match workload.schema() {
            Some(schema) if op.kind.stores() => {
                Some(schema.row(workload, request.key, request.stamp, partition)?)
            }
            Some(schema) if op.kind.has_key() => Some(schema.key_row(request.key, partition)?),
            _ => None,
        };
        // A time still to run would go stale in the pipe, and the wall clock may jump.
        let now = ClockId::CLOCK_MONOTONIC
            .now()
            .expect("Linux has this clock");
        let deadline =
            Duration::from(now) + request.deadline.saturating_duration_since(Instant::now());
        Some(Self::Request {
            client,
            id: request.id,
            op: &op.name,
            deadline_monotonic_ms: millis_rounded_up(deadline),
            key: op.kind.has_key().then_some(request.key),
            value: (op.kind.stores() && row.is_none()).then(|| workload.value(request.stamp)),
            expected: (op.kind == OpKind::Cas).then(|| workload.value(request.expected)),
            row,
            partition,
            bucket: place.map(|(_, number)| number),
            name: request.name.as_deref(),
        })
    }

    pub fn line(&self) -> Vec<u8> {
        let mut line = serde_json::to_vec(self).expect("messages have only string keys");
        line.push(b'\n');
        line
    }
}

fn millis_rounded_up(duration: Duration) -> u64 {
    duration.as_micros().div_ceil(1000) as u64
}

#[derive(Debug, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub(super) enum FromProbe {
    Hello {
        protocol: u32,
    },
    Pong,
    Opened {
        client: u64,
    },
    OpenFailed {
        client: u64,
        name: String,
        message: String,
    },
    Ok {
        client: u64,
        id: u64,
    },
    Value {
        client: u64,
        id: u64,
        /// Required, so that a misspelt field cannot pass for a lost write.
        #[serde(deserialize_with = "Option::deserialize")]
        value: Option<String>,
    },
    /// What a read found, as rows of a table.
    Found {
        client: u64,
        id: u64,
        rows: Vec<Value>,
    },
    Mismatch {
        client: u64,
        id: u64,
    },
    Exists {
        client: u64,
        id: u64,
    },
    Error {
        client: u64,
        id: u64,
        name: String,
        message: String,
        #[serde(default)]
        refused: bool,
    },
    Rows {
        client: u64,
        partition: Option<String>,
        bucket: u16,
        rows: Vec<ScannedRow>,
    },
    ScanFailed {
        client: u64,
        name: String,
        message: String,
    },
}

/// It has either `key` and `value`, or `row`.
#[derive(Debug, Deserialize)]
pub(super) struct ScannedRow {
    pub offset: u64,
    #[serde(default)]
    pub change: Change,
    pub key: Option<u64>,
    pub value: Option<String>,
    pub row: Option<Value>,
}

/// How a probe broke the protocol. It reads on from the probe's name.
#[derive(Debug, thiserror::Error)]
pub(super) enum Violation {
    #[error("wrote a line of more than {} MiB", MAX_LINE_BYTES >> 20)]
    LineTooLong,
    #[error("wrote a line that is not a message: {line} ({cause})")]
    NotAMessage {
        line: String,
        cause: serde_json::Error,
    },
    #[error("sent `{0}` out of turn")]
    OutOfTurn(&'static str),
    #[error("answered for client {0}, which was never opened")]
    UnknownClient(u64),
    #[error("answered request {id} of client {client}, which was never sent")]
    UnknownRequest { client: u64, id: u64 },
    #[error("sent rows of a bucket to which client {0} never subscribed")]
    Unsubscribed(u64),
    #[error("sent a row that does not fit the data's columns: {0}")]
    NotARow(String),
    #[error("answered `{op}` with `{answer}`")]
    WrongAnswer { op: String, answer: &'static str },
}

/// The next message, or `None` when the output has ended.
pub(super) async fn read(
    output: &mut (impl AsyncBufRead + Unpin),
) -> Result<Option<FromProbe>, Violation> {
    let mut line = Vec::new();
    let mut limited = output.take(MAX_LINE_BYTES);
    let read = limited.read_until(b'\n', &mut line).await;
    if read.is_err() || line.pop() != Some(b'\n') {
        return match limited.limit() {
            0 => Err(Violation::LineTooLong),
            _ => Ok(None),
        };
    }
    serde_json::from_slice(&line)
        .map(Some)
        .map_err(|cause| Violation::NotAMessage {
            line: String::from_utf8_lossy(&line[..line.len().min(QUOTED_BYTES)]).into_owned(),
            cause,
        })
}
