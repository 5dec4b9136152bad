//! A made-up run and history, watched in each way that real ones can be.

mod backfill;
mod files;
mod history;
mod hunt;
mod live;
mod otlp;
mod story;
#[path = "../tools/mod.rs"]
mod tools;
