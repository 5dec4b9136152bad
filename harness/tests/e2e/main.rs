//! Runs the binary as a user would: on the fixture server, and on real ones.

mod attach;
mod bad_input;
mod bench;
mod common;
mod fault_effects;
mod faults;
mod fluss_clients;
mod fluss_faults;
mod fluss_logs;
mod formats;
mod grafana;
mod lab;
mod linearizable;
mod machine;
mod mishaps;
mod names;
mod nightly;
mod other_systems;
mod overlaps;
mod provisioning;
mod real_servers;
mod regressions;
mod schemas;
mod signals;
mod unruly;
mod verify;
