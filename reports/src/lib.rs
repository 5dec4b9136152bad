//! The analysis of a record, and its reports. Internal to faultgauge.

mod snapshot;
mod summary;

use faultgauge_record::{Entry, Event, Header, Micros, Moment};
pub use snapshot::{
    LATENCY_BOUNDS, LatencyBuckets, LoadSnapshot, OpCounts, SignalSnapshot, Snapshot,
    SourceSnapshot, StepSnapshot,
};
pub use summary::{
    CheckResult, FaultSummary, HarnessLoad, Latency, LoadSummary, Recovery, RecoveryState,
    SignalSummary, Summary, Verdict, Writes,
};

pub struct Analysis(Header);

impl Analysis {
    pub fn new(header: Header) -> Self {
        Self(header)
    }
    pub fn header(&self) -> &Header {
        &self.0
    }
    pub fn push(&mut self, _entry: &Entry) {}
    pub fn moment(&self, _moment: &Moment) -> Option<Micros> {
        unimplemented!()
    }
    pub fn signal_total(&self, _name: &str) -> Option<f64> {
        unimplemented!()
    }
    pub fn snapshot(&self) -> Snapshot {
        unimplemented!()
    }
    pub fn summary(&self) -> Summary {
        unimplemented!()
    }
}

pub fn html(_analysis: &Analysis) -> String {
    unimplemented!()
}
pub fn junit(_analysis: &Analysis) -> String {
    unimplemented!()
}
pub fn text(_analysis: &Analysis, _colour: bool) -> String {
    unimplemented!()
}
pub fn describe(_header: &Header, _event: &Event) -> Option<String> {
    unimplemented!()
}
