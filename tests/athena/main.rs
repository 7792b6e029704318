//! Networks saved by athena.

mod cards;
mod faults;
mod graphs;
mod json;
mod samples;
mod support;
mod uses;
