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
mod system;

pub use probe::{Probe, ProbeError};
pub use system::{ProbeDriver, ProbeSpec, ProbeSpecError};

macro_rules! sources {
    ($folder:literal: $($file:literal),*) => {
        &[$(($file, include_str!(concat!("../../probes/", $folder, "/", $file)))),*]
    };
}

/// The Java probe for Fluss, as file names and sources. Its main class is `FlussProbe`.
pub const FLUSS_PROBE: &[(&str, &str)] = sources![
    "fluss":
    "Calls.java",
    "Cells.java",
    "Client.java",
    "Errors.java",
    "EventLoops.java",
    "FlussProbe.java",
    "Log.java",
    "Output.java",
    "Scanner.java",
    "Sends.java",
    "Settings.java"
];

/// The Python probe for Fluss. It starts with `probe.py`.
pub const FLUSS_PYTHON_PROBE: &[(&str, &str)] =
    sources!["fluss-python": "calls.py", "cells.py", "probe.py"];

/// The Rust probe for Fluss. Its `Cargo.toml` is `manifest.toml` with the client's crate added.
pub const FLUSS_RUST_PROBE: &[(&str, &str)] = sources![
    "fluss-rust":
    "calls.rs",
    "cells.rs",
    "client.rs",
    "main.rs",
    "manifest.toml",
    "output.rs",
    "scanner.rs"
];

/// The Java probe for Kafka. Its main class is `KafkaProbe`.
pub const KAFKA_PROBE: &[(&str, &str)] = sources![
    "kafka":
    "AdminCalls.java",
    "Client.java",
    "KafkaProbe.java",
    "Scanner.java",
    "Wire.java"
];
