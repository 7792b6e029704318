//! The engine, checked against finite differences, closed forms and the plain interpreter.

mod allocations;
mod attention;
mod backends;
mod catalogue;
mod compiler;
mod derivatives;
mod eager;
mod errors;
mod fourier;
mod high_orders;
mod long_sums;
mod loops;
mod operations;
mod peers;
mod prepared;
mod properties;
mod random_graphs;
mod reordering;
mod scale;
mod stages;
mod support;
mod tokens;
mod traced;
mod verifier;
mod windows;
