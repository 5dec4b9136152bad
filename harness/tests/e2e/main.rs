//! Runs the binary as a user would: on the fixture server, and on real ones.

mod attach;
mod bad_input;
mod bench;
mod common;
mod fault_effects;
mod faults;
mod formats;
mod lab;
mod machine;
mod mishaps;
mod names;
mod nightly;
mod overlaps;
mod own_systems;
mod provisioning;
mod random;
mod real;
mod regressions;
mod schemas;
mod signals;
mod unruly;
mod verdicts;
mod verify;
