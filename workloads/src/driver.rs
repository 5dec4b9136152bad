//! What the pacer asks of a driver. The pacer keeps the timing, the deadlines and the record, and
//! a driver only turns requests into replies.

use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use faultgauge_record::{ErrorKind, clipped};
use tokio::sync::mpsc;

use crate::pending::Pending;
use crate::{Feed, Scanned, Workload};

/// A message may quote a server or a probe, and is kept for each operation in flight and in the record.
pub(crate) const MAX_MESSAGE_CHARS: usize = 1000;

pub(crate) const UNSUPPORTED: &str = "unsupported";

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
    /// The bucket index of a read, a write or a bucket query: see [`crate::DataSet::locate`].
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
    /// Trying again cannot help, as with a wrong password.
    pub is_final: bool,
}

impl Failure {
    pub fn refused(name: &str, message: impl ToString) -> Self {
        Self {
            refused: true,
            ..Self::unknown(name, message)
        }
    }

    pub(crate) fn unsupported(message: impl ToString) -> Self {
        Self::for_good(UNSUPPORTED, message)
    }

    pub(crate) fn for_good(name: &str, message: impl ToString) -> Self {
        Self {
            is_final: true,
            ..Self::refused(name, message)
        }
    }

    pub(crate) fn key_too_large() -> Self {
        Self::for_good(
            "key-too-large",
            "the key's columns are too narrow for so many keys: widen one, or set `keys`",
        )
    }

    pub fn unknown(name: &str, message: impl ToString) -> Self {
        let kind = ErrorKind {
            name: name.to_owned(),
            example: clipped(&message.to_string(), MAX_MESSAGE_CHARS),
        };
        Self {
            kind: Arc::new(kind),
            refused: false,
            is_final: false,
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

/// The way back from a client.
#[derive(Debug, Clone)]
pub struct Replies(Recipient);

#[derive(Debug, Clone)]
enum Recipient {
    Pacer(mpsc::UnboundedSender<Reply>),
    Callers(Pending),
}

impl Replies {
    pub fn channel() -> (Self, mpsc::UnboundedReceiver<Reply>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Self(Recipient::Pacer(sender)), receiver)
    }

    pub(crate) fn to(pending: &Pending) -> Self {
        Self(Recipient::Callers(pending.clone()))
    }

    pub fn send(&self, ids: Vec<u64>, answer: Answer) {
        match &self.0 {
            Recipient::Callers(pending) => {
                pending.answer(ids.iter().map(|id| (*id, answer.clone())))
            }
            // Once the pacer has gone, nobody waits for the answer.
            Recipient::Pacer(sender) => drop(sender.send(Reply {
                ids,
                answer,
                arrived: Instant::now(),
            })),
        }
    }

    /// For requests that shared a call, and have an answer each.
    pub(crate) fn send_each(&self, answers: impl Iterator<Item = (u64, Answer)>) {
        match &self.0 {
            Recipient::Callers(pending) => pending.answer(answers),
            Recipient::Pacer(_) => answers.for_each(|(id, answer)| self.send(vec![id], answer)),
        }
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

    /// Has its scanner follow one more bucket, from this offset on.
    fn subscribe(&mut self, _bucket: u16, _offset: u64, feed: &Feed) {
        let failure = Failure::unsupported("this client has no scanner");
        // The scanner may be closing.
        let _ = feed.send(Scanned::Error(failure));
    }
}
