//! Clients in a child process, in any language. The child, a probe, serves operations over JSON
//! lines on stdio, and the harness keeps the pacing, the deadlines and the record.
//!
//! `docs/drivers.md` is the reference for the protocol.

mod clients;
mod labels;
mod outbox;
mod probe;
mod process;
mod protocol;
mod supervisor;

pub use probe::{Probe, ProbeError};

macro_rules! fluss_sources {
    ($($file:literal),*) => {
        &[$(($file, include_str!(concat!("../../probes/fluss/", $file)))),*]
    };
}

/// The Java probe for Fluss, as file names and sources. Its main class is `FlussProbe`.
pub const FLUSS_PROBE: &[(&str, &str)] = fluss_sources![
    "Calls.java",
    "Client.java",
    "Errors.java",
    "EventLoops.java",
    "FlussProbe.java",
    "Output.java",
    "Scanner.java",
    "Settings.java"
];
