//! Holds the manual to the code.
