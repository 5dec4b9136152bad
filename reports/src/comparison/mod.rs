//! Sets many runs' summaries against each other: two sides, a history, a suite or a sweep.

pub mod compare;
pub mod history;
pub mod hunt;
pub(crate) mod metric;
pub mod stored;
pub mod suite;
pub mod sweep;
pub mod trend;
