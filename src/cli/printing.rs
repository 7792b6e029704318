//! Writes results to standard output, and errors to standard error.

use std::fmt::Display;
use std::io::{self, Write};

use crate::{Error, Result};

/// The exit status after an error.
pub const FAILURE: u8 = 1;

/// Prints a line of results. A reader that has seen enough, such as `head`, is not a failure.
pub fn say(text: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::from(error).within("standard output"))
        }
        _ => Ok(()),
    }
}

pub fn complain(error: &Error) -> u8 {
    // One write keeps the line whole among those of other processes. With standard error closed,
    // the exit status is all that can be said.
    let _ = io::stderr().write_all(format!("error: {error}\n").as_bytes());
    FAILURE
}
