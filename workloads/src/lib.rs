//! The pacer and the drivers. Internal to faultgauge.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod alarm;
mod driver;
pub mod external;
pub mod fluss;
pub mod http;
mod load;
mod logs;
mod objection;
mod pending;
mod process_group;
pub mod schema;
mod security;
mod shape;
mod spec;
mod spread;
mod stored;
mod system;

pub use driver::{Answer, Bootstrap, Client, Driver, Failure, Replies, Reply, Request};
pub use load::{Access, IdleGuard, Load, Server, once, try_fresh};
pub use logs::{APPEND, Change, Feed, LogEnds, Row, SCAN, Scanned};
pub use objection::{Cause, Objection, Use};
pub use process_group::ProcessGroup;
pub use security::{Credentials, Security, Tls, TlsError, TlsFiles};
pub use shape::{Arrivals, KeyOrder, Shape};
pub use spec::{DataSet, Op, OpKind, PREFIX_LOOKUP, UPDATE, Workload};
pub use system::{Capabilities, Lookup, Placement, SetUp, SystemDriver};
