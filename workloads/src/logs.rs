//! What drivers do for scanners: of log data, whose rows are appended, and of the changes to keys.

use std::time::Instant;

use async_trait::async_trait;
use tokio::sync::mpsc;

use crate::{Failure, Op, OpKind, Workload};

/// The write of log data.
pub const APPEND: &str = "append";
/// The read of log data: the scanner catches up with where a bucket ends now.
pub const SCAN: &str = "scan";

/// The operations of a system that keeps logs.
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
        let scans = |op: &Op| op.kind == OpKind::Changes || (op.name == SCAN && self.is_on_a_log());
        Some(self.ops.iter().position(|(op, _)| scans(op))? as u8)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    pub offset: u64,
    pub change: Change,
    pub key: u64,
    /// Empty for a delete that does not tell what the key held.
    pub value: String,
}

/// What a row of a scanner stands for.
#[derive(Debug, Clone, Copy, Default, PartialEq, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    #[default]
    Append,
    Insert,
    UpdateBefore,
    /// In a changelog that has no other kind of write, it may also be a key's first.
    UpdateAfter,
    Delete,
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
