//! Runs the binary as a user would: on the fixture server, and on real ones.

mod attach;
mod bad_input;
mod bench;
mod common;
mod explain;
mod fault_effects;
mod faults;
mod formats;
mod lab;
mod manual;
mod mishaps;
mod names;
mod nightly;
mod overlaps;
mod own_signals;
mod own_systems;
mod provisioning;
mod random;
mod real;
mod regressions;

mod runner;
mod signals;
mod unruly;
mod verdicts;
mod verify;
