//! The grammars of scenario files and system files.

pub mod bench;
pub mod load;
pub mod scenario;
pub mod selector;
pub mod system;
pub mod template;
