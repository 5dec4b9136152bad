//! faultgauge: a chaos and benchmark harness for real servers.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod arguments;
mod bisect;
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
mod sweep;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

use failure::{Exit, Failure};

fn main() -> ExitCode {
    // To git, a mistake in the command must not look like a bad commit.
    let is_bisecting = std::env::args_os().any(|word| word == "--bisect");
    let ended = match command::Cli::try_parse() {
        Ok(cli) => cli.execute(),
        Err(usage) if is_bisecting && usage.use_stderr() => {
            terminal::note(usage);
            Ok(Exit::BadInput)
        }
        Err(usage) => usage.exit(),
    };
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
    ExitCode::from(if is_bisecting {
        exit.for_bisect()
    } else {
        exit as u8
    })
}
