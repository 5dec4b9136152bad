//! Suites: many scenarios over a matrix, run one after another into one folder.

mod cells;
pub mod folder;
mod gather;
mod grammar;
mod night;
mod server_error;
mod setting;
mod shard;

pub use cells::{Choices, Suite};
pub use gather::{gather, is_run};
pub use grammar::SuiteFile;
pub use night::Night;
pub use setting::parse_setting;
pub use shard::Shard;
