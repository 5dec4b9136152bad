//! What the harness knows of one probe's clients: which are open, and what each still owes.
//! It does no I/O.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use faultgauge_record::SHED;
use serde_json::Value;
use tokio::sync::oneshot;

use super::labels::{Labels, PROBE_FAILED};
use super::outbox::Outbox;
use super::protocol::{FromProbe, ScannedRow, ToProbe, Violation};
use crate::driver::UNSUPPORTED;
use crate::schema::{Cell, Schema, read_row};
use crate::{
    Answer, Failure, Feed, OpKind, PREFIX_LOOKUP, Replies, Request, Row, Scanned, Security,
    Workload,
};

type Opened = Result<(), Failure>;

#[derive(Default)]
pub(super) struct Clients {
    pub outbox: Outbox,
    open: HashMap<u64, OpenClient>,
    last_number: u64,
    labels: Labels,
    /// One for each ping that has no pong yet, oldest first.
    pings: VecDeque<oneshot::Sender<()>>,
    /// Why the probe serves no more.
    ended: Option<String>,
}

struct OpenClient {
    workload: Arc<Workload>,
    table: Option<Arc<Schema>>,
    replies: Replies,
    opening: Option<oneshot::Sender<Opened>>,
    last_id: Option<u64>,
    /// The op, the deadline and the key of each request that has no answer yet.
    waiting: BTreeMap<u64, (u8, Instant, u64)>,
    /// The index of each bucket that its scanner follows, by partition and number.
    subscribed: HashMap<(Option<String>, u16), u16>,
    feed: Option<Feed>,
}

impl OpenClient {
    fn cells(&self, json: &Value) -> Result<(&Schema, Vec<Cell>), Violation> {
        let read = self
            .table
            .as_deref()
            .and_then(|it| Some((it, read_row(&it.columns, json)?)));
        read.ok_or_else(|| Violation::NotARow(json.to_string()))
    }

    fn row(&self, row: ScannedRow) -> Result<Row, Violation> {
        let (key, value) = match (row.key, row.value, row.row) {
            (Some(key), Some(value), _) => (key, value),
            (.., json) => {
                let (table, cells) = self.cells(&json.unwrap_or_default())?;
                table.read(self.workload.seed, &cells)
            }
        };
        let (offset, change) = (row.offset, row.change);
        Ok(Row {
            offset,
            change,
            key,
            value,
        })
    }

    /// The value that a request has found among these rows.
    fn value(&self, id: u64, rows: &[Value]) -> Result<Option<String>, Violation> {
        let (Some(&(op, _, key)), Some(table)) = (self.waiting.get(&id), &self.table) else {
            return Ok(None);
        };
        let rows = rows.iter().map(|json| Ok(self.cells(json)?.1));
        let rows = rows.collect::<Result<Vec<_>, Violation>>()?;
        let by_prefix = self.workload.ops[usize::from(op)].0.name == PREFIX_LOOKUP;
        Ok(table.find(self.workload.seed, key, by_prefix, &rows))
    }

    fn feed(&self, scanned: Scanned) {
        if let Some(feed) = &self.feed {
            // The scanner may be closing.
            let _ = feed.send(scanned);
        }
    }
}

impl Clients {
    /// Gives the new client's number, and where the probe's answer will arrive.
    pub fn open(
        &mut self,
        workload: Arc<Workload>,
        bootstrap: &[String],
        security: &Security,
        replies: Replies,
    ) -> Result<(u64, oneshot::Receiver<Opened>), Failure> {
        if let Some(reason) = &self.ended {
            return Err(Failure::refused(PROBE_FAILED, reason));
        }
        self.last_number += 1;
        let number = self.last_number;
        let message = ToProbe::open(number, &workload, bootstrap, security);
        self.outbox.push(&message, None);
        let (opening, opened) = oneshot::channel();
        let client = OpenClient {
            table: workload.data.as_ref().map(|data| data.table()),
            workload,
            replies,
            opening: Some(opening),
            last_id: None,
            waiting: BTreeMap::new(),
            subscribed: HashMap::new(),
            feed: None,
        };
        self.open.insert(number, client);
        Ok((number, opened))
    }

    pub fn close(&mut self, number: u64) {
        self.open.remove(&number);
        self.outbox.push(&ToProbe::Close { client: number }, None);
    }

    pub fn send(&mut self, number: u64, requests: &[Request], now: Instant) {
        let client = (self.open.get_mut(&number)).expect("a client is open until it is dropped");
        while let Some(oldest) = client.waiting.first_entry()
            && oldest.get().1 <= now
        {
            oldest.remove();
        }
        let mut unsent = Vec::new();
        for request in requests {
            if self.ended.is_some() || !self.outbox.has_room() {
                unsent.push(request.id);
                continue;
            }
            let Some(message) = ToProbe::request(number, &client.workload, request) else {
                client
                    .replies
                    .send(vec![request.id], Answer::Error(Failure::key_too_large()));
                continue;
            };
            self.outbox.push(&message, Some(request.deadline));
            client.last_id = client.last_id.max(Some(request.id));
            (client.waiting).insert(request.id, (request.op, request.deadline, request.key));
        }
        if !unsent.is_empty() {
            let failure = match &self.ended {
                Some(reason) => Failure::refused(PROBE_FAILED, reason),
                None => Failure::refused(SHED, "the probe does not read its input fast enough"),
            };
            client.replies.send(unsent, Answer::Error(failure));
        }
    }

    pub fn subscribe(&mut self, number: u64, index: u16, offset: u64, feed: &Feed) {
        let client = (self.open.get_mut(&number)).expect("a client is open until it is dropped");
        let data = client.workload.data.as_ref().expect("a scan has data");
        let (partition, bucket) = data.locate(index);
        let message = ToProbe::Subscribe {
            client: number,
            partition,
            bucket,
            offset,
        };
        self.outbox.push(&message, None);
        (client.subscribed).insert((partition.map(str::to_owned), bucket), index);
        client.feed = Some(feed.clone());
    }

    /// The receiver gets the pong, or an error once the probe has ended.
    pub fn ping(&mut self) -> oneshot::Receiver<()> {
        let (ping, pong) = oneshot::channel();
        if self.ended.is_none() {
            self.pings.push_back(ping);
            self.outbox.push_ping();
        }
        pong
    }

    pub fn receive(&mut self, message: FromProbe) -> Result<(), Violation> {
        match message {
            FromProbe::Hello { .. } => Err(Violation::OutOfTurn("hello")),
            FromProbe::Pong => {
                let ping = self.pings.pop_front().ok_or(Violation::OutOfTurn("pong"))?;
                // Whoever asked may have stopped waiting.
                let _ = ping.send(());
                Ok(())
            }
            FromProbe::Opened { client } => self.opened(client, Ok(())),
            FromProbe::OpenFailed {
                client,
                name,
                message,
            } => {
                let failure = Failure {
                    is_final: name == UNSUPPORTED,
                    ..self.labels.failure(&name, &message, true)
                };
                self.opened(client, Err(failure))
            }
            FromProbe::Ok { client, id } => self.answered(client, id, Answer::Done),
            FromProbe::Mismatch { client, id } => self.answered(client, id, Answer::Mismatch),
            FromProbe::Exists { client, id } => self.answered(client, id, Answer::Exists),
            FromProbe::Value { client, id, value } => {
                self.answered(client, id, Answer::Value(value.map(String::into_bytes)))
            }
            FromProbe::Found { client, id, rows } => {
                let value = self
                    .client(client)?
                    .map(|it| it.value(id, &rows))
                    .transpose()?;
                self.answered(
                    client,
                    id,
                    Answer::Value(value.flatten().map(String::into_bytes)),
                )
            }
            FromProbe::Error {
                client,
                id,
                name,
                message,
                refused,
            } => {
                let failure = self.labels.failure(&name, &message, refused);
                self.answered(client, id, Answer::Error(failure))
            }
            FromProbe::Rows {
                client,
                partition,
                bucket,
                rows,
            } => self.scanned(client, (partition, bucket), rows),
            FromProbe::ScanFailed {
                client,
                name,
                message,
            } => {
                let failure = self.labels.failure(&name, &message, true);
                if let Some(client) = self.client(client)? {
                    client.feed(Scanned::Error(failure));
                }
                Ok(())
            }
        }
    }

    /// Fails all that waits, and all that comes later.
    pub fn end(&mut self, reason: String) {
        let reason = self.ended.get_or_insert(reason).as_str();
        self.pings.clear();
        for client in self.open.values_mut() {
            if let Some(opening) = client.opening.take() {
                let _ = opening.send(Err(Failure::refused(PROBE_FAILED, reason)));
            }
            client.feed(Scanned::Error(Failure::refused(PROBE_FAILED, reason)));
            let ids: Vec<u64> = std::mem::take(&mut client.waiting).into_keys().collect();
            if !ids.is_empty() {
                let failure = Failure::unknown(PROBE_FAILED, reason);
                client.replies.send(ids, Answer::Error(failure));
            }
        }
    }

    /// `None` for a closed client, whose late answers are harmless.
    fn client(&mut self, number: u64) -> Result<Option<&mut OpenClient>, Violation> {
        if (1..=self.last_number).contains(&number) {
            Ok(self.open.get_mut(&number))
        } else {
            Err(Violation::UnknownClient(number))
        }
    }

    fn opened(&mut self, number: u64, result: Opened) -> Result<(), Violation> {
        if let Some(client) = self.client(number)? {
            let opening = client.opening.take();
            let _ = opening.ok_or(Violation::OutOfTurn("opened"))?.send(result);
        }
        Ok(())
    }

    fn scanned(
        &mut self,
        number: u64,
        place: (Option<String>, u16),
        rows: Vec<ScannedRow>,
    ) -> Result<(), Violation> {
        if let Some(client) = self.client(number)? {
            let bucket = client.subscribed.get(&place);
            let bucket = *bucket.ok_or(Violation::Unsubscribed(number))?;
            let rows = rows
                .into_iter()
                .map(|it| client.row(it))
                .collect::<Result<_, _>>()?;
            client.feed(Scanned::Rows { bucket, rows });
        }
        Ok(())
    }

    fn answered(&mut self, number: u64, id: u64, answer: Answer) -> Result<(), Violation> {
        let Some(client) = self.client(number)? else {
            return Ok(());
        };
        if Some(id) > client.last_id {
            return Err(Violation::UnknownRequest { client: number, id });
        }
        let Some(&(op, ..)) = client.waiting.get(&id) else {
            return Ok(());
        };
        let (op, _) = &client.workload.ops[usize::from(op)];
        let has_value = matches!(op.kind, OpKind::Read | OpKind::Count);
        let (fits, name) = match answer {
            Answer::Done => (!has_value, "ok"),
            Answer::Value(_) => (has_value, "value"),
            Answer::Mismatch => (op.kind == OpKind::Cas, "mismatch"),
            Answer::Exists => (op.kind == OpKind::Create, "exists"),
            Answer::Error(_) => (true, "error"),
        };
        if !fits {
            return Err(Violation::WrongAnswer {
                op: op.name.clone(),
                answer: name,
            });
        }
        client.waiting.remove(&id);
        client.replies.send(vec![id], answer);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::time::Duration;

    use futures_util::FutureExt;
    use proptest::prelude::*;

    use super::*;
    use crate::Op;
    use crate::external::protocol;

    /// Mostly messages for the one open client, with now and then a field that is wrong.
    const LINES: &str = concat!(
        r#"(\{"type":"(ok|ok|ok|error|error|value|exists|mismatch|opened|pong|rows|scan-failed)","#,
        r#""client":(1|1|1|1|1|1|1|2|-1),"id":([0-3]|[0-3]|[0-3]|4|1e99|"1"),"name":"[a-z é]{0,3}","#,
        r#""message":"","value":(null|"7:"),"bucket":0,"rows":\[\](,"refused":(true|0))?\}\r?\n){1,8}(?s:.){0,3}"#
    );

    fn with_four_writes() -> (Clients, tokio::sync::mpsc::UnboundedReceiver<crate::Reply>) {
        let put = Op {
            name: "put".to_owned(),
            kind: OpKind::Write,
            needs_data: false,
            needs_partitions: false,
        };
        let workload = Workload::of_one(put, None, Duration::ZERO);
        let (mut clients, (replies, arriving)) = (Clients::default(), Replies::channel());
        drop(clients.open(Arc::new(workload), &[], &Security::default(), replies));
        let deadline = Instant::now() + Duration::from_secs(600);
        let requests = [0, 1, 2, 3].map(|id| Request {
            id,
            ..Request::bare(0, deadline)
        });
        clients.send(1, &requests, Instant::now());
        (clients, arriving)
    }

    proptest! {
        #[test]
        fn whatever_a_probe_says_each_request_ends_once_and_as_it_may(lines in LINES) {
            let ((mut clients, mut arriving), mut output) = (with_four_writes(), lines.as_bytes());
            while let Some(Ok(Some(message))) = protocol::read(&mut output).now_or_never()
                && clients.receive(message).is_ok()
            {}
            clients.end("it ended".to_owned());
            let mut unanswered = HashSet::from([0, 1, 2, 3]);
            while let Ok(reply) = arriving.try_recv() {
                for id in reply.ids {
                    prop_assert!(unanswered.remove(&id));
                    let said_ok = lines.contains(&format!(r#""ok","client":1,"id":{id},"#));
                    prop_assert!(matches!((&reply.answer, said_ok), (Answer::Done, true) | (Answer::Error(_), _)));
                }
            }
            prop_assert!(unanswered.is_empty());
        }
    }
}
