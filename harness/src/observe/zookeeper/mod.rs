//! Follows every write to ZooKeeper in its transaction log. Nothing else tells who wrote, and
//! which writes shared a transaction.
//!
//! Records `MetadataWritten`, and emits `zk_znode_writes_total`.

mod files;
#[cfg(test)]
mod tests;
mod transaction;

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use faultgauge_plan::spec::system::Format;
use faultgauge_record::{Event, MetadataWrite, Micros, Sink, clipped};

use super::fluss::{Historian, content_of, root_path};
use super::{Reading, ReadingError, first_line};
use files::Cursor;
use transaction::Transaction;

const LONGEST_PATTERN: usize = 200;
const WRITES_PER_EVENT: usize = 1000;

pub struct TransactionLog {
    names_under: Vec<String>,
    /// With Fluss's root.
    historian: Option<(String, Historian)>,
    sink: Arc<dyn Sink>,
    /// By server.
    cursors: HashMap<String, Cursor>,
    last_zxid: u64,
    writes: u64,
    read_at: Micros,
}

impl TransactionLog {
    pub fn new(
        names_under: &[String],
        fluss: Option<(&String, Historian)>,
        sink: Arc<dyn Sink>,
    ) -> Self {
        Self {
            names_under: names_under.to_vec(),
            historian: fluss.map(|(root, historian)| (root_path(root), historian)),
            sink,
            cursors: HashMap::new(),
            last_zxid: 0,
            writes: 0,
            read_at: 0,
        }
    }

    /// `srvr` is the server's answer to that command. A transaction is logged before it is
    /// committed, and may never be, so only those count that the server has applied.
    pub fn read(&mut self, server: &str, data: &Path, srvr: &str) -> Result<Reading, ReadingError> {
        let applied = (srvr.lines().find_map(|line| line.strip_prefix("Zxid: 0x")))
            .and_then(|hex| u64::from_str_radix(hex, 16).ok())
            .ok_or_else(|| ReadingError::NoMatch(first_line(srvr)))?;
        if applied < self.last_zxid {
            return Err(ReadingError::Stale(Format::ZOOKEEPER_WRITES.to_owned()));
        }
        let (mut last, mut new) = (self.last_zxid, Vec::new());
        let mut cursor = self.cursors.get(server).copied().unwrap_or_default();
        // The lower half of a zxid counts from 1 in each epoch.
        let is_first = |zxid: u64| zxid as u32 == 1;
        if applied > last {
            cursor.advance(&data.join("version-2"), last, |next| {
                let is_due = next.zxid <= applied && (next.zxid == last + 1 || is_first(next.zxid));
                if is_due {
                    last = next.zxid;
                    new.push(next);
                }
                is_due
            })?;
        }
        // A server that has caught up from a snapshot lacks the transactions before it.
        if new.is_empty() && last < applied && applied as u32 != 0 {
            let why = format!("the log of {server} lacks the transactions after {last:#x}");
            return Err(io::Error::other(why).into());
        }
        self.cursors.insert(server.to_owned(), cursor);
        self.last_zxid = last;
        self.record(&new);
        Ok(Reading::from_iter([(
            Format::ZOOKEEPER_WRITES,
            self.writes as f64,
        )]))
    }

    fn record(&mut self, transactions: &[Transaction]) {
        let (now, wall) = (
            self.sink.clock().now(),
            UNIX_EPOCH.elapsed().unwrap_or_default(),
        );
        let since = std::mem::replace(&mut self.read_at, now).min(now);
        let (mut written, mut znodes) = (Vec::new(), Vec::new());
        for transaction in transactions {
            // ZooKeeper's clock is exact, unless a fault has skewed it.
            let age = (wall.as_micros() as u64)
                .saturating_sub(transaction.unix_millis.saturating_mul(1000));
            let at = now.saturating_sub(age).max(since);
            let mut by_pattern: BTreeMap<String, u64> = BTreeMap::new();
            for (path, data) in &transaction.writes {
                *by_pattern.entry(self.pattern_of(path)).or_default() += 1;
                let root = self
                    .historian
                    .as_ref()
                    .map(|(root, _)| root.trim_end_matches('/'));
                let own = root.and_then(|root| path.strip_prefix(root));
                if let Some(path) = own.filter(|path| path.starts_with('/')) {
                    znodes.push((at, path, data.as_deref().map(content_of)));
                }
            }
            self.writes += transaction.writes.len() as u64;
            written.extend(
                by_pattern
                    .into_iter()
                    .map(|(pattern, writes)| MetadataWrite {
                        at,
                        pattern,
                        writes,
                        batched: transaction.writes.len() > 1,
                        session: format!("{:x}", transaction.session),
                    }),
            );
        }
        for writes in written.chunks(WRITES_PER_EVENT) {
            self.sink.event(Event::MetadataWritten(writes.to_vec()));
        }
        if let Some((_, historian)) = &self.historian {
            historian.record(
                znodes
                    .iter()
                    .map(|(at, path, value)| (Some(*at), *path, value.as_ref())),
            );
        }
    }

    /// The first part stays, since it says whose path it is.
    fn pattern_of(&self, path: &str) -> String {
        let (mut pattern, mut parent) = (String::new(), None);
        for part in path.split('/').skip(1) {
            let varies = parent.is_some_and(|parent| {
                part.contains(|c: char| c.is_ascii_digit())
                    || self.names_under.iter().any(|it| it == parent)
            });
            let part = if varies { "*" } else { part };
            pattern.extend(["/", part]);
            parent = Some(part);
        }
        clipped(&pattern, LONGEST_PATTERN)
    }
}
