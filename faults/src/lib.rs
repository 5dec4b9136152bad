//! The lab, which gives each server a network of its own, Kubernetes, and the faults that act on them.
//! Internal to faultgauge.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod fault;
mod kubernetes;
mod lab;

pub use fault::{
    AGENT_PORT, Fault, FaultError, Folder, Glob, Harm, Injection, Method, Mistake, Peers, Point,
    StepControl, Unsettled,
};
pub use kubernetes::{
    Disruption, Kubernetes, KubernetesError, LabelSelector, Port, RolePods, Set, Survey, Target,
};
pub use lab::{
    Consumption, Defect, EnterError, Lab, LabError, Launch, LineMeaning, LineWatch, Lines,
    MAX_NODES, Names, Naming, Node, Place, Program, Remote, SCRATCH, UserCommand, dns_name, enter,
    enter_on_disk, find_tool, keep_short, walk,
};
