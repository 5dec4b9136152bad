//! The vocabulary of a run, and the file that holds it. Internal to faultgauge.
//!
//! A record is a [`Header`], which holds every spec that the analysis needs, followed by
//! [`Entry`] values on one monotonic timeline.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod access;
mod check;
mod columns;
mod event;
mod file;
mod header;
mod history;
mod ladder;
mod operation;
mod scan;
mod shorthand;
mod signal;
mod text;
mod time;

pub use access::{Access, Call, MOST_ACCESSES};
pub use check::{CheckSpec, DefaultCheck, LOAD_METRICS, Measure, Stat};
pub use event::{Difference, Event, Mark, Phase, Pressure, Sample};
pub use file::{RECORD_FILE, ReadError, Reader, Writer};
pub use header::{
    Build, FORMAT, Header, LoadSpec, Machine, NATIVE_CLIENT, NodeSpec, RECORD_FORMAT, StepAction,
    StepSpec,
};
pub use history::{BucketState, Level, LogEntry, Loss, MetadataWrite, SESSION_PATTERN};
pub use ladder::{LadderSpec, sample_for, to_three_digits};
pub use operation::{APPLIED_TWICE, ErrorKind, Operation, Operations, Outcome, SHED, TIMEOUT};
pub use scan::ScanFindings;
pub use shorthand::{Longhand, Shorthand};
pub use signal::{
    Average, Better, CLIENT_REQUESTS, Combine, Comparing, Corrections, Explanation, ISR_SHRINKS,
    METADATA_WRITES, Pairing, SERVER_CPU, SERVER_MEMORY, SignalKind, SignalSource, SignalSpec,
    Unit, WhileDead,
};
pub use text::{clipped, plain, plain_lines};
pub use time::{Clock, Micros, Moment, SECOND, Span, TimeError, Window, parse_duration, seconds};

/// One item of a record.
#[derive(Debug, Clone, PartialEq)]
pub enum Entry {
    Event { at: Micros, event: Event },
    Operations(Operations),
}

impl Entry {
    /// Whether no measure rests on it, so that nothing has to read it until the run is judged.
    pub fn can_wait(&self) -> bool {
        matches!(
            self,
            Self::Event {
                event: Event::Logged(_) | Event::Buckets(_) | Event::MetadataWritten(_),
                ..
            }
        )
    }
}

/// Where the parts of a run put what they see.
///
/// A sink stamps each event as it takes it. So event times never go back, and an event always
/// precedes the operations that were planned after it.
pub trait Sink: Send + Sync {
    fn clock(&self) -> Clock;
    fn event(&self, event: Event);
    fn operations(&self, operations: Operations);
}
