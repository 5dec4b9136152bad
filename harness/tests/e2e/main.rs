//! Runs the binary as a user would: on the fixture server, and on real ones.

mod attach;
mod bad_input;
mod bench;
mod common;
mod disks;
mod explain;
mod fault_effects;
mod faults;
mod formats;
mod hunt;
mod lab;
mod manual;
mod mishaps;
mod names;
mod nightly;
mod overlaps;
mod own_checks;
mod own_signals;
mod own_systems;
mod provisioning;
mod random;
mod real;
mod regressions;

mod restarts;
mod runner;
mod security;
mod signals;
mod unruly;
mod verdicts;
mod verify;
