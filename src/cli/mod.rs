//! The command line: flags, printing, signals, exit statuses and MPI's launch. `tritonia::job` does
//! the work.

mod arguments;
mod demo;
mod launch;
mod models;
mod printing;
mod signals;
mod train;

use std::env;
use std::ffi::OsString;

use crate::train::Ranks;
use crate::{Result, checked, device, job, set_device, threads, with_threads};
use arguments::{Arguments, Command, Convert};
use clap::Parser;
use launch::Launch;
use printing::{FAILURE, complain};

/// Runs the command for these words, the first of which is its name, and gives the exit status.
pub fn run(words: impl IntoIterator<Item = OsString>) -> u8 {
    let arguments = match Arguments::try_parse_from(words) {
        Ok(arguments) => arguments,
        Err(usage) => {
            // A reader that has seen enough of the help is not a failure.
            let _ = usage.print();
            return usage.exit_code() as u8;
        }
    };
    let trains = matches!(arguments.command, Command::Demo(_) | Command::Train(_));
    let joined = if trains && !arguments.no_mpi { launch::join() } else { Ok(Launch::default()) };
    let Launch { ranks, cores } = match joined {
        Ok(launch) => launch,
        Err(error) => return complain(&error),
    };
    let outcome = ranks.together(|| {
        let cores = cores.filter(|_| env::var("TRITONIA_THREADS").unwrap_or_default().is_empty());
        let count = arguments.threads.map(usize::from).or(cores).map_or_else(threads, Ok)?;
        set_device(arguments.device.map_or_else(device, Ok)?)?;
        let status = with_threads(count, || checked(|| dispatch(arguments.command, &ranks)))?;
        Ok(ranks.gather(status.into())?[0] as u8)
    });
    // The ranks wait for each other as they are dropped, so none exits before this is said.
    match outcome {
        Ok(status) => status,
        Err(error) if ranks.is_first() => complain(&error),
        Err(_) => FAILURE,
    }
}

/// Gives the exit status, on the first rank.
fn dispatch(command: Command, ranks: &Ranks) -> Result<u8> {
    match command {
        Command::Demo(arguments) => return demo::run(&arguments, ranks),
        Command::Train(arguments) => return train::run(&arguments, ranks),
        Command::Predict(arguments) => models::predict(&arguments)?,
        Command::Select(arguments) => models::select(&arguments)?,
        Command::Grad(arguments) => models::grad(&arguments)?,
        Command::Convert(Convert { input, out, length, .. }) if !length.is_empty() => {
            let lengths = Vec::from_iter(length.iter().map(|(name, length)| (&**name, *length)));
            job::convert_with_lengths(input, out, &lengths)?
        }
        Command::Convert(arguments) => {
            job::convert(&arguments.input, &arguments.out, &arguments.picks.for_library())?
        }
        Command::Inspect(arguments) => models::inspect(&arguments)?,
    }
    Ok(0)
}
