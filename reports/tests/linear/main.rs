//! The linearizability checker, against an oracle and against published histories.

mod damage;
mod jepsen_log;
mod long;
mod oracle;
mod published;
mod simulation;
mod witnesses;
