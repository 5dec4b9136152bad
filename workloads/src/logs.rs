//! What drivers do for log data, whose rows are appended and then scanned in order.

use std::time::Instant;

use async_trait::async_trait;
use tokio::sync::mpsc;

use crate::{Failure, Op, OpKind, Workload};

/// The write of log data.
pub const APPEND: &str = "append";
/// The read of log data: the scanner catches up with where a bucket ends now.
pub const SCAN: &str = "scan";

/// The operations of a system that keeps logs. An external client does them.
pub(crate) fn ops() -> [Op; 2] {
    [(APPEND, OpKind::Write), (SCAN, OpKind::BucketQuery)].map(|(name, kind)| Op {
        name: name.to_owned(),
        kind,
        needs_data: true,
        needs_partitions: false,
    })
}

impl Workload {
    pub fn is_on_a_log(&self) -> bool {
        self.data.as_ref().is_some_and(|data| data.log)
    }

    /// The index of its scan among its operations.
    pub fn scan_op(&self) -> Option<u8> {
        let index = self.ops.iter().position(|(op, _)| op.name == SCAN)?;
        self.is_on_a_log().then_some(index as u8)
    }
}

#[derive(Debug, Clone, PartialEq, serde::Deserialize)]
pub struct Row {
    pub offset: u64,
    pub key: u64,
    pub value: String,
}

/// What a client's scanner hands to its application.
#[derive(Debug, Clone, PartialEq)]
pub enum Scanned {
    Rows { bucket: u16, rows: Vec<Row> },
    Error(Failure),
}

pub type Feed = mpsc::UnboundedSender<Scanned>;

/// Tells where the buckets of one log end, without help from the client under test.
#[async_trait]
pub trait LogEnds: Send + Sync {
    /// The offset after the last row that a scanner may see.
    async fn end_of(&self, bucket: u16, deadline: Instant) -> Result<u64, Failure>;
}
