//! The pacer and the drivers. Internal to faultgauge.

mod alarm;
mod driver;
pub mod external;
pub mod fluss;
pub mod http;
mod load;
mod shape;
mod spec;
mod spread;

pub use driver::{
    Answer, Bootstrap, Client, Driver, Failure, Native, Placement, Replies, Reply, Request,
};
pub use load::{Access, IdleGuard, Ledger, Load, once, read_back, try_fresh};
pub use shape::{Arrivals, KeyOrder, Shape};
pub use spec::{DataSet, Op, OpKind, Workload};
