//! Holds each answer to a load's reads against what the load has written. It has no I/O.

use std::collections::HashMap;

use faultgauge_record::{Event, Micros, SECOND};

use super::health::Stream;
use super::ledger::{Ledger, Outlook, Wrong};
use crate::Request;

/// The count of reads that were held against the writes, and of those that were wrong.
#[derive(Default)]
pub(super) struct Findings {
    pub reads: u64,
    wrong: u64,
    example: Option<String>,
}

impl Findings {
    pub fn note(&mut self, key: u64, wrong: Wrong, times: u64) {
        self.note_in_words(format_args!("key {key} {wrong}"), times);
    }

    pub fn note_in_words(&mut self, what: impl ToString, times: u64) {
        self.wrong += times;
        self.example.get_or_insert_with(|| what.to_string());
    }

    pub fn into_event(self, load: usize) -> Option<Event> {
        (self.reads + self.wrong > 0).then_some(Event::ReadsChecked {
            load,
            reads: self.reads,
            wrong: self.wrong,
            example: self.example,
        })
    }
}

struct Read {
    key: u64,
    place: u64,
    /// Set if a write to the key had been acknowledged when the read was sent, and has to show.
    owed: Option<Outlook>,
}

#[derive(Default)]
pub(super) struct Reads {
    /// By request id.
    open: HashMap<u64, Read>,
    /// Writes whose values were read before they had ended: the key, and how often.
    seen_early: HashMap<u64, (u64, u64)>,
    failed_keys: HashMap<Stream, u64>,
    findings: Findings,
    next_report: Micros,
}

impl Reads {
    pub fn send(&mut self, request: &Request, place: u64, ledger: &Ledger) {
        let is_owed =
            ledger.workload().sees_its_writes(request.op) && ledger.is_owed(place, request.bucket);
        let read = Read {
            key: request.key,
            place,
            owed: is_owed.then(|| ledger.outlook(place)),
        };
        self.open.insert(request.id, read);
    }

    /// `planned` counts the writes so far, ended or not.
    pub fn answer(
        &mut self,
        id: u64,
        bucket: Option<u16>,
        value: Option<&[u8]>,
        ledger: &Ledger,
        planned: u64,
    ) {
        let Some(read) = self.open.remove(&id) else {
            return;
        };
        self.findings.reads += 1;
        // A step may have dropped the key since the read was sent.
        let owed = read.owed.filter(|_| ledger.is_owed(read.place, bucket));
        match value.map(|value| ledger.source(read.place, value, planned)) {
            Some(Ok(write)) if owed.is_some_and(|it| ledger.was_deleted(write, it)) => {
                self.findings.note(read.key, Wrong::Returned, 1);
            }
            Some(Ok(write)) if write >= ledger.writes() => {
                self.seen_early.entry(write).or_insert((read.key, 0)).1 += 1;
            }
            Some(Err(wrong)) => self.findings.note(read.key, wrong, 1),
            None if owed.is_some_and(|it| !ledger.may_be_deleted(read.place, it)) => {
                self.findings.note(read.key, Wrong::Missing, 1);
            }
            Some(Ok(_)) | None => {}
        }
    }

    /// The operation ended without an answer.
    pub fn fail(&mut self, id: u64, stream: Stream) {
        if let Some(read) = self.open.remove(&id) {
            self.failed_keys.insert(stream, read.key);
        }
    }

    /// The key of the stream's last read that had no answer.
    pub fn failed_key(&self, stream: Stream) -> Option<u64> {
        self.failed_keys.get(&stream).copied()
    }

    /// Call it when the ledger has taken one more write.
    pub fn write_ended(&mut self, ledger: &Ledger) {
        let write = ledger.writes() - 1;
        if !self.seen_early.is_empty()
            && let Some((key, times)) = self.seen_early.remove(&write)
            && ledger.was_refused(write)
        {
            self.findings.note(key, Wrong::Refused, times);
        }
    }

    /// What is new: once a second while reads are wrong, and otherwise only at the end.
    pub fn report(&mut self, load: usize, now: Micros, is_last: bool) -> Option<Event> {
        let is_due = is_last || (self.findings.wrong > 0 && now >= self.next_report);
        if !is_due {
            return None;
        }
        self.next_report = now + SECOND;
        std::mem::take(&mut self.findings).into_event(load)
    }
}
