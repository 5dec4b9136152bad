//! The results of a suite: what was run, and what that means.

mod gate;
mod judge;
mod outcome;
mod past;
mod report;
mod results;
#[cfg(test)]
mod tests;

pub use judge::{Row, Status};
pub use outcome::Recurrence;
pub use past::Past;
pub use report::Report;
pub(crate) use results::check_shards;
pub use results::{Attempt, Baseline, Cell, Expected, MergeError, Purpose, Results};

/// The page of a cell's comparison, in the cell's folder.
pub const COMPARISON_FILE: &str = "comparison.html";
