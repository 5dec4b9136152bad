//! The pacer and the drivers. Internal to faultgauge.

mod driver;
pub mod external;
pub mod fluss;
pub mod http;
mod spec;

pub use driver::{
    Answer, Bootstrap, Client, Driver, Failure, Native, Placement, Replies, Reply, Request,
};
pub use spec::{DataSet, Op, OpKind, Workload};
