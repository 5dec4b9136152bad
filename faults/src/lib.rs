//! The lab, which gives each server a network of its own, and the faults that act on it.
//! Internal to faultgauge.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod fault;
mod lab;

pub use fault::{AGENT_PORT, Fault, FaultError, Method, Peers, Stage, Turn};
pub use lab::{
    Defect, EnterError, Lab, LabError, Launch, LineMeaning, LineWatch, MAX_NODES, Names, Naming,
    Node, Order, Place, Program, Remote, SCRATCH, dns_name, enter, find_tool, keep_short,
};

/// The same cases in each run. `PROPTEST_CASES` asks for more.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
