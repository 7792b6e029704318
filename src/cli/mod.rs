//! The command line. It is public only so that the binary can call it.

mod arguments;
mod convert;
mod demo;
mod design;
mod fit;
mod grad;
mod graph_files;
mod inputs;
mod inspect;
mod job;
mod pde;
mod plot;
mod potential;
mod predict;
mod reading;
mod results;
mod train;

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use arguments::{Arguments, Command};
use clap::Parser;

use crate::job::signature;
use crate::{Error, Result, checked, threads, with_threads};

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let count = arguments.threads.map_or_else(threads, |count| Ok(count.into()));
    match count.and_then(|count| with_threads(count, || checked(|| run(arguments.command)))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // With standard error closed, the exit status is all that can be said.
            let _ = writeln!(io::stderr(), "error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> Result<()> {
    match command {
        Command::Demo(arguments) => demo::run(&arguments),
        Command::Train(arguments) => train::run(&arguments),
        Command::Predict(arguments) => predict::run(&arguments),
        Command::Grad(arguments) => grad::run(&arguments),
        Command::Convert(arguments) => convert::run(&arguments),
        Command::Inspect(arguments) => inspect::run(&arguments),
    }
}

/// Prints a line of results. A reader that has seen enough, such as `head`, is not a failure.
fn say(text: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::from(error).within("standard output"))
        }
        _ => Ok(()),
    }
}
