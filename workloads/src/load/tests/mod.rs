//! The runner against an in-process store, whose faults each test plants.

mod attempts;
mod fixture;
mod losses;
mod pacing;
mod scans;
mod shapes;
