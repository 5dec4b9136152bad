//! Turns scenario, system and suite files into validated plans. Internal to faultgauge.
//!
//! It reads those files and looks for the paths that they name. It does no other I/O.
//!
//! A [`Document`] is a file with the command line's changes, [`spec`] has the types that it is read
//! into, and [`Plan::new`] finds every mistake. [`Document::edit`] changes a scenario in code.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod input;
mod known;
mod plan;
mod pool;
mod schema;
mod simplify;
pub mod spec;
mod suite;
mod sweep;
mod write;

pub use input::{
    Document, InputError, Key, Kind, Override, OverrideError, Problem, parse_number, parse_share,
};
pub use known::KnownBugs;
pub use plan::{
    Action, BuildChoice, ClientChoice, Hold, LadderPlan, LoadPlan, Placeholders, Plan,
    REMOVES_WITHIN, StepPlan, Trigger, open_scenario, read_system, single_op_workload,
};
pub use pool::{Drawn, Episode, Pool};
pub use schema::schema;
pub use simplify::{Cut, Played};
pub use suite::{CellPlan, Choices, KnownBug, Suite, Tolerance, parse_setting};
pub use sweep::{Axis, Scale, check_axes};
