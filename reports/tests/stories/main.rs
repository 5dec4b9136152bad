//! Made-up records, and what the analysis and the reports must make of them.

mod benchmarks;
mod counters;
mod episodes;
mod gauges;
mod loads;
mod logs;
mod model;
mod outputs;
mod recovery;
mod scans;
mod story;
mod tour;
mod unexplained;
mod verdicts;
