//! The analysis of a record, comparisons of many runs, and their reports. Internal to faultgauge.
//!
//! The three are layers, and each imports only from those before it. `words` spells numbers and
//! names for all of them.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod analysis;
mod comparison;
mod render;
mod words;

pub use analysis::*;
pub use comparison::metric::{ComparedSignal, Metric, MetricKind, Value};
pub use comparison::{compare, history, hunt, stored, suite, sweep, trend};
pub use render::{TIMELINE_FILE, bug_report, html, junit, text, timeline, write_hlog};
pub use words::minutes;
