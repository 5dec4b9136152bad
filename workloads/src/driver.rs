//! What the pacer asks of a driver. The pacer keeps the timing, the deadlines and the record, and
//! a driver only turns requests into replies.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use faultgauge_record::{ErrorKind, clipped};
use futures_util::future::BoxFuture;
use tokio::sync::mpsc;

use crate::{DataSet, Feed, LogEnds, Objection, Op, Scanned, Workload};

/// A message may quote a server or a probe, and is kept for each operation in flight and in the record.
pub(crate) const MAX_MESSAGE_CHARS: usize = 1000;

/// The `host:port` endpoints that a client first contacts.
pub type Bootstrap = Vec<String>;

#[derive(Debug, Clone, PartialEq)]
pub struct Request {
    /// Unique within one client, and rising.
    pub id: u64,
    /// An index into [`Workload::ops`].
    pub op: u8,
    /// The key of a read or a write. It is below 2^53, so it survives JSON and a signed column.
    pub key: u64,
    /// What a write passes to [`Workload::write_value`].
    pub stamp: u64,
    /// The stamp of the value that a compare-and-set expects.
    pub expected: u64,
    /// The bucket index of a read, a write or a bucket query: see [`DataSet::locate`].
    pub bucket: Option<u16>,
    /// What a create or a drop acts on.
    pub name: Option<Arc<str>>,
    /// When the pacer stops waiting. A driver should forget the request then, and must not send it later.
    pub deadline: Instant,
}

impl Request {
    /// With no arguments, and its id left for the sender to set.
    pub(crate) fn bare(op: u8, deadline: Instant) -> Self {
        Self {
            id: 0,
            op,
            key: 0,
            stamp: 0,
            expected: 0,
            bucket: None,
            name: None,
            deadline,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Answer {
    Done,
    /// A read's value, or `None` when the key has none.
    Value(Option<Vec<u8>>),
    /// A create found its name taken, and the client may have sent it before.
    Exists,
    /// A compare-and-set found another value, and changed nothing.
    Mismatch,
    Error(Failure),
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{}: {}", .kind.name, .kind.example)]
pub struct Failure {
    pub kind: Arc<ErrorKind>,
    /// Set only when it is certain that nothing was applied.
    pub refused: bool,
}

impl Failure {
    pub fn refused(name: &str, message: impl ToString) -> Self {
        Self {
            refused: true,
            ..Self::unknown(name, message)
        }
    }

    pub fn unknown(name: &str, message: impl ToString) -> Self {
        let kind = ErrorKind {
            name: name.to_owned(),
            example: clipped(&message.to_string(), MAX_MESSAGE_CHARS),
        };
        Self {
            kind: Arc::new(kind),
            refused: false,
        }
    }
}

/// One answer for all the requests that shared a call.
#[derive(Debug, Clone, PartialEq)]
pub struct Reply {
    pub ids: Vec<u64>,
    pub answer: Answer,
    pub arrived: Instant,
}

/// The way back from a client to the pacer.
#[derive(Debug, Clone)]
pub struct Replies(mpsc::UnboundedSender<Reply>);

impl Replies {
    pub fn channel() -> (Self, mpsc::UnboundedReceiver<Reply>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Self(sender), receiver)
    }

    pub fn send(&self, ids: Vec<u64>, answer: Answer) {
        // Once the pacer has gone, nobody waits for the answer.
        let _ = self.0.send(Reply {
            ids,
            answer,
            arrived: Instant::now(),
        });
    }
}

/// A kind of client.
#[async_trait]
pub trait Driver: Send + Sync {
    /// Opens a client that shares no connection and no cached metadata with any other.
    async fn connect(
        &self,
        workload: Arc<Workload>,
        bootstrap: Bootstrap,
        replies: Replies,
    ) -> Result<Box<dyn Client>, Failure>;
}

/// A connected client. It lives on across errors, and closes when dropped.
pub trait Client: Send {
    /// Takes requests without blocking. Each gets at most one reply, in any order.
    fn send(&mut self, requests: Vec<Request>);

    /// Has its scanner follow one more bucket of log data, from this offset on.
    fn subscribe(&mut self, _bucket: u16, _offset: u64, feed: &Feed) {
        let failure = Failure::refused("unsupported", "this client has no scanner");
        // The scanner may be closing.
        let _ = feed.send(Scanned::Error(failure));
    }
}

/// Where one bucket lives. Servers are given by their ids in the system.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Placement {
    /// As in [`DataSet::bucket_names`].
    pub bucket: String,
    pub leader: Option<String>,
    pub replicas: Vec<String>,
}

/// A system's built-in driver. Besides load, it does the chores for every kind of client.
#[async_trait]
pub trait Native: Driver {
    fn ops(&self) -> Vec<Op>;

    /// The bucket index of a key, or `None` when the driver cannot tell.
    fn bucket_of(&self, data: &DataSet, key: u64) -> Option<u16>;

    /// What speaks against this data, on a cluster with these settings. It asks no server.
    fn objections(&self, _data: &DataSet, _cluster: &BTreeMap<String, String>) -> Vec<Objection> {
        Vec::new()
    }

    /// Creates the data and its partitions. Calling it again after an error is safe.
    async fn create(&self, bootstrap: Bootstrap, data: &DataSet) -> Result<(), Failure>;

    /// Asks afresh where the data's buckets are now.
    async fn placements(
        &self,
        bootstrap: Bootstrap,
        data: &DataSet,
    ) -> Result<Vec<Placement>, Failure>;

    /// The ways to reach the data that can give different answers, each with its own server first.
    /// A driver that finds each bucket's leader has just one.
    fn routes(&self, bootstrap: Bootstrap, _data: Option<&DataSet>) -> Vec<Bootstrap> {
        vec![bootstrap]
    }

    /// Whether the name that this create or drop takes is that of a table, an index or the like.
    fn acts_on_whole_data(&self, op: &Op) -> bool {
        !op.needs_partitions
    }

    /// Whether the operation leaves everything outside its data's [`DataSet::database`] as it is.
    fn stays_in_database(&self, op: &Op) -> bool {
        !op.kind.mutates()
    }

    /// Removes the data's [`DataSet::database`] with all that it holds. `None` if the driver cannot
    /// keep data in one. Calling it again is safe.
    fn remove<'a>(
        &'a self,
        _bootstrap: Bootstrap,
        _data: &'a DataSet,
    ) -> Option<BoxFuture<'a, Result<(), Failure>>> {
        None
    }

    /// Whether the driver is a client library in a probe, and so has a scanner of its own.
    fn is_a_probe(&self) -> bool {
        false
    }

    /// Whether the system has log data. If so, it has `append` and `scan` among its operations.
    fn keeps_logs(&self) -> bool {
        false
    }

    async fn log_ends(
        &self,
        _bootstrap: Bootstrap,
        _data: &DataSet,
    ) -> Result<Box<dyn LogEnds>, Failure> {
        Err(Failure::refused("unsupported", "the system keeps no logs"))
    }
}
