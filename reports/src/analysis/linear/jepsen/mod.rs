//! Jepsen's history as JSON Lines: one line for each invocation and each completion, in time order.

mod read;
mod write;

pub use read::{BadLine, read_history};
pub use write::write_history;
