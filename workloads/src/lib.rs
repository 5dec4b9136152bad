//! The pacer and the drivers. Internal to faultgauge.

mod alarm;
mod driver;
pub mod external;
pub mod fluss;
pub mod http;
mod load;
mod logs;
mod shape;
mod spec;
mod spread;

pub use driver::{
    Answer, Bootstrap, Client, Driver, Failure, Native, Placement, Replies, Reply, Request,
};
pub use load::{Access, IdleGuard, Ledger, Load, once, try_fresh};
pub use logs::{APPEND, Feed, LogEnds, Row, SCAN, Scanned};
pub use shape::{Arrivals, KeyOrder, Shape};
pub use spec::{DataSet, Op, OpKind, Workload};
