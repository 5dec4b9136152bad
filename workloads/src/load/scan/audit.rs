//! Holds the rows that one scanner delivered against the writes that were made. It does no I/O, and
//! keeps about one bit for each row.

use std::collections::{BTreeMap, HashMap};

use faultgauge_record::ScanFindings;
use roaring::RoaringTreemap;

use super::replay::Replay;
use crate::load::keys::KEYS_PER_LOAD;
use crate::load::ledger::{Ledger, Wrong};
use crate::load::losses::Losses;
use crate::load::reads::Findings;
use crate::spec::claimed_stamp;
use crate::stored::Stored;
use crate::{Change, Row, Workload};

/// Keys from here on belong to single attempts, which no ledger knows.
const MOST_WRITERS: u64 = 1 << 10;

pub(in crate::load) struct Audit {
    /// For the seed, from which every value follows.
    pattern: Workload,
    bucket_names: Vec<String>,
    /// By bucket: the offset that is due next, once the bucket is followed.
    positions: Vec<Option<u64>>,
    /// Of a log.
    writers: HashMap<u64, Writer>,
    /// Of the changes to other data.
    replay: Option<Replay>,
    findings: ScanFindings,
    first_damaged: Option<u64>,
}

/// The rows of one load, by stamp.
#[derive(Default)]
struct Writer {
    seen: RoaringTreemap,
    /// Those that came after a later row of their bucket.
    overtaken: RoaringTreemap,
    /// By bucket.
    latest: HashMap<u16, u64>,
    /// How many values had each length. One that was cut short looks intact until its load is known.
    lengths: BTreeMap<usize, u64>,
}

/// What became of the acknowledged writes of one ledger.
#[derive(Debug, Default, PartialEq)]
pub(in crate::load) struct Tally {
    pub acknowledged: u64,
    /// Not delivered, although the scanner reached the end of the bucket.
    pub missing: u64,
    pub first_missing: Vec<u64>,
    pub losses: Losses,
    /// Not delivered, in a bucket whose end the scanner did not reach.
    pub unread: u64,
    pub overtaken: u64,
}

impl Audit {
    pub fn new(workload: &Workload) -> Self {
        let bucket_names = workload.data.iter().flat_map(|data| data.bucket_names());
        Self {
            pattern: workload.clone(),
            bucket_names: bucket_names.collect(),
            positions: vec![None; workload.bucket_count()],
            writers: HashMap::new(),
            replay: (!workload.is_on_a_log()).then(Replay::default),
            findings: ScanFindings::default(),
            first_damaged: None,
        }
    }

    pub fn position(&self, bucket: u16) -> Option<u64> {
        self.positions[usize::from(bucket)]
    }

    pub fn follow(&mut self, bucket: u16, offset: u64) {
        self.positions[usize::from(bucket)] = Some(offset);
    }

    /// It rises only with new and intact rows, so that endless nonsense is a stall.
    pub fn progress(&self) -> u64 {
        self.findings.rows - self.findings.damaged - self.findings.duplicates
    }

    pub fn push(&mut self, bucket: u16, row: &Row) {
        let due = self.position(bucket).unwrap_or(0);
        self.follow(bucket, due.max(row.offset.saturating_add(1)));
        self.findings.rows += 1;
        if row.offset > due && self.replay.is_none() {
            let skipped = &mut self.findings.skipped_offsets;
            *skipped = skipped.saturating_add(row.offset - due);
            self.note(bucket, row, &format!("came when offset {due} was due"));
        }
        let Some(is_new) = self.is_new(bucket, row, due) else {
            self.findings.damaged += 1;
            self.first_damaged.get_or_insert(row.key);
            let value = faultgauge_record::clipped(&row.value, 40);
            return self.note(
                bucket,
                row,
                &format!("has a value that was never written: {value}"),
            );
        };
        if !is_new {
            self.findings.duplicates += 1;
            self.note(bucket, row, "had come before");
        } else if row.offset < due {
            self.findings.backward_offsets += 1;
            self.note(bucket, row, &format!("came when offset {due} was due"));
        } else if let Some(why) = self.replay.as_mut().and_then(|it| it.apply(bucket, row)) {
            self.findings.out_of_order += 1;
            self.note(bucket, row, why);
        }
    }

    /// `None` if it is damaged.
    fn is_new(&mut self, bucket: u16, row: &Row, due: u64) -> Option<bool> {
        let stamp = match self.replay {
            Some(_) if row.change == Change::Delete && row.value.is_empty() => 0,
            Some(_) => self.intact_stamp(Stored::parse(row.value.as_bytes()).value)?,
            None => self.intact_stamp(row.value.as_bytes())?,
        };
        Some(match (row.key / KEYS_PER_LOAD, &mut self.replay) {
            (MOST_WRITERS.., _) => row.offset >= due,
            (_, Some(replay)) => replay.is_new(row, stamp),
            (writer, None) => {
                let writer = self.writers.entry(writer).or_default();
                *writer.lengths.entry(row.value.len()).or_default() += 1;
                writer.push(bucket, stamp)
            }
        })
    }

    pub fn replay(&self) -> Option<&Replay> {
        self.replay.as_ref()
    }

    fn intact_stamp(&mut self, value: &[u8]) -> Option<u64> {
        let stamp = claimed_stamp(value)?;
        let mut written = Vec::with_capacity(value.len());
        self.pattern.value_bytes = value.len();
        self.pattern.write_value(stamp, &mut written);
        (written == value).then_some(stamp)
    }

    fn note(&mut self, bucket: u16, row: &Row, what: &str) {
        let (name, Row { offset, key, .. }) = (&self.bucket_names[usize::from(bucket)], row);
        (self.findings.example)
            .get_or_insert_with(|| format!("key {key} at offset {offset} of bucket {name} {what}"));
    }

    fn writer_of(&self, ledger: &Ledger) -> Option<&Writer> {
        self.writers.get(&(ledger.workload().index as u64))
    }

    /// `reached` says, by bucket, whether the scanner got to the end. A write that was not
    /// acknowledged may land at any time, or never.
    pub fn tally(&self, ledger: &Ledger, reached: &[bool], keys_to_list: usize) -> Tally {
        let nothing = Writer::default();
        let writer = self.writer_of(ledger).unwrap_or(&nothing);
        let (mut tally, mut keys) = (Tally::default(), ledger.keys());
        for stamp in 0..ledger.places() {
            let key = keys.next_key();
            // A writer may have partitions that this scanner does not follow.
            let reached = key.bucket.and_then(|it| reached.get(usize::from(it)));
            let Some(&reached) = reached.filter(|_| ledger.is_owed(stamp, key.bucket)) else {
                continue;
            };
            tally.acknowledged += 1;
            if writer.seen.contains(stamp) {
                tally.overtaken += u64::from(writer.overtaken.contains(stamp));
            } else if reached {
                tally.missing += 1;
                tally.losses.add(key.bucket, ledger.written_at(stamp));
                if tally.first_missing.len() < keys_to_list {
                    tally.first_missing.push(key.key);
                }
            } else {
                tally.unread += 1;
            }
        }
        tally
    }

    /// The rows that the log should not hold at all.
    pub fn wrong_rows(&self, ledgers: &[&Ledger]) -> Findings {
        let mut findings = Findings::default();
        findings.reads = self.findings.rows;
        if let Some(key) = self.first_damaged {
            findings.note(key, Wrong::NeverWritten, self.findings.damaged);
        }
        for ledger in ledgers {
            let (Some(writer), mut keys) = (self.writer_of(ledger), ledger.keys()) else {
                continue;
            };
            for stamp in 0..ledger.places() {
                let key = keys.next_key().key;
                if ledger.was_refused(stamp) && writer.seen.contains(stamp) {
                    findings.note(key, Wrong::Refused, 1);
                }
            }
        }
        findings
    }

    pub fn findings(&self, ledgers: &[&Ledger], reached: &[bool]) -> ScanFindings {
        let mut findings = self.findings.clone();
        findings.unfinished_buckets = reached.iter().filter(|reached| !**reached).count() as u64;
        if let Some(replay) = &self.replay {
            if findings.unfinished_buckets == 0 {
                replay.add_missing(ledgers, &mut findings);
            }
            return findings;
        }
        for ledger in ledgers {
            let tally = self.tally(ledger, reached, 1);
            findings.missing += tally.missing;
            findings.out_of_order += tally.overtaken;
            if let Some(writer) = self.writer_of(ledger) {
                let too_short = writer.lengths.range(..ledger.workload().value_bytes);
                findings.damaged += too_short.map(|(_, rows)| rows).sum::<u64>();
            }
            if let Some(key) = tally.first_missing.first() {
                let load = &ledger.workload().name;
                (findings.example).get_or_insert_with(|| format!("key {key} of {load} never came"));
            }
        }
        findings
    }
}

impl Writer {
    /// Says whether the row is new.
    fn push(&mut self, bucket: u16, stamp: u64) -> bool {
        if !self.seen.insert(stamp) {
            return false;
        }
        let latest = self.latest.entry(bucket).or_default();
        if stamp < *latest {
            self.overtaken.insert(stamp);
        }
        *latest = stamp.max(*latest);
        true
    }
}
