//! Made-up records, and what the analysis and the reports must make of them.

mod benchmarks;
mod counters;
mod episodes;
mod explain;
mod gauges;
mod loads;
mod logs;
mod model;
mod outputs;
mod recovery;
mod replicas;
mod scans;
mod story;
mod symptoms;
mod timeline;
mod tour;
mod unexplained;
mod verdicts;
