//! The grammars of scenario, system and suite files.

pub mod attach;
pub mod bench;
pub mod cores;
pub mod failure_rate;
pub mod load;
pub mod scenario;
pub mod security;
pub mod selector;
pub mod step;
pub mod suite;
pub mod system;
pub mod template;

pub use crate::input::{Amount, Pattern, Settings, Words};
