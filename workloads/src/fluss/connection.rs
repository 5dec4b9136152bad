//! One pipelined connection to one endpoint. A request that never reached the socket fails as
//! refused, and any other without an answer as unknown.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use bytes::{Buf, Bytes, BytesMut};
use faultgauge_record::{SHED, TIMEOUT};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio::time::{MissedTickBehavior, interval, timeout, timeout_at};

use super::errors::decode;
use super::frames::{self, Outgoing, Response};
use super::proto::{self, Api, Message};
use super::topology::Endpoint;
use crate::{Credentials, Failure};

/// Short, because TCP waits ever longer between tries and would miss a server's return.
const CONNECT_TIMEOUT: Duration = Duration::from_millis(1500);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a failure to connect stands for, before the next try.
const RECONNECT_AFTER: Duration = Duration::from_millis(100);
/// A live server answers even a stuck write soon after its deadline.
const SILENT_AFTER_DEADLINE: Duration = Duration::from_secs(1);
const SWEEP_EVERY: Duration = Duration::from_millis(250);
const MAX_QUEUED_BYTES: usize = 8 << 20;
const BUFFER_BYTES: usize = 64 << 10;

const COORDINATOR: i32 = 1;
const TABLET_SERVER: i32 = 2;

/// A server works through a connection's requests in order, so each kind has its own connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Lane {
    Writes,
    Reads,
    Scans,
    Admin,
    Metadata,
}

impl Lane {
    fn accepts(self, server_type: Option<i32>) -> bool {
        match self {
            Self::Writes | Self::Reads | Self::Scans => server_type == Some(TABLET_SERVER),
            Self::Admin => server_type == Some(COORDINATOR),
            Self::Metadata => true,
        }
    }
}

pub struct Connection {
    endpoint: Endpoint,
    /// Where the endpoint led, once it has connected.
    peer: Arc<OnceLock<SocketAddr>>,
    calls: mpsc::UnboundedSender<Call>,
    queue_room: Arc<Semaphore>,
}

type Outcome = oneshot::Sender<Result<Bytes, Failure>>;

struct Call {
    message: Message,
    deadlines: Range<Instant>,
    outcome: Outcome,
    _room: OwnedSemaphorePermit,
}

impl Connection {
    /// Connects in the background. Calls queue up meanwhile.
    pub fn open(endpoint: Endpoint, lane: Lane, login: Option<Credentials>) -> Self {
        let (calls, queue) = mpsc::unbounded_channel();
        let peer = Arc::default();
        tokio::spawn(run(endpoint.clone(), lane, login, Arc::clone(&peer), queue));
        Self {
            endpoint,
            peer,
            calls,
            queue_room: Arc::new(Semaphore::new(MAX_QUEUED_BYTES)),
        }
    }

    /// Whether it takes no more calls.
    pub fn is_spent(&self) -> bool {
        self.calls.is_closed()
    }

    /// Whether it is connected to none of these addresses.
    pub fn leads_elsewhere(&self, addresses: &[SocketAddr]) -> bool {
        (self.peer.get()).is_some_and(|peer| !addresses.contains(peer))
    }

    pub fn call(
        &self,
        message: Message,
        deadlines: Range<Instant>,
    ) -> impl Future<Output = Result<Bytes, Failure>> + use<> {
        let (endpoint, deadline) = (self.endpoint.clone(), deadlines.end);
        let (outcome, answer) = oneshot::channel();
        let size = message.size_bytes().min(MAX_QUEUED_BYTES) as u32;
        let room = self.queue_room.clone().try_acquire_many_owned(size);
        let queued = room.map(|_room| {
            // If the connection has just closed, the dropped call says so.
            let _ = self.calls.send(Call {
                message,
                deadlines,
                outcome,
                _room,
            });
        });
        async move {
            if queued.is_err() {
                let message = format!("not sent, because too much is waiting for {endpoint}");
                return Err(Failure::refused(SHED, message));
            }
            match timeout_at(deadline.into(), answer).await {
                Ok(Ok(result)) => result,
                Ok(Err(_)) => Err(network(&endpoint, "the connection closed")),
                Err(_) => Err(Failure::unknown(
                    TIMEOUT,
                    format!("no answer from {endpoint}"),
                )),
            }
        }
    }
}

fn network(endpoint: &str, problem: impl ToString) -> Failure {
    Failure::unknown("Network", format!("{endpoint}: {}", problem.to_string()))
}

fn fail(outcome: Outcome, failure: &Failure, refused: bool) {
    // The caller may have stopped waiting.
    let _ = outcome.send(Err(Failure {
        refused,
        ..failure.clone()
    }));
}

async fn run(
    endpoint: Endpoint,
    lane: Lane,
    login: Option<Credentials>,
    peer: Arc<OnceLock<SocketAddr>>,
    mut queue: mpsc::UnboundedReceiver<Call>,
) {
    let failure = match handshake(&endpoint, lane, login).await {
        Ok(stream) => {
            if let Ok(address) = stream.peer_addr() {
                peer.get_or_init(|| address);
            }
            let mut pipeline = Pipeline::default();
            let failure = pipeline.serve(&endpoint, stream, &mut queue).await;
            for (_, sent) in pipeline.sent {
                fail(sent.outcome, &failure, false);
            }
            failure
        }
        Err(failure) => {
            let until = Instant::now() + RECONNECT_AFTER;
            while Instant::now() < until
                && let Ok(Some(call)) = timeout_at(until.into(), queue.recv()).await
            {
                fail(call.outcome, &failure, true);
            }
            failure
        }
    };
    refuse_queued(&mut queue, &failure);
}

fn refuse_queued(queue: &mut mpsc::UnboundedReceiver<Call>, failure: &Failure) {
    queue.close();
    while let Ok(call) = queue.try_recv() {
        fail(call.outcome, failure, true);
    }
}

async fn handshake(
    endpoint: &str,
    lane: Lane,
    login: Option<Credentials>,
) -> Result<TcpStream, Failure> {
    let unreachable = |why: &str| Failure::refused("Unreachable", format!("{endpoint}: {why}"));
    let broken = |error: std::io::Error| unreachable(&error.to_string());
    let connected = timeout(CONNECT_TIMEOUT, TcpStream::connect(endpoint)).await;
    let connected = connected.map_err(|_| unreachable("connecting timed out"))?;
    let mut stream = connected.map_err(broken)?;
    stream.set_nodelay(true).map_err(broken)?;
    let mut exchange = async |message: Message| {
        let (mut request, mut buffer) = (Outgoing::default(), BytesMut::new());
        request.push(0, message);
        stream.write_all_buf(&mut request).await.map_err(broken)?;
        loop {
            if let Some(response) = frames::take_response(&mut buffer)? {
                return response.result;
            }
            if stream.read_buf(&mut buffer).await.map_err(broken)? == 0 {
                return Err(unreachable("closed during the handshake"));
            }
        }
    };
    let greet = async {
        let versions = exchange(proto::greeting()).await?;
        if let Some(Credentials::Password { user, password }) = &login {
            exchange(proto::log_in(user, password)).await?;
        }
        decode::<proto::ApiVersionsResponse>(&versions)
    };
    let greeted = timeout(HANDSHAKE_TIMEOUT, greet).await;
    let versions = greeted.map_err(|_| unreachable("the handshake timed out"))??;
    if !lane.accepts(versions.server_type) {
        let message = format!("{endpoint} is now another kind of server");
        return Err(Failure::refused("InvalidServerType", message));
    }
    Ok(stream)
}

#[derive(Default)]
struct Pipeline {
    last_id: i32,
    sent: BTreeMap<i32, Sent>,
    outgoing: Outgoing,
    last_heard: Option<Instant>,
    has_appends: bool,
}

struct Sent {
    at: Instant,
    deadline: Instant,
    outcome: Outcome,
}

impl Pipeline {
    /// Runs until the connection is of no more use, and says why.
    async fn serve(
        &mut self,
        endpoint: &str,
        mut stream: TcpStream,
        queue: &mut mpsc::UnboundedReceiver<Call>,
    ) -> Failure {
        let (mut reader, mut writer) = stream.split();
        let mut incoming = BytesMut::new();
        let mut sweeps = interval(SWEEP_EVERY);
        sweeps.set_missed_tick_behavior(MissedTickBehavior::Delay);
        // Once it takes no more calls, it stays for those in flight: a paused server may yet answer.
        let mut taking_calls = true;
        while taking_calls || !self.sent.is_empty() {
            incoming.reserve(BUFFER_BYTES / 4);
            let has_room = self.outgoing.remaining() < BUFFER_BYTES;
            tokio::select! {
                biased;
                read = reader.read_buf(&mut incoming) => {
                    let result = match read {
                        Ok(0) => Err(network(endpoint, "closed by the server")),
                        Ok(_) => self.deliver(&mut incoming),
                        Err(error) => Err(network(endpoint, error)),
                    };
                    if let Err(failure) = result {
                        return failure;
                    }
                }
                _ = sweeps.tick(), if !self.sent.is_empty() => {
                    if self.sweep_finds_silence() {
                        let silent = network(endpoint, "the connection went silent");
                        // Those on the next connection may overtake them, so they must not count as done.
                        if self.has_appends {
                            return silent;
                        }
                        refuse_queued(queue, &silent);
                        taking_calls = false;
                    }
                    if !taking_calls {
                        self.sent.retain(|_, sent| !sent.outcome.is_closed());
                    }
                }
                call = queue.recv(), if taking_calls && has_room => match call {
                    Some(call) => self.admit(call),
                    None => taking_calls = false,
                },
                written = writer.write_buf(&mut self.outgoing), if self.outgoing.has_remaining() => {
                    if let Err(error) = written {
                        return network(endpoint, error);
                    }
                }
            }
        }
        network(endpoint, "the connection closed")
    }

    fn admit(&mut self, call: Call) {
        let now = Instant::now();
        if now >= call.deadlines.start || call.outcome.is_closed() {
            let late = Failure::refused(TIMEOUT, "not sent by its deadline");
            return fail(call.outcome, &late, true);
        }
        self.has_appends |= call.message.api == Api::ProduceLog;
        self.last_id = self.last_id.wrapping_add(1);
        self.outgoing.push(self.last_id, call.message);
        let sent = Sent {
            at: now,
            deadline: call.deadlines.end,
            outcome: call.outcome,
        };
        self.sent.insert(self.last_id, sent);
    }

    fn deliver(&mut self, incoming: &mut BytesMut) -> Result<(), Failure> {
        self.last_heard = Some(Instant::now());
        while let Some(Response { id, result }) = frames::take_response(incoming)? {
            if let Some(sent) = self.sent.remove(&id) {
                // The caller may have stopped waiting.
                let _ = sent.outcome.send(result);
            }
        }
        Ok(())
    }

    /// Forgets calls that are long overdue. True if nothing at all was heard since one was sent.
    fn sweep_finds_silence(&mut self) -> bool {
        let (now, mut silent) = (Instant::now(), false);
        self.sent.retain(|_, sent| {
            let overdue = now >= sent.deadline + SILENT_AFTER_DEADLINE;
            silent |= overdue && self.last_heard < Some(sent.at);
            !overdue
        });
        // Bytes still unwritten with nothing awaited are all overdue: the server is not reading.
        silent || (self.sent.is_empty() && self.outgoing.has_remaining())
    }
}
