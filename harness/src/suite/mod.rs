//! Suites: many scenarios over a matrix, run one after another into one folder.

pub mod folder;
mod gather;
mod run;

pub use gather::{gather, is_run};
pub use run::SuiteRun;
