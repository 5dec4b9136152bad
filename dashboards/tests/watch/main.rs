//! A made-up run, watched in each way that a real one can be.

mod backfill;
mod files;
mod live;
mod otlp;
mod story;
#[path = "../tools/mod.rs"]
mod tools;
