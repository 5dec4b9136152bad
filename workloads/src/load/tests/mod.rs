//! The runner against an in-process store, whose faults each test plants.

mod attempts;
mod changes;
mod connecting;
mod fixture;
mod losses;
mod pacing;
mod reads;
mod scans;
mod shapes;
