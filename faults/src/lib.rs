//! The lab, which gives each server a network of its own, and the faults that act on it.
//! Internal to faultgauge.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod fault;
mod lab;

pub use fault::{AGENT_PORT, Fault, FaultError, Method, Peers, Stage, Turn};
pub use lab::{
    Consumption, Defect, EnterError, Lab, LabError, Launch, LineMeaning, LineWatch, MAX_NODES,
    Names, Naming, Node, Order, Place, Program, Remote, SCRATCH, dns_name, enter, find_tool,
    keep_short,
};
