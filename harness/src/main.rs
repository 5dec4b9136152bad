//! faultgauge: a chaos and benchmark harness for real servers.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod arguments;
mod command;
mod cores;
mod failure;
mod hunt;
mod inner;
mod job;
mod logs;
mod observe;
mod outer;
mod provision;
mod repeat;
mod runner;
mod shrink;
mod suite;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

use failure::{Exit, Failure};

fn main() -> ExitCode {
    let ended = command::Cli::parse().execute();
    let ended = ended.and_then(|exit| match terminal::lost_result() {
        Some(why) => Err(Failure::harness(format_args!(
            "cannot write the result to stdout: {why}"
        ))),
        None => Ok(exit),
    });
    let exit = ended.unwrap_or_else(|failure| {
        terminal::note(format_args!("error: {failure}"));
        Exit::from(&failure)
    });
    ExitCode::from(exit as u8)
}
