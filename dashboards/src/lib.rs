//! Prometheus, OpenTelemetry and Grafana. Internal to faultgauge.
//!
//! [`Monitor`] shows runs as they happen, and [`export`] afterwards. Both take their series from
//! the `metrics` module, so they cannot disagree.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod background;
mod board;
mod endpoint;
mod export;
mod metrics;
mod monitor;
mod otlp;
mod run;

pub use endpoint::hunt_metrics;
pub use export::{ExportError, Exported, export};
pub use monitor::{Monitor, MonitorError};
