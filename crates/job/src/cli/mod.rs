//! The command line. It is public only so that the binary can call it.

mod arguments;
mod batches;
mod convert;
mod demo;
mod design;
mod ending;
mod fit;
mod grad;
mod graph_files;
mod inputs;
mod inspect;
mod job;
mod launch;
#[cfg(test)]
mod manual;
mod pde;
mod plot;
mod potential;
mod predict;
mod reading;
mod results;
mod run_files;
mod run_folder;
mod stopping;
mod supervised;
mod train;

use std::env;
use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;
use tritonia_core::{Error, Result, checked, threads, with_threads};
use tritonia_io::files::guard;
use tritonia_learn::train::Ranks;

use crate::signature;
use arguments::{Arguments, Command};
use launch::Launch;

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    tritonia_io::formats::pipes::keep();
    let trains = matches!(arguments.command, Command::Demo(_) | Command::Train(_));
    let joined = if trains && !arguments.no_mpi { launch::join() } else { Ok(Launch::default()) };
    let Launch { ranks, cores } = match joined {
        Ok(launch) => launch,
        Err(error) => return complain(&error),
    };
    let outcome = ranks.together(|| {
        let cores = cores.filter(|_| env::var("TRITONIA_THREADS").unwrap_or_default().is_empty());
        let count = arguments.threads.map(usize::from).or(cores).map_or_else(threads, Ok)?;
        let status = with_threads(count, || checked(|| run(arguments.command, &ranks)))?;
        Ok(ranks.gather(status.into())?[0] as u8)
    });
    // The ranks wait for each other as they are dropped, so none exits before this is said.
    match outcome {
        Ok(status) => status.into(),
        Err(error) if ranks.is_first() => complain(&error),
        Err(_) => ExitCode::FAILURE,
    }
}

fn complain(error: &Error) -> ExitCode {
    // One write keeps the line whole among those of other processes. With standard error closed,
    // the exit status is all that can be said.
    let _ = io::stderr().write_all(format!("error: {error}\n").as_bytes());
    ExitCode::FAILURE
}

/// Gives the exit status, on the first rank.
fn run(command: Command, ranks: &Ranks) -> Result<u8> {
    guard::watch();
    guard::check_distinct(command.outputs())?;
    guard::reserve(command.outputs())?;
    match command {
        Command::Demo(arguments) => return demo::run(&arguments, ranks),
        Command::Train(arguments) => return train::run(&arguments, ranks),
        Command::Predict(arguments) => predict::run(&arguments)?,
        Command::Grad(arguments) => grad::run(&arguments)?,
        Command::Convert(arguments) => convert::run(&arguments)?,
        Command::Inspect(arguments) => inspect::run(&arguments)?,
    }
    Ok(0)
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
