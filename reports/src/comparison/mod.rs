//! Sets many runs' summaries against each other: two sides, a history, or the cells of a suite.

pub mod compare;
pub mod history;
pub mod hunt;
pub(crate) mod metric;
pub mod stored;
pub mod suite;
pub mod trend;
