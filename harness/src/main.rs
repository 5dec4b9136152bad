//! faultgauge: a chaos and benchmark harness for real servers.

mod command;
mod conduct;
mod cores;
mod failure;
mod input;
mod job;
mod observe;
mod outer;
mod plan;
mod provision;
mod schema;
mod spec;
mod suite;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

use failure::Exit;

fn main() -> ExitCode {
    let exit = command::Cli::parse().execute().unwrap_or_else(|failure| {
        terminal::note(format_args!("error: {failure}"));
        Exit::from(&failure)
    });
    ExitCode::from(exit as u8)
}
