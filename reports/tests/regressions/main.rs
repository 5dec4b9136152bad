//! Comparisons, gates, sweeps, the history and trends, on made-up runs.

mod agreement;
mod checks;
mod csv;
mod gate;
mod history;
mod metrics;
mod outputs;
mod runs;
mod simulation;
mod sweep;
mod trend;
