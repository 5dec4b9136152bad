//! What a scanner delivered: of log data, or of the changes to other data.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScanFindings {
    pub rows: u64,
    /// Acknowledged rows that never came, in buckets that were read to the end.
    pub missing: u64,
    pub skipped_offsets: u64,
    /// Rows that had come before, at the same offset or another.
    pub duplicates: u64,
    /// Acknowledged rows that came after a later one of the same load and bucket, or changes that
    /// do not follow from those before them.
    pub out_of_order: u64,
    /// New rows whose offset the scanner had already passed.
    pub backward_offsets: u64,
    /// Rows with a value that no load wrote.
    pub damaged: u64,
    /// Keys for which the replayed changes and the table differ.
    #[serde(default)]
    pub unlike_table: u64,
    /// That could not be told for every key.
    #[serde(default)]
    pub table_is_unread: bool,
    /// Buckets that were not read to the end.
    pub unfinished_buckets: u64,
    /// The first thing that was wrong, in words.
    pub example: Option<String>,
}
